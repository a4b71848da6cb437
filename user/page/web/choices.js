// All that the user has chosen, as text. It lives in the URL's fragment, so reload, Back and links keep it.

/** @import { Header } from "./payload.js" */

/**
 * @typedef {ReturnType<typeof defaultChoices>} Choices
 * @typedef {(changes: Partial<Choices>, gesture?: string) => void} Choose
 */

/** These say where one is within a view. They outlast a reload, but are no step for Back. */
const PLACES = ["open", "match"];

/**
 * @param {Header} header
 * @param {string} reading
 */
function defaultChoices(header, reading) {
  return {
    /** A mode, an event, or "awaiting". */
    reading,
    tab: "down",
    frames: header.frames,
    lines: header.byLine ? "yes" : "no",
    idle: header.showsIdle ? "yes" : "no",
    side: "holders",
    widths: "both",
    process: "",
    thread: "",
    /** "FROM,TO" in seconds, as --time takes it. */
    time: "",
    endpoint: "",
    /** "FROM,TO" in milliseconds: only the requests that took so long. */
    latency: "",
    /** See zoom.js. */
    zoom: "",
    search: "",
    /** The one whose callers and callees, or whose source, are shown. */
    function: "",
    /** The line of that function at which its source opens. */
    line: "",
    /** The functions whose rows are open, one on each line. */
    open: "",
    /** The match that the keys are on, counted from 1. */
    match: "",
    /** Which table, if not the first. */
    ranking: "",
    /** A column's title, after "-" to reverse its usual order. */
    sort: "",
    theme: "",
  };
}

export class Address {
  /**
   * @param {Header} header
   * @param {string[]} readings
   * @param {() => void} changed
   */
  constructor(header, readings, changed) {
    const flag = ["yes", "no"];
    this.changed = changed;
    this.defaults = defaultChoices(header, readings[0]);
    this.readings = readings;
    /** @type {Record<string, string[] | undefined>} Anyone can write a fragment. */
    this.allowed = {
      tab: ["down", "up", "table", "calls", "source", "waits", "requests"],
      reading: readings,
      frames: header.views,
      lines: flag,
      idle: flag,
      side: ["holders", "waiters"],
      widths: ["both", "before", "after"],
      theme: ["light", "dark"],
    };
    this.choices = this.read();
    this.gesture = "";
    addEventListener("popstate", () => {
      this.choices = this.read();
      this.gesture = "";
      changed();
    });
  }

  /** @returns {Choices} */
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.defaults).map(([name, usual]) => {
      const value = given.get(name) ?? usual;
      return [name, this.allowed[name]?.includes(value) === false ? usual : value];
    });
    return Object.fromEntries(entries);
  }

  /** @param {Choices} choices */
  fragmentOf(choices) {
    const unusual = Object.entries(choices).filter(
      ([name, value]) => value !== Reflect.get(this.defaults, name),
    );
    return `#${new URLSearchParams(unusual)}`.replaceAll("%2C", ",");
  }

  /**
   * @param {Partial<Choices>} changes
   * @param {string} [gesture] The steps of one drag, or of typing one search, are one step for Back.
   */
  choose(changes, gesture = "") {
    const isPlace = Object.keys(changes).every((name) => PLACES.includes(name));
    const outdated = { ...(!isPlace && { match: "" }), ...("function" in changes && { line: "" }) };
    const choices = { ...this.choices, ...outdated, ...changes };
    const fragment = this.fragmentOf(choices);
    if (fragment === this.fragmentOf(this.choices)) return;
    try {
      history[isPlace || (gesture && gesture === this.gesture) ? "replaceState" : "pushState"](
        null,
        "",
        fragment,
      );
    } catch {
      // A sandboxed frame has no history, and Safari limits the rate. The page works without.
    }
    this.choices = choices;
    this.gesture = gesture;
    this.changed();
  }
}
