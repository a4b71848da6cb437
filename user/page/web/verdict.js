// Whether a change is more than noise. diff.c gives each function's margins. A part of a function's time, such as
// one frame of the graph, is held to the margin of all of it, which errs towards "no clear change".

/** @import { Margins } from "./payload.js" */
/** @import { Model } from "./model.js" */

/** @type {Record<string, string>} */
export const VERDICT_WORDS = { slower: "slower", faster: "faster", noise: "no clear change" };

/**
 * @param {Model} model
 * @param {{key: number, isLine: boolean}} code A function or a line.
 * @param {keyof Margins} time
 * @param {number} change In nanoseconds.
 */
export function verdictOf(model, { key, isLine }, time, change) {
  const margin = model.header.diff?.[isLine ? "lines" : "functions"][key]?.[time] ?? Infinity;
  return Math.abs(change) <= margin ? "noise" : change > 0 ? "slower" : "faster";
}
