// The first screen's panel: what is wrong, and what was not examined.

import { get } from "./api.js";
import { el, href } from "./dom.js";
import { findingList } from "./findings.js";
import { count } from "./format.js";
import { icon, severities } from "./severity.js";

/** @import { Finding } from "./findings.js" */
/** @import { Severity } from "./severity.js" */

/**
 * @typedef {object} Overview
 * @property {number} hosts
 * @property {number} adapters
 * @property {number} switches
 * @property {number} cables
 * @property {Record<string, number>} counts By severity.
 * @property {Finding[]} findings
 * @property {Record<string, number>} unlisted By problem.
 * @property {number} accepted
 * @property {string[]} unexamined
 * @property {boolean} healthy
 */

/** @param {URLSearchParams} params */
export async function render(params) {
  /** @type {Overview} */
  const o = await get("api/overview");
  const only = severities.find((severity) => severity === params.get("severity") && o.counts[severity] > 0);
  const sizes = [count(o.switches, "switch", "switches"), count(o.hosts, "host"), count(o.adapters, "adapter"), count(o.cables, "cable")];
  return el("div", { class: "view" },
    el("header", {}, el("h1", {}, "Findings"), el("p", { class: "muted sizes" }, sizes.map((size, i) => [i > 0 && " · ", el("span", {}, size)]))),
    o.findings.length === 0 ? verdict(o.healthy) : el("section", {},
      el("h2", { class: "spoken" }, "By severity"),
      el("div", { class: "totals" }, severities.map((severity) => total(severity, o.counts[severity], severity === only))),
      findingList(o.findings.filter((f) => !only || f.severity === only), o.unlisted)),
    o.accepted > 0 && el("p", { class: "muted" }, `The policy accepts ${count(o.accepted, "further finding")}.`),
    o.unexamined.length > 0 && el("section", {},
      el("h2", {}, "Not examined"),
      el("ul", { class: "unexamined" }, o.unexamined.map((what) => el("li", {}, what)))));
}

/**
 * Counts one severity, and links to its findings alone, or back to all.
 * @param {Severity} severity
 * @param {number} n
 * @param {boolean} chosen
 */
function total(severity, n, chosen) {
  const label = [icon(severity, 16), el("span", {}, el("b", {}, n.toLocaleString("en")), ` ${severity}${n === 1 ? "" : "s"}`)];
  if (n === 0) return el("div", {}, label);
  const title = chosen ? "Show all findings" : `Show only ${severity}s`;
  return el("a", { id: `only-${severity}`, class: severity, href: href("", chosen ? {} : { severity }), title, "aria-current": chosen }, label);
}

/**
 * Says what a lack of findings means.
 * @param {boolean} healthy
 */
function verdict(healthy) {
  const severity = healthy ? "ok" : "note";
  return el("div", { class: `notice verdict ${severity}` }, icon(severity, 24), el("div", {},
    el("h2", {}, healthy ? "No problems found" : "No findings, but not all was examined"),
    !healthy && el("p", {}, "This does not show that the fabric is healthy.")));
}
