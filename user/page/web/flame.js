// A flame graph, root on top. Its canvas covers only what is scrolled into view.

import { LOOK_MINE, LOOK_OTHER, lookColour, matchColour, themeColour, verdictColour } from "./colours.js";
import { find, make, pathElement, prepareCanvas, reveal, showDetail, showTooltip } from "./dom.js";
import { changeText, countText, percentText, valueText } from "./text.js";
import { VERDICT_WORDS, verdictOf } from "./verdict.js";

/** @import { Model } from "./model.js" */
/** @import { Tree, TreeNode } from "./tree.js" */

/**
 * @typedef {{node: TreeNode, x: number, width: number}} Box
 *
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {TreeNode} focus The frame that was zoomed to, or the root.
 * @property {number} subject The function that the root stands for, or -1 for all samples.
 */

const ROW = 18;
const ROWS_ABOVE = 4;
// As parts of the whole width.
const TRUNK = 0.75;
const NOTABLE = 0.05;
// In pixels.
const NARROWEST = 0.7;

export class Flame {
  /**
   * @param {Model} model
   * @param {string} id Of an empty element.
   * @param {string} hint
   * @param {(node: TreeNode) => void} pick
   */
  constructor(model, id, hint, pick) {
    this.model = model;
    this.hint = hint;
    this.element = find(id, HTMLElement);
    this.canvas = make("canvas", "");
    // Scroll bars are often hidden, and the graph opens far from its root.
    this.above = make("button", "above");
    this.above.tabIndex = -1;
    this.above.addEventListener("click", () => {
      this.element.scrollTop = 0;
      this.element.focus();
    });
    this.extent = make("div", "", make("div", "window", this.canvas, this.above));
    this.element.append(this.extent);
    this.tooltip = find("tooltip", HTMLElement);
    /** @type {Scene | null} */
    this.scene = null;
    /** @type {TreeNode | null} Where the keys are. */
    this.cursor = null;
    /** @type {TreeNode | null} */
    this.hovered = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @param {TreeNode} node */
    this.pick = (node) => {
      this.cursor = node;
      pick(node);
    };

    this.element.addEventListener("scroll", () => this.paint());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointermove", (event) => this.hover(event));
    this.canvas.addEventListener("pointerleave", () => this.point(null));
    this.canvas.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      // The first click of a double click has moved the graph.
      if (node && event.detail < 2) this.pick(node);
    });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { tree, focus } = scene;
    const moved = focus !== this.scene?.focus;
    const wasPicked = focus === this.cursor && focus.parent;
    if (this.cursor?.tree !== tree || !this.cursor.width || (moved && !wasPicked))
      this.cursor = focus.parent ? focus : null;
    this.scene = scene;
    this.layOut();
    if (moved && wasPicked) this.scrollTo(focus);
    else if (moved) this.skipTrunk(focus);
    this.point(null);
  }

  /**
   * A server's stacks all start with the same thirty calls, which would fill the screen. So the graph opens at
   * the zoom, or at the frame of mine that has the most time, or where it first branches.
   * @param {TreeNode} focus
   */
  skipTrunk(focus) {
    const { clientWidth, clientHeight } = this.element;
    const inTrunk = !focus.parent && !focus.tree.largestFirst;
    const mine = inTrunk ? this.hottestOfMine() : undefined;
    let { depth } = mine ?? focus;
    while (inTrunk && !mine && this.rows[depth + 1]?.some(({ width }) => width > TRUNK * clientWidth))
      depth++;
    this.element.scrollTop = depth * ROW > clientHeight / 2 ? (depth - ROWS_ABOVE) * ROW : 0;
  }

  /** Among the frames that are drawn, by its width without that of the frames of mine beneath it. */
  hottestOfMine() {
    /** @type {Map<TreeNode, number>} */
    const widths = new Map();
    for (const { node, width } of this.rows.flat()) {
      if (this.describe(node).look !== LOOK_MINE) continue;
      widths.set(node, width);
      let above = node.parent;
      while (above && !widths.has(above)) above = above.parent;
      if (above) widths.set(above, (widths.get(above) ?? 0) - width);
    }
    const [node, width] = [...widths].sort((a, b) => b[1] - a[1])[0] ?? [];
    return width > NOTABLE * this.element.clientWidth ? node : undefined;
  }

  layOut() {
    if (!this.scene) return;
    const { root } = this.scene.tree;
    const { clientWidth, clientHeight } = this.element;
    const scale = clientWidth / root.width;
    // A match is drawn when the keys are on it, however narrow.
    const needed = new Set(this.cursor?.path);
    this.rows = [[{ node: root, x: 0, width: clientWidth }]];
    for (let depth = 0; this.rows[depth]; depth++) {
      for (const box of this.rows[depth]) {
        let { x } = box;
        for (const node of box.node.children) {
          const width = node.width * scale;
          if (width >= NARROWEST || needed.has(node)) (this.rows[depth + 1] ??= []).push({ node, x, width });
          x += width;
        }
      }
    }
    this.extent.style.height = `${Math.max(this.rows.length * ROW, clientHeight)}px`;
    this.canvas.style.height = `${clientHeight}px`;
    // A scroll bar may have come.
    if (this.element.clientWidth < clientWidth) this.layOut();
  }

  /** @param {TreeNode} node */
  describe(node) {
    const { model } = this;
    const subject = this.scene?.subject ?? -1;
    if (node.parent) return model.describe(node.key);
    if (subject >= 0) return model.describe(subject, false);
    return { name: node.width ? "all" : "No samples", place: "", look: LOOK_OTHER, owner: -1 };
  }

  /** The function under the pointer or the keys, or -1. */
  get chosenFunction() {
    const node = this.hovered ?? this.cursor;
    return node ? this.describe(node).owner : -1;
  }

  /** Its line, if lines are shown; else -1. */
  get chosenLine() {
    return this.model.byLine ? ((this.hovered ?? this.cursor)?.line ?? -1) : -1;
  }

  /** @param {TreeNode} node */
  judge(node) {
    const code = node.parent
      ? { key: node.key, isLine: this.model.byLine }
      : { key: this.describe(node).owner, isLine: false };
    return verdictOf(this.model, code, "total", node.sum("after") - node.sum("before"));
  }

  /** @param {TreeNode} node */
  colourOf(node) {
    const { header, matchingKeys } = this.model;
    if (matchingKeys?.[node.key]) return matchColour();
    if (!header.diff) return lookColour(this.describe(node).look);
    // The headline judges the whole, which the scale has made say little here.
    if (this.describe(node).owner < 0) return themeColour("paper");
    const [before, after] = [node.sum("before"), node.sum("after")];
    return verdictColour(
      this.judge(node),
      Math.min(1, (2 * Math.abs(after - before)) / Math.max(before, after)),
    );
  }

  /** @param {TreeNode} node What the share in a box is of: the function whose callers these are, or all. */
  shareOf(node) {
    const { diff } = this.model.header;
    if (diff && this.describe(node).owner < 0) return diff.overall ? changeText(1, diff.overall) : "";
    if (diff) return changeText(node.sum("before"), node.sum("after"));
    return percentText(
      node.sum("value"),
      (this.scene?.subject ?? -1) < 0 ? this.model.whole : node.tree.root.width,
    );
  }

  paint() {
    const context = prepareCanvas(this.canvas);
    const { scrollTop, clientHeight } = this.element;
    const ink = themeColour("ink");
    const font = "12px ui-monospace, Menlo, Consolas, monospace";
    context.font = font;
    const glyph = context.measureText("m").width;
    const last = Math.min(this.rows.length, (scrollTop + clientHeight) / ROW);

    for (let depth = Math.floor(scrollTop / ROW); depth < last; depth++) {
      const y = depth * ROW - scrollTop;
      const opacity = depth < (this.scene?.focus.depth ?? 0) ? 0.55 : 1;
      for (const { node, x, width } of this.rows[depth]) {
        context.globalAlpha = opacity;
        context.fillStyle = this.colourOf(node);
        context.fillRect(x, y, width > 3 ? width - 1 : Math.max(width, NARROWEST), ROW - 1);
        if (node === this.hovered || node === this.cursor) {
          context.strokeStyle = ink;
          context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 2), ROW - 2);
        }
        const room = Math.floor((width - 7) / glyph);
        if (room < 3) continue;
        const { name, look } = this.describe(node);
        const share = this.shareOf(node);
        context.fillStyle = ink;
        context.font = look === LOOK_MINE ? `bold ${font}` : font;
        context.fillText(
          name.length > room ? `${name.slice(0, room - 1)}…` : name,
          x + 3,
          y + ROW / 2,
          width - 6,
        );
        const isRepeated = depth > 1 && node.sum("value") === node.parent?.sum("value") && look !== LOOK_MINE;
        const isCovered = scrollTop >= ROW && y < ROW;
        if (isRepeated || isCovered || name.length + share.length + 2 > room) continue;
        context.font = font;
        context.globalAlpha = 0.7 * opacity;
        context.fillText(share, x + width - 4 - share.length * glyph, y + ROW / 2);
      }
    }
    this.above.hidden = scrollTop < ROW;
    this.above.textContent = `↑ ${countText(Math.floor(scrollTop / ROW), "row")} above`;
  }

  /** @param {TreeNode} node */
  figuresOf(node) {
    const { header, whole, zoom } = this.model;
    const { root } = node.tree;
    if (header.diff) {
      const [before, after] = [node.sum("before"), node.sum("after")];
      const verdict = this.judge(node);
      const mark = header.diff.scale === 1 ? "" : " (scaled)";
      const change = `${valueText(header, before)} → ${valueText(header, after)}${mark}: ${changeText(before, after)}`;
      return this.describe(node).owner < 0 ? header.diff.headline[0] : `${change}, ${VERDICT_WORDS[verdict]}`;
    }
    const value = node.sum("value");
    const share = percentText(value, whole);
    const amount = `(${valueText(header, value)})`;
    if ((this.scene?.subject ?? -1) >= 0 && node.parent)
      return `${percentText(value, root.width)} of ${this.describe(root).name} · ${share} of all ${amount}`;
    if (zoom && root.width < root.sum("value") && node.depth > (this.scene?.focus.depth ?? 0))
      return `${share} ${amount} · ${percentText(node.width, root.width)} of the zoom`;
    return `${share} ${amount}`;
  }

  /** @param {TreeNode | null} hovered */
  point(hovered) {
    const node = hovered ?? this.cursor;
    this.hovered = hovered;
    this.tooltip.hidden = true;
    if (node) showDetail(this.figuresOf(node), this.describe(node).name, this.describe(node).place);
    else showDetail(this.hint);
    this.paint();
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.element.scrollTop) / ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node ?? null;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const node = this.nodeAt(event);
    if (node !== this.hovered) this.point(node);
    this.canvas.style.cursor = node ? "pointer" : "";
    if (!node) return;
    const { name, place } = this.describe(node);
    showTooltip(event, make("strong", "", name), pathElement(place), this.figuresOf(node));
  }

  /** @param {TreeNode} node Comes into view, with some of what it calls. */
  scrollTo(node) {
    const { element } = this;
    const top = node.depth * ROW;
    element.scrollTop = Math.min(Math.max(element.scrollTop, top + 4 * ROW - element.clientHeight), top);
  }

  /** @param {TreeNode} node */
  moveTo(node) {
    this.cursor = node;
    this.layOut();
    this.scrollTo(node);
    const top = this.element.getBoundingClientRect().top + node.depth * ROW - this.element.scrollTop;
    reveal(top, top + ROW);
    this.point(null);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (!this.scene || event.altKey || event.metaKey) return;
    const node = this.cursor ?? this.rows[Math.ceil(this.element.scrollTop / ROW)]?.reduce(widerBox).node;
    if (!node) return;
    const row = this.rows[node.depth] ?? [];
    const position = row.findIndex((box) => box.node === node);
    /** @type {Record<string, TreeNode | null | undefined>} */
    const targets = {
      ArrowUp: node.parent,
      ArrowDown: node.children.sort((a, b) => b.width - a.width)[0],
      ArrowLeft: row[position - 1]?.node,
      ArrowRight: row[position + 1]?.node,
    };
    if (event.key === "Enter") this.pick(node);
    else if (event.key in targets) this.moveTo(targets[event.key] ?? node);
    else return;
    event.preventDefault();
  }
}

/**
 * @param {Box} a
 * @param {Box} b
 */
function widerBox(a, b) {
  return b.width > a.width ? b : a;
}
