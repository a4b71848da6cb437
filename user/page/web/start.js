// Shows the reading that the address names, and starts afresh whenever it names another.

import { Address } from "./choices.js";
import { find } from "./dom.js";
import { Page } from "./main.js";
import { readPayload, splitParts } from "./payload.js";

/** @param {unknown} error */
function giveUp(error) {
  find("title", HTMLElement).textContent =
    `This page cannot be shown (${error}). Export it again, or try a newer browser.`;
  throw error;
}

async function start() {
  const parts = splitParts(find("data", HTMLElement).textContent ?? "");
  for (const script of document.querySelectorAll("body > script")) script.remove();
  const blank = /** @type {HTMLElement} */ (document.body.cloneNode(true));
  const names = [...parts.keys()];
  const first = await readPayload(parts.get(names[0]) ?? "");
  /** @type {Page | null} */
  let page = null;
  let shown = "";

  async function show() {
    const { reading } = address.choices;
    if (reading === shown) return page?.update();
    shown = reading;
    page?.close();
    page = null;
    const payload = reading === names[0] ? first : await readPayload(parts.get(reading) ?? "");
    if (reading !== shown || page) return;
    const hadFocus = document.activeElement?.id;
    document.body = /** @type {HTMLElement} */ (blank.cloneNode(true));
    page = new Page(payload, address);
    page.open();
    if (hadFocus === "reading") find(hadFocus, HTMLElement).focus();
  }

  const address = new Address(first.header, names, () => show().catch(giveUp));
  await show();
}

await start().catch(giveUp);
