// The histogram of requests' latencies. Dragging over it leaves only those requests' time in every tab.

import { themeColour } from "./colours.js";
import { find, prepareCanvas } from "./dom.js";
import { countText, timeText } from "./text.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { RequestsInfo } from "./payload.js" */

const LATENCY_AXIS = 14;
const LABEL_ROOM = 60;

export class Histogram {
  /**
   * @param {Model} model
   * @param {RequestsInfo} requests
   * @param {Choose} choose
   */
  constructor(model, requests, choose) {
    this.model = model;
    this.requests = requests;
    this.size = requests.starts.length - 1;
    this.canvas = find("histogram", HTMLCanvasElement);
    /** @type {(from: number, to: number, gesture: string) => void} */
    this.select = (from, to, gesture) =>
      choose({ latency: [from, to].map((at) => requests.starts[at] / 1e6).join(",") }, gesture);
    /** @type {{at: number, name: string} | null} */
    this.drag = null;

    find("latency", HTMLElement).hidden = false;
    find("reset-latency", HTMLElement).addEventListener("click", () => choose({ latency: "" }));
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.drag = { at: this.classAt(event), name: `latency ${event.timeStamp}` };
      this.canvas.setPointerCapture(event.pointerId);
      this.dragTo(event);
    });
    this.canvas.addEventListener("pointermove", (event) => this.dragTo(event));
    this.canvas.addEventListener("lostpointercapture", () => (this.drag = null));
    this.canvas.addEventListener("keydown", (event) => {
      const step = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      const from = Math.max(0, Math.min((model.latencies?.[0] ?? 0) + step, this.size - 1));
      this.select(from, this.size, "latency arrows");
    });
  }

  /** @param {MouseEvent} event */
  classAt(event) {
    return Math.max(
      0,
      Math.min(Math.floor((event.offsetX / this.canvas.clientWidth) * this.size), this.size - 1),
    );
  }

  /** @param {MouseEvent} event */
  dragTo(event) {
    if (!this.drag) return;
    const ends = [this.drag.at, this.classAt(event)];
    this.select(Math.min(...ends), Math.max(...ends) + 1, this.drag.name);
  }

  paint() {
    const { starts, endpoints } = this.requests;
    const { endpoint, latencies } = this.model;
    const shown = endpoints.filter(({ name }) => endpoint < 0 || name === endpoints[endpoint].name);
    const counts = starts.slice(1).map((_, at) => shown.reduce((sum, row) => sum + (row.counts[at] ?? 0), 0));
    const [from, to] = latencies ?? [0, this.size];
    const chosen = counts.slice(from, to).reduce((a, b) => a + b, 0);
    find("latencies", HTMLElement).textContent = latencies
      ? `${countText(chosen, "request")} of ${timeText(starts[from])} to ${timeText(starts[to])}`
      : `${countText(chosen, "request")} by latency: drag to choose some`;
    find("reset-latency", HTMLElement).hidden = !latencies;

    const context = prepareCanvas(this.canvas);
    const width = this.canvas.clientWidth / this.size;
    const height = this.canvas.clientHeight - LATENCY_AXIS;
    // One slow request among thousands must still show.
    const peak = Math.log1p(Math.max(1, ...counts));
    context.fillStyle = themeColour("panel");
    context.fillRect(0, 0, this.canvas.clientWidth, height);
    context.font = "11px system-ui, sans-serif";
    counts.forEach((count, at) => {
      const size = (Math.log1p(count) / peak) * (height - 2);
      context.globalAlpha = at >= from && at < to ? 1 : 0.3;
      context.fillStyle = themeColour("accent");
      context.fillRect(at * width + 1, height - size, width - 2, size);
      context.globalAlpha = 1;
      context.fillStyle = themeColour("faint");
      if (at % Math.ceil(LABEL_ROOM / width) === 0)
        context.fillText(timeText(starts[at]), at * width + 1, height + 8);
    });
  }
}
