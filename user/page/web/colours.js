// One palette serves the graphs, the timeline, the table and the legend.

/** @param {string} name A variable of page.css. */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {number} hue
 * @param {number} saturation
 * @param {number} depth How far from the background, from 0 to about 30.
 */
function tint(hue, saturation, depth) {
  return document.documentElement.classList.contains("dark")
    ? `hsl(${hue} ${saturation * 0.75}% ${27 + depth * 0.25}%)`
    : `hsl(${hue} ${saturation}% ${92 - depth}%)`;
}

/** In the order of page.c's enum look. */
export const LOOKS = [
  { name: "My code", hue: 42, saturation: 100, depth: 30 },
  { name: "Library", hue: 210, saturation: 72, depth: 17 },
  { name: "Standard library", hue: 192, saturation: 42, depth: 9 },
  { name: "Native", hue: 125, saturation: 36, depth: 16 },
  { name: "Kernel", hue: 18, saturation: 42, depth: 18 },
  { name: "Runnable", hue: 265, saturation: 60, depth: 14 },
  { name: "Sleeping", hue: 228, saturation: 14, depth: 22 },
  { name: "GIL wait", hue: 355, saturation: 80, depth: 21 },
  { name: "Other", hue: 220, saturation: 8, depth: 4 },
];
export const LOOK_MINE = 0;
export const LOOK_OTHER = LOOKS.length - 1;

/** @param {number} look */
export function lookColour(look) {
  const { hue, saturation, depth } = LOOKS[look];
  return tint(hue, saturation, depth);
}

export const matchColour = () => tint(305, 85, 20);

/**
 * @param {string} verdict
 * @param {number} [strength] From 0 to 1.
 */
export function verdictColour(verdict, strength = 0.6) {
  if (verdict !== "slower" && verdict !== "faster") return lookColour(LOOK_OTHER);
  return tint(verdict === "slower" ? 2 : 215, 88, 10 + 16 * strength);
}

/** @param {number} index Of a line among several. Neighbours lie far apart on the wheel of hues. */
export function seriesColour(index) {
  return `hsl(${(215 + index * 137.5) % 360} 70% ${document.documentElement.classList.contains("dark") ? 68 : 42}%)`;
}
