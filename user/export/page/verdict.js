// Whether a change is more than noise. diff.c gives each function's margin. A part of a function's time, such as
// one frame of the graph, varies no more than all of it, so that margin errs towards "no clear change".

/** @import { Model } from "./model.js" */

/** @type {Record<string, string>} */
export const VERDICT_WORDS = { slower: "slower", faster: "faster", noise: "no clear change" };

/**
 * @param {Model} model
 * @param {{key: number, isLine: boolean}} code A function or a line; -1 is the whole program.
 * @param {"self" | "total"} time
 * @param {number} change In nanoseconds.
 */
export function verdictOf(model, { key, isLine }, time, change) {
  const margin = model.header.diff?.[isLine ? "lines" : "functions"][key]?.[time] ?? Infinity;
  return Math.abs(change) <= margin ? "noise" : change > 0 ? "slower" : "faster";
}
