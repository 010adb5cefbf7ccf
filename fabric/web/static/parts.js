// What the views of switches, hosts, cables and routes share: a link, its load, and what was not read.

import { el, href, svg } from "./dom.js";
import { findingList } from "./findings.js";

/** @import { Child } from "./dom.js" */
/** @import { Finding } from "./findings.js" */
/** @import { NodeRef, PortRef } from "./links.js" */
/** @import { Severity } from "./severity.js" */

/**
 * A value, or the reason why there is none.
 * @template T
 * @typedef {{value?: T, missing?: string}} Reading
 */
/** @typedef {{gbps: Reading<number>, share: Reading<number>, wait: Reading<number>}} Load */
/** @typedef {keyof typeof states} State */
/** @typedef {{from: PortRef, to?: PortRef, state: State, rate?: string, expected?: string, severity?: Severity, sent: Load, received: Load}} Link */
/** @typedef {{count: number, list: string, cut?: boolean}} Hostlist */
/** @typedef {{now: number, limit?: number}} Temperature */
/** @typedef {NodeRef & {description: string, lid?: number, firmware: Reading<{version: string, psid: string}>, temperature: Reading<Temperature>}} Device */

/** The words for a port's state. A topology file knows only whether there is a cable. */
export const states = {
  active: "Active",
  inactive: "Up, but not active",
  down: "Down",
  disabled: "Disabled",
  cabled: "Cabled",
  uncabled: "No cable listed",
  unread: "Not read",
};

/** @type {Record<string, string>} */
const reasons = { unread: "not measured", unsupported: "not counted", saturated: "counter full", reset: "counter reset" };

/**
 * Shows a reading, or why there is none.
 * @template T
 * @param {Reading<T>} reading
 * @param {(value: T) => Child} draw
 */
export function shown({ value, missing = "" }, draw) {
  return value === undefined ? absent(reasons[missing] ?? missing) : draw(value);
}

/** @param {string} why */
export function absent(why) {
  return el("span", { class: "absent" }, why);
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;
}

/**
 * Gives three digits and a prefix: "1.25 k".
 * @param {number} n
 * @param {string} unit
 */
export function scaled(n, unit) {
  const rounded = Number(n.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), 4);
  return `${rounded / 1000 ** power}\u00a0${["", "k", "M", "G", "T"][power]}${unit}`.trim();
}

/** @param {number} gbps */
export function bitRate(gbps) {
  return scaled(gbps * 1e9, "b/s");
}

/** @param {Temperature} temperature */
export function celsius({ now }) {
  return `${Math.round(now)}\u00a0°C`;
}

/**
 * Draws how much of a link is in use.
 * @param {number} share
 */
export function bar(share) {
  return svg("svg", { class: "bar", "aria-hidden": "true" }, svg("rect", { width: `${Math.min(share, 1) * 100}%`, height: "100%" }));
}

/** @param {Load} load */
export function meter(load) {
  const title = load.gbps.value === undefined ? undefined : bitRate(load.gbps.value);
  return shown(load.share, (share) => el("span", { class: "meter", title }, bar(share), percent(share)));
}

/** @param {Link} link */
export function measured({ sent, received }) {
  return sent.gbps.missing !== "unread" || received.gbps.missing !== "unread";
}

/**
 * Shows a link's rate, or its state if it carries nothing.
 * @param {Link} link
 */
export function rateOf({ state, rate, expected }) {
  if (state !== "active" && state !== "cabled") return el("span", { class: state === "unread" ? "absent" : "muted" }, states[state]);
  if (!rate) return absent("rate not known");
  return el("span", { class: expected ? "rate flagged warning" : "rate", title: expected && `It should run at ${expected}.` }, rate);
}

/** @param {NodeRef} node */
export function nameOf(node) {
  return node.name || node.guid;
}

/**
 * Names an adapter among those of its host: "mlx5_2".
 * @param {NodeRef} node
 */
export function deviceName(node) {
  return node.host ? node.name.trim().slice(node.host.length).trim() || node.name : "unnamed";
}

/** @param {NodeRef} node */
export function nodeHref(node) {
  return node.switch ? href("switch", { guid: node.guid }) : href("host", { name: node.host ?? node.guid });
}

/**
 * Makes the header of a view.
 * @param {string} kind
 * @param {Child} title
 * @param {boolean | undefined} simulated
 * @param {Child[]} rest
 */
export function heading(kind, title, simulated, ...rest) {
  const mark = simulated && el("span", { class: "badge", title: "No hardware gave these routes, counters and readings." }, "Simulated figures");
  return el("header", {}, el("div", { class: "row spread" }, el("p", { class: "kind" }, kind), mark), el("h1", {}, title), ...rest);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function section(title, ...children) {
  return el("section", {}, el("h2", {}, title), ...children);
}

/**
 * @param {Finding[]} findings
 * @param {Record<string, number>} [unlisted]
 */
export function findingsSection(findings, unlisted) {
  return findings.length > 0 && section("Findings", findingList(findings, unlisted));
}

/**
 * Makes a table that scrolls if the panel is too narrow.
 * @param {(string | false)[]} titles
 * @param {Element[]} rows
 */
export function table(titles, rows) {
  const head = el("tr", {}, titles.map((title) => title !== false && el("th", { scope: "col" }, title)));
  return el("div", { class: "scroll" }, el("table", { class: "links" }, el("thead", {}, head), el("tbody", {}, rows)));
}
