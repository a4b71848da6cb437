// All that the user has chosen, as text. It lives in the URL's fragment, so reload, Back and links keep it.

/** @import { Header } from "./payload.js" */

/**
 * @typedef {ReturnType<typeof defaultChoices>} Choices
 * @typedef {(changes: Partial<Choices>, gesture?: string) => void} Choose
 */

/** @param {Header} header */
function defaultChoices(header) {
  return {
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
    /** See zoom.js. */
    zoom: "",
    search: "",
    /** The one whose callers and callees, or whose source, are shown. */
    function: "",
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
   * @param {() => void} changed
   */
  constructor(header, changed) {
    const flag = ["yes", "no"];
    this.changed = changed;
    this.defaults = defaultChoices(header);
    /** @type {Record<string, string[] | undefined>} Anyone can write a fragment. */
    this.allowed = {
      tab: ["down", "up", "table", "calls", ...(header.sources ? ["source"] : [])],
      frames: header.views,
      lines: flag,
      idle: flag,
      side: header.sides,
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
    const choices = { ...this.choices, ...changes };
    const fragment = this.fragmentOf(choices);
    if (fragment === this.fragmentOf(this.choices)) return;
    try {
      history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", fragment);
    } catch {
      // A sandboxed frame has no history, and Safari limits the rate. The page works without.
    }
    this.choices = choices;
    this.gesture = gesture;
    this.changed();
  }
}
