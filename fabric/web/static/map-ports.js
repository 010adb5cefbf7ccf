// The closest level of the map: one switch, each of its ports, and what is cabled there.

import { svg } from "./dom.js";
import { cableHref, deviceHref } from "./map-model.js";
import { clamp, classes, describe, link, rect, text } from "./map-sheet.js";
import { clip, fit } from "./map-text.js";
import { shape } from "./severity.js";

/** @import { Device, End } from "./map-model.js" */
/** @import { Rect, Sheet } from "./map-sheet.js" */

const head = 40;

/** @param {Sheet} sheet @param {Device} device */
export function drawPorts(sheet, device) {
  const sides = splitSides(device);
  const most = Math.max(1, ...sides.map((side) => side.ends.length));
  const pitch = clamp(19, Math.floor((sheet.height - head - 44) / most), 36);
  const wide = Math.min(sheet.width - 24, 800);
  const [w, h] = [clamp(96, wide / 5, 160), head + most * pitch + 8];
  sheet.height = Math.max(sheet.height, h + 32);
  const body = { x: (sheet.width - w) / 2, y: (sheet.height - h) / 2, w, h };
  const marks = device.marks.filter((mark) => !device.ends.some((end) => end.marks.includes(mark)));
  const chosen = sheet.choice.devices.has(device);
  sheet.frames.append(link(deviceHref(device), describe(device.name, marks), { class: classes("chip switch body", device.gone && "gone", chosen && "chosen", marks[0]?.severity) },
    rect(body, { rx: 8 }), text(clip(device.name, w - 20), sheet.width / 2, body.y + head / 2, { class: "middle strong" })));
  sheet.counts(marks, body);

  const farWidth = clamp(80, (wide - w) / 3.6, 190);
  sides.forEach(({ title, ends }, i) => {
    const far = { x: i ? (sheet.width + wide) / 2 - farWidth : (sheet.width - wide) / 2, w: farWidth };
    const top = body.y + head;
    if (ends.length) sheet.frames.append(text(title, far.x + far.w / 2, body.y + head / 2, { class: "middle faint" }));
    let first = 0;
    ends.forEach((end, k) => {
      drawPort(sheet, end, body, { ...far, y: top + k * pitch, h: pitch }, i ? 1 : -1);
      if (end.peer?.guid === ends[k + 1]?.peer?.guid && end.peer) return;
      if (end.peer) drawPeer(sheet, end.peer, { ...far, y: top + first * pitch + pitch / 12, h: (k + 1 - first) * pitch - pitch / 6 });
      first = k + 1;
    });
  });
}

/** Puts what is below a switch on its left, and the rest on its right. If one side is empty, both share the ports. @param {Device} device */
function splitSides(device) {
  const ends = device.ends.toSorted((a, b) => a.port - b.port);
  const isDown = (/** @type {End} */ end) => {
    // A port without a cable goes with the nearest that has one.
    const peer = ends.filter((other) => other.peer).sort((a, b) => Math.abs(a.port - end.port) - Math.abs(b.port - end.port))[0]?.peer;
    return !peer || peer.device.tier < device.tier;
  };
  const [down, up] = [ends.filter(isDown), ends.filter((end) => !isDown(end))];
  const titles = [device.tier > 1 ? "Downlinks" : "Hosts", up.every((end) => !end.peer || end.peer.device.tier > device.tier) ? "Uplinks" : "Switches"];
  if (down.length && up.length) return [{ title: titles[0], ends: down }, { title: titles[1], ends: up }];
  const [title, half] = [titles[down.length ? 0 : 1], Math.ceil(ends.length / 2)];
  return [{ title, ends: ends.slice(0, half) }, { title, ends: ends.slice(half) }];
}

/**
 * Draws a port on the edge of the switch, and its cable.
 * @param {Sheet} sheet @param {End} end @param {Rect} body @param {Rect} row @param {number} side -1 for the left, 1 for the right.
 */
function drawPort(sheet, end, body, row, side) {
  const y = Math.round(row.y + row.h / 2);
  const edge = body.x + (side > 0 ? body.w : 0);
  const stop = end.peer ? row.x + (side > 0 ? 0 : row.w) : (edge + row.x + (side > 0 ? 0 : row.w)) / 2;
  const h = Math.min(22, row.h - 3);
  const [mark] = end.marks;
  const chosen = sheet.choice.loads.has(end);
  const roomy = Math.abs(stop - edge) > 90 || !end.peer;
  const title = `Port ${end.port}${end.peer ? ` ${end.lost ? "was cabled " : ""}to ${end.peer.name} port ${end.peer.port}` : ""}`;
  const d = `M${edge} ${y}H${stop}`;
  sheet.tiles.append(link(cableHref(end), describe(title, end.marks), { class: classes("port", mark?.severity, chosen && "chosen"), "aria-current": chosen && "true" },
    rect({ x: Math.min(edge, stop), y: row.y, w: Math.abs(stop - edge), h: row.h }, { class: "lane" }),
    svg("path", { class: mark && mark.severity !== "note" ? "fault" : classes("wire", end.lost && "lost"), d }),
    rect({ x: edge - 14, y: y - h / 2, w: 28, h }, { class: "socket", rx: 3 }),
    text(String(end.port), edge, y, { class: "middle" }),
    roomy && end.peer && end.peer.device.tier > 0 && text(String(end.peer.port), stop - side * 12, y - 6, { class: "middle faint tiny" }),
    mark && shape(mark.severity, end.peer ? (edge + side * 14 + stop) / 2 : stop, y, 15)));
}

/** @param {Sheet} sheet @param {End} peer @param {Rect} at */
function drawPeer(sheet, { device, name }, at) {
  sheet.tiles.append(link(deviceHref(device), device.gone ? `${name}, gone` : name, { class: classes("chip", device.tier > 0 && "switch", device.gone && "gone") },
    rect(at, { rx: device.tier > 0 ? 4 : Math.min(at.h, 26) / 2 }), text(fit([name, device.name], at.w - 12), at.x + at.w / 2, at.y + at.h / 2, { class: "middle" })));
}
