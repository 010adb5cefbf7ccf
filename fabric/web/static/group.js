// The panel beside a group of the map: its findings, and what is in it.

import { get } from "./api.js";
import { el } from "./dom.js";
import { findingList } from "./findings.js";
import { count } from "./format.js";
import { byTier, census, countTier, deviceHref, findGroup, groupHref, groupName } from "./map-model.js";
import { marksOf, tally } from "./map-sheet.js";
import { getFabric } from "./map.js";
import { badge, icon } from "./severity.js";

/** @import { Device, Group } from "./map-model.js" */
/** @import { Overview } from "./overview.js" */

/** @param {URLSearchParams} params */
export async function render(params) {
  const [fabric, overview] = await Promise.all([getFabric(), /** @type {Promise<Overview>} */ (get("api/overview"))]);
  const group = findGroup(fabric, params.get("id") ?? "");
  if (!group) throw new Error("The fabric has no such group now.");
  const members = new Set(group.all);
  const findings = overview.findings.filter((f) => [f.port, f.peer].some((port) => port && members.has(/** @type {Device} */ (fabric.byGUID.get(port.guid)))));
  const marks = marksOf(group.all);
  return el("div", { class: "view" },
    el("header", {},
      el("p", { class: "kind" }, group.kind === "tier" && group.parent ? `Tier of ${groupName(group.parent)}` : "Group"),
      el("h1", {}, groupName(group)),
      el("p", { class: "row" }, el("span", { class: "muted" }, census(group.all)), tally(marks).map(([severity, n]) => badge(severity, count(n, severity))))),
    findings.length > 0 && el("section", {}, el("h2", {}, "Findings"), findingList(findings, {})),
    group.groups.length > 0 && el("section", {}, el("h2", {}, count(group.groups.length, "group")), el("table", {}, el("tbody", {}, group.groups.map(groupRow)))),
    byTier(group.own).map(([, devices]) => el("section", {}, el("h2", {}, countTier(devices)), el("ul", { class: "members" }, devices.map(member)))));
}

/** @param {Group} group */
function groupRow(group) {
  return el("tr", {},
    el("td", {}, el("a", { href: groupHref(group) }, groupName(group))),
    el("td", { class: "muted" }, census(group.all)),
    el("td", { class: "number" }, tally(marksOf(group.all)).map(([severity, n]) => [" ", badge(severity, String(n))])));
}

/** @param {Device} device */
function member(device) {
  const [mark] = device.marks;
  return el("li", {}, el("a", { href: deviceHref(device) }, device.name), device.gone && " (gone)", mark && [" ", icon(mark.severity, 12)]);
}
