// Wires the choices to the model and the tabs, and the keys to the choices.

import { CallsTab } from "./calls.js";
import { Controls } from "./controls.js";
import { find, make } from "./dom.js";
import { GraphTab } from "./graph.js";
import { renderHeadline } from "./headline.js";
import { Histogram } from "./latency.js";
import { Model } from "./model.js";
import { RequestsTab } from "./requests.js";
import { SourceTab } from "./source.js";
import { renderStatus } from "./status.js";
import { TableTab } from "./table.js";
import { Timeline } from "./timeline.js";
import { WaitsTab } from "./waits.js";

/** @import { Address, Choose } from "./choices.js" */
/** @import { Payload } from "./payload.js" */

const TAB_KEYS = ["down", "up", "table", "calls", "source", "waits", "requests"];

/** One reading. */
export class Page {
  /**
   * @param {Payload} payload
   * @param {Address} address
   */
  constructor(payload, address) {
    const { header } = payload;
    this.address = address;
    this.listening = new AbortController();
    /** @type {Choose} */
    this.choose = (changes, gesture) => this.address.choose(changes, gesture);
    this.model = new Model(payload, this.address.choices);
    this.controls = new Controls(this.model, address.readings, this.choose);
    this.timeline = this.model.span && new Timeline(this.model, this.model.span, this.choose);
    this.histogram = header.requests && new Histogram(this.model, header.requests, this.choose);
    const graph = new GraphTab(this.model, this.choose);
    /** @type {Record<string, GraphTab | TableTab | CallsTab | SourceTab | WaitsTab>} */
    this.tabs = {
      down: graph,
      up: graph,
      table: new TableTab(this.model, this.choose),
      calls: new CallsTab(this.model, this.choose),
      ...(header.sources && { source: new SourceTab(this.model, header.sources, this.choose) }),
      ...(this.model.hasWaits && { waits: new WaitsTab(this.model, this.choose) }),
      ...(header.requests && { requests: new RequestsTab(this.model, header.requests, this.choose) }),
    };
    this.darkScreen = matchMedia("(prefers-color-scheme: dark)");
    this.pending = 0;

    document.title = `${header.title} · pyebpf`;
    find("title", HTMLElement).textContent = header.title;
    find("facts", HTMLElement).prepend(...header.facts.map((text) => make("li", "", text)));
    find("warnings", HTMLElement).append(...header.warnings.map((text) => make("li", "", text)));
    this.listen();
  }

  get tab() {
    return this.tabs[this.model.choices.tab];
  }

  get isDark() {
    const { theme } = this.address.choices;
    return theme ? theme === "dark" : this.darkScreen.matches;
  }

  listen() {
    const clicks = {
      "reset-range": () => this.choose({ time: "" }),
      "reset-zoom": () => this.zoomOut(),
      "next-match": () => this.moveToMatch(1),
      theme: () => this.choose({ theme: this.isDark ? "light" : "dark" }),
      "help-button": () => find("help", HTMLDialogElement).showModal(),
    };
    for (const [id, action] of Object.entries(clicks))
      find(id, HTMLElement).addEventListener("click", action);
    const { signal } = this.listening;
    this.darkScreen.addEventListener("change", () => this.update(), { signal });
    addEventListener("resize", () => this.update(), { signal });
    addEventListener("keydown", (event) => this.onKey(event), { signal });
    // A key or a click acts on what is drawn, which must by then have caught up with the choices.
    for (const type of ["keydown", "click"]) {
      addEventListener(type, ({ target }) => target instanceof HTMLInputElement || this.catchUp(), {
        capture: true,
        signal,
      });
    }
  }

  open() {
    const match = Math.floor(Number(this.address.choices.match));
    this.render();
    // The other tabs go to a match by choosing its function, which the address holds.
    if (match > 0 && ["down", "up", "table"].includes(this.model.choices.tab)) this.moveToMatch(match);
  }

  close() {
    this.listening.abort();
    cancelAnimationFrame(this.pending);
  }

  /** The function that a click chose goes with the zoom that it made. */
  zoomOut() {
    this.choose({ zoom: "", function: "" });
  }

  /** @param {number} step */
  moveToMatch(step) {
    this.catchUp();
    if (!this.model.matches) return this.tab.focus();
    const [position, count] = this.tab.moveToMatch(step);
    this.choose({ match: count ? String(position + 1) : "" });
    this.catchUp();
    find("next-match", HTMLElement).textContent = count ? `${position + 1} of ${count}` : "None here";
  }

  /** Undoes the narrowest choice. */
  widen() {
    const { zoom, search, tab } = this.address.choices;
    const isTyping = document.activeElement === this.controls.search;
    if (!isTyping && zoom && tab !== "calls") this.zoomOut();
    else if (isTyping || search) this.choose({ search: "" });
    else this.choose({ time: "", latency: "" });
    this.tab.focus();
  }

  /** @param {string} tab One that is about a single function. */
  showFunction(tab) {
    if (!this.tabs[tab]) return;
    this.catchUp();
    const chosen = this.model.functionIds[this.tab.chosenFunction];
    const line = (tab === "source" && this.model.lineIds[this.tab.chosenLine]) || "";
    this.choose(chosen ? { tab, function: chosen, line } : { tab });
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { views } = this.model.header;
    const { search } = this.controls;
    const typing = event.target === search;
    const click = (/** @type {string} */ id) =>
      find(id, HTMLElement).offsetParent && find(id, HTMLElement).click();
    /** @type {Record<string, () => void>} */
    const actions = {
      Escape: () => this.widen(),
      "/": () => (search.focus(), search.select()),
      "?": () => click("help-button"),
      ...Object.fromEntries(
        TAB_KEYS.map((tab, index) => [index + 1, () => this.tabs[tab] && this.choose({ tab })]),
      ),
      c: () => this.showFunction("calls"),
      s: () => this.showFunction("source"),
      n: () => this.moveToMatch(1),
      N: () => this.moveToMatch(-1),
      f: () =>
        this.choose({ frames: views[(views.indexOf(this.address.choices.frames) + 1) % views.length] }),
      l: () => click("lines"),
      i: () => click("idle"),
      d: () => click("theme"),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || find("help", HTMLDialogElement).open) return;
    if (event.target === search && event.key === "Enter") this.moveToMatch(event.shiftKey ? -1 : 1);
    else if (Object.hasOwn(actions, event.key) && (!typing || event.key === "Escape")) actions[event.key]();
    else return;
    event.preventDefault();
  }

  /** A drag or fast typing costs one redraw a frame. */
  update() {
    this.pending ||= requestAnimationFrame(() => this.render());
  }

  catchUp() {
    if (this.pending) this.render();
  }

  render() {
    const { model } = this;
    cancelAnimationFrame(this.pending);
    this.pending = 0;
    document.documentElement.classList.toggle("dark", this.isDark);
    model.apply(this.address.choices);
    const { tab } = this;
    this.controls.render();
    renderHeadline(model, this.choose);
    renderStatus(model);
    find("next-match", HTMLElement).textContent = "Next";
    for (const each of Object.values(this.tabs)) each.element.hidden = each !== tab;
    this.timeline?.paint();
    this.histogram?.paint();
    tab.render();

    // The control that had the focus may just have been hidden or replaced.
    const focused = document.activeElement;
    if (focused === document.body || !focused?.getClientRects().length) tab.focus();
  }
}
