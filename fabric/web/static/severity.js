// A severity is a shape and a word as well as a colour.

import { el, svg } from "./dom.js";

/** @typedef {"error" | "warning" | "note" | "ok"} Severity */

/**
 * The severities of findings, worst first.
 * @type {readonly Severity[]}
 */
export const severities = ["error", "warning", "note"];

const disc = "M0-6.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13z";

// Each is an outline and the glyph inside it, 14 wide around the origin.
const paths = {
  error: ["M-2.9-7h5.8L7-2.9v5.8L2.9 7h-5.8L-7 2.9v-5.8z", "M-2.4-2.4l4.8 4.8m0-4.8l-4.8 4.8"],
  warning: ["M-.9-6.2a1 1 0 0 1 1.8 0l6 11a1 1 0 0 1-.9 1.5H-6a1 1 0 0 1-.9-1.5z", "M0-2.2v3.2m0 2.7v.1"],
  note: [disc, "M0-3v.1M0-.2v3.4"],
  ok: [disc, "M-2.9.2l2 2l3.8-4.2"],
};

/**
 * Draws a severity's shape around a point of a drawing.
 * @param {Severity} severity
 */
export function shape(severity, x = 0, y = 0, size = 14) {
  const [outline, glyph] = paths[severity];
  return svg("g", { class: severity, transform: `translate(${x} ${y}) scale(${size / 14})` },
    svg("path", { class: "shape", d: outline }),
    svg("path", { class: "glyph", d: glyph }));
}

/**
 * Makes a severity's shape, to stand in text. The word is its tooltip, and what a screen reader says.
 * @param {Severity} severity
 */
export function icon(severity, size = 14) {
  const attributes = { class: "icon", viewBox: "-7 -7 14 14", width: size, height: size, role: "img", "aria-label": severity };
  return svg("svg", attributes, shape(severity));
}

/**
 * Makes a label of a severity's shape and some words.
 * @param {Severity} severity
 * @param {string} [words]
 */
export function badge(severity, words = severity) {
  return el("span", { class: `badge ${severity}` }, icon(severity, 12), words);
}
