// The timeline's bins as times: since the start, and on the clock of the machine that made the page.

/** @import { SpanInfo } from "./payload.js" */

const SECOND = 1e9;
const DAY = 86400 * SECOND;

/** @param {number} nanoseconds */
function secondsOf(nanoseconds) {
  return Number((nanoseconds / SECOND).toFixed(3));
}

export class Span {
  /** @param {SpanInfo} info */
  constructor(info) {
    this.info = info;
    this.binCount = Math.ceil((info.lead + info.duration) / info.binWidth);
  }

  /** @param {number} bin Its start, in nanoseconds from the timeline's. */
  timeOf(bin) {
    return Math.max(0, Math.min(bin * this.info.binWidth - this.info.lead, this.info.duration));
  }

  /** @param {number} time The inverse of timeOf(), with a fraction. */
  binAt(time) {
    return (time + this.info.lead) / this.info.binWidth;
  }

  /** @param {number[]} range Bins, from one up to the other. */
  encode(range) {
    if (range[1] - range[0] >= this.binCount) return "";
    return range
      .map((bin) => secondsOf(this.info.from + bin * this.info.binWidth - this.info.lead))
      .join(",");
  }

  /**
   * @param {string} text
   * @returns {number[] | null} Null if it is no part of the recording.
   */
  decode(text) {
    if (!text) return [0, this.binCount];
    const range = text
      .split(",")
      .map((seconds) => Math.round(this.binAt(Number(seconds) * SECOND - this.info.from)))
      .map((bin) => Math.max(0, Math.min(bin, this.binCount)));
    return range.length === 2 && range[0] < range[1] ? range : null;
  }

  /** @param {number} time As milliseconds since 1970 on the local clock. */
  localOf(time) {
    const zone = this.info.zones.filter(({ from }) => from <= time).pop();
    return Math.round(this.info.started + time / 1e6 + (zone?.offset ?? 0) * 1000);
  }

  /**
   * @param {number} time
   * @param {number} step How fine the text must be.
   */
  text(time, step) {
    if (!this.info.byClock) return `${secondsOf(this.info.from + time)} s`;
    const stamp = new Date(this.localOf(time)).toISOString().replace("T", " ");
    const end = step < SECOND / 10 ? 23 : step < SECOND ? 21 : step < 60 * SECOND ? 19 : 16;
    return stamp.slice(this.info.duration > DAY / 2 ? 5 : 11, end);
  }

  /** @param {number[]} range */
  rangeText(range) {
    return range.map((bin) => this.text(this.timeOf(bin), Math.min(this.info.binWidth, SECOND))).join(" to ");
  }

  /**
   * Round times, and their labels.
   * @param {number} most
   */
  ticks(most) {
    const { byClock, duration, from } = this.info;
    const least = Math.max(duration / Math.max(most, 1), 1e6);
    const power = 10 ** Math.floor(Math.log10(least));
    const steps =
      byClock && least > 10 * SECOND
        ? [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(
            (seconds) => seconds * SECOND,
          )
        : [1, 2, 5, 10].map((factor) => factor * power);
    const step = steps.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
    const phase = (byClock ? (this.localOf(0) % (DAY / 1e6)) * 1e6 : from) % step;
    const ticks = [];
    for (let time = (step - phase) % step; time < duration; time += step)
      ticks.push({ time, label: this.text(time, step) });
    return ticks;
  }
}
