// The tabs "Flame graph" and "Bottom-up": one graph of all samples, or of those in the zoom.

import { Flame } from "./flame.js";
import { stepAmong } from "./search.js";
import { Tree } from "./tree.js";
import { zoomText } from "./zoom.js";

/** @import { Choose } from "./choices.js" */
/** @import { Model } from "./model.js" */
/** @import { TreeNode } from "./tree.js" */

export class GraphTab {
  /**
   * @param {Model} model
   * @param {Choose} choose
   */
  constructor(model, choose) {
    const hint = "Click a frame to zoom in, or press c on it for its callers.  ? lists the keys.";
    this.model = model;
    this.flame = new Flame(model, "flame", hint, (node) =>
      choose({
        zoom: zoomText(
          model,
          node.path.map(({ line }) => line),
        ),
        // The Callers tab follows the zoom, unless a search has the better claim.
        function: model.matches && node.parent ? model.functionIds[model.owners[node.line]] : "",
      }),
    );
    this.element = this.flame.element;
  }

  render() {
    const { model } = this;
    const { shape } = model;
    const tree = model.remember(
      "tree",
      [shape],
      () => new Tree(model, model.pathsOf(shape), shape.direction === "up"),
    );
    tree.weigh(model.weightsOf(tree.paths, undefined, model.zoom?.holds));
    this.flame.show({ tree, focus: this.focusOf(tree), subject: -1 });
  }

  /**
   * The frame that was zoomed to. In a graph of another shape, it is the last frame on the widest way down that
   * is also on the way to that one.
   * @param {Tree} tree
   */
  focusOf(tree) {
    const { zoom, owners, shape } = this.model;
    const wanted = zoom?.shape.direction === shape.direction ? zoom.path.map((line) => owners[line]) : [];
    let focus = tree.root;
    /** @type {TreeNode | undefined} */
    let node = focus;
    for (let next = 0; next < wanted.length;) {
      node = node.children.sort((a, b) => b.width - a.width)[0];
      if (!node) break;
      const at = wanted.indexOf(owners[node.line], next);
      if (at >= 0) [focus, next] = [node, at + 1];
    }
    return focus;
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  get chosenLine() {
    return this.flame.chosenLine;
  }

  get chosenFunction() {
    return this.flame.chosenFunction;
  }

  /**
   * @param {number} step
   * @returns {number[]} The position of the match that the keys are now on, and how many there are.
   */
  moveToMatch(step) {
    const { flame, model } = this;
    const found = (model.matchingKeys && flame.scene?.tree.findMatching(model.matchingKeys)) || [];
    const position = stepAmong(found, flame.cursor, step);
    if (found.length) flame.moveTo(found[position]);
    this.focus();
    return [position, found.length];
  }
}
