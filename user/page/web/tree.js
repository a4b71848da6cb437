// A call tree that is built only where it is looked at: a node is a run of `order`, and opening it sorts that
// run by the next frame. Values are differences of running sums over `order`, so a new range or filter keeps
// the tree and costs one pass over the totals.

/** @import { Model } from "./model.js" */
/** @import { Paths } from "./paths.js" */

/**
 * @typedef {object} Weights Of each total.
 * @property {Float64Array} value Within the user's filters.
 * @property {Float64Array} width What is drawn: the same, within the zoom.
 * @property {Float64Array} [matched] The same again, if it has a match for the search.
 * @property {Float64Array} [before] Of a diff.
 * @property {Float64Array} [after]
 */

export class TreeNode {
  /**
   * @param {Tree} tree
   * @param {TreeNode | null} parent
   * @param {number} key -1 for the root.
   * @param {number} line One of the lines that it stands for.
   */
  constructor(tree, parent, key, line) {
    this.tree = tree;
    this.parent = parent;
    this.key = key;
    this.line = line;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.from = 0;
    this.to = 0;
    /** @type {TreeNode[] | null} By name. Null until it is opened. */
    this.opened = null;
  }

  /** @param {keyof Weights} name */
  sum(name) {
    const sums = this.tree.sums[name];
    return sums ? sums[this.to] - sums[this.from] : 0;
  }

  get width() {
    return this.sum("width");
  }

  /** Those that are drawn. */
  get children() {
    const children = (this.opened ??= this.tree.open(this)).filter((child) => child.width > 0);
    return this.tree.largestFirst ? children.sort((a, b) => b.width - a.width) : children;
  }

  /** The nodes that lead here, without the root. */
  get path() {
    const path = [];
    for (let node = /** @type {TreeNode} */ (this); node.parent; node = node.parent) path.push(node);
    return path.reverse();
  }
}

/**
 * Each key's place in the order of names.
 * @param {Model} model
 */
function rankKeys(model) {
  const { lines, functions } = model.header;
  const names = (model.byLine ? lines : functions).map((_, key) => {
    const { owner, label } = model.byLine ? lines[key] : { owner: key, label: "" };
    return { key, owner, line: Number(label) || 0, name: functions[owner].name };
  });
  names.sort((a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : a.owner - b.owner || a.line - b.line));
  const ranks = new Int32Array(names.length);
  names.forEach(({ key }, rank) => (ranks[key] = rank));
  return ranks;
}

/** By function or by line, as the model is when it is made. */
export class Tree {
  /**
   * @param {Model} model
   * @param {Paths} paths
   * @param {boolean} largestFirst Otherwise by name, so that the graph keeps its shape as the choices change.
   */
  constructor(model, paths, largestFirst) {
    const count = model.header.totalCount;
    this.largestFirst = largestFirst;
    this.keys = model.keysOf(model.byLine);
    this.paths = paths;
    this.ranks = rankKeys(model);
    this.order = new Int32Array(count).map((_, total) => total);
    /** @type {Partial<Weights>} */
    this.weights = {};
    /** @type {Record<string, Float64Array | undefined>} Running sums of each of the weights. */
    this.sums = {};
    // Only for open(): the new order, each total's child, and each key's child plus one.
    this.sorted = new Int32Array(count);
    this.childOf = new Int32Array(count);
    this.childOfKey = new Int32Array(this.ranks.length);
    /** @type {TreeNode} */
    this.root = new TreeNode(this, null, -1, -1);
    this.root.to = count;
  }

  /** @param {Weights} weights */
  weigh(weights) {
    this.weights = weights;
    this.sums = {};
    this.addUp(this.root);
  }

  /** @param {TreeNode} node */
  addUp({ from, to }) {
    const { order } = this;
    for (const [name, values] of Object.entries(this.weights)) {
      const sums = (this.sums[name] ??= new Float64Array(order.length + 1));
      for (let i = from; i < to; i++) sums[i + 1] = sums[i] + values[order[i]];
    }
  }

  /** @param {TreeNode} parent */
  open(parent) {
    const { order, sorted, childOf, childOfKey, ranks, keys } = this;
    const { start, lines } = this.paths;
    const { depth, from, to } = parent;
    /** @type {TreeNode[]} */
    const found = [];

    for (let i = from; i < to; i++) {
      const total = order[i];
      childOf[i] = -1;
      if (start[total] + depth >= start[total + 1]) continue;
      const line = lines[start[total] + depth];
      const key = keys[line];
      childOfKey[key] ||= found.push(new TreeNode(this, parent, key, line));
      found[(childOf[i] = childOfKey[key] - 1)].to++;
    }

    let end = from;
    for (const child of found) {
      childOfKey[child.key] = 0;
      child.from = end;
      end += child.to;
      child.to = end;
    }
    if (!found.length || found[0].to === to) return found;
    for (const child of found) child.to = child.from;
    for (let i = from; i < to; i++) sorted[childOf[i] < 0 ? end++ : found[childOf[i]].to++] = order[i];
    for (let i = from; i < to; i++) order[i] = sorted[i];
    this.addUp(parent);
    return found.sort((a, b) => ranks[a.key] - ranks[b.key]);
  }

  /**
   * The outermost nodes that match the search, widest first.
   * @param {Uint8Array} matchingKeys
   */
  findMatching(matchingKeys) {
    const found = [];
    for (const pending = [this.root]; pending.length;) {
      for (const child of pending.pop()?.children ?? []) {
        if (!child.sum("matched")) continue;
        if (matchingKeys[child.key]) found.push(child);
        else pending.push(child);
      }
    }
    return found.sort((a, b) => b.width - a.width);
  }
}
