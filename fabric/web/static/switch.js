// A switch: its ports as on its front, and then as a list.

import { get } from "./api.js";
import { el, facts, href } from "./dom.js";
import { count } from "./format.js";
import { portHref, portName } from "./links.js";
import { bar, celsius, findingsSection, heading, measured, meter, nameOf, nodeHref, percent, rateOf, section, shown, states, table } from "./parts.js";
import { badge, icon } from "./severity.js";

/** @import { Finding } from "./findings.js" */
/** @import { Device, Hostlist, Link, Reading } from "./parts.js" */

/** @typedef {Link & {peerTier: number, internal?: boolean}} Port */
/** @typedef {{rpm: number, failed?: boolean}} Fan */
/** @typedef {Device & {tier: number, simulated?: boolean, fans: Reading<Fan[]>, ports: Port[], findings: Finding[], hosts: Hostlist}} Switch */

// Odd ports are above even ones, in blocks that wrap.
const blockSize = 8;

/** @type {Record<string, number | undefined>} */
const steps = { ArrowLeft: -2, ArrowRight: 2, ArrowUp: -1, ArrowDown: 1 };

// What a jack can look like, in the order of the legend.
const looks = {
  host: "to a host",
  below: "downlink to a switch",
  above: "uplink",
  linked: "to a node that was not read",
  empty: "no link",
  disabled: "disabled",
  unread: "not read",
};

/** @param {URLSearchParams} params */
export async function render(params) {
  /** @type {Switch} */
  const s = await get(`api/switch?${new URLSearchParams({ guid: params.get("guid") ?? "" })}`);
  return el("div", { class: "view" },
    heading(["Switch", "Leaf switch", "Spine switch"][s.tier] ?? `Switch of tier ${s.tier}`, nameOf(s), s.simulated, s.description !== s.name && el("p", { class: "muted" }, s.description)),
    section("Front panel", frontPanel(s)),
    findingsSection(s.findings),
    section("Device", facts([
      ["GUID", el("code", {}, s.guid)],
      ["LID", s.lid],
      ["Firmware", shown(s.firmware, (f) => [f.version, " ", el("span", { class: "muted" }, f.psid)])],
      ["Temperature", shown(s.temperature, (t) => [celsius(t), !!t.limit && el("span", { class: "muted" }, ` of at most ${t.limit} °C`)])],
      ["Fans", shown(s.fans, fans)],
      ["Routes", s.hosts.count > 1 && el("a", { href: href("route", { hosts: s.hosts.list }) }, `Among its ${count(s.hosts.count, "host")}`)],
    ])),
    portList(s.ports.filter((p) => p.to || p.severity || p.state === "active" || p.state === "inactive")));
}

/** @param {Fan[]} all */
function fans(all) {
  if (all.length === 0) return "none";
  const failed = all.filter((fan) => fan.failed).length;
  if (failed) return badge("warning", `${failed} of ${all.length} failed`);
  const speeds = new Set([Math.min, Math.max].map((pick) => pick(...all.map((fan) => fan.rpm)).toLocaleString("en")));
  return `${all.length} at ${[...speeds].join(" to ")} rpm`;
}

/**
 * @param {Port} port
 * @param {number} tier
 * @returns {keyof typeof looks}
 */
function lookOf({ state, to, peerTier }, tier) {
  if (to) return !to.switch ? "host" : peerTier < tier ? "below" : "above";
  if (state === "disabled" || state === "unread") return state;
  return state === "down" || state === "uncabled" ? "empty" : "linked";
}

/** @param {Port} port */
function describe({ from, to, state, rate, severity, sent, received }) {
  const [out, back] = [sent.share.value, received.share.value];
  return [
    `Port ${from.port}${to ? ` to ${portName(to)}` : ""}`,
    state === "active" && rate ? rate : states[state],
    out !== undefined && `sends ${percent(out)}`,
    back !== undefined && `receives ${percent(back)}`,
    severity,
  ].filter(Boolean).join(" · ");
}

/** @param {Switch} s */
function frontPanel({ ports: all, tier }) {
  const ports = all.filter((p) => !p.internal);
  const summary = `${ports.filter((p) => ["host", "below", "above", "linked"].includes(lookOf(p, tier))).length} of ${count(ports.length, "port")} have a link.`;
  const readout = el("p", { class: "readout small" }, summary);
  const jacks = ports.map((port, i) => {
    const shares = [port.sent.share.value, port.received.share.value].filter((share) => share !== undefined);
    const tell = () => { readout.textContent = describe(port); };
    const attributes = {
      class: `jack ${lookOf(port, tier)} ${port.severity ?? ""}`, href: portHref(port.from), "aria-label": describe(port),
      tabindex: i ? -1 : 0, onpointerenter: tell, onfocus: tell,
      onkeydown: (/** @type {KeyboardEvent} */ event) => {
        const step = steps[event.key];
        if (!step || event.altKey || event.metaKey) return;
        event.preventDefault();
        jacks[i + step]?.focus();
      },
    };
    return el("a", attributes, port.from.port, shares.length > 0 && bar(Math.max(...shares)), port.severity && icon(port.severity, 13));
  });
  const blocks = Array.from({ length: Math.ceil(ports.length / blockSize) }, (_, i) => jacks.slice(i * blockSize, (i + 1) * blockSize));
  const present = new Set(ports.map((p) => String(lookOf(p, tier))));
  return [
    el("div", { class: "chassis", role: "group", "aria-label": "Ports. The arrow keys move among them.", onpointerleave: () => { readout.textContent = summary; } },
      el("div", { class: blocks.length % 5 ? "blocks" : "blocks fives" }, blocks.map((block) => el("div", { class: "block" }, block))), readout),
    el("p", { class: "keys small muted" },
      Object.entries(looks).map(([look, words]) => present.has(look) && el("span", {}, el("i", { class: `jack ${look}` }), words)),
      ports.some(measured) && el("span", {}, bar(0.6), "load, the busier way")),
  ];
}

/** @param {Port[]} ports */
function portList(ports) {
  const loads = ports.some(measured);
  return ports.length > 0 && section("Cables",
    table(["Port", "Leads to", "Rate", loads && "Out", loads && "In"], ports.map((p) => el("tr", {},
      el("td", {}, el("a", { href: portHref(p.from) }, p.from.port), p.severity && icon(p.severity, 12)),
      el("td", { class: "wraps" }, p.to && el("a", { href: nodeHref(p.to) }, portName(p.to))),
      el("td", {}, rateOf(p)),
      loads && [p.sent, p.received].map((load) => el("td", {}, p.to && meter(load)))))),
    !loads && el("p", { class: "absent" }, "Traffic was not measured."));
}
