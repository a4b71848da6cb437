// The load over time, stacked in the graph's colours, on which the user selects a range of bins.

import { lookColour, LOOKS, themeColour } from "./colours.js";
import { find, make, prepareCanvas, showTooltip } from "./dom.js";
import { levelsAt, paintMemory } from "./memory.js";
import { timeText } from "./text.js";
import { stallsOf } from "./waits.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { Span } from "./span.js" */

const AXIS = 16;
const COLUMN = 4;
const STALL_MARK = 4;
const TICK_ROOM = 100;

export class Timeline {
  /**
   * @param {Model} model
   * @param {Span} span
   * @param {Choose} choose
   */
  constructor(model, span, choose) {
    this.model = model;
    this.span = span;
    /** @type {(range: number[], gesture: string) => void} */
    this.select = (range, gesture) => choose({ time: span.encode(range) }, gesture);
    this.canvas = find("timeline", HTMLCanvasElement);
    /** @type {{bin: number, x: number, moved: boolean, name: string} | null} */
    this.drag = null;

    // The two are equally wide, so a drag that starts on either goes on as the timeline's.
    for (const canvas of [this.canvas, find("levels", HTMLCanvasElement)]) {
      canvas.addEventListener("pointerdown", (event) => {
        if (event.button) return;
        this.drag = {
          bin: this.binAt(event),
          x: event.offsetX,
          moved: false,
          name: `drag ${event.timeStamp}`,
        };
        this.canvas.setPointerCapture(event.pointerId);
      });
      canvas.addEventListener("pointermove", (event) => this.hover(event, canvas !== this.canvas));
      canvas.addEventListener("pointerleave", () => (find("tooltip", HTMLElement).hidden = true));
    }
    this.canvas.addEventListener("pointermove", (event) => {
      if (!this.drag || !(this.drag.moved ||= Math.abs(event.offsetX - this.drag.x) > 2)) return;
      const ends = [this.drag.bin, this.binAt(event)];
      this.select([Math.min(...ends), Math.max(...ends) + 1], this.drag.name);
    });
    this.canvas.addEventListener("lostpointercapture", () => {
      if (!this.drag?.moved) choose({ time: "" });
      this.drag = null;
    });
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  /**
   * @param {MouseEvent} event
   * @param {boolean} isOverMemory
   */
  hover(event, isOverMemory) {
    const { model, span } = this;
    const pixel = span.info.duration / this.canvas.clientWidth;
    const time = event.offsetX * pixel;
    const texts = isOverMemory
      ? levelsAt(model, span, time)
      : stallsOf(model, false)
          .filter(({ began, duration }) => began - pixel <= time && time <= began + duration + 2 * pixel)
          .slice(0, 3)
          .map(
            ({ duration, what, line }) =>
              `${timeText(duration)}: ${what}${line < 0 ? "" : `, in ${model.describe(line, true).name}`}`,
          );
    if (texts.length && !this.drag) showTooltip(event, ...texts.map((text) => make("div", "", text)));
    else find("tooltip", HTMLElement).hidden = true;
  }

  /** @param {MouseEvent} event */
  binAt(event) {
    const bin = this.span.binAt((event.offsetX / this.canvas.clientWidth) * this.span.info.duration);
    return Math.max(0, Math.min(Math.floor(bin), this.span.binCount - 1));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { binCount } = this.span;
    const step =
      Math.ceil(binCount / 40) * (Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft"));
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [from, to] = this.model.range;
    const shift = Math.max(-from, Math.min(step, binCount - to));
    if (event.shiftKey) this.select([from, Math.max(from + 1, Math.min(to + step, binCount))], "arrows");
    else this.select(to - from === binCount ? [0, Math.abs(step)] : [from + shift, to + shift], "arrows");
  }

  paint() {
    paintMemory(this.model, this.span);
    const context = prepareCanvas(this.canvas);
    const { span } = this;
    const { activity, range } = this.model;
    const width = this.canvas.clientWidth;
    const height = this.canvas.clientHeight - AXIS;
    const xAt = (/** @type {number} */ time) => Math.round((time / span.info.duration) * width);
    const xOf = (/** @type {number} */ bin) => xAt(span.timeOf(bin));
    const colours = LOOKS.map((_, look) => lookColour(look));

    // Narrow bins are drawn together, as their mean.
    const columns = [];
    for (let bin = 0, next = 1; bin < span.binCount; bin = next++) {
      while (next < span.binCount && xOf(next) < xOf(bin) + COLUMN) next++;
      const parts = colours.map(() => 0);
      for (let at = bin * parts.length; at < next * parts.length; at++)
        parts[at % parts.length] += activity[at] / (next - bin);
      columns.push({ bin, next, parts });
    }
    const peak = Math.max(Number.MIN_VALUE, ...columns.map(({ parts }) => parts.reduce((a, b) => a + b)));

    context.fillStyle = themeColour("panel");
    context.fillRect(0, 0, width, height);
    for (const { bin, next, parts } of columns) {
      let y = height;
      context.globalAlpha = next > range[0] && bin < range[1] ? 1 : 0.3;
      parts.forEach((value, look) => {
        const size = (value / peak) * (height - 2);
        context.fillStyle = colours[look];
        context.fillRect(xOf(bin), (y -= size), xOf(next) - xOf(bin), size);
      });
    }
    context.globalAlpha = 1;
    context.fillStyle = themeColour("slower");
    for (const { began, duration } of stallsOf(this.model, false))
      context.fillRect(xAt(began), 0, Math.max(xAt(duration), 2), STALL_MARK);
    if (range[1] - range[0] < span.binCount) {
      context.strokeStyle = themeColour("accent");
      context.strokeRect(xOf(range[0]) + 0.5, 0.5, xOf(range[1]) - xOf(range[0]) - 1, height - 1);
    }

    context.fillStyle = themeColour("faint");
    context.font = "11px system-ui, sans-serif";
    for (const { time, label } of span.ticks(width / TICK_ROOM)) {
      context.fillRect(xAt(time), height, 1, 5);
      if (xAt(time) + 3 + context.measureText(label).width < width)
        context.fillText(label, xAt(time) + 3, height + 10);
    }
  }
}
