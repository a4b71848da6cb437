// The tab "Callers": who calls one function and what it calls, over all its calls. It ignores the zoom, within
// which any function has just one caller.

import { lookColour } from "./colours.js";
import { find, make, pathElement, swatch } from "./dom.js";
import { Flame } from "./flame.js";
import { sumOf, within } from "./model.js";
import { findCalls, pathsToCallees, pathsToCallers } from "./paths.js";
import { rankingOf, rankingsOf, rowsOf } from "./rows.js";
import { stepAmong } from "./search.js";
import { percentText, valueText } from "./text.js";
import { Tree } from "./tree.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { TreeNode } from "./tree.js" */

export class CallsTab {
  /**
   * @param {Model} model
   * @param {Choose} choose
   */
  constructor(model, choose) {
    const hint = "Click a caller or a callee to go to it. Search for any other function.";
    this.model = model;
    /** @param {number} subject */
    this.select = (subject) => choose({ function: model.functionIds[subject] });
    const pick = (/** @type {TreeNode} */ node) => node.parent && this.select(model.owners[node.line]);
    this.element = find("calls", HTMLElement);
    this.callers = new Flame(model, "callers", hint, pick);
    this.callees = new Flame(model, "callees", hint, pick);
    this.subject = -1;
  }

  /** The functions that the search finds: those with just that name first, then the largest. */
  matching() {
    const { model } = this;
    const query = model.choices.search.trim().toLowerCase();
    const closeness = (/** @type {string} */ name) =>
      Number(name.toLowerCase() === query) + Number(`.${name.toLowerCase()}`.endsWith(`.${query}`));
    const rows = model.header.sides.flatMap((_, side) => rowsOf(model, { side, isLine: false }));
    const found = rows
      .filter(({ key }) => model.matches?.functions[key])
      .sort((a, b) => closeness(b.name) - closeness(a.name) || b.total - a.total);
    return [...new Set(found.map(({ key }) => key))];
  }

  findSubject() {
    const { model } = this;
    const { zoom, shape } = model;
    const chosen = model.functionIds.indexOf(model.choices.function);
    if (chosen >= 0) return chosen;
    if (model.matches) return this.matching()[0] ?? -1;
    if (zoom) return model.owners[zoom.path[zoom.path.length - 1]];
    const rows = rowsOf(model, {
      side: shape.side,
      isLine: false,
      ranking: rankingOf(model, rankingsOf(model)[0].id === "mine" ? "mine" : "python"),
    });
    return rows.sort((a, b) => b.self - a.self)[0]?.key ?? -1;
  }

  /** @param {number} subject */
  growTrees(subject) {
    const { model } = this;
    const { shape, owners } = model;
    const down = model.pathsOf(shape);
    // Someone who picks a waiter's frame wants its callers, whichever side is chosen.
    const sides = [shape.side, ...model.header.sides.keys()].map((side) => {
      const charges = model.chargesOf({ ...shape, side });
      return { side, charges, calls: findCalls(down, charges, (line) => owners[line] === subject) };
    });
    const { side, charges, calls } = sides.find((each) => each.calls.some((at) => at >= 0)) ?? sides[0];
    return {
      side,
      counted: Uint8Array.from(calls, (at) => Number(at >= 0)),
      callers: new Tree(model, pathsToCallers(down, charges, calls), true),
      callees: new Tree(model, pathsToCallees(down, charges, calls, shape.byLine), true),
    };
  }

  render() {
    const { model } = this;
    const subject = (this.subject = this.findSubject());
    const trees = model.remember("calls", [subject, model.shape], () => this.growTrees(subject));
    find("subject", HTMLElement).replaceChildren(...this.title(trees.counted, trees.side));
    const panes = /** @type {const} */ (["callers", "callees"]);
    for (const pane of panes) {
      const tree = trees[pane];
      tree.weigh(model.weightsOf(tree.paths, trees.counted));
      this[pane].show({ tree, focus: tree.root, subject });
    }
  }

  /**
   * @param {Uint8Array} counted
   * @param {number} side
   */
  title(counted, side) {
    const { model } = this;
    const { header } = model;
    if (this.subject < 0) return [model.matches ? "No function matches the search." : "No samples."];
    const { name, place, look } = model.describe(this.subject, false);
    const { definedAs } = header.functions[this.subject];
    const value = sumOf(within(model.values, counted));
    const role = header.sides.length > 1 ? [" holding the GIL", " waiting for the GIL"][side] : "";
    const share = `${percentText(value, model.whole)} of the ${header.measure}${role} (${valueText(header, value)})`;
    return [
      make("strong", "", swatch(lookColour(look)), name),
      pathElement(place),
      definedAs ? make("span", "", `defined as ${definedAs}`) : "",
      make(
        "span",
        "figures",
        !value ? "has no samples with these frames and filters" : header.diff ? "" : share,
      ),
    ].filter(Boolean);
  }

  focus() {
    this.callers.element.focus({ preventScroll: true });
  }

  get chosenPane() {
    const inCallees =
      this.callees.hovered || (!this.callers.hovered && document.activeElement === this.callees.element);
    return inCallees ? this.callees : this.callers;
  }

  get chosenLine() {
    return this.chosenPane.chosenLine;
  }

  get chosenFunction() {
    return this.chosenPane.chosenFunction;
  }

  /** @param {number} step */
  moveToMatch(step) {
    const found = this.matching();
    const position = stepAmong(found, this.model.choices.function ? this.subject : -1, step);
    if (found.length) this.select(found[position]);
    this.focus();
    return [position, found.length];
  }
}
