// The columns of each table. The two main figures and the name come first, so a narrow window shows them.

import { sumOf } from "./model.js";
import { COSTS, FIRST_WAIT } from "./payload.js";
import { amountText, changeText, percentText, signedText } from "./text.js";
import { verdictOf } from "./verdict.js";

/** @import { Model } from "./model.js" */
/** @import { Ranking, Row } from "./rows.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {"name" | "place" | "call"} [kind] Without one, it holds numbers.
 * @property {(row: Row) => number | string} value To sort by.
 * @property {(row: Row) => string} text
 * @property {(row: Row) => string} [style]
 */

/**
 * @param {Row} row
 * @param {"self" | "total"} time
 */
function changeOf(row, time) {
  return row.after[time] - row.before[time];
}

/**
 * Sorts a function's lines: the hottest first, or in a diff the one that changed most.
 * @param {Row} a
 * @param {Row} b
 */
export function leadingLine(a, b) {
  const larger = (/** @type {"self" | "total"} */ time) =>
    Math.abs(changeOf(b, time)) - Math.abs(changeOf(a, time));
  return larger("self") || larger("total") || b.self - a.self || b.total - a.total;
}

/**
 * @param {string} title
 * @param {Column["kind"]} kind
 * @param {(row: Row) => string} text
 * @returns {Column}
 */
function textColumn(title, kind, text) {
  return { title, kind, text, value: (row) => text(row).toLowerCase() };
}

/**
 * @param {Model} model
 * @param {Ranking} ranking
 * @returns {Column[][]} Those before the names, and those after them.
 */
function profileColumns(model, ranking) {
  const { header, whole, shape } = model;
  /** @type {(title: string, value: (row: Row) => number) => Column} */
  const share = (title, value) => ({
    title,
    value,
    text: (row) => (value(row) ? percentText(value(row), whole) : ""),
  });
  const waiting = (/** @type {Row} */ row) => sumOf(row.costs.subarray(FIRST_WAIT));
  const present = new Set(model.chargesOf(shape).cost);
  const split = !header.knowsCosts
    ? []
    : ranking.id === "python"
      ? COSTS.flatMap((title, cost) => (present.has(cost) ? [share(title, (row) => row.costs[cost])] : []))
      : header.mode === "wall" && ranking.id !== "native"
        ? [
            share("CPU", (row) => row.self - waiting(row)),
            ...(present.has(FIRST_WAIT) ? [share(COSTS[FIRST_WAIT], (row) => row.costs[FIRST_WAIT])] : []),
            share("Waiting", (row) => waiting(row) - row.costs[FIRST_WAIT]),
          ]
        : [];
  return [
    [share(ranking.id === "mine" ? "Share" : "Self", (row) => row.self), share("Total", (row) => row.total)],
    [
      ...(split.length > 1 ? split : []),
      {
        title: header.knowsTime ? "Time" : "Amount",
        value: (row) => row.self,
        text: (row) => (row.self ? amountText(header, row.self) : ""),
      },
    ],
  ];
}

/**
 * @param {Model} model
 * @param {Ranking} ranking
 * @returns {Column[][]}
 */
function diffColumns(model, ranking) {
  const whole = sumOf(model.before);
  /** @type {(row: Row, time: "self" | "total") => string} */
  const verdict = (row, time) =>
    verdictOf(model, row, time === "self" && ranking.id === "mine" ? "charged" : time, changeOf(row, time));
  /** @type {(title: string, time: "self" | "total") => Column} */
  const impact = (title, time) => ({
    title,
    // Real changes lead, whichever way they go: a function that is gone must not sink below the noise.
    value: (row) => Math.abs(changeOf(row, time)) / whole - (verdict(row, time) === "noise" ? 1e6 : 0),
    text: (row) => `${verdict(row, time) === "noise" ? "~" : ""}${signedText(changeOf(row, time) / whole)}`,
    style: (row) => verdict(row, time),
  });
  return [
    [impact("Impact", "self"), impact("In total", "total")],
    [
      {
        title: "Change",
        value: (row) => row.after.self / (row.before.self || 1),
        text: (row) => changeText(row.before.self, row.after.self),
        style: (row) => verdict(row, "self"),
      },
      {
        title: "Before",
        value: (row) => row.before.self,
        text: (row) => amountText(model.header, row.before.self),
      },
      {
        title: model.header.diff?.scale === 1 ? "After" : "After, scaled",
        value: (row) => row.after.self,
        text: (row) => amountText(model.header, row.after.self),
      },
    ],
  ];
}

/**
 * @param {Model} model
 * @param {Ranking} ranking
 * @param {(row: Row) => Row} lineOf Gives the line that stands for a function.
 * @returns {Column[]}
 */
export function columnsOf(model, ranking, lineOf) {
  const { diff, functions } = model.header;
  const [first, last] = diff ? diffColumns(model, ranking) : profileColumns(model, ranking);
  if (ranking.byPackage) return [...first, textColumn("Package", "name", (row) => row.name), ...last];

  const lineTitle = model.byLine ? "Line" : diff ? "Line that changed most" : "Hottest line";
  const placeOf = (/** @type {Row} */ row) => {
    const line = lineOf(row);
    const isBlameless = diff && line !== row && !changeOf(line, "self") && !changeOf(line, "total");
    return isBlameless ? "" : line.place;
  };
  const partner = {
    mine: [textColumn("Mostly in", "call", (row) => functions[lineOf(row).partner]?.call ?? "")],
    leaf: [textColumn("Mostly for", "call", (row) => functions[row.partner]?.name ?? "")],
    python: [],
  }[ranking.charged];
  return [
    ...first,
    textColumn("Function", "name", (row) => row.name),
    textColumn(ranking.id === "native" ? "Where" : lineTitle, "place", placeOf),
    ...(diff ? [] : partner),
    ...last,
  ];
}
