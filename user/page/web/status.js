// The line above the graph: what is selected, what the search found, and what the colours mean.

import { LOOK_OTHER, lookColour, LOOKS, matchColour, themeColour, verdictColour } from "./colours.js";
import { find, make, swatch } from "./dom.js";
import { sumOf, within } from "./model.js";
import { percentText, valueText } from "./text.js";

/** @import { Model } from "./model.js" */

/**
 * @param {Model} model
 * @returns {string[][]} Colours and their meanings.
 */
function legendOf(model) {
  const { header, payload, choices } = model;
  const present = model.remember("looks", [], () => [
    ...new Set([...header.functions.map(({ look }) => look), ...payload.totals.look]),
  ]);
  const entries =
    header.diff && choices.tab !== "table"
      ? Object.entries({ slower: "Slower", faster: "Faster", noise: "No clear change" }).map(
          ([verdict, name]) => [verdictColour(verdict), name],
        )
      : LOOKS.flatMap(({ name }, look) =>
          look !== LOOK_OTHER && present.includes(look) ? [[lookColour(look), name]] : [],
        );
  return [
    ...entries,
    ...(header.stalls?.length ? [[themeColour("slower"), "Stall"]] : []),
    ...(model.matches ? [[matchColour(), "Match"]] : []),
  ];
}

/** @param {Model} model */
function selectionText({ span, range, header, whole, choices }) {
  if (!span && choices.tab === "table")
    return "Impact is the change as a share of all the time before; ~ marks what may be chance";
  if (!span)
    return `Widths show ${choices.widths === "both" ? "the mean of before and after" : `the time ${choices.widths}`}`;
  const amount = valueText(header, whole);
  if (!span.info.isKnown) return amount;
  return span.encode(range)
    ? `${span.rangeText(range)}: ${amount}`
    : `${amount} · drag on the timeline for a range`;
}

/** @param {Model} model */
function matchedText(model) {
  if (!model.matches) return model.badSearch ? "Not a regular expression" : "";
  const value = model.matchedValue(model.choices.frames);
  const elsewhere = model.matchedValue(model.choices.frames, true) - value;
  const role =
    model.header.sides.length > 1
      ? ["waiting for the GIL", "holding the GIL"][model.shape.side]
      : "in waits that it ended";
  if (elsewhere > 0)
    return `${percentText(value, model.whole)} matched, and ${percentText(elsewhere, model.whole)} more ${role}`;
  const hidden = !value && model.header.views.includes("all") ? model.matchedValue("all") : 0;
  if (hidden) return `No match in these frames; ${percentText(hidden, model.whole)} under All`;
  return value ? `${percentText(value, model.whole)} matched` : "No match";
}

/** @param {Model} model */
export function renderStatus(model) {
  const { zoom, span, unmet, header } = model;
  find("selection", HTMLElement).textContent = selectionText(model);
  find("reset-range", HTMLElement).hidden = !span?.encode(model.range);
  find("zoom", HTMLElement).hidden = !zoom || model.choices.tab === "calls";
  if (zoom) {
    const key = model.keysOf(zoom.shape.byLine)[zoom.path[zoom.path.length - 1]];
    const share = header.diff ? "" : `: ${percentText(sumOf(within(model.values, zoom.holds)), model.whole)}`;
    find("zoomed", HTMLElement).textContent =
      `Zoomed to ${model.describe(key, zoom.shape.byLine).name}${share}`;
  }
  find("matched", HTMLElement).textContent = matchedText(model);
  find("next-match", HTMLElement).hidden = !model.matches;
  find("unmet", HTMLElement).textContent = unmet.length
    ? `The link names a ${unmet.join(" and a ")} that this profile does not have.`
    : "";
  find("legend", HTMLElement).replaceChildren(
    ...legendOf(model).map(([colour, name]) => make("li", "", swatch(colour), name)),
  );
}
