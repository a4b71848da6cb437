// The answer, above the graph: which function of mine has the time, in which packages, and of what kind it is.
// It follows the filters and the range, but not the zoom. The findings before it are of the whole recording.

import { lookColour } from "./colours.js";
import { find, link, make, redraw, swatch } from "./dom.js";
import { sumOf } from "./model.js";
import { COSTS, FIRST_WAIT } from "./payload.js";
import { rankingOf, rowsOf } from "./rows.js";
import { amountText, percentText, signedText, timeText } from "./text.js";
import { verdictOf } from "./verdict.js";
import { stallsOf } from "./waits.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */

const NAMED_FUNCTIONS = 3;
const NAMED_PACKAGES = 5;

/**
 * @param {Model} model
 * @param {string} id Of a ranking.
 * @param {boolean} isLine
 */
function largest(model, id, isLine) {
  const ranking = rankingOf(model, id);
  if (ranking.id !== id) return [];
  const rows = rowsOf(model, { side: model.shape.side, ranking, isLine, selfOnly: !model.header.diff });
  return rows.sort((a, b) => b.self - a.self);
}

/** @param {...(string | Node)} parts */
const entry = (...parts) => make("span", "entry", ...parts);

/**
 * @param {Model} model
 * @param {{name: string, owner: number}} row
 * @param {Choose} choose
 */
function functionLink(model, { name, owner }, choose) {
  return link(`function ${owner}`, () => choose({ tab: "calls", function: model.functionIds[owner] }), name);
}

/**
 * @param {Model} model
 * @param {Choose} choose
 */
function mineEntries(model, choose) {
  const rows = largest(model, "mine", false).slice(0, NAMED_FUNCTIONS);
  if (!rows.length)
    return ["No sample has code of mine. If it is an installed package, name it with --mine."];

  const entries = rows.map((row) =>
    entry(functionLink(model, row, choose), ` ${percentText(row.self, model.whole)}`),
  );
  const [{ owner }] = rows;
  const { place, partner } = largest(model, "mine", true).find((line) => line.owner === owner) ?? rows[0];
  const line = Object.assign(make("strong", "", place.split("/").slice(-2).join("/")), { title: place });
  entries[0].append(
    ", hottest at ",
    line,
    partner < 0 ? "" : `, mostly in ${model.header.functions[partner].call}`,
  );
  return entries;
}

/** @param {Model} model */
function packageEntries(model) {
  const rows = largest(model, "packages", false);
  const rest = rows.slice(NAMED_PACKAGES).reduce((sum, row) => sum + row.self, 0);
  return [
    ...rows
      .slice(0, NAMED_PACKAGES)
      .map(({ name, look, self }) =>
        entry(swatch(lookColour(look)), `${name} ${percentText(self, model.whole)}`),
      ),
    ...(rest ? [entry(`others ${percentText(rest, model.whole)}`)] : []),
  ];
}

/** @param {Model} model */
function costEntries(model) {
  const { header, values, whole, shape } = model;
  const costs = new Float64Array(COSTS.length);
  model.chargesOf(shape).cost.forEach((cost, total) => (costs[cost] += values[total]));
  const parts = COSTS.map((name, cost) =>
    costs[cost]
      ? `${name.startsWith("GIL") ? name : name.toLowerCase()} ${percentText(costs[cost], whole)}`
      : "",
  );
  if (header.mode !== "wall") return parts.filter(Boolean).map((part) => entry(part));
  /** @type {(title: string, from: number, to?: number) => Node} */
  const group = (title, from, to) => {
    const detail = parts.slice(from, to).filter(Boolean).join(", ");
    const share = percentText(sumOf(costs.subarray(from, to)), whole);
    return entry(`${title} ${share}`, make("span", "aside", detail && ` (${detail})`));
  };
  return [group("running", 0, FIRST_WAIT), group("waiting", FIRST_WAIT)];
}

/**
 * @param {Model} model
 * @param {Choose} choose
 */
function idleEntry({ header, idle, choices }, choose) {
  const isShown = choices.idle === "yes";
  return entry(
    `${amountText(header, idle)} idle is ${isShown ? "included" : "left out"} `,
    link("idle", () => choose({ idle: isShown ? "no" : "yes" }), isShown ? "Leave out" : "Put back"),
  );
}

/**
 * @param {Model} model
 * @param {Choose} choose
 * @returns {Record<string, Node[]>}
 */
function stallEntries(model, choose) {
  const [longest] = stallsOf(model, true);
  if (!longest) return {};
  const place = longest.line < 0 ? "" : ` in ${model.describe(longest.line, true).name}`;
  const text = `The longest is ${timeText(longest.duration)}${place} (${longest.what}) `;
  return {
    Stalls: [
      entry(
        text,
        link("stalls", () => choose({ tab: "waits" }), "List them"),
      ),
    ],
  };
}

/**
 * What `diff` says first, then the functions that changed most: mine, if there are any.
 * @param {Model} model
 * @param {string[]} sentences
 * @param {Choose} choose
 */
function diffHeadline(model, sentences, choose) {
  const whole = sumOf(model.before);
  const hasMine = rankingOf(model, "mine").id === "mine";
  const changes = largest(model, hasMine ? "mine" : "python", false)
    .map((row) => ({ row, change: row.after.self - row.before.self }))
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const groups = Object.entries({ Slower: "slower", Faster: "faster" }).map(([label, verdict]) => {
    const found = changes.filter(
      ({ row, change }) => verdictOf(model, row, hasMine ? "charged" : "self", change) === verdict,
    );
    const entries = found.slice(0, NAMED_FUNCTIONS).map(({ row, change }) => {
      const note = row.before.total ? (row.after.total ? "" : " (gone)") : " (new)";
      return entry(
        functionLink(model, row, choose),
        make("span", verdict, ` ${signedText(change / whole)}`),
        note,
      );
    });
    if (found.length > entries.length) entries.push(entry(`and ${found.length - entries.length} more`));
    if (entries.length && model.header.diff?.scale !== 1) entries.push(make("span", "aside", "(scaled)"));
    return /** @type {[string, Node[]]} */ ([label, entries]);
  });
  return {
    Result: sentences.map((text) => make("div", "", text)),
    ...Object.fromEntries(groups.filter(([, entries]) => entries.length)),
  };
}

/**
 * @param {Model} model
 * @param {Choose} choose
 * @returns {Record<string, (string | Node)[]>} By label.
 */
function headlineOf(model, choose) {
  const { header, payload, shape } = model;
  const idle = payload.totals.idle.includes(1) ? [idleEntry(model, choose)] : [];
  if (header.diff) return diffHeadline(model, header.diff.headline, choose);
  if (!header.totalCount) return {};
  if (!model.whole) {
    return {
      Time: [
        entry(model.idle ? "Every thread was waiting for work." : "No sample passes the filters."),
        ...idle,
      ],
    };
  }
  const isGilWait = header.sides.length > 1;
  return {
    [isGilWait ? ["Held the GIL", "Waited for it"][shape.side] : "My code"]: mineEntries(model, choose),
    Packages: packageEntries(model),
    ...(header.measure === "time" &&
      header.knowsCosts && {
        [isGilWait && !shape.side ? "Holders' time" : "Time"]: [...costEntries(model), ...idle],
      }),
    ...stallEntries(model, choose),
  };
}

/**
 * @param {Model} model
 * @param {Choose} choose
 */
export function renderHeadline(model, choose) {
  const findings = model.header.findings.map((text) => make("li", "", text));
  const lines = Object.entries({
    ...(findings.length && {
      [model.header.diff ? "Wrong after" : "Findings"]: [make("ol", "findings", ...findings)],
    }),
    ...headlineOf(model, choose),
  });
  find("load", HTMLElement).textContent = model.header.loads?.[Number(model.choices.idle === "yes")] ?? "";
  redraw(
    find("headline", HTMLElement),
    ...lines.flatMap(([label, parts]) => [make("dt", "", label), make("dd", "", ...parts)]),
  );
}
