// What the resolver makes of the words in the search box.

import { get } from "./api.js";
import { el, facts, href } from "./dom.js";
import { count } from "./format.js";
import { link, portName } from "./links.js";
import { badge } from "./severity.js";

/** @import { PortRef } from "./links.js" */
/** @import { Severity } from "./severity.js" */

/** @typedef {PortRef & {kind: "switch" | "host" | "cable", lid?: number, peer?: PortRef, severity?: Severity}} Hit */

/**
 * @typedef {object} Result
 * @property {Hit[]} hits
 * @property {number} [more] How many hits are left out.
 * @property {number} hosts
 * @property {string} [hostlist]
 * @property {string} [missing]
 * @property {string[]} [nearest]
 * @property {boolean} [ambiguous]
 */

/**
 * @param {string} q
 * @returns {Promise<Result>}
 */
function find(q) {
  return get(`api/search?${new URLSearchParams({ q })}`);
}

/**
 * Returns the URL for a search: that of the one thing that it names, or else of its results.
 * @param {string} q
 */
export async function destination(q) {
  const result = await find(q).catch(() => undefined); // the results say why
  return result?.hits.length === 1 && !result.missing ? hitHref(result.hits[0]) : href("search", { q });
}

/** @param {URLSearchParams} params */
export async function render(params) {
  const q = params.get("q") ?? "";
  /** @type {Result} */
  const { hits, more = 0, hosts, hostlist, missing, nearest, ambiguous } = q ? await find(q) : { hits: [], hosts: 0 };
  return el("div", { class: "view" },
    el("header", {}, el("p", { class: "kind" }, "Search"), el("h1", {}, q || "Find a host, a switch or a port")),
    missing && el("p", { class: "notice" }, "Nothing is named ", el("b", {}, missing), ".", nearest && [" Did you mean ", suggestions(nearest), "?"]),
    ambiguous && el("p", { class: "notice" }, "Several nodes have this name. Choose one."),
    hits.length > 0 ? el("section", {},
      el("div", { class: "row spread" },
        el("h2", {}, count(hits.length + more, "match", "matches")),
        hosts > 1 && hostlist && el("a", { class: "button", href: href("route", { hosts: hostlist }) }, `Routes among ${count(hosts, "host")}`)),
      el("ul", { class: "list" }, hits.map(row)),
      more > 0 && el("p", { class: "muted" }, `These are the first ${hits.length}. Narrow the search to see the others.`)) : forms());
}

/** @param {string[]} names */
function suggestions(names) {
  return names.flatMap((q, i) => [i > 0 && (i < names.length - 1 ? ", " : " or "), link(href("search", { q }), q)]);
}

/** @param {Hit} hit */
function hitHref({ kind, guid, port, name }) {
  return href(kind, { switch: { guid }, host: { name }, cable: { guid, port } }[kind]);
}

/** @param {Hit} hit */
function row(hit) {
  const { kind, lid, peer, severity } = hit;
  const what = kind !== "cable" ? kind : peer ? `cable to ${portName(peer)}` : "port with no link";
  return el("li", { class: "row" },
    el("p", { class: "title" }, link(hitHref(hit), kind === "cable" ? portName(hit) : hit.name)),
    el("span", { class: "muted grow" }, what, !!lid && ` · LID ${lid}`),
    severity && badge(severity));
}

function forms() {
  return el("section", { class: "forms" }, el("h2", {}, "What you can search for"), facts([
    ["gpu01", "a host or a switch"],
    ["gpu01:mlx5_0", "one adapter of a host"],
    ["leaf04/7\nleaf04/1-8", "ports and their cables"],
    ["gpu[01-08]\ngpu*", "several hosts, and the routes among them"],
    ["17\n0x0002c903000e0b72", "a LID, a GUID or a GID"],
    ["0,1,17", "a directed route"],
  ]));
}
