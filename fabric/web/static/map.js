// The map: a trail of the levels, the drawing of the one on show, and its key.

import { get } from "./api.js";
import { el } from "./dom.js";
import { drawMesh } from "./map-cards.js";
import { choose } from "./map-choice.js";
import { enterAt, step, stops } from "./map-keys.js";
import { cableHref, census, deviceHref, groupHref, groupName, lineage, readFabric } from "./map-model.js";
import { drawPorts } from "./map-ports.js";
import { Sheet } from "./map-sheet.js";
import { drawTiers } from "./map-tiers.js";
import { across, downward, drawWires } from "./map-wires.js";
import { icon, severities } from "./severity.js";

/** @import { Choice } from "./map-choice.js" */
/** @import { Answer, Fabric } from "./map-model.js" */

const trail = el("nav", { "aria-label": "Levels of the map" });
const summary = el("p", { class: "muted" });
const drawing = el("div", { class: "drawing" });
const key = el("footer");
const map = el("div", { class: "map", onkeydown: onKey }, el("header", {}, trail, summary), drawing, key);

/** @type {WeakMap<Answer, Fabric>} */
const fabrics = new WeakMap();
/** @type {Choice | undefined} */
let shown;
let renders = 0;

new ResizeObserver(draw).observe(drawing);

/** Returns the fabric of the latest reading. */
export async function getFabric() {
  /** @type {Answer} */
  const answer = await get("api/map");
  const fabric = fabrics.get(answer) ?? readFabric(answer);
  fabrics.set(answer, fabric);
  return fabric;
}

/** @param {URLSearchParams} params @param {string} view */
export async function render(params, view) {
  const turn = ++renders;
  const choice = await choose(await getFabric(), view, params);
  if (turn === renders) {
    const moved = !shown || levels(choice).at(-1)?.href !== levels(shown).at(-1)?.href;
    shown = choice;
    keepFocus(trail, () => trail.replaceChildren(...levels(choice).map(({ name, href }, i, all) => el("a", { href, "aria-current": i === all.length - 1 && "location" }, name))));
    summary.textContent = choice.zoomed ? "" : census(choice.group.all);
    key.replaceChildren(...legend(choice));
    draw();
    if (moved) scrollToChoice();
  }
  return map;
}

/** Scrolls the drawing alone: in a narrow window, scrollIntoView would move the page too. */
function scrollToChoice() {
  const chosen = drawing.querySelector(".port.chosen, .cells .chosen, .chip.chosen:not(.body)");
  drawing.scrollTop = chosen ? drawing.scrollTop + chosen.getBoundingClientRect().top - drawing.getBoundingClientRect().top - drawing.clientHeight / 2 : 0;
}

/** @param {Choice} choice */
function levels({ group, zoomed, port }) {
  // In a mesh, a switch's card leads straight to its ports.
  const groups = lineage(zoomed && group.parent?.kind === "mesh" ? group.parent : group);
  return [
    ...groups.map((each) => ({ name: each.name === zoomed?.name ? `${each.name} and hosts` : groupName(each), href: groupHref(each) })),
    ...(zoomed ? [{ name: zoomed.name, href: deviceHref(zoomed) }] : []),
    ...(port ? [{ name: `Port ${port.port}`, href: cableHref(port) }] : []),
  ];
}

/** @param {Choice} choice */
function legend({ weakest, loads }) {
  const loaded = [...loads.values()].some((load) => load > 0);
  return [
    ...severities.map((severity) => el("span", {}, icon(severity, 12), severity)),
    ...(weakest || loaded ? [el("span", {}, el("i", { class: "sample" }), loaded ? "route: wider is busier" : "route")] : []),
    el("span", { class: "keys" }, el("kbd", {}, "←↑↓→"), "move", el("kbd", {}, "Enter"), "zoom in", el("kbd", {}, "−"), "zoom out"),
  ];
}

function draw() {
  if (!shown || drawing.clientWidth === 0) return;
  const { group, zoomed } = shown;
  const sheet = new Sheet(drawing.clientWidth, drawing.clientHeight, shown);
  if (zoomed) {
    drawPorts(sheet, zoomed);
  } else if (group.kind === "mesh") {
    drawMesh(sheet, group);
    drawWires(sheet, across(sheet));
  } else {
    drawTiers(sheet, group);
    drawWires(sheet, downward);
  }
  keepFocus(drawing, () => {
    drawing.replaceChildren(sheet.finish());
    const all = stops(drawing);
    enterAt(drawing, all.find((stop) => stop.matches(".chosen")) ?? all.find((stop) => stop.matches(".box, .chip")));
  });
}

/** Replaces some links. If one had the focus, its like gets it, or else the first that Tab reaches. @param {Element} parent @param {() => void} replace */
function keepFocus(parent, replace) {
  const links = () => [.../** @type {NodeListOf<SVGAElement>} */ (parent.querySelectorAll("[href]"))];
  const focused = links().find((link) => link === document.activeElement);
  const twins = () => links().filter((link) => link.getAttribute("href") === focused?.getAttribute("href"));
  const nth = focused ? twins().indexOf(focused) : 0;
  replace();
  if (!focused) return;
  const next = twins()[nth] ?? twins()[0] ?? links().find((link) => link.tabIndex === 0);
  if (parent === drawing) enterAt(drawing, next);
  next?.focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  step(drawing, event);
  const outer = shown && levels(shown).at(-2);
  if (outer && event.key === "-" && !event.ctrlKey && !event.metaKey) location.hash = outer.href;
}
