// What a search matches. A plain word is looked for in names alone: nearly every stack has some path with
// "app" or "lib" in it.

/** @import { Charges, Header } from "./payload.js" */
/** @import { Paths } from "./paths.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} lines
 * @property {Uint8Array} functions Those with a line that matches.
 *
 * @typedef {{name: string, file: string, line: string, firstLine: string, package: string}} Searched In lower case.
 */

/**
 * Whether the text is a part of the path with a slash in it, or else the file's name. A library's version may
 * be left out.
 * @param {string} file
 * @param {string} text
 */
function isFile(file, text) {
  const base = file.slice(file.lastIndexOf("/") + 1);
  return text.includes("/")
    ? file.includes(text)
    : base === text || (text.includes(".") && base.startsWith(`${text}.`));
}

/**
 * Throws on a bad regular expression.
 * @param {string} query
 * @returns {(frame: Searched) => boolean}
 */
function searchTest(query) {
  const source = /^\/((?:[^/]|\\\/)+)\/$/.exec(query)?.[1];
  if (source) {
    const pattern = new RegExp(source, "i");
    return ({ name }) => pattern.test(name);
  }
  const text = query.toLowerCase();
  const [, left = "", right = ""] = /^(.*[^:\s])\s*:\s*([^:]+)$/.exec(text) ?? [];
  return ({ name, file, line, firstLine, package: owner }) =>
    // "<module app>" is named for its file, and is at the root of most stacks.
    (text.startsWith("<") ? name : name.replace(/^<module .*/, "<module>")).includes(text) ||
    isFile(file, text) ||
    text === `${name} (${file}:${line})` ||
    (left === "package" && owner === right) ||
    (left !== "" && (right === line || right === firstLine) && (name.includes(left) || isFile(file, left))) ||
    (left !== "" && name.includes(right) && (isFile(file, left) || isFile(file, `${left}.py`)));
}

/**
 * Throws on a bad regular expression.
 * @param {Header} header
 * @param {string} query Not empty, and without space around it.
 * @returns {Matches}
 */
export function findMatches(header, query) {
  const test = searchTest(query);
  const functions = new Uint8Array(header.functions.length);
  const lines = Uint8Array.from(header.lines, ({ owner, label, place }) => {
    const info = header.functions[owner];
    const found = Number(
      test({
        name: info.name.toLowerCase(),
        file: place.replace(/:[\d?]+$/, "").toLowerCase(),
        line: label,
        firstLine: /:(\d+)$/.exec(info.place)?.[1] ?? "",
        package: header.packages[info.package]?.name.toLowerCase() ?? "",
      }),
    );
    functions[owner] |= found;
    return found;
  });
  return { lines, functions };
}

/**
 * Whether each total's path has a match.
 * @param {Matches} matches
 * @param {Paths} paths
 * @param {Charges} [charges] Narrows each path to the stack that is charged.
 */
export function matchingTotals(matches, { start, lines }, charges) {
  const found = new Uint8Array(start.length - 1);
  for (let total = 0; total < found.length; total++) {
    const end = charges ? start[total] + charges.end[total] : start[total + 1];
    for (let at = start[total] + (charges?.begin[total] ?? 0); at < end && !found[total]; at++)
      found[total] = matches.lines[lines[at]];
  }
  return found;
}

/**
 * The position of the match after or before the present one, going round at the ends.
 * @param {unknown[]} found
 * @param {unknown} present
 * @param {number} step
 */
export function stepAmong(found, present, step) {
  const position = found.indexOf(present);
  return (position < 0 && step < 0 ? found.length - 1 : position + step + found.length) % found.length;
}
