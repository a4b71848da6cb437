// Each process's RSS above the timeline, on the same scale of time, so that a drag over a climb shows what ran.

import { themeColour } from "./colours.js";
import { find, prepareCanvas } from "./dom.js";
import { bytesText } from "./text.js";

/** @import { Model } from "./model.js" */
/** @import { LevelInfo } from "./payload.js" */
/** @import { Span } from "./span.js" */

/**
 * The levels within a span of time. A process that lives through an end of it has a level there too.
 * @param {number[][]} points
 * @param {number[]} ends
 */
function levelsWithin(points, ends) {
  const [first, last] = ends.map((time) => {
    const next = points.findIndex(([at]) => at > time);
    if (next < 1) return [];
    const [[from, before], [to, after]] = [points[next - 1], points[next]];
    return [before + ((after - before) * (time - from)) / (to - from)];
  });
  return [
    ...first,
    ...points.filter(([at]) => at >= ends[0] && at <= ends[1]).map(([, bytes]) => bytes),
    ...last,
  ];
}

/**
 * Speaks of the process with the highest peak in that span.
 * @param {LevelInfo[]} shown
 * @param {number[]} ends
 */
function levelText(shown, ends) {
  const [highest] = shown
    .map(({ id, points }) => ({ id, levels: levelsWithin(points, ends) }))
    .filter(({ levels }) => levels.length)
    .sort((a, b) => Math.max(...b.levels) - Math.max(...a.levels));
  if (!highest) return "RSS: no reading in this range";
  const { id, levels } = highest;
  const [start, peak, end] = [levels[0], Math.max(...levels), levels[levels.length - 1]].map(bytesText);
  return `RSS${shown.length > 1 ? ` of ${id}, the largest` : ""}: start ${start}, peak ${peak}, end ${end}`;
}

/**
 * @param {Model} model
 * @param {Span} span
 */
export function paintMemory({ header, process, range }, span) {
  const shown = (header.memory ?? []).filter(({ id }) => process < 0 || id === header.processes[process].id);
  const canvas = find("levels", HTMLCanvasElement);
  find("memory", HTMLElement).hidden = !shown.length;
  if (!shown.length) return;

  const context = prepareCanvas(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const ends = range.map((bin) => span.timeOf(bin));
  const peak = Math.max(...shown[0].points.map(([, bytes]) => bytes));
  const xAt = (/** @type {number} */ time) => (time / span.info.duration) * width;
  find("level", HTMLElement).textContent = levelText(shown, ends);

  context.fillStyle = themeColour("panel");
  context.fillRect(xAt(ends[0]), 0, xAt(ends[1] - ends[0]), height);
  Object.assign(context, { strokeStyle: themeColour("accent"), lineWidth: 1.5, lineCap: "round" });
  for (const { points } of shown) {
    context.beginPath();
    // The first point twice, so that a single reading shows as a dot.
    for (const [time, bytes] of [points[0], ...points])
      context.lineTo(xAt(time), height - 1 - (bytes / peak) * (height - 3));
    context.stroke();
  }
}
