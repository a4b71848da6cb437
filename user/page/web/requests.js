// The tab "Requests": the endpoints, why the slowest requests were slow, and which those were, as `report` lists them.

import { find, link, make, redraw, showDetail } from "./dom.js";
import { timeText } from "./text.js";
import { WaitsTab } from "./waits.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { RequestsInfo } from "./payload.js" */

/**
 * @param {string} id
 * @param {string} title
 * @param {string[]} figures The titles of the columns of numbers, which come first.
 * @param {string[]} texts Those of the others.
 * @param {(string | Node)[][]} rows
 */
function plainSection(id, title, figures, texts, rows) {
  const kindOf = (/** @type {number} */ column) => (column < figures.length ? "number" : "name");
  const head = [...figures, ...texts].map((name, column) => make("th", `${kindOf(column)} wide`, name));
  const body = rows.map((cells) =>
    make("tr", "", ...cells.map((cell, column) => make("td", kindOf(column), cell))),
  );
  const table = make("table", "", make("thead", "", make("tr", "", ...head)), make("tbody", "", ...body));
  return rows.length ? [make("h2", "", title), Object.assign(table, { id }), make("p", "aside", "")] : [];
}

export class RequestsTab extends WaitsTab {
  /**
   * @param {Model} model
   * @param {RequestsInfo} requests
   * @param {Choose} choose
   */
  constructor(model, requests, choose) {
    super(model, choose);
    this.requests = requests;
    this.element = find("requests", HTMLElement);
  }

  /** @param {string} name */
  isChosen(name) {
    return this.model.endpoint < 0 || name === this.requests.endpoints[this.model.endpoint].name;
  }

  endpoints() {
    const rows = this.requests.endpoints.map(
      ({ name, count, p50, p99, longest, isEstimate, hasQuick }, index) => [
        count.toLocaleString("en") + (hasQuick ? "+" : ""),
        ...[p50, p99].map((time) => (time ? (isEstimate ? "~" : "") + timeText(time) : "-")),
        longest ? timeText(longest) : "-",
        link(`endpoint ${index}`, () => this.choose({ endpoint: name, tab: "down" }), name),
      ],
    );
    const title =
      "Endpoints, in the whole recording (~ is an estimate; + has more that were too quick to be seen)";
    return plainSection("endpoint-rows", title, ["Count", "p50", "p99", "Longest"], ["Endpoint"], rows);
  }

  causes() {
    const rows = this.requests.endpoints
      .filter(({ name }) => this.isChosen(name))
      .flatMap(({ name, causes }) => causes.map((cause) => ({ ...cause, name })))
      .sort((a, b) => b.extra - a.extra)
      .map(({ line, what, extra, name }) => ({ line, cells: [`~${timeText(extra)}`, `${name}: ${what}`] }));
    return this.section(
      "cause-rows",
      "What the slowest requests spent their extra time on",
      ["Extra"],
      rows,
      "On",
    );
  }

  slowest() {
    const { span, latencies } = this.model;
    const [from, to] = latencies?.map((at) => this.requests.starts[at]) ?? [0, Infinity];
    if (!span) return [];
    const rows = this.requests.slowest
      .filter(({ name, duration }) => this.isChosen(name) && duration >= from && duration < to)
      .map(({ name, began, duration, trace }) => {
        const range = [Math.floor(span.binAt(Math.max(began, 0))), Math.ceil(span.binAt(began + duration))];
        const select = () => this.choose({ time: span.encode(range), endpoint: name, tab: "down" });
        return [timeText(duration), link(`request ${began}`, select, span.text(began, 1e6)), name, trace];
      });
    return plainSection(
      "request-rows",
      "The slowest requests",
      ["Lasted", "Began"],
      ["Endpoint", "Trace"],
      rows,
    );
  }

  render() {
    redraw(this.element, ...this.endpoints(), ...this.causes(), ...this.slowest());
    showDetail("Click an endpoint for its flame graph, or the start of a request for what ran during it.");
  }
}
