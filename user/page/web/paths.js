// Each total's frames, in the order in which one kind of graph draws them.

/** @import { Charges, Payload } from "./payload.js" */

/**
 * @typedef {object} Paths A total's lines run from start[total] up to start[total + 1].
 * @property {Int32Array} start
 * @property {Int32Array} lines
 */

/**
 * From the root down.
 * @param {Payload["stacks"]} stacks
 * @param {Int32Array} tips
 * @returns {Paths}
 */
export function pathsDown({ caller, line }, tips) {
  const depths = new Int32Array(caller.length);
  for (let i = 0; i < caller.length; i++) depths[i] = caller[i] < 0 ? 1 : depths[caller[i]] + 1;
  const start = new Int32Array(tips.length + 1);
  for (let i = 0; i < tips.length; i++) start[i + 1] = start[i] + depths[tips[i]];
  const lines = new Int32Array(start[tips.length]);
  for (let i = 0; i < tips.length; i++) {
    for (let stack = tips[i], at = start[i + 1]; stack >= 0; stack = caller[stack]) lines[--at] = line[stack];
  }
  return { start, lines };
}

/**
 * @param {Paths} down
 * @param {(total: number, add: (line: number) => void) => void} visit Adds at most one line more than `down` has.
 * @returns {Paths}
 */
function derivePaths(down, visit) {
  const start = new Int32Array(down.start.length);
  const lines = new Int32Array(down.lines.length + start.length);
  let count = 0;
  const add = (/** @type {number} */ line) => void (lines[count++] = line);
  for (let total = 0; total + 1 < start.length; total++) {
    visit(total, add);
    start[total + 1] = count;
  }
  return { start, lines };
}

/**
 * From the line that has the self time up to the root. Native code beneath that line works for it, so a
 * function's first row is its whole self time, as in the table.
 * @param {Paths} down
 * @param {Charges} charges
 */
export function pathsUp(down, { begin, end, python }) {
  return derivePaths(down, (total, add) => {
    const [first, last] = [down.start[total] + begin[total], down.start[total] + end[total] - 1];
    let at = last;
    while (at >= first && down.lines[at] !== python[total]) at--;
    add(python[total]);
    for (at = at < first ? last : at - 1; at >= first; at--) add(down.lines[at]);
  });
}

/**
 * Where a function is in each total's path, or -1. As in `report --callers`, its outermost call counts.
 * @param {Paths} down
 * @param {Charges} charges
 * @param {(line: number) => boolean} isWanted
 */
export function findCalls(down, { begin, end }, isWanted) {
  return begin.map((first, total) => {
    for (let at = down.start[total] + first; at < down.start[total] + end[total]; at++)
      if (isWanted(down.lines[at])) return at;
    return -1;
  });
}

/**
 * @param {Paths} down
 * @param {Charges} charges
 * @param {Int32Array} calls From findCalls().
 */
export function pathsToCallers(down, { begin }, calls) {
  return derivePaths(down, (total, add) => {
    for (let at = calls[total] - 1; at >= down.start[total] + begin[total]; at--) add(down.lines[at]);
  });
}

/**
 * @param {Paths} down
 * @param {Charges} charges
 * @param {Int32Array} calls From findCalls().
 * @param {boolean} withOwnLine
 */
export function pathsToCallees(down, { end }, calls, withOwnLine) {
  return derivePaths(down, (total, add) => {
    if (calls[total] < 0) return;
    for (let at = calls[total] + Number(!withOwnLine); at < down.start[total] + end[total]; at++)
      add(down.lines[at]);
  });
}
