// The samples that the user's choices leave, in flat arrays that are cheap to scan again at every change.

import { LOOKS } from "./colours.js";
import { pathsDown, pathsUp } from "./paths.js";
import { findMatches, matchingTotals } from "./search.js";
import { Span } from "./span.js";
import { findZoom } from "./zoom.js";

/** @import { Choices } from "./choices.js" */
/** @import { Payload } from "./payload.js" */
/** @import { Paths } from "./paths.js" */
/** @import { Matches } from "./search.js" */
/** @import { Weights } from "./tree.js" */
/** @import { Zoom } from "./zoom.js" */

/**
 * @typedef {object} Shape All that decides which frames a graph has.
 * @property {string} direction "down" or "up".
 * @property {string} frames
 * @property {number} side A position in the header's `sides`.
 * @property {boolean} byLine
 */

/**
 * Numbers the second and later of equal texts.
 * @param {string[]} texts
 */
function distinct(texts) {
  const seen = new Map();
  return texts.map((text) => {
    seen.set(text, (seen.get(text) ?? 0) + 1);
    return seen.get(text) > 1 ? `${text} #${seen.get(text)}` : text;
  });
}

/**
 * @param {Float64Array} values
 * @param {Uint8Array} [kept]
 */
export function within(values, kept) {
  return kept ? values.map((value, total) => value * kept[total]) : values;
}

/** @param {Float64Array} values */
export function sumOf(values) {
  return values.reduce((a, b) => a + b, 0);
}

export class Model {
  /**
   * @param {Payload} payload
   * @param {Choices} choices
   */
  constructor(payload, choices) {
    const { header } = payload;
    this.payload = payload;
    this.header = header;
    this.span = header.timeline && new Span(header.timeline);
    this.owners = Int32Array.from(header.lines, (line) => line.owner);
    this.identity = Int32Array.from(header.lines, (_, index) => index);

    // What the URL calls things. Positions would mean something else after the next export.
    this.functionIds = distinct(header.functions.map(({ name, place }) => `${name} ${place}`.trim()));
    this.lineIds = distinct(header.lines.map(({ owner, label }) => `${this.functionIds[owner]} ${label}`));
    this.processIds = distinct(header.processes.map(({ id }) => String(id)));
    this.threadIds = distinct(header.threads.map(({ id }) => String(id)));

    /** @type {Map<string, {key: string, value: unknown}>} */
    this.remembered = new Map();
    this.choices = choices;
    /** Positions in the header, or -1 for all. */
    this.process = -1;
    this.thread = -1;
    this.endpoint = -1;
    /** @type {number[] | null} The classes of latency chosen, from one up to the other. */
    this.latencies = null;
    /** The bins chosen, from one up to the other. */
    this.range = [0, 2];
    /** @type {Zoom | null} */
    this.zoom = null;
    /** @type {Matches | null} */
    this.matches = null;
    this.badSearch = false;
    /** @type {string[]} The choices that this profile cannot meet, and that are ignored. */
    this.unmet = [];

    /** Of each total within the filters, whatever the zoom. In a diff, its width. */
    this.values = new Float64Array(header.totalCount);
    /** How many waits each total has, likewise. */
    this.waitCounts = new Float64Array(header.totalCount);
    /** @type {boolean[]} Whether each thread passes the filters. */
    this.chosenThreads = [];
    this.hasWaits = Boolean(
      header.stalls?.length || (header.waits?.length && payload.cells.waits.some(Boolean)),
    );
    /** Of each total, in a diff. */
    this.before = new Float64Array(header.totalCount);
    this.after = new Float64Array(header.totalCount);
    /** LOOKS.length for each bin, whatever the range. */
    this.activity = new Float64Array((this.span?.binCount ?? 0) * LOOKS.length);
    /** What shares are shares of. */
    this.whole = 0;
    /** Within the filters, whether or not it is shown. */
    this.idle = 0;
  }

  /**
   * Keeps the latest result under each name.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs All that the result depends on.
   * @param {() => T} compute
   * @returns {T}
   */
  remember(name, inputs, compute) {
    const key = JSON.stringify(inputs);
    if (this.remembered.get(name)?.key !== key) this.remembered.set(name, { key, value: compute() });
    return /** @type {T} */ (this.remembered.get(name)?.value);
  }

  /** @param {Choices} choices */
  apply(choices) {
    const { span } = this;
    const query = choices.search.trim();
    const range = span?.decode(choices.time);
    // The address may have been written for another reading.
    const lacksTab =
      (choices.tab === "source" && !this.header.sources) ||
      (choices.tab === "waits" && !this.hasWaits) ||
      (choices.tab === "requests" && !this.header.requests);
    const side = this.header.sides.includes(choices.side) ? choices.side : this.header.sides[0];
    this.choices = { ...choices, side, tab: lacksTab ? "down" : choices.tab };
    this.process = this.processIds.indexOf(choices.process);
    this.thread = this.threadIds.indexOf(choices.thread);
    if (this.thread >= 0 && this.process >= 0) this.process = this.header.threads[this.thread].process;
    const { endpoints = [], starts = [] } = this.header.requests ?? {};
    const [from, to] = choices.latency
      .split(",")
      .map((time) => starts.indexOf(Math.round(Number(time) * 1e6)));
    this.endpoint = endpoints.findIndex(({ name }) => name === choices.endpoint);
    this.latencies = from >= 0 && to > from ? [from, to] : null;
    this.range = range ?? [0, span?.binCount ?? 2];
    this.zoom = this.remember("zoom", [choices.zoom], () => findZoom(this, choices.zoom));
    this.matches = this.remember("matches", [query], () => {
      try {
        return query ? findMatches(this.header, query) : null;
      } catch {
        return null;
      }
    });
    this.badSearch = query !== "" && !this.matches;
    this.unmet = Object.entries({
      process: choices.process && this.process < 0,
      thread: choices.thread && this.thread < 0,
      endpoint: choices.endpoint && this.endpoint < 0,
      latency: choices.latency && !this.latencies,
      "time range": choices.time && !range,
      "frame to zoom to": choices.zoom && !this.zoom,
      function: choices.function && !this.functionIds.includes(choices.function),
    }).flatMap(([name, isUnmet]) => (isUnmet ? [name] : []));
    if (span) this.weigh();
    else this.weighDiff();
    this.whole = sumOf(this.values);
  }

  /** @param {number} total Whether it passes the choices of endpoint and latency. */
  isOfChosenRequests(total) {
    const { endpoint, latencies } = this;
    const totals = this.header.requests?.totals;
    if (!totals) return true;
    const latency = totals[2 * total + 1];
    return (
      (endpoint < 0 || totals[2 * total] === endpoint) &&
      (!latencies || (latency >= latencies[0] && latency < latencies[1]))
    );
  }

  weigh() {
    const { cells, totals } = this.payload;
    const [from, to] = this.range;
    const showsIdle = this.choices.idle === "yes";
    this.chosenThreads = this.header.threads.map((thread, index) =>
      this.thread >= 0 ? index === this.thread : this.process < 0 || thread.process === this.process,
    );
    this.values.fill(0);
    this.waitCounts.fill(0);
    this.activity.fill(0);
    this.idle = 0;
    for (let i = 0; i < cells.count; i++) {
      const total = cells.total[i];
      const inRange = cells.bin[i] >= from && cells.bin[i] < to;
      if (!this.chosenThreads[totals.thread[total]] || !this.isOfChosenRequests(total)) continue;
      if (totals.idle[total] && inRange) this.idle += cells.value[i];
      if (totals.idle[total] && !showsIdle) continue;
      this.activity[cells.bin[i] * LOOKS.length + totals.look[total]] += cells.value[i];
      if (!inRange) continue;
      this.values[total] += cells.value[i];
      this.waitCounts[total] += cells.waits[i] + (cells.bin[i] === from ? cells.carried[i] : 0);
    }
  }

  weighDiff() {
    const { cells } = this.payload;
    const { before, after } = this;
    const share = { before: 0, after: 1 }[this.choices.widths] ?? 0.5;
    before.fill(0);
    after.fill(0);
    for (let i = 0; i < cells.count; i++) (cells.bin[i] ? after : before)[cells.total[i]] += cells.value[i];
    this.values = before.map((value, total) => value * (1 - share) + after[total] * share);
  }

  get byLine() {
    return this.choices.lines === "yes";
  }

  /** @returns {Shape} */
  get shape() {
    const { tab, frames, side } = this.choices;
    return {
      direction: tab === "up" ? "up" : "down",
      frames,
      side: this.header.sides.indexOf(side),
      byLine: this.byLine,
    };
  }

  /** @param {Shape} shape */
  chargesOf({ frames, side }) {
    return this.payload.views[this.header.views.indexOf(frames)].sides[side];
  }

  /**
   * @param {Shape} shape
   * @returns {Paths}
   */
  pathsOf(shape) {
    const { stacks, views } = this.payload;
    const down = this.remember(`paths ${shape.frames}`, [], () =>
      pathsDown(stacks, views[this.header.views.indexOf(shape.frames)].stack),
    );
    if (shape.direction === "down") return down;
    return this.remember("paths up", [shape.frames, shape.side], () => pathsUp(down, this.chargesOf(shape)));
  }

  /**
   * A key is a line or a function. This gives each line's.
   * @param {boolean} byLine
   */
  keysOf(byLine) {
    return byLine ? this.identity : this.owners;
  }

  get matchingKeys() {
    return this.byLine ? this.matches?.lines : this.matches?.functions;
  }

  /**
   * @param {number} key
   * @param {boolean} [byLine]
   */
  describe(key, byLine = this.byLine) {
    const owner = byLine ? this.owners[key] : key;
    const info = { ...this.header.functions[owner], owner };
    if (!byLine) return info;
    const { label, place } = this.header.lines[key];
    return { ...info, name: label ? `${info.name}:${label}` : info.name, place };
  }

  /**
   * The value of the stacks with a match, each counted once, whatever the zoom.
   * @param {string} frames
   * @param {boolean} [inEither] A match counts in the stack of the thread that is not charged too.
   */
  matchedValue(frames, inEither = false) {
    const { matches } = this;
    if (!matches) return 0;
    const shape = { ...this.shape, direction: "down", frames };
    const matching = this.remember(`matching ${frames} ${inEither}`, [this.choices.search, shape.side], () =>
      matchingTotals(matches, this.pathsOf(shape), inEither ? undefined : this.chargesOf(shape)),
    );
    return sumOf(within(this.values, matching));
  }

  /**
   * @param {Paths} paths Of the graph that is to be weighed.
   * @param {Uint8Array} [counted] The totals that count, if not all.
   * @param {Uint8Array} [drawn] Those of them that are drawn.
   * @returns {Weights}
   */
  weightsOf(paths, counted, drawn) {
    const value = within(this.values, counted);
    const width = within(value, drawn);
    return {
      value,
      width,
      ...(this.matches && { matched: within(width, matchingTotals(this.matches, paths)) }),
      ...(this.header.diff && { before: within(this.before, counted), after: within(this.after, counted) }),
    };
  }
}
