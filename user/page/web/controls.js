// The buttons, menus and search box, each of which stands for one of the choices.

import { find, make, redraw } from "./dom.js";
import { rankingOf, rankingsOf } from "./rows.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */

const BUTTON_GROUPS = /** @type {const} */ (["tab", "frames", "side", "widths", "ranking"]);
const CHECKBOXES = /** @type {const} */ (["lines", "idle"]);
const READING_TITLES = new Map([
  ["cpu", "CPU time"],
  ["wall", "Wall time"],
  ["off-cpu", "Off the CPU"],
  ["gil-wait", "Waits for the GIL"],
  ["awaiting", "Tasks' awaiting"],
]);

export class Controls {
  /**
   * @param {Model} model
   * @param {string[]} readings
   * @param {Choose} choose
   */
  constructor(model, readings, choose) {
    const { header, payload } = model;
    this.model = model;
    this.search = find("search", HTMLInputElement);

    for (const id of BUTTON_GROUPS) {
      find(id, HTMLElement).addEventListener("click", ({ target }) => {
        if (target instanceof HTMLButtonElement) choose({ [id]: target.value });
      });
    }
    for (const id of CHECKBOXES) {
      const box = find(id, HTMLInputElement);
      box.addEventListener("change", () => choose({ [id]: box.checked ? "yes" : "no" }));
    }
    const [process, thread] = ["process", "thread"].map((id) => find(id, HTMLSelectElement));
    process.addEventListener("change", () => choose({ process: process.value, thread: "" }));
    thread.addEventListener("change", () => choose({ thread: thread.value }));
    const endpoint = find("endpoint", HTMLSelectElement);
    endpoint.addEventListener("change", () => choose({ endpoint: endpoint.value }));
    const reading = find("reading", HTMLSelectElement);
    reading.append(...readings.map((name) => new Option(READING_TITLES.get(name) ?? name, name)));
    reading.value = model.choices.reading;
    // A frame of one reading need not be in the next.
    reading.addEventListener("change", () => choose({ reading: reading.value, zoom: "", function: "" }));
    this.search.addEventListener("input", () =>
      choose({ search: this.search.value, function: "" }, "typing"),
    );

    for (const button of find("frames", HTMLElement).querySelectorAll("button"))
      if (!header.views.includes(button.value)) button.remove();
    const isOffered = {
      frames: header.views.length > 1,
      side: header.sides.length > 1,
      reading: readings.length > 1,
      "waits-button": model.hasWaits,
      "requests-button": header.requests,
      "source-button": header.sources,
      timeline: header.timeline?.isKnown,
      "idle-label": payload.totals.idle.includes(1),
    };
    for (const [id, offered] of Object.entries(isOffered)) find(id, HTMLElement).hidden = !offered;
  }

  /**
   * @param {string} id
   * @param {string} all
   * @param {string[][]} entries Names and values.
   * @param {string} chosen
   */
  fillMenu(id, all, entries, chosen) {
    const menu = find(id, HTMLSelectElement);
    // New options would close a menu that the keys have open.
    this.model.remember(`menu ${id}`, entries, () =>
      menu.replaceChildren(new Option(all, ""), ...entries.map(([name, value]) => new Option(name, value))),
    );
    menu.value = chosen;
    menu.hidden = entries.length < 2 && !chosen;
  }

  render() {
    const { model } = this;
    const { header, choices, process, thread, processIds, threadIds } = model;
    const rankings = rankingsOf(model).map(({ id, title }) => {
      const button = Object.assign(make("button", "", title), { value: id });
      button.dataset.mark = id;
      return button;
    });
    redraw(find("ranking", HTMLElement), ...rankings);
    for (const id of BUTTON_GROUPS) {
      const value = id === "ranking" ? rankingOf(model).id : choices[id];
      for (const button of find(id, HTMLElement).querySelectorAll("button"))
        button.setAttribute("aria-pressed", String(button.value === value));
    }
    for (const id of CHECKBOXES) find(id, HTMLInputElement).checked = choices[id] === "yes";
    find("widths", HTMLElement).hidden = !header.diff || choices.tab === "table";
    if (this.search.value !== choices.search) this.search.value = choices.search;

    const processes = header.processes.map(({ name }, index) => [name, processIds[index]]);
    const threads = header.threads.flatMap((entry, index) =>
      process < 0 || entry.process === process ? [[entry.name, threadIds[index]]] : [],
    );
    const names = header.requests?.endpoints.map(({ name }) => name) ?? [];
    const endpoints = [...new Set(names)].map((name) => [name, name]);
    this.fillMenu("endpoint", "All endpoints", endpoints, names[model.endpoint] ?? "");
    this.fillMenu("process", "All processes", processes, processIds[process] ?? "");
    this.fillMenu("thread", "All threads", threads, threadIds[thread] ?? "");
  }
}
