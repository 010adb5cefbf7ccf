// Lists what changed, the newest first.

import { get } from "./api.js";
import { el, href } from "./dom.js";
import { problemName } from "./findings.js";
import { count, dateTime } from "./format.js";
import { link, portHref, portName } from "./links.js";
import { icon } from "./severity.js";

/** @import { PortRef } from "./links.js" */
/** @import { Severity } from "./severity.js" */

/**
 * @typedef {object} Change
 * @property {string} time When a sweep saw it.
 * @property {string} kind
 * @property {Severity} [severity] It has none if it does no harm.
 * @property {PortRef} [port]
 * @property {PortRef} [peer]
 * @property {string} [hosts] A hostlist.
 * @property {string} [detail]
 * @property {number} [repeats] How often it happened before, since first.
 * @property {string} [first]
 */
/** @typedef {{live: boolean, kept: boolean, events: Change[]}} Timeline */

// So many rows are drawn unless the URL asks for all.
const firstRows = 200;
// Of the events of one kind in one sweep, so many are not folded away.
const unfolded = 2;

/** The titles of the kinds that are not named as a problem is. */
const titles = new Map(Object.entries({
  missing_switch: "Switch gone",
  missing_host: "Host gone",
  missing_cable: "Link down",
  new_switch: "Switch up",
  new_host: "Host up",
  new_cable: "Link up",
  port_state: "Port state changed",
  manager: "Subnet manager changed",
  name: "Renamed",
  lid: "LID changed",
  pkeys: "P_Keys changed",
  routes: "Routes changed",
  errors: "Errors counted",
  started: "Began to watch",
  fabric_silent: "Fabric stopped answering",
  fabric_back: "Fabric answers again",
  node_back: "Node answers again",
}));

const recoveries = new Set(["new_switch", "new_host", "new_cable", "faster_link", "fabric_back", "node_back"]);

/** @param {Change} change */
const isCounter = ({ kind }) => kind === "errors" || kind === "counters_reset";

/** @type {[show: string, label: string, test: (change: Change) => boolean][]} */
const filters = [
  ["", "All", () => true],
  ["changes", "Changes", (change) => !isCounter(change)],
  ["counters", "Error counters", isCounter],
];

const dayFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "full" });
const timeFormat = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** @param {URLSearchParams} params */
export async function render(params) {
  /** @type {Timeline} */
  const { live, kept, events } = await get("api/timeline");
  if (!live) {
    return el("div", { class: "view" }, el("header", {},
      el("h1", {}, "Timeline"),
      el("p", { class: "muted" }, "This is the fabric at one moment. ", el("code", {}, "madtool web"),
        " on the live fabric lists what changes, and ", el("code", {}, "madtool diff"), " compares two snapshots.")));
  }
  const [show, , test] = filters.find(([name]) => name === params.get("show")) ?? filters[0];
  const chosen = events.filter(test);
  const shown = params.has("all") ? chosen : chosen.slice(0, firstRows);
  const days = Map.groupBy(shown, ({ time }) => dayFormat.format(new Date(time)));
  return el("div", { class: "view timeline" },
    el("header", {}, el("h1", {}, "Timeline"), scope(events, kept)),
    events.some(isCounter) && el("nav", { class: "row", "aria-label": "Kinds of event" }, filters.map(([name, label, passes]) =>
      el("a", { class: "button", href: href("timeline", name ? { show: name } : {}), "aria-current": name === show && "true" },
        label, el("span", { class: "muted" }, events.filter(passes).length.toLocaleString("en"))))),
    [...days].map(([day, changes]) => el("section", {}, el("h2", {}, day), el("ol", { class: "list" }, bursts(changes).map(burst)))),
    events.every(({ kind }) => kind === "started") && el("p", { class: "muted" }, "Nothing has changed so far."),
    shown.length < chosen.length && el("p", {},
      el("a", { class: "button", href: href("timeline", { ...Object.fromEntries(params), all: 1 }) }, `Show all ${count(chosen.length, "event")}`)));
}

/**
 * Says how far back the list goes.
 * @param {Change[]} events
 * @param {boolean} kept
 */
function scope(events, kept) {
  const oldest = Math.min(...events.map(({ time, first }) => Date.parse(first ?? time)));
  return el("p", { class: "muted" }, `Since ${dateTime(oldest)}. `,
    kept ? "It is kept across restarts." : [el("code", {}, "--state-dir"), " would keep it across restarts."]);
}

/**
 * Groups the events of one kind that one sweep saw.
 * @param {Change[]} changes
 */
function bursts(changes) {
  return [...Map.groupBy(changes, ({ time, kind }) => `${time} ${kind}`).values()];
}

/** @param {Change[]} changes */
function burst(changes) {
  const [{ time, kind, port }] = changes;
  const severity = changes[0].severity ?? (recoveries.has(kind) ? "ok" : undefined);
  const rows = changes.map(row);
  const folded = rows.length > unfolded + 1 ? rows.splice(unfolded) : [];
  return el("li", { "data-key": `${kind} ${port?.guid} ${port?.port}` },
    el("time", { datetime: time, title: dateTime(time) }, timeFormat.format(new Date(time))),
    el("span", { class: "mark" }, severity && icon(severity)),
    el("div", {},
      el("h3", {}, titles.get(kind) ?? problemName(kind)),
      rows,
      folded.length > 0 && el("details", {}, el("summary", {}, "More in this sweep"), folded)));
}

/** @param {Change} change */
function row({ time, kind, port, peer, hosts, detail, repeats, first }) {
  const ends = [port, peer].filter((end) => end !== undefined);
  // A host that came or went is more than the one cable at which that shows.
  const where = (kind.endsWith("_host") && hosts) || ends.map(portName).join(" ↔ ");
  const more = detail?.replace(/^is (gone|new)(, |$)/, ""); // as the title says
  return el("div", { class: "change" },
    where && el("p", {}, link(ends.map(portHref).find(Boolean), where)),
    more && el("p", {}, more),
    hosts && kind.endsWith("_switch") && el("p", { class: "muted" }, `Hosts: ${hosts}`),
    first && el("p", { class: "muted small" }, `${count((repeats ?? 0) + 1, "time")} since ${since(first, time)}`));
}

/**
 * Gives the time of an event's first occurrence, with its date if that is not the last's.
 * @param {string} first
 * @param {string} last
 */
function since(first, last) {
  const date = new Date(first);
  return date.toDateString() === new Date(last).toDateString() ? timeFormat.format(date) : dateTime(first);
}
