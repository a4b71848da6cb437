// The tab "Functions": one ranking at a time, within the zoom. A row opens to show its lines.

import { lookColour } from "./colours.js";
import { columnsOf, leadingLine } from "./columns.js";
import { find, link, make, pathElement, redraw, reveal, showDetail, swatch } from "./dom.js";
import { rankingOf, rowsOf } from "./rows.js";
import { stepAmong } from "./search.js";
import { countText } from "./text.js";

/** @import { Choose } from "./choices.js" */
/** @import { Column } from "./columns.js" */
/** @import { Model } from "./model.js" */
/** @import { Row } from "./rows.js" */

const PAGE_ROWS = 200;
const FIRST_LINES = 10;
const SIDE_NOTES = [
  "Code that held the GIL, by the waiting that it caused. ",
  "Code that waited for the GIL. ",
];

export class TableTab {
  /**
   * @param {Model} model
   * @param {Choose} choose
   */
  constructor(model, choose) {
    this.model = model;
    this.choose = choose;
    this.element = find("functions", HTMLElement);
    this.scroller = find("table", HTMLElement);
    this.limit = PAGE_ROWS;
    /** @type {Set<number>} The open functions that show all of their lines. */
    this.unabridged = new Set();
    /** Whether the pointer has moved since the keys last did. */
    this.followsPointer = false;
    /** @type {Column[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Map<number, Row[]>} Each function's lines, the one that matters most first. */
    this.linesOf = new Map();
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.scroller.addEventListener("pointermove", () => (this.followsPointer = true));
  }

  render() {
    const { model } = this;
    const { matches, shape } = model;
    const ranking = rankingOf(model);
    const wanted = { side: shape.side, ranking, kept: model.zoom?.holds };
    const lines = ranking.byPackage ? [] : rowsOf(model, { ...wanted, isLine: true }).sort(leadingLine);
    const rows = shape.byLine && !ranking.byPackage ? lines : rowsOf(model, { ...wanted, isLine: false });
    this.rows = rows.filter((row) => !matches || row.isMatch);
    this.linesOf.clear();
    for (const row of lines) {
      if (model.header.lines[row.key].label && !this.linesOf.get(row.owner)?.push(row))
        this.linesOf.set(row.owner, [row]);
    }
    this.columns = columnsOf(
      model,
      ranking,
      (row) => (row.isLine ? row : this.linesOf.get(row.owner)?.[0]) ?? row,
    );
    this.sort();
    this.draw();
    const role = model.header.sides.length > 1 ? SIDE_NOTES[shape.side] : "";
    find("ranking-note", HTMLElement).textContent = role + ranking.note;
    showDetail(ranking.byPackage ? "" : "Click a row for its lines, or press c on it for its callers.");
  }

  get sorting() {
    const { sort } = this.model.choices;
    const column = this.columns.find(({ title }) => title === sort.replace(/^-/, "")) ?? this.columns[0];
    return { column, descending: !column.kind !== sort.startsWith("-") };
  }

  sort() {
    const { column, descending } = this.sorting;
    const direction = descending ? -1 : 1;
    this.rows = this.rows
      .map((row) => ({ row, value: column.value(row) }))
      .sort(
        (a, b) =>
          direction * (Number(a.value > b.value) - Number(a.value < b.value)) || b.row.total - a.row.total,
      )
      .map(({ row }) => row);
  }

  /** @param {Column} column */
  heading(column) {
    const { column: sorted, descending } = this.sorting;
    const reverse = column === sorted && !this.model.choices.sort.startsWith("-");
    const button = link(
      column.title,
      () => this.choose({ sort: `${reverse ? "-" : ""}${column.title}` }),
      column.title,
    );
    const cell = make("th", column.kind ?? "number", button);
    if (!column.kind && (column.title.length > 7 || !this.model.header.knowsTime)) cell.classList.add("wide");
    if (column === sorted) cell.ariaSort = descending ? "descending" : "ascending";
    return cell;
  }

  /**
   * @param {Row} row
   * @param {...(string | Node)} label
   */
  rowElement(row, ...label) {
    const cells = this.columns.map(({ kind, text, style }) => {
      if (!kind) return make("td", `number ${style?.(row) ?? ""}`, text(row));
      const content = kind === "name" ? label : [kind === "place" ? pathElement(text(row)) : text(row)];
      return Object.assign(make("td", kind, ...content), { title: text(row) });
    });
    const element = make("tr", "", ...cells);
    Object.assign(element.dataset, { owner: row.owner, line: row.isLine ? row.key : -1 });
    return element;
  }

  /**
   * @param {string} mark
   * @param {string} text
   * @param {() => void} action
   */
  linkRow(mark, text, action) {
    const cell = Object.assign(make("td", "", link(mark, action, text)), { colSpan: this.columns.length });
    return make("tr", "more", cell);
  }

  get openIds() {
    return this.model.choices.open.split("\n").filter(Boolean);
  }

  /**
   * @param {Row} row
   * @param {number} count Of its lines to show.
   */
  open(row, count) {
    const { model } = this;
    const id = model.functionIds[row.owner];
    const open = [...this.openIds.filter((other) => other !== id), ...(count ? [id] : [])].join("\n");
    this.unabridged[count > FIRST_LINES ? "add" : "delete"](row.owner);
    this.choose({ open });
    model.choices.open = open;
    this.draw();
    this.focusOn(row);
  }

  /** @param {Row} row */
  group(row) {
    const { model } = this;
    const element = this.rowElement(row, swatch(lookColour(row.look)), row.name);
    const group = make("tbody", "", element);
    const showCalls = () => this.choose({ tab: "calls", function: model.functionIds[row.owner] });
    element.dataset.mark = `row ${row.key}`;
    element.tabIndex = -1;
    if (row.owner < 0) return group;

    const isOpen = this.openIds.includes(model.functionIds[row.owner]);
    const count = isOpen ? (this.unabridged.has(row.owner) ? Infinity : FIRST_LINES) : 0;
    const lines = (!row.isLine && this.linesOf.get(row.owner)) || [];
    element.classList.add("active");
    element.addEventListener(
      "click",
      row.isLine ? showCalls : () => this.open(row, isOpen ? 0 : FIRST_LINES),
    );
    if (row.isLine) return group;
    element.ariaExpanded = String(isOpen);
    if (!count) return group;
    for (const line of lines.slice(0, count))
      group.appendChild(this.rowElement(line, `line ${model.header.lines[line.key].label}`)).className =
        "line";
    if (lines.length > count) {
      const text = `Show ${countText(lines.length - count, "more line")}`;
      group.append(this.linkRow(`lines ${row.key}`, text, () => this.open(row, Infinity)));
    }
    group.append(this.linkRow(`calls ${row.key}`, "Callers and callees", showCalls));
    return group;
  }

  draw() {
    const { rows, limit } = this;
    const head = make("thead", "", make("tr", "", ...this.columns.map((column) => this.heading(column))));
    const table = make("table", "", head, ...rows.slice(0, limit).map((row) => this.group(row)));
    if (rows.length > limit) {
      const text = `Show more (${(rows.length - limit).toLocaleString("en")} left)`;
      table.append(
        make(
          "tfoot",
          "",
          this.linkRow("more", text, () => this.focusOn(rows[limit])),
        ),
      );
    }
    const why = this.model.matches
      ? "Nothing in this table matches the search."
      : "Nothing here has samples.";
    redraw(this.scroller, rows.length ? table : make("p", "", why));
  }

  /** @param {Row | undefined} row */
  focusOn(row) {
    if (!row) return;
    const position = this.rows.indexOf(row);
    if (position >= this.limit) {
      this.limit = position + PAGE_ROWS;
      this.draw();
    }
    const element = this.scroller.querySelector("table")?.tBodies[position].rows[0];
    if (!element) return;
    element.focus();
    const { top, bottom } = element.getBoundingClientRect();
    reveal(top, bottom);
  }

  get focusedRow() {
    const mark = document.activeElement?.closest("tbody")?.rows[0].dataset.mark;
    return this.rows.find(({ key }) => mark === `row ${key}`);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { focusedRow, rows } = this;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) this.followsPointer = false;
    if (step) this.focusOn(rows[focusedRow ? rows.indexOf(focusedRow) + step : 0]);
    else if (event.key === "Enter" && event.target instanceof HTMLTableRowElement) event.target.click();
    else return;
    event.preventDefault();
  }

  focus() {
    this.scroller.focus({ preventScroll: true });
  }

  /** What the row under the pointer or the keys stands for, whichever moved last. */
  get chosen() {
    const hovered =
      this.scroller.querySelector("tr[data-owner]:hover") ?? this.scroller.querySelector("tbody:hover > tr");
    const focused = this.focusedRow && document.activeElement?.closest("tbody")?.rows[0];
    const element = this.followsPointer ? (hovered ?? focused) : (focused ?? hovered);
    return element instanceof HTMLElement ? element.dataset : {};
  }

  get chosenLine() {
    return Number(this.chosen.line ?? -1);
  }

  get chosenFunction() {
    return Number(this.chosen.owner ?? -1);
  }

  /** @param {number} step */
  moveToMatch(step) {
    const position = stepAmong(this.rows, this.focusedRow, step);
    this.followsPointer = false;
    this.focus();
    this.focusOn(this.rows[position]);
    return [position, this.rows.length];
  }
}
