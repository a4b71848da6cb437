// Each process's RSS above the timeline, on the same scale of time, so that a drag over a climb shows what ran.

import { seriesColour, themeColour } from "./colours.js";
import { find, make, prepareCanvas, swatch } from "./dom.js";
import { bytesText } from "./text.js";

/** @import { Model } from "./model.js" */
/** @import { LevelInfo } from "./payload.js" */
/** @import { Span } from "./span.js" */

const NAMED_PROCESSES = 6;

/**
 * As `report --time` has them: the last reading before a span of time stands for the level at its start.
 * @param {number[][]} points
 * @param {number[]} ends
 */
function levelsWithin(points, [from, to]) {
  const earlier = points.filter(([at, , isGuess]) => at < from && !isGuess).slice(-1);
  const all = [
    ...earlier.map(([, bytes]) => [from, bytes]),
    ...points.filter(([at]) => at >= from && at < to),
  ];
  const read = all.filter(([, , isGuess]) => !isGuess);
  const peak = all.reduce((a, b) => (b[1] > a[1] ? b : a), [0, 0]);
  return { start: read[0]?.[1], end: read.at(-1)?.[1], peak: peak[1], peakTime: peak[0] };
}

/**
 * @param {LevelInfo[]} shown
 * @param {number[]} ends
 * @param {Span} span
 */
function levelTexts(shown, ends, span) {
  const found = shown
    .map((series, index) => ({ ...series, index, ...levelsWithin(series.points, ends) }))
    .filter(({ peak }) => peak)
    .sort((a, b) => b.peak - a.peak);
  if (!found.length) return ["RSS: no reading up to the end of this range"];
  const texts = found.slice(0, NAMED_PROCESSES).map(({ id, name, index, start, peak, peakTime, end }) => {
    const [first, highest, last] = [start, peak, end].map((bytes) => (bytes ? bytesText(bytes) : "unknown"));
    const figures = `start ${first}, peak ${highest} at ${span.text(peakTime, 1e8)}, end ${last}`;
    return shown.length > 1
      ? make("span", "entry", swatch(seriesColour(index)), `RSS of ${id} ${name}: ${figures}`)
      : `RSS: ${figures}`;
  });
  return [...texts, found.length > texts.length ? `and ${found.length - texts.length} more` : ""];
}

/** @param {Model} model */
function shownSeries({ header, process }) {
  return (header.memory ?? []).filter(({ id }) => process < 0 || id === header.processes[process].id);
}

/**
 * A level is recorded only when it moves, so it holds for as long as its process is seen to live.
 * @param {Model} model
 * @param {Span} span
 * @param {LevelInfo} series
 */
function endOf(model, span, { id, points }) {
  const lastBins = model.remember("last bins", [], () => {
    const { header, cells, totals } = model.payload;
    const bins = new Map();
    for (let i = 0; i < cells.count; i++) {
      const pid = header.processes[header.threads[totals.thread[cells.total[i]]].process].id;
      bins.set(pid, Math.max(bins.get(pid) ?? 0, cells.bin[i] + 1));
    }
    return bins;
  });
  return Math.max(points[points.length - 1][0], span.timeOf(lastBins.get(id) ?? 0));
}

/**
 * The last reading of each process that lived at a time.
 * @param {Model} model
 * @param {Span} span
 * @param {number} time
 */
export function levelsAt(model, span, time) {
  const texts = shownSeries(model).flatMap((series) => {
    const point = series.points.filter(([at, , isGuess]) => at <= time && !isGuess).pop();
    return point && time <= endOf(model, span, series)
      ? [`${series.id} ${series.name}: ${bytesText(point[1])}`]
      : [];
  });
  return [span.text(time, 1e8), ...texts.slice(0, 2 * NAMED_PROCESSES)];
}

/**
 * @param {Model} model
 * @param {Span} span
 */
export function paintMemory(model, span) {
  const shown = shownSeries(model);
  const canvas = find("levels", HTMLCanvasElement);
  find("memory", HTMLElement).hidden = !shown.length;
  if (!shown.length) return;

  const context = prepareCanvas(canvas);
  const { clientWidth: width, clientHeight: height } = canvas;
  const [from, to] = model.range.map((bin) => span.timeOf(bin));
  const peak = Math.max(...shown[0].points.map(([, bytes]) => bytes));
  const xAt = (/** @type {number} */ time) => (time / span.info.duration) * width;
  find("level", HTMLElement).replaceChildren(
    ...levelTexts(shown, [from, to < span.info.duration ? to : Infinity], span),
  );

  context.fillStyle = themeColour("panel");
  context.fillRect(xAt(from), 0, xAt(to - from), height);
  shown.forEach((series, index) => {
    const { points } = series;
    const [, level, isGuess] = points[points.length - 1];
    Object.assign(context, { strokeStyle: seriesColour(index), lineWidth: 1.5, lineCap: "round" });
    context.beginPath();
    // The first point twice, so that a single reading shows as a dot.
    for (const [time, bytes] of [
      points[0],
      ...points,
      ...(isGuess ? [] : [[endOf(model, span, series), level]]),
    ])
      context.lineTo(xAt(time), height - 1 - (bytes / peak) * (height - 3));
    context.stroke();
  });
}
