// Adds the samples up by function, line or package, as stats.c and mine.c do for `report`. Who is charged with
// each sample was decided there.

import { LOOK_MINE } from "./colours.js";
import { within } from "./model.js";
import { COSTS } from "./payload.js";

/** @import { Model } from "./model.js" */
/** @import { FunctionInfo } from "./payload.js" */

/**
 * @typedef {object} Ranking One table. Each charges a sample to one row at most, so its shares add up.
 * @property {string} id
 * @property {string} title
 * @property {string} note
 * @property {"mine" | "python" | "leaf"} charged
 * @property {(info: FunctionInfo) => boolean} lists
 * @property {boolean} [byPackage]
 *
 * @typedef {{self: number, total: number}} Times
 *
 * @typedef {object} Row
 * @property {number} key
 * @property {boolean} isLine
 * @property {number} owner Its function, or -1.
 * @property {string} name
 * @property {string} place
 * @property {number} look
 * @property {boolean} isMatch
 * @property {number} self
 * @property {number} total
 * @property {Float64Array} costs Of the self time.
 * @property {number} partner The function with most of the self time: my code's call, or a native one's caller.
 * @property {Times} before In a diff.
 * @property {Times} after
 */

/** A call is named only if it has this much of a row's time, as in mine.c. */
const LEAST_CALL = 0.3;

/** @type {Ranking[]} */
const RANKINGS = [
  {
    id: "mine",
    title: "My code",
    note: "Each function is charged with the library, native and kernel code that it calls.",
    charged: "mine",
    lists: ({ look }) => look === LOOK_MINE,
  },
  {
    id: "packages",
    title: "Packages",
    note: "Self goes by the innermost Python frame.",
    charged: "python",
    lists: () => true,
    byPackage: true,
  },
  {
    id: "python",
    title: "Python",
    note: "Self includes the native and kernel code that a function calls.",
    charged: "python",
    lists: (info) => info.package >= 0,
  },
  {
    id: "native",
    title: "Native and kernel",
    note: "This time is also in the Python functions that made the calls.",
    charged: "leaf",
    lists: (info) => info.package < 0,
  },
];

/**
 * The tables on offer, the most telling first.
 * @param {Model} model
 */
export function rankingsOf(model) {
  const hasMine = model.remember("has mine", [], () => model.header.functions.some(RANKINGS[0].lists));
  return RANKINGS.filter(({ id }) => (id === "mine" ? hasMine : id !== "packages" || !model.header.diff));
}

/**
 * Unless one is chosen, the first that has what the search finds.
 * @param {Model} model
 * @param {string} [id]
 */
export function rankingOf(model, id = model.choices.ranking) {
  const rankings = rankingsOf(model);
  const found = model.header.functions.filter((_, key) => model.matches?.functions[key]);
  return (
    rankings.find((ranking) => ranking.id === id) ??
    rankings.find(({ byPackage, lists }) => !byPackage && found.some(lists)) ??
    rankings[0]
  );
}

/**
 * @param {Model} model
 * @param {Float64Array} values Of each total.
 * @param {Int32Array} keys Each line's row, or -1.
 * @param {{side: number, ranking?: Ranking, selfOnly?: boolean}} options
 */
export function addUp(model, values, keys, { side, ranking, selfOnly }) {
  const shape = { ...model.shape, side, direction: "down" };
  const charges = model.chargesOf(shape);
  const { start, lines } = model.pathsOf(shape);
  const { begin, end, python, cost } = charges;
  const charged = charges[ranking?.charged ?? "python"];
  const partners = { mine: charges.call, leaf: python, python: null }[ranking?.charged ?? "python"];
  const self = new Float64Array(keys.length);
  const sums = new Float64Array(keys.length);
  const costs = new Float64Array(keys.length * COSTS.length);
  /** @type {Map<number, number>[]} */
  const shared = [];
  const counted = new Int32Array(keys.length).fill(-1);

  for (let total = 0; total < values.length; total++) {
    const value = values[total];
    if (!value) continue;
    for (
      let at = start[total] + begin[total], last = start[total] + end[total];
      !selfOnly && at <= last;
      at++
    ) {
      const key = keys[at < last ? lines[at] : python[total]];
      if (key < 0 || counted[key] === total) continue;
      sums[key] += value;
      counted[key] = total;
    }
    if (charged[total] < 0) continue;
    const key = keys[charged[total]];
    self[key] += value;
    costs[key * COSTS.length + cost[total]] += value;
    if (!partners || partners[total] < 0) continue;
    const partner = model.owners[partners[total]];
    (shared[key] ??= new Map()).set(partner, (shared[key].get(partner) ?? 0) + value);
  }
  return { self, total: sums, costs, shared };
}

/**
 * @param {Model} model
 * @param {object} options
 * @param {number} options.side
 * @param {boolean} options.isLine
 * @param {Ranking} [options.ranking] Without one, every function gets a row.
 * @param {Uint8Array} [options.kept] The totals that count, if not all.
 * @param {boolean} [options.selfOnly] Leaves the totals at 0, which saves walking the stacks.
 * @returns {Row[]}
 */
export function rowsOf(model, options) {
  const { header, matches, owners } = model;
  const { isLine, ranking, kept } = options;
  const byPackage = ranking?.byPackage;
  const keys = byPackage ? owners.map((owner) => header.functions[owner].package) : model.keysOf(isLine);
  const [sums, before = sums, after = sums] = [
    model.values,
    ...(header.diff ? [model.before, model.after] : []),
  ].map((values) => addUp(model, within(values, kept), keys, options));
  const matching = new Set(keys.filter((_, line) => matches?.lines[line]));
  const least = ranking?.charged === "mine" ? LEAST_CALL : 0;

  return [...new Set(keys)].flatMap((key) => {
    if (!(before.total[key] || after.total[key] || before.self[key] || after.self[key])) return [];
    const info = byPackage ? null : model.describe(key, isLine);
    if (info && ranking && !ranking.lists(info)) return [];
    const { name, place, look, owner } = info ?? { ...header.packages[key], place: "", owner: -1 };
    const [partner, most] = [...(sums.shared[key] ?? [])].sort((a, b) => b[1] - a[1])[0] ?? [-1, 0];
    return {
      ...{ key, isLine, owner, name, place, look },
      isMatch: matching.has(key),
      self: sums.self[key],
      total: sums.total[key],
      costs: sums.costs.subarray(key * COSTS.length, (key + 1) * COSTS.length),
      partner: most / sums.self[key] >= least ? partner : -1,
      before: { self: before.self[key], total: before.total[key] },
      after: { self: after.self[key], total: after.total[key] },
    };
  });
}
