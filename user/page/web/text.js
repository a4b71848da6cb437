// Numbers as `report` writes them.

/** @import { Header } from "./payload.js" */

/**
 * Rounds as printf does. toFixed() alone would make 6.25 into 6.3, where `report` says 6.2.
 * @param {number} number Not negative.
 * @param {number} decimals
 */
function fixed(number, decimals) {
  const isTie = (number * 2 ** (decimals + 1)) % 2 === 1;
  const below = Math.floor(number * 10 ** decimals);
  return (isTie && below % 2 === 0 ? below / 10 ** decimals : number).toFixed(decimals);
}

/** @param {number} nanoseconds */
export function timeText(nanoseconds) {
  if (!nanoseconds) return "0 s";
  const [size, unit] =
    nanoseconds >= 999.5e6 ? [1e9, "s"] : nanoseconds >= 999.5e3 ? [1e6, "ms"] : [1e3, "µs"];
  const number = nanoseconds / size;
  return `${fixed(number, Number(number < 99.95) + Number(number < 9.995))} ${unit}`;
}

/** @param {number} bytes */
export function bytesText(bytes) {
  const power = bytes >= 1000 * 2 ** 20 ? 3 : bytes >= 1000 * 2 ** 10 ? 2 : 1;
  const number = bytes / 2 ** (10 * power);
  return `${fixed(number, Number(number < 99.95) + Number(number < 9.995))} ${" KMG"[power]}iB`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countText(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {Header} header
 * @param {number} value
 */
export function amountText({ knowsTime, measure, unit }, value) {
  if (knowsTime) return timeText(value * unit);
  if (measure === "size") return bytesText(value * unit);
  return countText(Number(fixed(value * unit, 0)), measure === "count" ? "event" : "sample");
}

/**
 * The amount, and the samples that it is estimated from.
 * @param {Header} header
 * @param {number} value
 */
export function valueText(header, value) {
  const amount = amountText(header, value);
  return header.timed || header.diff || !header.knowsTime
    ? amount
    : `${amount}, ${countText(value, "sample")}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
  return `${fixed(whole ? (100 * part) / whole : 0, 1)}%`;
}

/** @param {number} fraction */
export function signedText(fraction) {
  return `${fraction < 0 ? "−" : "+"}${fixed(Math.abs(100 * fraction), 1)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function changeText(before, after) {
  if (before && after) return signedText(after / before - 1);
  return after ? "new" : before ? "gone" : "";
}
