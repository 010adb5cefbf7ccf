// Lists findings, for the first screen and for every view that has some.

import { el, href } from "./dom.js";
import { count } from "./format.js";
import { link, portHref, portName } from "./links.js";
import { icon } from "./severity.js";

/** @import { PortRef } from "./links.js" */
/** @import { Severity } from "./severity.js" */

/**
 * @typedef {object} Finding
 * @property {string} problem
 * @property {Severity} severity
 * @property {PortRef} [port]
 * @property {PortRef} [peer]
 * @property {number} [others] How many further ports show it.
 * @property {string} [hosts] A hostlist.
 * @property {string} detail
 * @property {string} advice
 */

// The problems share a screenful of rows, so that a common one cannot push the others off it.
const screenful = 7;
const fewestRows = 3;

const natural = new Intl.Collator("en", { numeric: true });

/** @type {Record<string, string>} */
const acronyms = { ber: "BER", guid: "GUID", lid: "LID", pkey: "P_Key" };

/**
 * Turns "high_ber" into "High BER".
 * @param {string} problem
 */
export function problemName(problem) {
  return capital(problem.split("_").map((word) => acronyms[word] ?? word).join(" "));
}

/** @param {string} text */
function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Lists findings by problem, in their order.
 * @param {Finding[]} findings
 * @param {Record<string, number>} [unlisted] How many more each problem has.
 */
export function findingList(findings, unlisted = {}) {
  const groups = [...Map.groupBy(findings, (f) => `${f.severity} ${f.problem}`).values()];
  // Only a problem's longest list can have been cut short.
  const longest = Object.fromEntries(groups.toSorted((a, b) => a.length - b.length).map((group) => [group[0].problem, group]));
  const unfolded = Math.max(fewestRows, Math.floor(screenful / groups.length));
  return el("div", { class: "findings" }, groups.map((group) => {
    const [{ problem }] = group;
    return problemGroup(group, unfolded, group === longest[problem] ? (unlisted[problem] ?? 0) : 0);
  }));
}

/**
 * @param {Finding[]} findings They have one problem and one severity.
 * @param {number} unfolded
 * @param {number} unlisted
 */
function problemGroup(findings, unfolded, unlisted) {
  const [{ problem, severity, advice }] = findings;
  const total = findings.length + unlisted;
  const sameAdvice = findings.every((f) => f.advice === advice);
  const rows = findings.toSorted((a, b) => natural.compare(placeName(a), placeName(b))).map((f) => row(f, !sameAdvice));
  const folded = rows.length > unfolded + 1 ? rows.splice(unfolded) : [];
  return el("article", { class: `problem ${severity}`, "data-key": `${severity} ${problem}` },
    el("header", {},
      icon(severity),
      el("h3", {}, problemName(problem)),
      total > 1 && el("span", { class: "badge" }, total.toLocaleString("en")),
      el("span", { class: "word", "aria-hidden": true }, severity)),
    el("ul", { class: "list" }, rows),
    folded.length > 0 && el("details", {},
      el("summary", {}, `${(total - unfolded).toLocaleString("en")} more`),
      el("ul", { class: "list" }, folded),
      unlisted > 0 && el("p", { class: "muted" }, el("code", {}, "madtool check"), ` lists the other ${count(unlisted, "finding")}.`)),
    sameAdvice && adviceLine(advice));
}

/**
 * @param {Finding} finding
 * @param {boolean} withAdvice
 */
function row(finding, withAdvice) {
  const { port, peer, others, hosts, detail, advice } = finding;
  const url = (port && portHref(port)) ?? (peer && portHref(peer)) ?? (hosts && href("search", { q: hosts }));
  // A view's own name is already in its heading.
  const where = url === location.hash && !others ? "" : placeName(finding);
  return el("li", {},
    where !== "" && el("p", { class: "title" }, link(url, where), !!others && el("span", { class: "muted" }, ` and ${count(others, "more port")}`)),
    el("p", {}, detail),
    withAdvice && adviceLine(advice));
}

/** @param {Finding} finding */
function placeName({ port, peer, hosts = "" }) {
  return [port, peer].filter((end) => end !== undefined).map(portName).join(" ↔ ") || hosts;
}

/** @param {string} advice */
function adviceLine(advice) {
  return advice !== "" && el("p", { class: "advice" }, `${capital(advice)}.`);
}
