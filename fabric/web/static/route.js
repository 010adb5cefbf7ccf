// The routes between two hosts, or among the hosts of a job.

import { get, Unreachable } from "./api.js";
import { el, href } from "./dom.js";
import { problemName } from "./findings.js";
import { count, dateTime } from "./format.js";
import { portHref, portName } from "./links.js";
import { deviceName, findingsSection, heading, measured, meter, nameOf, nodeHref, rateOf, scaled, section, shown, table } from "./parts.js";
import { drawTiers } from "./route-tiers.js";
import { icon } from "./severity.js";

/** @import { Child } from "./dom.js" */
/** @import { Finding } from "./findings.js" */
/** @import { NodeRef, PortRef } from "./links.js" */
/** @import { Hostlist, Link } from "./parts.js" */
/** @import { Severity } from "./severity.js" */

/** @typedef {Link & {to: PortRef}} Hop */
/** @typedef {Hop & {pairs: number}} RouteLink */
/** @typedef {"arrives" | "unread" | "unreachable"} Outcome */
/** @typedef {{from: PortRef, to: PortRef, hops: Hop[], outcome: Outcome, why?: string}} Path */
/** @typedef {PortRef & {address: string}} End */
/** @typedef {{rows: End[], columns: End[], cells: {outcome: Outcome, hops: number, severity?: Severity}[]}} Matrix */
/**
 * A cable's from and to are places in nodes.
 * @typedef {{hosts: Hostlist, ports: number, absent?: Hostlist, missingRails?: Hostlist, switches?: number, simulated?: boolean, tablesRead?: string, stale?: boolean,
 *   pairs: number, unreachable: number, unread: number, maxHops: number,
 *   nodes: (NodeRef & {tier: number, stops?: boolean})[],
 *   cables: {from: number, fromPort: number, to: number, toPort: number, pairs: number, share?: number, severity?: Severity}[],
 *   weakest?: RouteLink & {why: keyof typeof weaknesses, problems?: string[]}, busiest: RouteLink[],
 *   faults: {from: PortRef, to: PortRef, at: PortRef, pairs: number, why: string}[], moreFaults?: number,
 *   findings: Finding[], unlisted: Record<string, number>, matrix?: Matrix, paths?: Path[]}} Route
 */

// The most characters of a hostlist.
const maxTitle = 60;
const maxList = 300;

const weaknesses = {
  finding: "It has the gravest finding on these routes.",
  slowest: "It has the lowest rate on these routes.",
  fullest: "No cable is known to be faulty or slower, and this one is the fullest.",
  shared: "No cable is known to be faulty or slower, and this one carries the most routes.",
};

/** @param {URLSearchParams} params */
export async function render(params) {
  const hosts = params.get("hosts")?.trim() ?? "";
  if (!hosts) return ask(hosts, el("p", { class: "muted" }, "Name two hosts, or give the hostlist of a job."));
  /** @type {Route} */
  let route;
  try {
    route = await get(`api/route?${new URLSearchParams({ hosts })}`);
  } catch (error) {
    if (error instanceof Unreachable || !(error instanceof Error)) throw error;
    return ask(hosts, el("p", { class: "notice warning refusal", role: "alert" }, error.message));
  }
  const { weakest, paths, matrix } = route;
  const soFar = route.unread > 0 ? ", as far as is known" : "";
  const single = matrix?.cells.length === 1;
  const title = matrix ? [matrix.rows, matrix.columns].map(([end, ...more]) => (more.length > 0 && end.host) || portName(end)).join(" ↔ ") : route.hosts.list.length > maxTitle ? count(route.hosts.count, "host") : route.hosts.list;
  const size = [title === route.hosts.list && count(route.hosts.count, "host"), count(route.ports, "adapter port"), route.maxHops > 0 && `${single ? "" : "at most "}${count(route.maxHops, "hop")}`];
  return el("div", { class: "view" },
    heading(single ? "Route" : "Routes", title, route.simulated, el("p", { class: "muted" }, size.filter(Boolean).join(" · "))),
    el("section", {}, routeForm({ hosts }), verdicts(route)),
    faults(route),
    route.cables.length > 0 && section(`Weakest link${soFar}`, weakest ? weakCard(weakest) : el("p", { class: "muted" }, "None stands out, by findings, rate, load or number of routes.")),
    !single && route.cables.length > 0 && section(`All routes${soFar}`, drawTiers(route)),
    paths && section(single ? "There and back" : "The worst pair, there and back", el("div", { class: "paths" }, paths.map((path) => drawPath(path, weakest)))),
    matrix && !single && section("Each pair of adapters", drawMatrix(matrix)),
    !single && route.busiest.length > 0 && section("Busiest links", busiest(route.busiest)),
    findingsSection(route.findings, route.unlisted),
    el("p", { class: "small muted" },
      "These are the static routes in the switches' tables",
      route.tablesRead && `, as read on ${dateTime(route.tablesRead)}`,
      ". Adaptive routing may take others. A link's load is all its traffic, not only that of these hosts.",
      !!route.switches && ` Left out: ${count(route.switches, "switch or aggregation node", "switches or aggregation nodes")}.`));
}

/**
 * Makes the form that asks for routes: among some hosts, or from one host to others.
 * @param {{hosts?: string, from?: string}} given
 */
export function routeForm({ hosts, from }) {
  const input = el("input", {
    id: "route-hosts", value: hosts, required: true, autocomplete: "off", autocapitalize: "off", spellcheck: "false",
    "aria-label": from ? "To hosts" : "Hosts", placeholder: from ? "To a host or a hostlist" : "gpu01,gpu06 or gpu[01-08]",
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href("route", { hosts: [from, input.value.trim()].filter(Boolean).join(",") });
  };
  return el("form", { class: "route-form", onsubmit }, input, el("button", {}, "Show routes"));
}

/**
 * @param {string} hosts
 * @param {Element} message
 */
function ask(hosts, message) {
  return el("div", { class: "view" }, heading("Routes", "Which hosts?", false), el("section", {}, routeForm({ hosts }), message));
}

/** @param {Route} route */
function verdicts({ pairs, unreachable, unread, absent, missingRails, stale }) {
  /** @type {(severity: Severity, ...words: string[]) => Element} */
  const say = (severity, lead, rest) => el("p", { class: `notice outcome ${severity}` }, icon(severity), el("span", {}, el("strong", {}, lead), " ", rest));
  const some = (/** @type {number} */ n) => `${n.toLocaleString("en")} of ${count(pairs, "route")}`;
  const listed = (/** @type {Hostlist} */ { list, cut }) => cut || list.length > maxList ? `${list.slice(0, maxList)}…` : list;
  const others = absent || missingRails;
  return [
    absent && say("error", `Unreachable: ${count(absent.count, "name is", "names are")} not on the fabric.`, listed(absent)),
    unreachable > 0 && say("error", `Unreachable: ${some(unreachable)}.`),
    missingRails && say("warning", `No route reaches ${count(missingRails.count, "missing rail")}.`, listed(missingRails)),
    stale && say("warning", "The fabric has changed since its tables were read.", "These routes may be out of date until they are read again."),
    unread > 0 && say("note", `Not known: ${some(unread)}.`, "They lead to tables, links or LIDs that were not read."),
    pairs > 0 && unreachable + unread === 0 && say(others || stale ? "note" : "ok", `${pairs === 2 ? "Both" : `All ${pairs.toLocaleString("en")}`} ${others ? "other " : ""}routes arrive.`),
  ];
}

/** @param {Route} route */
function faults({ faults, moreFaults, matrix }) {
  return faults.length > 0 && matrix?.cells.length !== 1 && section("Where routes stop",
    faults.map(({ from, to, at, pairs, why }) => el("div", { class: "card culprit error" },
      el("p", {}, icon("error"), " ", el("a", { href: portHref(at) }, el("strong", {}, portName(at)))),
      el("p", { class: "muted" }, why),
      el("p", {},
        el("a", { href: href("route", { hosts: `${from.guid},${to.guid}` }) }, `${portName(from)} → ${portName(to)}`),
        pairs > 1 && ` and ${count(pairs - 1, "more route")}`))),
    !!moreFaults && el("p", { class: "muted" }, `And ${count(moreFaults, "more cause")}. `, el("code", {}, "madtool check --routes"), " lists them all."));
}

/** @param {NonNullable<Route["weakest"]>} link */
function weakCard(link) {
  const { from, to, severity, expected, sent, pairs, why, problems } = link;
  const figure = (/** @type {string} */ name, /** @type {Child} */ value) => el("div", {}, el("dt", { class: "small muted" }, name), el("dd", {}, value));
  return el("div", { class: `card culprit ${why === "finding" ? severity : ""}` },
    el("p", {}, why === "finding" && severity && icon(severity), " ", el("a", { href: portHref(from) }, el("strong", {}, `${portName(from)} → ${portName(to)}`))),
    el("p", { class: "muted" }, problems ? `${problems.map(problemName).join(" · ")}${expected ? `: it should run at ${expected}` : ""}` : weaknesses[why]),
    el("dl", {},
      figure("Rate", rateOf(link)), figure("Load", meter(sent)),
      figure("Waits/s", shown(sent.wait, (n) => scaled(n, ""))), figure("Routes", pairs.toLocaleString("en"))));
}

/**
 * @param {Path} path
 * @param {Route["weakest"]} weakest
 */
function drawPath({ from, to, hops, outcome, why }, weakest) {
  const stop = (/** @type {PortRef} */ node) => el("li", { class: node.switch ? "stop" : "stop end" }, el("a", { href: nodeHref(node) }, nameOf(node)));
  const severity = outcome === "unread" ? "note" : "error";
  return el("ol", { class: "path" }, stop(from),
    hops.map((hop) => [
      el("li", { class: `hop ${hop.severity ?? ""}` }, el("a", { class: "small", href: portHref(hop.from) },
        el("span", {}, el("span", { class: "muted" }, `port ${hop.from.port} → ${hop.to.port} · `), rateOf(hop), " ", hop.severity && icon(hop.severity, 12)),
        el("span", { class: "row" }, measured(hop) && meter(hop.sent),
          hop.from.guid === weakest?.from.guid && hop.from.port === weakest.from.port && el("span", { class: "badge" }, "weakest")))),
      stop(hop.to),
    ]),
    outcome !== "arrives" && [
      el("li", { class: `hop cut small ${severity}` },
        el("span", { class: "flagged" }, icon(severity, 12), outcome === "unread" ? " Not known from here" : " Unreachable"), el("p", { class: "muted" }, why)),
      stop(to),
    ]);
}

/** @param {Matrix} matrix */
function drawMatrix({ rows, columns, cells }) {
  const name = (/** @type {End} */ end) => deviceName(end) + (end.port > 1 ? `/${end.port}` : "");
  return [
    el("div", { class: "scroll" }, el("table", { class: "matrix small" },
      el("thead", {},
        el("tr", {}, el("td"), el("th", { class: "owner", colspan: columns.length }, columns[0].host)),
        el("tr", {}, el("th", { class: "owner" }, rows[0].host), columns.map((end) => el("th", { scope: "col" }, name(end))))),
      el("tbody", {}, rows.map((row, r) => el("tr", {}, el("th", { scope: "row" }, name(row)), columns.map((column, c) => {
        const { outcome, hops, severity } = cells[r * columns.length + c];
        const mark = outcome === "unreachable" ? "error" : severity;
        const words = { arrives: count(hops, "hop"), unread: "not known", unreachable: "unreachable" }[outcome];
        const attributes = { class: mark, href: href("route", { hosts: `${row.address},${column.address}` }), title: `${portName(row)} ↔ ${portName(column)}: ${words}` };
        return el("td", {}, el("a", attributes, mark && icon(mark, 11), { arrives: hops, unread: "?", unreachable: "none" }[outcome]));
      })))))),
    el("p", { class: "small muted" }, "The hops between each two. Choose a pair to follow its route."),
  ];
}

/** @param {RouteLink[]} links */
function busiest(links) {
  return table(["Link", "Load", "Waits/s", "Routes"], links.map((link) => el("tr", {},
    el("td", { class: "wraps" }, el("a", { href: portHref(link.from) }, `${portName(link.from)} → ${portName(link.to)}`), link.severity && icon(link.severity, 12)),
    el("td", {}, meter(link.sent)),
    el("td", { class: "rate" }, shown(link.sent.wait, (n) => scaled(n, ""))),
    el("td", { class: "rate" }, link.pairs.toLocaleString("en")))));
}
