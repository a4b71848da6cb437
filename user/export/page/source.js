// The tab "Source": one file's text, with each line's share of the time, as `report --annotate` lists it.

import { find, make, showDetail } from "./dom.js";
import { addUp } from "./rows.js";
import { stepAmong } from "./search.js";
import { percentText } from "./text.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { SourceInfo } from "./payload.js" */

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
    return addUp(this.model, this.model.values, keys, { side: this.model.shape.side });
  }

  /**
   * The one with the most time of its own, or else beneath it.
   * @param {number[]} lines
   */
  hottest(lines) {
    const { self, total } = this.sums(this.model.identity);
    return lines.reduce((a, b) => ((self[b] - self[a] || total[b] - total[a]) > 0 ? b : a), lines[0] ?? -1);
  }

  /** The line to open at: of the chosen function, else of the search's, the zoom's, or any that has text. */
  findSubject() {
    const { model, sources } = this;
    const { owners, matches, zoom } = model;
    const chosen = model.functionIds.indexOf(model.choices.function);
    const all = sources.flatMap(({ lines }) => lines);
    const candidates = [
      all.filter((line) => owners[line] === chosen),
      all.filter((line) => matches?.lines[line]),
      all.filter((line) => zoom && owners[line] === owners[zoom.path[zoom.path.length - 1]]),
      all.filter((line) => sources[this.files[line]].text.length),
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
  makeRows({ text, lines }, subject) {
    const { model } = this;
    const { self, total } = this.sums(this.rows);
    const numberOf = (/** @type {number} */ line) => Number(model.header.lines[line].label);
    const sampled = new Map(lines.map((line) => [numberOf(line), this.rows[line]]));
    const numbers = text.length
      ? text.map((_, index) => index + 1)
      : [...sampled.keys()].sort((a, b) => a - b);
    const share = (/** @type {number} */ value) => (value ? percentText(value, model.whole) : "");

    return numbers.map((number) => {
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
    });
  }

  render() {
    const { model, listing } = this;
    const subject = this.findSubject();
    const source = this.sources[this.files[subject]];
    const titles = ["Self", "Total", "Line"].map((title) => make("th", "number", title));
    const { scrollTop } = listing;
    this.chosenFunction = model.owners[subject] ?? -1;
    this.fillMenu(this.files[subject]);
    find("source-note", HTMLElement).textContent = source ? source.remark : "No sampled code has lines.";
    listing.replaceChildren(
      make(
        "table",
        "",
        make("thead", "", make("tr", "", ...titles, make("th", "", "Source"))),
        make("tbody", ""),
      ),
    );
    for (const row of source ? this.makeRows(source, subject) : [])
      listing.querySelector("tbody")?.append(row);
    listing.scrollTop = scrollTop;
    model.remember("source subject", [subject], () =>
      listing.querySelector(".subject")?.scrollIntoView({ block: "center" }),
    );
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
