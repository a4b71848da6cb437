// The tab "Waits": what threads slept on, who held it or woke them, and the longest single stalls, as `report` lists them.

import { find, link, make, pathElement, redraw, showDetail } from "./dom.js";
import { sumOf, within } from "./model.js";
import { amountText, countText, percentText, timeText } from "./text.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */

/** @typedef {{time: number, count: number, waiters: Map<number, number>}} WaitSum */

const MOST_WAIT_ROWS = 100;

/**
 * @param {Model} model
 * @param {Int32Array} rows Of each total, or less than -1 if it has none.
 */
function addUpWaits(model, rows) {
  const values = within(model.values, model.zoom?.holds);
  const counts = within(model.waitCounts, model.zoom?.holds);
  /** @type {Map<number, WaitSum>} */
  const sums = new Map();
  rows.forEach((row, total) => {
    const wait = model.header.waits?.[model.payload.totals.wait[total]];
    if (row < -1 || !wait || !values[total]) return;
    const sum = sums.get(row) ?? { time: 0, count: 0, waiters: new Map() };
    sum.time += values[total];
    sum.count += counts[total];
    sum.waiters.set(wait.line, (sum.waiters.get(wait.line) ?? 0) + values[total]);
    sums.set(row, sum);
  });
  return [...sums].sort((a, b) => b[1].time - a[1].time);
}

/**
 * Those of the chosen threads, longest first.
 * @param {Model} model
 * @param {boolean} inRange Only those that overlap the chosen range.
 */
export function stallsOf(model, inRange) {
  const [from, to] = inRange ? model.range.map((bin) => model.span?.timeOf(bin) ?? 0) : [-Infinity, Infinity];
  return (model.header.stalls ?? []).filter(
    ({ thread, began, duration }) => model.chosenThreads[thread] && began < to && began + duration > from,
  );
}

export class WaitsTab {
  /**
   * @param {Model} model
   * @param {Choose} choose
   */
  constructor(model, choose) {
    this.model = model;
    this.choose = choose;
    this.element = find("waits", HTMLElement);
  }

  /**
   * @param {number} line
   * @param {string} mark
   */
  functionCell(line, mark) {
    const { model } = this;
    if (line < 0) return "[no Python frames]";
    const { name, owner } = model.describe(model.owners[line], false);
    return link(mark, () => this.choose({ tab: "calls", function: model.functionIds[owner] }), name);
  }

  /**
   * @param {string} id
   * @param {string} title
   * @param {string[]} figures The titles of the columns of numbers, which come first.
   * @param {string} [text] That of one more column.
   * @param {{line: number, cells: (string | Node)[]}[]} rows
   */
  section(id, title, figures, rows, text = "") {
    if (!rows.length) return [];
    const { model } = this;
    const kinds = [...figures.map(() => "number"), "call", "name", "place"];
    const shown = rows.filter(({ line }) => !model.matches || model.matches.lines[line]);
    const body = shown.slice(0, MOST_WAIT_ROWS).map(({ line, cells }, index) => {
      const place = pathElement(model.header.lines[line]?.place ?? "");
      const all = [...cells, this.functionCell(line, `${id} ${index}`), place];
      return make("tr", "", ...all.map((cell, column) => make("td", kinds[column], cell)));
    });
    const titles = [...figures, text, "Function", "Line"].map((name, column) =>
      make("th", `${kinds[column]} wide`, name),
    );
    const table = make("table", "", make("thead", "", make("tr", "", ...titles)), make("tbody", "", ...body));
    const rest = shown.length - body.length;
    return [
      make("h2", "", title),
      Object.assign(table, { id }),
      make("p", "aside", rest ? `${countText(rest, "more row")}; narrow the range, or search` : ""),
    ];
  }

  /** @param {WaitSum} sum */
  figuresOf({ time, count }) {
    const { header, whole } = this.model;
    return [percentText(time, whole), amountText(header, time), count.toLocaleString("en")];
  }

  waits() {
    const { header, payload } = this.model;
    const rows = addUpWaits(this.model, payload.totals.wait).flatMap(([row, sum]) => {
      const { line, what } = header.waits?.[row] ?? { line: -1, what: "" };
      return {
        line,
        cells: [...this.figuresOf(sum), sum.count ? timeText(sum.time / sum.count) : "-", what],
      };
    });
    return this.section("wait-rows", "Waits", ["Share", "Time", "Waits", "Each"], rows, "For");
  }

  holders() {
    const rows = (this.model.header.holders ?? []).map(({ line, time, count, what }) => ({
      line,
      cells: [timeText(time), count.toLocaleString("en"), what],
    }));
    const title =
      "Held a lock, a semaphore or a pool's item, by the waiting that each caused in the whole recording";
    return this.section("holder-rows", title, ["Time", "Waits"], rows, "Which waited for");
  }

  wakers() {
    const { model } = this;
    const rows = addUpWaits(model, model.payload.totals.waker).map(([line, sum]) => {
      const [[waiter]] = [...sum.waiters].sort((a, b) => b[1] - a[1]);
      return { line, cells: [...this.figuresOf(sum), this.functionCell(waiter, `waiter ${line}`)] };
    });
    const title = "Woken by, by the waiting that each ended";
    return this.section("waker-rows", title, ["Share", "Time", "Waits"], rows, "Mostly for");
  }

  stalls() {
    const { span, header } = this.model;
    if (!span) return [];
    const rows = stallsOf(this.model, true).map(({ began, duration, alike, what, line }) => {
      const range = [Math.floor(span.binAt(Math.max(began, 0))), Math.ceil(span.binAt(began + duration))];
      const select = () => this.choose({ time: span.encode(range), tab: "down" });
      const start = link(`stall ${began}`, select, span.text(began, 1e6));
      return { line, cells: [timeText(duration), start, alike.toLocaleString("en"), what] };
    });
    const kept = header.stalls?.length ?? 0;
    const limit = kept < (header.stallCount ?? 0) ? `; the page holds ${kept} of ${header.stallCount}` : "";
    const title = `Stalls, longest first (Count: those of its kind at its line, in the whole recording${limit})`;
    return this.section("stall-rows", title, ["Lasted", "Began", "Count"], rows, "What");
  }

  render() {
    const isCounted = sumOf(this.model.payload.cells.waits) > 0;
    const parts = [...this.holders(), ...this.stalls(), ...this.wakers(), ...(isCounted ? this.waits() : [])];
    redraw(this.element, ...(parts.length ? parts : [make("p", "", "Nothing waited or stalled here.")]));
    showDetail("Click a function for its callers, or the start of a stall for what ran during it.");
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  get chosenLine() {
    return -1;
  }

  get chosenFunction() {
    return -1;
  }

  /** The search leaves only the rows that match. */
  moveToMatch() {
    this.focus();
    return [0, this.element.querySelectorAll("tbody tr").length];
  }
}
