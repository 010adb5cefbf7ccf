// Draws a group as a card, and lays out a fabric that has no tiers: a ring or a torus.

import { byTier, census, countWordings, deviceHref, groupHref, groupName } from "./map-model.js";
import { clamp, classes, describe, link, marksOf, pitchFor, rect, tally, text } from "./map-sheet.js";
import { fit, sharedPrefix } from "./map-text.js";

/** @import { Group } from "./map-model.js" */
/** @import { Rect, Sheet } from "./map-sheet.js" */

/**
 * Draws a group's name over a strip of cells for each tier.
 * @param {Sheet} sheet @param {Group} group @param {Rect} at @param {string} prefix What the name may lose if it is too long.
 */
export function drawCard(sheet, group, at, prefix) {
  const switches = group.all.filter((device) => device.tier > 0);
  // The card of a single switch is that switch.
  const single = switches.length === 1 ? switches[0] : undefined;
  const strips = byTier(group.all.filter((device) => device !== single)).map(([, devices]) => devices);
  const marks = marksOf(group.all);
  const inset = at.w < 60 ? 3 : 7;
  const chosen = single && sheet.choice.devices.has(single);
  const card = link(single ? deviceHref(single) : groupHref(group), describe(`${groupName(group)}, ${census(group.all)}`, marks),
    { class: classes("box card", single && "switch", tally(marks)[0]?.[0], single?.gone && "gone", chosen && "chosen") },
    rect(at, { rx: 6 }),
    text(fit([groupName(group), group.name, group.name.slice(prefix.length)], at.w - 2 * inset), at.x + (strips.length ? inset : at.w / 2), at.y + (strips.length ? 13 : at.h / 2), { class: strips.length ? "strong" : "strong middle" }));
  if (single) sheet.spots.set(single, at);
  let y = at.y + 23;
  strips.forEach((devices, i) => {
    const [w, left] = [at.w - 2 * inset + 1, Math.max(3, at.y + at.h - inset + 1 - y)];
    const last = i === strips.length - 1;
    const pitch = pitchFor(devices.length, w, last ? left : left / (strips.length - i + 1), 11);
    const h = pitch < 3 && last ? left : Math.ceil(devices.length / Math.floor(w / pitch)) * pitch;
    card.append(sheet.cells(devices, { x: at.x + inset, y, w, h }, pitch, false));
    if (pitch < 3 && h > 12 && marksOf(devices).length === 0) card.append(text(fit(countWordings(devices), w), at.x + at.w / 2, y + h / 2, { class: "middle faint" }));
    y += h + 3;
  });
  sheet.tiles.append(card);
  sheet.counts(marks, at);
}

/** @param {Sheet} sheet @param {Group} mesh */
export function drawMesh(sheet, { groups }) {
  const near = new Map(groups.map((group) => [group, neighbours(group)]));
  const ring = groups.length <= 48 && [...near.values()].every((others) => others.length <= 2);
  const order = ring ? walk(groups, near) : groups;
  const places = ring ? onCircle(sheet, order.length) : onGrid(sheet, order.length, bestColumns(order, near));
  const prefix = sharedPrefix(groups.map((group) => group.name));
  order.forEach((group, i) => {
    drawCard(sheet, group, places[i], prefix);
    const anchor = { ...places[i], name: group.name, chip: true };
    for (const device of group.all) sheet.anchors.set(device, anchor);
  });
}

/** @param {Group} group */
function neighbours(group) {
  const peers = group.own.filter((device) => device.tier > 0).flatMap((device) => device.ends.flatMap((end) => end.peer?.device ?? []));
  return [...new Set(peers.filter((device) => device.tier > 0 && device.group !== group).map((device) => device.group))];
}

/** Orders the groups along their ring or chain. @param {Group[]} groups @param {Map<Group, Group[]>} near */
function walk(groups, near) {
  /** @type {Set<Group>} */
  const seen = new Set();
  /** @param {Group} group */
  function visit(group) {
    if (seen.has(group)) return;
    seen.add(group);
    groups.filter((other) => near.get(group)?.includes(other)).forEach(visit);
  }
  [...groups.filter((group) => near.get(group)?.length === 1), ...groups].forEach(visit);
  return [...seen];
}

/** Returns the width of a grid on which the most cables join cards that touch. @param {Group[]} groups @param {Map<Group, Group[]>} near */
function bestColumns(groups, near) {
  const places = new Map(groups.map((group, i) => [group, i]));
  const steps = groups.flatMap((group, i) => (near.get(group) ?? []).map((other) => (places.get(other) ?? i) - i));
  const square = Math.ceil(Math.sqrt(groups.length));
  const widths = Array.from({ length: 2 * square }, (_, i) => i + 2).filter((width) => 2 * width >= square);
  const score = (/** @type {number} */ width) => steps.filter((step) => step === width).length - Math.abs(width - square) / 100;
  return widths.reduce((best, width) => (score(width) > score(best) ? width : best));
}

/** @param {Sheet} sheet @param {number} n @returns {Rect[]} */
function onCircle(sheet, n) {
  sheet.height = Math.max(sheet.height, n * 17);
  const w = clamp(40, (2.1 * Math.min(sheet.width, sheet.height)) / n, Math.min(112, sheet.width / 4));
  const h = clamp(36, w / 2, 52);
  const [rx, ry] = [(sheet.width - w) / 2 - 24, (sheet.height - h) / 2 - 28];
  return Array.from({ length: n }, (_, i) => ({
    x: (sheet.width - w) / 2 + Math.min(rx, 1.15 * ry) * Math.sin((2 * Math.PI * i) / n),
    y: (sheet.height - h) / 2 - Math.min(ry, 1.15 * rx) * Math.cos((2 * Math.PI * i) / n),
    w, h,
  }));
}

/** @param {Sheet} sheet @param {number} n @param {number} columns @returns {Rect[]} */
function onGrid(sheet, n, columns) {
  const [lines, margin] = [Math.ceil(n / columns), 24];
  const across = clamp(52, (sheet.width - 2 * margin) / columns, 200);
  const down = clamp(56, (sheet.height - 2 * margin) / lines, 160);
  sheet.width = Math.max(sheet.width, columns * across + 2 * margin);
  sheet.height = Math.max(sheet.height, lines * down + 2 * margin);
  const [w, h] = [Math.min(112, 0.7 * across), clamp(36, 0.55 * down, 52)];
  return Array.from({ length: n }, (_, i) => ({
    x: sheet.width / 2 + ((i % columns) - (columns - 1) / 2) * across - w / 2,
    y: sheet.height / 2 + (Math.floor(i / columns) - (lines - 1) / 2) * down - h / 2,
    w, h,
  }));
}
