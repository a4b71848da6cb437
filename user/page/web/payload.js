// Reads what page.c writes. A "total" is all the samples of one thread, stack and state.

/**
 * @typedef {object} FunctionInfo
 * @property {string} name
 * @property {string} place
 * @property {string} call How it is named as what my code calls.
 * @property {string} [definedAs] Of a method that is named for the class of `self`.
 * @property {number} look A position in LOOKS.
 * @property {number} package A position in `packages`, or -1 if it is neither Python nor stands for that.
 *
 * @typedef {object} LineInfo
 * @property {number} owner Its function.
 * @property {string} label Its number, "?" if that is not known, or empty if such code has none.
 * @property {string} place
 *
 * @typedef {object} SourceInfo
 * @property {string} path
 * @property {string[]} text Empty if no text is known to be the one that ran.
 * @property {string} remark Why not, or a doubt about it.
 * @property {number[]} lines Positions in the header's `lines`.
 *
 * @typedef {object} SpanInfo Times are nanoseconds.
 * @property {number} from How far into the recording the timeline starts.
 * @property {number} duration
 * @property {number} binWidth
 * @property {number} lead How long before the timeline its first bin starts.
 * @property {number} started Unix time in milliseconds.
 * @property {boolean} isKnown Folded text does not say when anything happened.
 * @property {boolean} byClock Whether to show times of day.
 * @property {{from: number, offset: number}[]} zones Seconds east of UTC.
 *
 * @typedef {object} LevelInfo One process's RSS.
 * @property {number} id Its PID.
 * @property {string} name
 * @property {number[][]} points Nanoseconds into the timeline, bytes, and 1 for a peak between two readings.
 *
 * @typedef {object} StallInfo Times are nanoseconds, from the timeline's start.
 * @property {number} began
 * @property {number} duration
 * @property {number} alike How many there are of its kind at its line.
 * @property {string} what
 * @property {number} line Or -1.
 * @property {number} thread
 *
 * @typedef {object} EndpointInfo Times are nanoseconds, and 0 if they are not known.
 * @property {string} name
 * @property {number} count
 * @property {number} p50
 * @property {number} p99
 * @property {number} longest
 * @property {boolean} isEstimate
 * @property {boolean} hasQuick More of its requests were too quick to be seen.
 * @property {number[]} counts In each class of latency.
 * @property {{line: number, what: string, extra: number}[]} causes Of the slowest.
 *
 * @typedef {object} RequestsInfo
 * @property {number[]} starts Where each class of latency begins, and the last ends.
 * @property {EndpointInfo[]} endpoints
 * @property {{name: string, began: number, duration: number, trace: string}[]} slowest
 * @property {number[]} totals For each, its endpoint and its class, or -1 twice.
 *
 * @typedef {Record<"self" | "total" | "charged", number | null>} Margins A change of no more than this is noise.
 *
 * @typedef {object} DiffInfo
 * @property {string[]} headline
 * @property {number} scale What the figures after were multiplied by.
 * @property {number | null} overall The ratio of the whole times, as the headline gives it.
 * @property {Margins[]} functions
 * @property {Margins[]} lines
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} findings Of the whole recording, or of a diff's later one.
 * @property {string[]} warnings
 * @property {string[]} [loads] How much time there is, without and with idle threads.
 * @property {string} mode
 * @property {boolean} timed
 * @property {boolean} knowsTime Counts from folded text stand for no known time.
 * @property {boolean} knowsCosts Most files of other profilers do not say what kind of time they hold.
 * @property {"time" | "count" | "size"} measure The last two are of an event.
 * @property {number} unit What a value of 1 is: nanoseconds, or else samples, events or bytes.
 * @property {string[]} views The choices of frames.
 * @property {string[]} sides Who can be charged: a GIL's "holders", then in gil-wait mode its "waiters".
 * @property {string} frames The view to start with.
 * @property {boolean} byLine
 * @property {boolean} showsIdle
 * @property {{id: number, name: string}[]} processes
 * @property {{id: number, name: string, process: number}[]} threads
 * @property {{name: string, look: number}[]} packages
 * @property {FunctionInfo[]} functions
 * @property {LineInfo[]} lines Stacks are made of these.
 * @property {SourceInfo[]} [sources] Only with --source.
 * @property {number} stackCount
 * @property {number} totalCount
 * @property {SpanInfo} [timeline]
 * @property {LevelInfo[]} [memory] Highest peak first.
 * @property {{line: number, what: string}[]} [waits]
 * @property {StallInfo[]} [stalls] Longest first.
 * @property {{line: number, time: number, count: number, what: string}[]} [holders]
 * @property {RequestsInfo} [requests]
 * @property {number} [stallCount] With those that the page does not hold.
 * @property {DiffInfo} [diff] In place of a timeline. Its bins are "before" and "after".
 *
 * @typedef {object} Charges Whom each total is charged to, as blame.h has it. A line is -1 if there is none.
 * @property {Int32Array} cost A position in COSTS.
 * @property {Int32Array} begin The depth of the side's first frame.
 * @property {Int32Array} end
 * @property {Int32Array} python The line that gets the self time.
 * @property {Int32Array} leaf The native or kernel line that also gets it.
 * @property {Int32Array} mine The innermost line of mine.
 * @property {Int32Array} call What that had called.
 *
 * @typedef {Awaited<ReturnType<typeof readPayload>>} Payload
 */

/** In the order of blame.h's enum cost. */
export const COSTS = ["Interpreter", "Native", "Kernel", "Runnable", "Sleeping", "GIL wait"];
export const FIRST_WAIT = COSTS.indexOf("Runnable");

/** @param {string} base64 */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * The data of each way to read the recording, by its name. The page opens at the first.
 * @param {string} text
 */
export function splitParts(text) {
  const lines = text.trim().split("\n");
  return new Map(lines.map((line) => line.split(" ")).map(([name, data]) => [atob(name), data]));
}

/** @param {string} base64 */
export async function readPayload(base64) {
  const bytes = await unpack(base64);
  let at = bytes.indexOf(0);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));

  // Nanoseconds outgrow the 32 bits that shifts work in.
  function next() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  const stacks = { caller: new Int32Array(header.stackCount), line: new Int32Array(header.stackCount) };
  for (let i = 0; i < header.stackCount; i++) {
    stacks.caller[i] = i - next();
    stacks.line[i] = next();
  }

  const column = () => new Int32Array(header.totalCount);
  const totals = { thread: column(), look: column(), idle: column(), wait: column(), waker: column() };
  const costs = header.sides.map(column);
  const views = header.views.map(() => ({
    stack: column(),
    /** @type {Charges[]} */
    sides: costs.map((cost) => ({
      cost,
      begin: column(),
      end: column(),
      python: column(),
      leaf: column(),
      mine: column(),
      call: column(),
    })),
  }));
  for (let i = 0; i < header.totalCount; i++) {
    for (const values of [totals.thread, totals.idle, totals.look, ...costs]) values[i] = next();
    for (const view of views) {
      view.stack[i] = next();
      for (const side of view.sides) {
        side.begin[i] = next();
        side.end[i] = next();
        for (const lines of [side.python, side.leaf, side.mine, side.call]) lines[i] = next() - 1;
      }
    }
  }

  // A position in the header's `waits`, or -1; and the waker's line, -1 if it has none, or -2 without a waker.
  for (let i = 0; i < header.totalCount; i++) {
    totals.wait[i] = (header.waits ? next() : 0) - 1;
    totals.waker[i] = (header.waits ? next() : 0) - 2;
  }

  // A cell is the part of a total that falls in one bin of the timeline.
  const most = Math.floor((bytes.length - at) / 5);
  const cells = {
    count: 0,
    total: new Int32Array(most),
    bin: new Uint16Array(most),
    value: new Float64Array(most),
    waits: new Float64Array(most),
    carried: new Float64Array(most),
  };
  for (let total = 0; at < bytes.length; cells.count++) {
    cells.total[cells.count] = total += next();
    cells.bin[cells.count] = next();
    cells.value[cells.count] = next();
    cells.waits[cells.count] = next();
    cells.carried[cells.count] = next();
  }
  return { header, stacks, totals, views, cells };
}
