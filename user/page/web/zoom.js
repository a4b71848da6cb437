// A zoom is a set of samples: those under one frame of one graph. Other graphs and the tables show that same
// set, so no change of tab, frames or lines can move it. In the URL it is the graph's shape, the frame's depth
// and a hash of the names on the way there, which outlasts a new export of the same program.

/** @import { Model, Shape } from "./model.js" */

/**
 * @typedef {object} Zoom
 * @property {Uint8Array} holds For each total.
 * @property {number[]} path The lines that lead to the frame.
 * @property {Shape} shape
 */

/**
 * FNV-1a's step, with a shift so that high bits reach the low ones.
 * @param {number} hash
 * @param {number} value
 */
function mixHash(hash, value) {
  const mixed = Math.imul(hash ^ value, 0x01000193);
  return (mixed ^ (mixed >>> 15)) >>> 0;
}

/**
 * @param {Model} model
 * @param {boolean} byLine
 * @returns {(hash: number, line: number) => number}
 */
function pathHasher(model, byLine) {
  const keys = model.keysOf(byLine);
  const hashes = (byLine ? model.lineIds : model.functionIds).map((id) =>
    [...id].reduce((hash, letter) => mixHash(hash, letter.charCodeAt(0)), 1),
  );
  return (hash, line) => mixHash(hash, hashes[keys[line]]);
}

/**
 * @param {Model} model
 * @param {number[]} path Lines, in the graph that is shown.
 */
export function zoomText(model, path) {
  const { direction, frames, side, byLine } = model.shape;
  if (!path.length) return "";
  const hash = path.reduce(pathHasher(model, byLine), 1);
  return [direction, frames, model.header.sides[side], Number(byLine), path.length, hash.toString(36)].join(
    ".",
  );
}

/**
 * @param {Model} model
 * @param {string} text
 * @returns {Zoom | null} Null if this profile has no such frame.
 */
export function findZoom(model, text) {
  const [direction, frames, side, byLine, length, hash] = text.split(".");
  const shape = { direction, frames, side: model.header.sides.indexOf(side), byLine: byLine === "1" };
  const [depth, wanted] = [Number(length), parseInt(hash, 36)];
  if (!["down", "up"].includes(direction) || !model.header.views.includes(frames)) return null;
  if (shape.side < 0 || !Number.isInteger(depth) || depth < 1) return null;

  const { start, lines } = model.pathsOf(shape);
  const keys = model.keysOf(shape.byLine);
  const step = pathHasher(model, shape.byLine);
  const holds = new Uint8Array(start.length - 1);
  /** @type {number[]} */
  let path = [];
  for (let total = 0; total < holds.length; total++) {
    if (start[total] + depth > start[total + 1]) continue;
    const own = lines.subarray(start[total], start[total] + depth);
    if (!path.length && own.reduce(step, 1) === wanted) path = [...own];
    holds[total] = Number(path.length > 0 && path.every((line, at) => keys[line] === keys[own[at]]));
  }
  return path.length ? { holds, path, shape } : null;
}
