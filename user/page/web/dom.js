// Names reach the document only through make(), as text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("span", "swatch");
  element.style.background = colour;
  return element;
}

/**
 * Clears a canvas and sizes it for the screen's density. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = "middle";
  return context;
}

/**
 * A button that reads as text.
 * @param {string} mark See redraw().
 * @param {() => void} action
 * @param {...(string | Node)} children
 */
export function link(mark, action, ...children) {
  const button = make("button", "link", ...children);
  button.dataset.mark = mark;
  button.addEventListener("click", (event) => {
    event.stopPropagation();
    action();
  });
  return button;
}

/**
 * Replaces an element's children. The keyboard's focus passes to the new one with the same `data-mark`.
 * @param {HTMLElement} parent
 * @param {...(string | Node)} children
 */
export function redraw(parent, ...children) {
  const focused = document.activeElement;
  const mark = focused instanceof HTMLElement && parent.contains(focused) && focused.dataset.mark;
  parent.replaceChildren(...children);
  for (const element of mark ? parent.querySelectorAll("[data-mark]") : []) {
    if (element instanceof HTMLElement && element.dataset.mark === mark)
      element.focus({ preventScroll: true });
  }
}

/**
 * A path that is cut at its start if it does not fit.
 * @param {string} text
 */
export function pathElement(text) {
  return Object.assign(make("span", "path", make("bdi", "", text)), { title: text });
}

/**
 * Fills the footer. Where it is narrow the place gives way first, and the figures never do.
 * @param {string} figures
 * @param {string} [name]
 * @param {string} [place]
 */
export function showDetail(figures, name = "", place = "") {
  const parts = [
    name && make("strong", "", name),
    place && pathElement(place),
    make("span", "figures", figures),
  ];
  find("detail", HTMLElement).replaceChildren(...parts.filter(Boolean));
}

/**
 * Scrolls a window that is shorter than the page, until a strip of it is in view above the footer.
 * @param {number} top
 * @param {number} bottom
 */
export function reveal(top, bottom) {
  scrollBy(0, top < 0 ? top : Math.max(0, bottom - find("detail", HTMLElement).getBoundingClientRect().top));
}

/**
 * @param {MouseEvent} event
 * @param {...(string | Node)} children
 */
export function showTooltip({ clientX, clientY }, ...children) {
  const tooltip = find("tooltip", HTMLElement);
  tooltip.replaceChildren(...children);
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const fitsBelow = clientY + tooltip.offsetHeight + 24 < innerHeight;
  tooltip.style.left = `${Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${clientY + (fitsBelow ? 18 : -tooltip.offsetHeight - 8)}px`;
}
