// Lays a group out by tiers: a row for each, and a column for each group in it.

import { href } from "./dom.js";
import { drawCard } from "./map-cards.js";
import { byTier, census, countTier, countWordings, groupHref, groupName, tierName } from "./map-model.js";
import { clamp, describe, link, marksOf, pitchFor, rect, text } from "./map-sheet.js";
import { clip, fit, halves, measure, sharedPrefix } from "./map-text.js";

/** @import { Device, Group } from "./map-model.js" */
/** @import { Rect, Sheet } from "./map-sheet.js" */

/**
 * @typedef {{group: Group, x: number, w: number, folded: boolean, columns: Column[]}} Column
 * @typedef {{group: Group, devices: Device[], x: number, w: number, outside?: boolean}} Slot The devices of one column in one tier.
 * @typedef {{height: number, draw: (y: number) => void}} Row
 */

const margin = 16;
const padding = 5; // inside a pod's frame
const narrowestUnit = 22;
const narrowestPod = 72;
const chipHeight = 28;
const titleHeight = 24;
const captionHeight = 22;
const widestLabel = 170;

/** @param {Sheet} sheet @param {Group} group */
export function drawTiers(sheet, group) {
  const left = sheet.width > 560 ? 76 : margin;
  const top = divide(group, left, sheet.width - left - margin);
  const carded = top.folded && group.groups.length > 0;
  const slots = [...above(group, top), ...slotsOf(carded ? { ...top, folded: false } : top)];
  const tiers = [...Map.groupBy(slots, (slot) => slot.devices[0].tier)].sort(([a], [b]) => b - a);
  const captions = captionHeight * depth(top);
  const room = sheet.height - 2 * margin - captions - 8;
  const share = room / (tiers.length + (carded ? 4 : 0));

  const rows = tiers.map(([tier, row]) => {
    const tallest = group.kind === "tier" && !row[0].outside ? Infinity : Math.max(56, (tier === 0 || carded ? 0.9 : 0.8) * share);
    return chooseRow(sheet, row, row[0].outside ? Math.min(tallest, 64) : tallest);
  });
  if (carded) rows.push(cardRow(sheet, top, room - rows.reduce((sum, row) => sum + row.height + 48, 0)));

  const solid = rows.reduce((sum, row) => sum + row.height, 0);
  const gap = clamp(32, (room - solid) / Math.max(1, rows.length - 1), 250);
  const height = solid + gap * (rows.length - 1);
  let y = margin + 8 + Math.max(0, (room - height) / 2);
  const bottom = y + height;
  /** @type {Map<number, number>} */
  const tops = new Map();
  rows.forEach((row, i) => {
    row.draw(y);
    if (left > margin) {
      const [name, n] = i < tiers.length ? [tierName(tiers[i][0]), tiers[i][1].reduce((sum, slot) => sum + slot.devices.filter((device) => !device.gone).length, 0)] : [group.groups[0].kind === "pod" ? "Pods" : "Groups", group.groups.length];
      const middle = y + Math.min(row.height / 2, 60);
      sheet.frames.append(text(name, margin, middle - 7, { class: "strong" }), text(n.toLocaleString("en"), margin, middle + 8, { class: "faint" }));
    }
    if (i < tiers.length) tops.set(tiers[i][0], y);
    y += row.height + gap;
  });
  drawCaptions(sheet, top, tops, bottom, depth(top));
  sheet.height = Math.max(sheet.height, Math.ceil(bottom + captions + margin));
}

/**
 * Shares a width among the groups in a group, or folds it if they would be too narrow.
 * @param {Group} group @param {number} x @param {number} w @returns {Column}
 */
function divide(group, x, w) {
  const { groups } = group;
  const pods = groups.some((sub) => sub.kind === "pod");
  const gap = pods ? 10 : clamp(3, w / groups.length / 12, 16);
  const weights = groups.map((sub) => Math.sqrt(Math.max(1, sub.groups.length)));
  const floors = groups.map((sub) => (pods ? clamp(narrowestPod, measure(sub.name) + 22, 100) : narrowestUnit));
  const total = weights.reduce((a, b) => a + b, 0);
  const free = w - gap * (groups.length - 1);
  if (groups.length === 0 || floors.reduce((a, b) => a + b) > free) return { group, x, w, folded: true, columns: [] };

  // A column whose share is too small gets the least width, and the others share the rest.
  const small = weights.map((weight, i) => (weight / total) * free < floors[i]);
  const rest = free - floors.reduce((sum, floor, i) => sum + (small[i] ? floor : 0), 0);
  const restWeight = weights.reduce((sum, weight, i) => sum + (small[i] ? 0 : weight), 0);
  let next = x;
  const columns = groups.map((sub, i) => {
    const width = small[i] ? floors[i] : (weights[i] / restWeight) * rest;
    const inset = sub.kind === "pod" ? padding : 0;
    next += width + gap;
    return divide(sub, next - width - gap + inset, width - 2 * inset);
  });
  // Siblings look alike: if one must be folded, all are.
  const crowded = columns.some((column) => column.folded && column.group.groups.length > 0);
  return { group, x, w, folded: false, columns: crowded ? columns.map((column) => ({ ...column, folded: true, columns: [] })) : columns };
}

/** @param {Column} column @returns {number} */
function depth({ columns }) {
  return Math.max(0, ...columns.map((column) => 1 + depth(column)));
}

/** @param {Column} column @returns {Slot[]} */
function slotsOf({ group, x, w, folded, columns }) {
  return [...byTier(folded ? group.all : group.own).map(([, devices]) => ({ group, devices, x, w })), ...columns.flatMap(slotsOf)];
}

/** Returns the switches that a group hangs from, so that its uplinks lead somewhere. @param {Group} group @param {Column} column @returns {Slot[]} */
function above({ parent, all }, { x, w }) {
  const [[tier, highest] = [0, []]] = byTier(all);
  const cabled = new Set(highest.flatMap((device) => device.ends.map((end) => end.peer?.device)));
  const devices = parent?.all.filter((device) => device.tier > tier && cabled.has(device)) ?? [];
  return parent ? byTier(devices).map(([, some]) => ({ group: parent, devices: some, x, w, outside: true })) : [];
}

/** Picks the most telling form that all of a row's slots have room for. @param {Sheet} sheet @param {Slot[]} slots @param {number} tallest @returns {Row} */
function chooseRow(sheet, slots, tallest) {
  const few = tallest === Infinity || slots.reduce((sum, slot) => sum + slot.devices.length, 0) < 400;
  const named = few && (lyingChips(sheet, slots, (name) => [name]) ?? lyingChips(sheet, slots, halves) ?? (tallest < Infinity ? uprightChips(sheet, slots, tallest) : undefined) ?? chipGrid(sheet, slots, tallest, false) ?? chipGrid(sheet, slots, tallest, true));
  return named || cellBoxes(sheet, slots, clamp(56, 0.85 * tallest, 400));
}

/** @param {string} label */
function labelWidth(label) {
  return Math.min(measure(label), widestLabel);
}

/** @param {Sheet} sheet @param {Device} device @param {Rect} at @param {string[]} [lines] */
function anchoredChip(sheet, device, at, lines) {
  sheet.chip(device, at, lines);
  sheet.anchors.set(device, { ...at, name: device.name, chip: true });
}

/** @param {Sheet} sheet @param {Slot[]} slots @param {(name: string) => string[]} toLines @returns {Row | undefined} */
function lyingChips(sheet, slots, toLines) {
  const widths = slots.map(({ devices }) => devices.map((device) => Math.max(...toLines(device.name).map(labelWidth)) + 12));
  const spare = slots.map(({ w }, i) => (w - widths[i].reduce((a, b) => a + b)) / widths[i].length);
  if (Math.min(...spare) < 4) return undefined;
  const growth = clamp(0, Math.min(...spare) / 2 - 2, slots[0].devices[0].tier > 0 ? 56 : 16);
  const height = toLines === halves ? chipHeight + 12 : slots[0].devices[0].tier > 0 ? chipHeight + 6 : chipHeight;
  return {
    height,
    draw: (y) => slots.forEach(({ devices, x }, i) => devices.forEach((device, k) => {
      anchoredChip(sheet, device, { x: x + (spare[i] - growth) / 2, y, w: widths[i][k] + growth, h: height }, toLines(device.name));
      x += widths[i][k] + spare[i];
    })),
  };
}

/** @param {Sheet} sheet @param {Slot[]} slots @param {number} tallest @returns {Row | undefined} */
function uprightChips(sheet, slots, tallest) {
  const pitch = Math.min(...slots.map(({ devices, w }) => (w + 3) / devices.length));
  const height = Math.max(44, ...slots.flatMap(({ devices }) => devices.map((device) => labelWidth(device.name) + 22)));
  if (pitch < narrowestUnit || height > tallest) return undefined;
  const w = Math.min(pitch - 3, chipHeight - 2);
  return {
    height,
    draw: (y) => slots.forEach((slot) => slot.devices.forEach((device, k) => {
      anchoredChip(sheet, device, { x: slot.x + ((k + 0.5) * (slot.w + 3)) / slot.devices.length - (w + 3) / 2, y, w, h: height });
    })),
  };
}

/** @param {Sheet} sheet @param {Slot[]} slots @param {number} tallest @param {boolean} short Whether to leave out what the names share. @returns {Row | undefined} */
function chipGrid(sheet, slots, tallest, short) {
  const [inset, gap, h] = [8, 4, tallest === Infinity ? 26 : 20];
  const grids = slots.map(({ devices, w }) => {
    const prefix = short ? sharedPrefix(devices.map((device) => device.name)) : "";
    const widest = Math.max(...devices.map((device) => labelWidth(device.name.slice(prefix.length)))) + 12;
    const most = devices.length === 1 && w >= 60 ? 1 : Math.floor((w - 2 * inset + gap) / (widest + gap));
    const lines = Math.ceil(devices.length / Math.max(0, most));
    return { prefix, lines, columns: Math.ceil(devices.length / lines) };
  });
  const height = titleHeight + Math.max(...grids.map((grid) => grid.lines)) * (h + gap) - gap + inset;
  if (height > tallest || height === Infinity) return undefined;
  return {
    height,
    draw: (y) => slots.forEach((slot, i) => {
      const { prefix, columns } = grids[i];
      const pitch = (slot.w - 2 * inset + gap) / columns;
      drawBox(sheet, slot, { x: slot.x, y, w: slot.w, h: height }, true, prefix);
      slot.devices.forEach((device, k) => {
        const at = { x: slot.x + inset + (k % columns) * pitch, y: y + titleHeight + Math.floor(k / columns) * (h + gap), w: pitch - gap, h };
        sheet.chip(device, at, [device.name.slice(prefix.length)], true);
      });
    }),
  };
}

/** @param {Sheet} sheet @param {Slot[]} slots @param {number} tallest @returns {Row} */
function cellBoxes(sheet, slots, tallest) {
  const titled = slots.every((slot) => slot.w >= 60);
  const [inset, head] = titled ? [7, titleHeight] : [2, 7];
  const inner = tallest - head - inset;
  const pitches = slots.map(({ devices, w }) => pitchFor(devices.length, w - 2 * inset + 1, inner, titled ? 13 : 9));
  const h = Math.ceil(Math.max(...slots.map(({ devices, w }, i) => pitches[i] * Math.ceil(devices.length / Math.floor((w - 2 * inset + 1) / pitches[i])))));
  const height = head + h + Math.max(inset, 4);
  return {
    height,
    draw: (y) => slots.forEach((slot, i) => {
      const box = drawBox(sheet, slot, { x: slot.x, y, w: slot.w, h: height }, titled, titled ? sharedPrefix(slot.devices.map((device) => device.name)) : "");
      box.append(sheet.cells(slot.devices, { x: slot.x + inset, y: y + head, w: slot.w - 2 * inset + 1, h }, pitches[i], !titled));
    }),
  };
}

/** Draws the box around a slot. It leads to its group, or to its tier alone if that group is on show. @param {Sheet} sheet @param {Slot} slot @param {Rect} at @param {boolean} titled @param {string} prefix */
function drawBox(sheet, { group, devices }, at, titled, prefix) {
  const counted = countTier(devices);
  const name = group.parent && group.kind !== "tier" ? `${counted} of ${groupName(group)}` : counted;
  const marks = marksOf(devices);
  const target = group === sheet.choice.group && group.kind !== "tier" ? href("group", { id: `${group.id}/${devices[0].tier}` }) : groupHref(group);
  const title = fit([prefix && `${counted} · ${prefix}*`, ...countWordings(devices)].filter(Boolean), at.w - 12);
  const box = link(target, describe(name, marks), { class: "box" }, rect(at, { rx: titled ? 6 : 4 }), titled && text(title, at.x + 8, at.y + 13, { class: "faint" }));
  const anchor = { ...at, name };
  for (const device of devices) sheet.anchors.set(device, anchor);
  sheet.tiles.append(box);
  sheet.counts(marks, at);
  return box;
}

/** Wraps groups that are too many for columns into lines of cards. @param {Sheet} sheet @param {Column} column @param {number} room @returns {Row} */
function cardRow(sheet, { group, x, w }, room) {
  const [{ groups }, gap] = [group, 10];
  const most = Math.max(1, Math.floor((w - gap) / (84 + gap)));
  const columns = clamp(1, Math.ceil(Math.sqrt((groups.length * w) / Math.max(room, 1) / 1.25)), most);
  const lines = Math.ceil(groups.length / columns);
  const [across, down] = [(w - gap) / columns, clamp(80, (room - gap - 4) / lines, 150)];
  const height = lines * down + gap + 4;
  const prefix = sharedPrefix(groups.map((sub) => sub.name));
  return {
    height,
    draw(y) {
      const anchor = { x, y, w, h: height, name: census(groups.flatMap((sub) => sub.all)) };
      sheet.frames.append(rect(anchor, { class: "frame", rx: 10 }));
      groups.forEach((sub, i) => {
        drawCard(sheet, sub, { x: x + gap + (i % columns) * across, y: y + gap + 4 + Math.floor(i / columns) * down, w: across - gap, h: down - gap }, prefix);
        for (const device of sub.all) sheet.anchors.set(device, anchor);
      });
    },
  };
}

/**
 * Names each column below its hosts, and frames each pod.
 * @param {Sheet} sheet @param {Column} parent @param {Map<number, number>} tops Where each tier starts. @param {number} bottom @param {number} level
 */
function drawCaptions(sheet, { columns }, tops, bottom, level) {
  const names = columns.map(({ group }) => group.name);
  // A column of one leaf has that leaf's name on show already.
  const plain = columns.every(({ group }) => group.all.filter((device) => device.tier > 0).every((device) => device.name === group.name && sheet.anchors.get(device)?.chip));
  const cut = columns.some(({ group, w }) => measure(group.name) > (w < 40 ? (w + 2) * 1.2 : w)) ? sharedPrefix(names).length : 0;
  for (const column of plain ? [] : columns) {
    const { group, x, w } = column;
    const pod = group.kind === "pod";
    const y = bottom + (pod ? level : 1) * captionHeight - 8;
    const title = describe(`${groupName(group)}, ${census(group.all)}`, marksOf(group.all));
    if (pod) {
      const top = (tops.get(byTier(group.all)[0][0]) ?? bottom) - padding;
      const frame = rect({ x: x - padding, y: top, w: w + 2 * padding, h: y + 13 - top }, { class: "frame", rx: 10 });
      const caption = text(fit([groupName(group), group.name], w - 4), x + w / 2, y, { class: "middle strong" });
      sheet.frames.append(link(groupHref(group), title, { class: "pod" }, frame, caption));
      drawCaptions(sheet, column, tops, bottom, level - 1);
    } else {
      const small = w < 40;
      if (group.own.filter((device) => device.tier > 0 && sheet.anchors.get(device)?.chip).length > 1) {
        const top = (tops.get(1) ?? bottom) - padding;
        sheet.frames.append(rect({ x: x - 2, y: top, w: w + 4, h: bottom + padding - top }, { class: "frame", rx: 8 }));
      }
      const [name, room] = [group.name.slice(cut), small ? (w + 2) * 1.2 : w];
      const lines = measure(name) > room && level === 1 && !small ? halves(name) : [name];
      sheet.tiles.append(link(groupHref(group), title, { class: "caption" },
        lines.map((line, i) => text(clip(line, room), x + w / 2, y + 13 * i, { class: small ? "middle faint tiny" : "middle faint" }))));
    }
  }
}
