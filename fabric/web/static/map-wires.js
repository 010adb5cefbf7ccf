// Draws the cables of a sheet: one bundle for all that join the same two places, and over them what is chosen.

import { svg } from "./dom.js";
import { count } from "./format.js";
import { cableHref } from "./map-model.js";
import { centre, clamp, classes, describe, link, rect, text } from "./map-sheet.js";
import { measure } from "./map-text.js";

/** @import { End } from "./map-model.js" */
/** @import { Anchor, Rect, Sheet } from "./map-sheet.js" */

/**
 * @typedef {{from: Anchor, to: Anchor, ends: End[]}} Bundle It has one end of each cable.
 * @typedef {(from: Rect, to: Rect) => string} Course Gives the path of a cable.
 */

/** Past this many chosen cables, their bundles are marked instead. */
const mostTraced = 160;

/** @param {Sheet} sheet @param {Course} course */
export function drawWires(sheet, course) {
  const bundles = findBundles(sheet);
  const { loads, weakest } = sheet.choice;
  const traced = loads.size <= 2 * mostTraced;
  sheet.wires.setAttribute("class", classes(bundles.length > 80 && "crowded", bundles.length > 400 && "dense", loads.size > 0 && "behind"));
  for (const bundle of bundles) {
    const { from, to, ends } = bundle;
    const d = course(from, to);
    const live = ends.filter((end) => !end.lost).length;
    const width = clamp(1, Math.sqrt(ends.length) * (from.chip && to.chip ? 1.1 : 0.8), Math.min(44, from.w / 2, to.w / 2));
    const faulty = ends.filter((end) => end.marks[0] && end.marks[0].severity !== "note").sort((a, b) => a.marks[0].finding - b.marks[0].finding);
    const title = describe(`${count(live, "cable")}${live < ends.length ? ` and ${ends.length - live} lost` : ""}, ${from.name} to ${to.name}`, ends.flatMap((end) => end.marks));
    const wire = svg("path", { class: classes("wire", width > 5 && "wide", live === 0 && "lost"), d, "stroke-width": width });
    if (from.chip && to.chip || faulty.length && (from.chip || to.chip)) {
      const fault = faulty.length > 0 && svg("path", { class: `fault ${faulty[0].marks[0].severity}`, d });
      sheet.wires[fault ? "append" : "prepend"](link(cableHref(faulty[0] ?? ends[0]), title, { class: "cable" }, svg("path", { class: "reach", d }), fault && width < 5 ? fault : [wire, fault]));
    } else {
      sheet.wires.prepend(svg("g", {}, svg("title", {}, title), wire));
    }
    if (from.chip && to.chip && faulty.length && faulty[0].peer?.device.tier) {
      const marks = faulty.flatMap((end) => end.marks);
      const { x, y } = wire.getPointAtLength(wire.getTotalLength() / 2);
      for (const mark of marks) sheet.wired.add(mark);
      sheet.counts(marks, { x, y: y + 4, w: 0, h: 0 });
    }
    if (width > 12) drawTag(sheet, wire, live.toLocaleString("en"), "tally");
    const chosen = ends.filter((end) => loads.has(end));
    if (!traced && chosen.length) trace(sheet, d, chosen, Math.max(from.chip && to.chip ? 1.5 : 3, width * chosen.length / ends.length));
  }
  for (const { from, to, ends } of findBundles(sheet, traced ? [...loads.keys()] : weakest ? [weakest] : [])) {
    const path = trace(sheet, course(from, to), ends, 1.5);
    if (ends.some((end) => end === weakest || end.peer === weakest)) {
      path.classList.add("weakest");
      drawTag(sheet, path, "weakest link", "tag");
    }
  }
}

/**
 * Gathers the cables between the sheet's anchors or, if some are given, between the very spots of their devices.
 * @param {Sheet} sheet @param {End[]} [some]
 */
function findBundles(sheet, some) {
  /** @type {Map<Rect, Anchor>} */
  const named = new Map();
  const placeOf = (/** @type {End} */ { device }) => {
    const [anchor, spot] = [sheet.anchors.get(device), sheet.spots.get(device)];
    if (!some || !spot || anchor?.chip) return anchor;
    if (!named.has(spot)) named.set(spot, { ...spot, name: device.name, chip: true });
    return named.get(spot);
  };
  /** @type {Map<Anchor, Map<Anchor, Bundle>>} */
  const bundles = new Map();
  for (const end of some ?? [...sheet.anchors.keys()].flatMap((device) => device.ends)) {
    const [from, to] = [placeOf(end), end.peer && placeOf(end.peer)];
    if (!from || !to || (from.y - to.y || from.x - to.x) >= 0) continue;
    const onward = bundles.get(from) ?? new Map();
    const bundle = onward.get(to) ?? { from, to, ends: [] };
    bundles.set(from, onward.set(to, bundle));
    bundle.ends.push(end);
  }
  return [...bundles.values()].flatMap((onward) => [...onward.values()]);
}

/** Draws chosen cables, the wider the more of their rate is in use. @param {Sheet} sheet @param {string} d @param {End[]} ends @param {number} width */
function trace(sheet, d, ends, width) {
  const load = Math.max(...ends.map((end) => sheet.choice.loads.get(end) ?? 0));
  const [mark] = ends.flatMap((end) => end.marks).filter(({ severity }) => severity !== "note").sort((a, b) => a.finding - b.finding);
  const path = svg("path", { class: classes("trace", width > 5 ? "wide" : mark && `faulty ${mark.severity}`), d, "stroke-width": Math.max(width, 2 + 4 * load) });
  sheet.routes.append(path);
  return path;
}

/** Writes on the middle of a path. @param {Sheet} sheet @param {SVGPathElement} path @param {string} words @param {string} kind */
function drawTag(sheet, path, words, kind) {
  const { x, y } = path.getPointAtLength(path.getTotalLength() / 2);
  const w = measure(words) + 14;
  sheet.signs.append(svg("g", { class: `${kind} inert` }, rect({ x: x - w / 2, y: y - 9, w, h: 18 }, { rx: 9 }), text(words, x, y, { class: "middle" })));
}

/** Leads from the bottom of one tier to the top of the next, and straight down from a wide box. @type {Course} */
export function downward(from, to) {
  let [[x1], [x2]] = [centre(from), centre(to)];
  if (from.y === to.y) return `M${x1} ${from.y}C${x1} ${from.y - 30} ${x2} ${to.y - 30} ${x2} ${to.y}`;
  const within = (/** @type {Rect & {chip?: boolean}} */ box, /** @type {number} */ x, /** @type {number} */ middle) => {
    const reach = box.chip ? Math.max(0, box.w / 2 - 12) : box.w / 2 - 6;
    return box.chip ? middle + reach * Math.tanh((x - middle) / 400) : clamp(middle - reach, x, middle + reach);
  };
  if (from.w >= to.w) x1 = within(from, x2, x1);
  x2 = within(to, x1, x2);
  if (from.w < to.w) x1 = within(from, x2, x1);
  const [y1, y2] = [from.y + from.h, to.y];
  const bend = (y2 - y1) * 0.4;
  return `M${x1} ${y1}C${x1} ${y1 + bend} ${x2} ${y2 - bend} ${x2} ${y2}`;
}

/** Leads from middle to middle, and bows around the cards that lie in the way. @param {Sheet} sheet @returns {Course} */
export function across(sheet) {
  const cards = [...new Set(sheet.anchors.values())];
  return (from, to) => {
    const [[x1, y1], [x2, y2]] = [centre(from), centre(to)];
    const level = Math.abs(y1 - y2) < 1;
    const between = (/** @type {number} */ a, /** @type {number} */ v, /** @type {number} */ b) => Math.min(a, b) - 1 < v && v < Math.max(a, b) + 1;
    const blocked = (level || Math.abs(x1 - x2) < 1) && cards.some((card) => card !== from && card !== to && between(from.x, card.x, to.x) && between(from.y, card.y, to.y));
    if (!blocked) return `M${x1} ${y1}L${x2} ${y2}`;
    const [x, y] = [from.x + from.w + 7, from.y + from.h + 7];
    return level
      ? `M${x1 - from.w / 4} ${y1}V${y - 6}q0 6 6 6H${x2 - to.w / 4 - 6}q6 0 6-6V${y2}`
      : `M${x1} ${y1 - from.h / 4}H${x - 6}q6 0 6 6V${y2 - to.h / 4 - 6}q0 6-6 6H${x2}`;
  };
}
