// A host: its rails, from each adapter to its leaf.

import { get } from "./api.js";
import { el, href } from "./dom.js";
import { count } from "./format.js";
import { portHref, portName } from "./links.js";
import { absent, celsius, deviceName, findingsSection, heading, measured, meter, nameOf, nodeHref, rateOf, section, shown, table } from "./parts.js";
import { routeForm } from "./route.js";
import { icon } from "./severity.js";

/** @import { Finding } from "./findings.js" */
/** @import { NodeRef } from "./links.js" */
/** @import { Device, Link } from "./parts.js" */

/** @typedef {{number?: number, device?: string, leaf?: NodeRef, link?: Link}} Rail */
/** @typedef {{name: string, simulated?: boolean, rails: Rail[], adapters: Device[], findings: Finding[], siblings?: string}} Host */

/** @param {URLSearchParams} params */
export async function render(params) {
  /** @type {Host} */
  const host = await get(`api/host?${new URLSearchParams({ name: params.get("name") ?? "" })}`);
  const [first] = host.adapters;
  if (!first) return el("div", { class: "view" }, heading("Host", host.name, false, el("p", { class: "muted" }, "It is not on the fabric now.")), findingsSection(host.findings));
  const rails = host.rails.filter((rail) => rail.number !== undefined);
  const cabled = rails.filter((rail) => rail.link?.to).length;
  const summary = [count(host.adapters.length, "adapter"), rails.length > 0 && `${cabled} of ${count(rails.length, "rail")} cabled`];
  return el("div", { class: "view" },
    heading(first.host ? "Host" : "Adapter", host.name || first.guid, host.simulated, el("p", { class: "muted" }, summary.filter(Boolean).join(" · "))),
    section(rails.length ? "Rails" : "Cables",
      el("ol", { class: "rails" }, host.rails.map(drawRail)),
      !host.rails.some(({ link }) => link && measured(link)) && el("p", { class: "absent" }, "Traffic was not measured.")),
    findingsSection(host.findings),
    section("Routes",
      routeForm({ from: first.host ?? first.guid }),
      host.siblings && el("p", {}, el("a", { href: href("route", { hosts: host.siblings }) }, `Among ${host.siblings}`), el("span", { class: "muted" }, ", which share its leaves"))),
    section("Adapters", table(["Adapter", "LID", "Firmware", "Chip"], host.adapters.map((a) => el("tr", {},
      el("td", {}, deviceName(a), el("br"), el("code", { class: "muted" }, a.guid)),
      el("td", {}, a.lid ?? absent("none known")),
      el("td", {}, shown(a.firmware, (f) => el("span", { title: f.psid }, f.version))),
      el("td", {}, shown(a.temperature, celsius)))))));
}

/** @param {Rail} rail */
function drawRail({ number, device, leaf, link }) {
  const label = el("span", { class: "small muted" }, number === undefined ? "No rail" : `Rail ${number}`);
  if (!link) {
    return el("li", { class: "rail cut" },
      el("div", { class: "plug" }, label, device),
      el("div", { class: "cord warning" }, el("span", { class: "flagged" }, icon("warning", 12), " Missing")),
      el("div", { class: "plug" }, leaf ? el("a", { href: nodeHref(leaf) }, nameOf(leaf)) : absent("no leaf")));
  }
  const { from, to, severity } = link;
  const name = from.host ? deviceName(from) : (device ?? deviceName(from));
  return el("li", { class: to ? "rail" : "rail cut" },
    el("div", { class: "plug" }, label, from.port > 1 ? `${name}/${from.port}` : name),
    el("a", { class: `cord ${severity ?? ""}`, href: portHref(from) },
      el("span", {}, severity && icon(severity, 12), " ", rateOf(link)),
      measured(link) && el("span", { class: "flows small" }, el("span", {}, "out ", meter(link.sent)), el("span", {}, "in ", meter(link.received)))),
    el("div", { class: "plug" },
      to ? el("a", { href: nodeHref(to) }, portName(to)) : absent("far end not known"),
      to && leaf && to.guid !== leaf.guid && el("span", { class: "small flagged warning" }, `belongs on ${nameOf(leaf)}`)));
}
