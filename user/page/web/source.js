// The tab "Source": one file's text, with each line's share of the time, as `report --annotate` lists it.

import { LOOK_MINE } from "./colours.js";
import { find, make, showDetail } from "./dom.js";
import { within } from "./model.js";
import { findCalls } from "./paths.js";
import { addUp } from "./rows.js";
import { stepAmong } from "./search.js";
import { percentText } from "./text.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { SourceInfo } from "./payload.js" */

/** In pixels, as in table.css. */
const SOURCE_ROW = 19;
/** Only so many lines are in the document, around those in view. */
const SOURCE_WINDOW = 600;

export class SourceTab {
  /**
   * @param {Model} model
   * @param {SourceInfo[]} sources
   * @param {Choose} choose
   */
  constructor(model, sources, choose) {
    const { lines } = model.header;
    this.model = model;
    this.sources = sources;
    this.element = find("source", HTMLElement);
    this.listing = find("listing", HTMLElement);
    this.menu = find("file", HTMLSelectElement);
    this.chosenFunction = -1;
    this.chosenLine = -1;
    /** @type {{count: number, rowAt: (index: number) => HTMLElement}} */
    this.content = { count: 0, rowAt: () => make("tr", "") };
    this.firstDrawn = 0;
    this.listing.addEventListener("scroll", () => {
      if (Math.abs(this.windowAt(this.listing.scrollTop) - this.firstDrawn) > SOURCE_WINDOW / 4)
        this.draw(this.listing.scrollTop);
    });

    /** Of each of the header's lines: its position in `sources`, or -1. */
    this.files = new Int32Array(lines.length).fill(-1);
    /** Several functions may share a line of text. The first of the header's lines there stands for all. */
    this.rows = this.files.slice();
    sources.forEach((source, file) => {
      const first = new Map();
      for (const line of source.lines) {
        if (!first.has(lines[line].label)) first.set(lines[line].label, line);
        this.files[line] = file;
        this.rows[line] = first.get(lines[line].label);
      }
    });

    /** @param {number} line */
    this.select = (line) => choose({ function: model.functionIds[model.owners[line]] });
    this.menu.addEventListener("change", () =>
      this.select(this.hottest(sources[Number(this.menu.value)].lines)),
    );
  }

  /** @param {Int32Array} keys */
  sums(keys) {
    const { model } = this;
    return addUp(model, within(model.values, model.zoom?.holds), keys, { side: model.shape.side });
  }

  /**
   * The one with the most time of its own, or else beneath it.
   * @param {number[]} lines
   */
  hottest(lines) {
    const { self, total } = this.sums(this.model.identity);
    return lines.reduce((a, b) => ((self[b] - self[a] || total[b] - total[a]) > 0 ? b : a), lines[0] ?? -1);
  }

  /**
   * The line with a file from which a function without one, such as a native one, is mostly called.
   * @param {number} owner
   */
  callerOf(owner) {
    const { model } = this;
    const shape = { ...model.shape, direction: "down" };
    const down = model.pathsOf(shape);
    const values = within(model.values, model.zoom?.holds);
    const sums = new Map();
    findCalls(down, model.chargesOf(shape), (line) => model.owners[line] === owner).forEach((call, total) => {
      let at = call;
      while (at >= down.start[total] && this.files[down.lines[at]] < 0) at--;
      if (at >= down.start[total]) sums.set(down.lines[at], (sums.get(down.lines[at]) ?? 0) + values[total]);
    });
    return [...sums]
      .sort((a, b) => b[1] - a[1])
      .slice(0, 1)
      .map(([line]) => line);
  }

  /** The line to open at: of the chosen function, else of the search's, the zoom's, or mine with text. */
  findSubject() {
    const { model, sources } = this;
    const { owners, matches, zoom } = model;
    const chosen = model.functionIds.indexOf(model.choices.function);
    const all = sources.flatMap(({ lines }) => lines);
    const withText = all.filter((line) => sources[this.files[line]].text.length);
    const linesOf = (/** @type {number} */ owner) => {
      const own = all.filter((line) => owners[line] === owner);
      return own.length || owner < 0 ? own : this.callerOf(owner);
    };
    const candidates = [
      all.filter((line) => model.lineIds[line] === model.choices.line),
      linesOf(chosen),
      all.filter((line) => matches?.lines[line]),
      linesOf(zoom ? owners[zoom.path[zoom.path.length - 1]] : -1),
      withText.filter((line) => model.header.functions[owners[line]].look === LOOK_MINE),
      withText,
      all,
    ];
    return this.hottest(candidates.find((lines) => lines.length) ?? []);
  }

  /** @param {number} file */
  fillMenu(file) {
    const { model } = this;
    const { self, total } = this.sums(this.files);
    const order = [...this.sources.keys()]
      .filter((each) => total[each] || each === file)
      .sort((a, b) => self[b] - self[a] || total[b] - total[a]);
    const entries = order.map((each) => [
      `${percentText(self[each], model.whole)}  ${this.sources[each].path}`,
      String(each),
    ]);
    model.remember("menu file", entries, () =>
      this.menu.replaceChildren(...entries.map(([name, value]) => new Option(name, value))),
    );
    this.menu.value = String(file);
  }

  /**
   * @param {SourceInfo} source
   * @param {number} subject
   */
  contentOf({ text, lines }, subject) {
    const { model } = this;
    const { self, total } = this.sums(this.rows);
    const numberOf = (/** @type {number} */ line) => Number(model.header.lines[line].label);
    const sampled = new Map(lines.map((line) => [numberOf(line), this.rows[line]]));
    const numbers = text.length
      ? text.map((_, index) => index + 1)
      : [...sampled.keys()].sort((a, b) => a - b);
    const share = (/** @type {number} */ value) => (value ? percentText(value, model.whole) : "");

    const rowAt = (/** @type {number} */ index) => {
      const number = numbers[index];
      const key = sampled.get(number) ?? -1;
      const figures = [share(self[key]), share(total[key]), String(number)];
      const code = make("td", "code", text[number - 1] ?? "");
      const row = make(
        "tr",
        number === numberOf(subject) ? "subject" : "",
        ...figures.map((figure) => make("td", "number", figure)),
        code,
      );
      if (total[key]) code.style.setProperty("--share", `${(100 * total[key]) / model.whole}%`);
      return row;
    };
    return { count: numbers.length, rowAt, subjectAt: numbers.indexOf(numberOf(subject)) };
  }

  /** @param {number} scrollTop */
  windowAt(scrollTop) {
    const middle = Math.round((scrollTop + this.listing.clientHeight / 2) / SOURCE_ROW);
    return Math.max(0, Math.min(middle - SOURCE_WINDOW / 2, this.content.count - SOURCE_WINDOW));
  }

  /** @param {number} scrollTop */
  draw(scrollTop) {
    const { count, rowAt } = this.content;
    const first = (this.firstDrawn = this.windowAt(scrollTop));
    const length = Math.min(count, SOURCE_WINDOW);
    const titles = ["Self", "Total", "Line"].map((title) => make("th", "number", title));
    const head = make("thead", "", make("tr", "", ...titles, make("th", "", "Source")));
    const table = make(
      "table",
      "",
      head,
      make("tbody", "", ...Array.from({ length }, (_, at) => rowAt(first + at))),
    );
    const extent = make("div", "", table);
    extent.style.paddingBlock = `${first * SOURCE_ROW}px ${(count - first - length) * SOURCE_ROW}px`;
    this.listing.replaceChildren(extent);
    this.listing.scrollTop = scrollTop;
  }

  render() {
    const { model, listing } = this;
    const subject = this.findSubject();
    const source = this.sources[this.files[subject]];
    const content = source ? this.contentOf(source, subject) : { ...this.content, count: 0, subjectAt: 0 };
    let { scrollTop } = listing;
    this.content = content;
    this.chosenFunction = model.owners[subject] ?? -1;
    this.fillMenu(this.files[subject]);
    find("source-note", HTMLElement).textContent = source ? source.remark : "No sampled code has lines.";
    model.remember("source subject", [subject], () => {
      scrollTop = Math.max(0, (content.subjectAt + 2) * SOURCE_ROW - listing.clientHeight / 2);
    });
    this.draw(scrollTop);
    showDetail("Self includes the native and kernel code that a line calls; total includes the Python too.");
  }

  focus() {
    this.listing.focus({ preventScroll: true });
  }

  /** @param {number} step */
  moveToMatch(step) {
    const { model } = this;
    const lines = this.sources.flatMap((source) => source.lines).filter((line) => model.matches?.lines[line]);
    const found = [...new Set(lines.map((line) => model.owners[line]))];
    const position = stepAmong(found, model.choices.function ? this.chosenFunction : -1, step);
    if (found.length) this.select(model.owners.indexOf(found[position]));
    this.focus();
    return [position, found.length];
  }
}
