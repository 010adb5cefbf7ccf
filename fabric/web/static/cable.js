// A cable: both ends side by side, with their traffic, errors and modules.

import { get } from "./api.js";
import { el } from "./dom.js";
import { dateTime, duration } from "./format.js";
import { portLink, portName } from "./links.js";
import { absent, bitRate, celsius, findingsSection, heading, measured, meter, nameOf, nodeHref, rateOf, scaled, section, shown, states } from "./parts.js";
import { plot } from "./plot.js";
import { icon } from "./severity.js";

/** @import { Child } from "./dom.js" */
/** @import { Finding } from "./findings.js" */
/** @import { PortRef } from "./links.js" */
/** @import { Link, Reading, State, Temperature } from "./parts.js" */

/** @typedef {{lanes: number[], low?: number}} Light */
/** @typedef {{kind: string, unplugged?: boolean, form: string, vendor: string, part: string, serial: string, meters?: number, temperature?: Temperature, rx?: Light, tx?: Light}} Module */
/** @typedef {{name: string, total: number, growth?: number, saturated?: boolean}} Counter */
/** @typedef {{seconds?: number, counters: Counter[]}} Errors */
/** @typedef {{time: string, gbps?: number, wait?: number, errors?: number}} Sample */
/**
 * @typedef {PortRef & {state: State, physical?: string, rate?: string, best?: string, lid?: number, module: Reading<Module>,
 *   ber: Reading<{raw: number, effective: number, symbol: number}>, lastDown: Reading<string>, errors: Reading<Errors>, history: Sample[]}} End
 */
/** @typedef {Link & {simulated?: boolean, capacity?: number, modulesRead?: string, former?: PortRef, ends: End[], findings: Finding[]}} Cable */
/** @typedef {[string, (end: End, i: number) => Child]} Row */
/** @typedef {(problem: string, end: End, text: string) => Child} Flag Marks a value if that end has a finding about it. */

/** @param {URLSearchParams} params */
export async function render(params) {
  /** @type {Cable} */
  const cable = await get(`api/cable?${new URLSearchParams({ guid: params.get("guid") ?? "", port: params.get("port") ?? "" })}`);
  const { ends, from, to, former, severity, expected } = cable;
  /** @type {Flag} */
  const flag = (problem, end, text) => {
    const found = cable.findings.find((f) => f.problem === problem && isAt(f, end));
    return found ? el("span", { class: `flagged ${found.severity}` }, icon(found.severity, 12), " ", text) : text;
  };
  return el("div", { class: "view" },
    heading(to ? "Cable" : "Port", ends.map(portName).join(" ↔ "), cable.simulated),
    el("div", { class: "rails" }, el("div", { class: to ? "rail" : "rail cut" },
      plug(from),
      el("div", { class: `cord ${severity ?? ""}` },
        el("span", {}, severity && icon(severity, 12), " ", to && cable.rate ? rateOf({ ...cable, state: "active" }) : states[cable.state]),
        el("span", { class: "small muted" }, expected ? `should be ${expected}` : !!cable.capacity && bitRate(cable.capacity))),
      to ? plug(to) : el("div", { class: "plug" }, former ? [el("span", { class: "small muted" }, "Led to"), portLink(former)] : absent("far end not known")))),
    findingsSection(cable.findings.map((finding) => byEnd(finding, ends))),
    section("Traffic", traffic(cable)),
    section("Errors", plotOf(ends, "errors", "Errors counted, in a second", (n) => scaled(n, "")), errors(ends, flag)),
    section("Module", modules(ends, flag), cable.modulesRead && el("p", { class: "small muted" }, `Modules and error rates were read on ${dateTime(cable.modulesRead)}.`)),
    section("Link", sideBySide(ends, [
      ["State", (end) => states[end.state]],
      ["Physical state", (end) => end.physical],
      ["Rate", (end) => end.rate],
      ["Supports", (end) => end.best],
      ["Last down", (end) => shown(end.lastDown, String)],
      ["LID", (end) => end.lid],
      ["Node GUID", (end) => el("code", {}, end.guid)],
    ])));
}

/**
 * @param {Finding} finding
 * @param {End} end
 */
function isAt({ port }, end) {
  return port?.guid === end.guid && port.port === end.port;
}

/**
 * Rewords a finding about this cable alone, so that it names just the end that shows it.
 * @param {Finding} finding
 * @param {End[]} ends
 * @returns {Finding}
 */
function byEnd(finding, ends) {
  const end = ends.find((end) => isAt(finding, end));
  if (!end || ends.length < 2 || finding.others) return finding;
  return { ...finding, port: undefined, peer: undefined, hosts: undefined, detail: `${portName(end)}: ${finding.detail}` };
}

/** @param {PortRef} port */
function plug(port) {
  return el("div", { class: "plug" }, el("a", { href: nodeHref(port) }, nameOf(port)), el("span", { class: "small muted" }, `Port ${port.port}`));
}

/**
 * Makes a table with a column for each end. A row for which neither has anything is left out.
 * @param {End[]} ends
 * @param {Row[]} rows
 */
function sideBySide(ends, rows) {
  return el("table", { class: "ends" },
    el("thead", {}, el("tr", {}, el("td"), ends.map((end) => el("th", { scope: "col", title: portName(end) }, portName(end))))),
    el("tbody", {}, rows.map(([name, draw]) => {
      const cells = ends.map(draw);
      return cells.some(Boolean) && el("tr", {}, el("th", { scope: "row" }, name), cells.map((cell) => el("td", {}, cell || absent("–"))));
    })));
}

/**
 * Plots a rate of both ends, if it was measured twice. Without a ceiling, one that stayed at zero is not worth a plot.
 * @param {End[]} ends
 * @param {"gbps" | "wait" | "errors"} key
 * @param {string} title
 * @param {(value: number) => string} format
 * @param {number} [ceiling]
 */
function plotOf(ends, key, title, format, ceiling) {
  const series = ends.filter((end) => end.history.length > 0)
    .map((end) => ({ name: portName(end), points: end.history.map((s) => ({ time: Date.parse(s.time), value: s[key] })) }));
  const known = series.map(({ points }) => points.filter((p) => p.value !== undefined));
  return known.some((points) => points.length > 1 && (ceiling !== undefined || points.some((p) => p.value))) && plot(title, series, format, ceiling);
}

/** @param {Cable} cable */
function traffic(cable) {
  const { ends, capacity = 0 } = cable;
  const loads = [cable.sent, cable.received];
  const data = plotOf(ends, "gbps", "Data sent", bitRate, capacity);
  if (!data && !measured(cable)) return el("p", { class: "absent" }, "Not measured: that takes a link, and two readings of its counters.");
  return [
    data,
    plotOf(ends, "wait", "Waiting to send, in ticks a second", (n) => scaled(n, "")),
    sideBySide(ends, [
      ["Sends", (_, i) => shown(loads[i].gbps, bitRate)],
      ["Load", (_, i) => meter(loads[i])],
      ["Waits", (_, i) => shown(loads[i].wait, (n) => `${scaled(n, "")} ticks/s`)],
    ]),
    !data && el("p", { class: "absent" }, "A plot needs more readings."),
  ];
}

/**
 * @param {End[]} ends
 * @param {Flag} flag
 */
function errors(ends, flag) {
  const counting = (/** @type {End} */ end) => end.errors.value?.counters.filter((c) => c.total > 0) ?? [];
  const names = new Set(ends.flatMap(counting).map((c) => c.name));
  const rate = (/** @type {number} */ value) => value ? value.toExponential(0) : "none seen";
  /** @type {(end: End, value: number, other: number) => Child} */
  const judged = (end, value, other) => value >= other ? flag("high_ber", end, rate(value)) : rate(value);
  return sideBySide(ends, [
    ["Counters", (end) => shown(end.errors, ({ counters }) => counting(end).length ? `${counting(end).length} of ${counters.length} above zero` : `all ${counters.length} at zero`)],
    ...[...names].map((name) => /** @type {Row} */ ([name, (end) => shown(end.errors, (list) => counter(list, name))])),
    ["Raw BER", (end) => end.ber.value && rate(end.ber.value.raw)],
    ["BER after FEC", (end) => shown(end.ber, (ber) => judged(end, ber.effective, ber.symbol))],
    ["Symbol BER", (end) => end.ber.value && judged(end, end.ber.value.symbol, end.ber.value.effective)],
  ]);
}

/**
 * @param {Errors} list
 * @param {string} name
 */
function counter({ counters, seconds }, name) {
  const c = counters.find((c) => c.name === name);
  if (!c) return absent("not counted");
  const total = c.total.toLocaleString("en");
  if (c.saturated) return [total, " ", el("span", { class: "flagged warning" }, "at its limit")];
  if (!seconds || !c.total) return total;
  const period = seconds < 1 ? `${Math.round(seconds * 1000)} ms` : duration(Math.round(seconds));
  return [total, " ", c.growth ? el("span", { class: "flagged warning rate" }, `+${c.growth.toLocaleString("en")} in ${period}`) : el("span", { class: "muted rate" }, `steady for ${period}`)];
}

/**
 * @param {End[]} ends
 * @param {Flag} flag
 */
function modules(ends, flag) {
  const of = (/** @type {(module: Module) => Child} */ draw) => (/** @type {End} */ { module: { value } }) => value && !value.unplugged && draw(value);
  return sideBySide(ends, [
    ["Type", (end) => shown(end.module, (m) => m.unplugged ? "empty cage" : `${m.form} ${m.kind}`)],
    ["Vendor", of((m) => m.vendor)],
    ["Part", of((m) => m.part)],
    ["Serial", of((m) => m.serial)],
    ["Length", of((m) => m.meters && `${m.meters} m`)],
    ["Temperature", (end) => of((m) => m.temperature && flag("hot_module", end, celsius(m.temperature)))(end)],
    ["Light in, dBm", of((m) => m.rx && lanes(m.rx))],
    ["Light out, dBm", of((m) => m.tx && lanes(m.tx))],
  ]);
}

/** @param {Light} light */
function lanes({ lanes, low }) {
  return el("span", { class: "powers" }, lanes.map((power, lane) => {
    const dim = low !== undefined && power < low;
    const title = `Lane ${lane}${low === undefined ? "" : `. The module's limit is ${low} dBm.`}`;
    return el("span", { class: dim ? "power flagged warning" : "power", title }, dim && icon("warning", 11), String(power).replace("-", "−"));
  }));
}
