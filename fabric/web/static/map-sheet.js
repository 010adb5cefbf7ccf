// What every level of the map is drawn with: chips, boxes of cells, and the counts of findings.

import { svg } from "./dom.js";
import { count } from "./format.js";
import { deviceHref } from "./map-model.js";
import { clip, measure } from "./map-text.js";
import { severities, shape } from "./severity.js";

/** @import { Child } from "./dom.js" */
/** @import { Choice } from "./map-choice.js" */
/** @import { Device, Mark } from "./map-model.js" */

/**
 * @typedef {{x: number, y: number, w: number, h: number}} Rect
 * @typedef {Rect & {name: string, chip?: boolean}} Anchor Where cables end: a device's chip, or a box of devices.
 */

const signSize = 11;

/** A sheet is one drawing, in pixels. */
export class Sheet {
  /** @param {number} width @param {number} height @param {Choice} choice */
  constructor(width, height, choice) {
    this.width = width;
    this.height = height;
    this.choice = choice;
    /** @type {Map<Device, Anchor>} */
    this.anchors = new Map();
    /** Where each device itself is, however small. @type {Map<Device, Rect>} */
    this.spots = new Map();
    /** The marks that a cable shows, and so no chip needs to. @type {Set<Mark>} */
    this.wired = new Set();
    /** @type {{chip: Element, marks: Mark[], at: Rect, crowded: boolean}[]} */
    this.chips = [];
    this.frames = svg("g");
    this.wires = svg("g");
    this.tiles = svg("g");
    this.routes = svg("g", { class: "inert" });
    this.signs = svg("g");
  }

  finish() {
    for (const { chip, marks: all, at, crowded } of this.chips) {
      const marks = all.filter((mark) => !this.wired.has(mark));
      if (marks.length === 0) continue;
      chip.classList.add(marks[0].severity);
      if (crowded) this.signs.append(svg("g", { class: "sign inert" }, shape(marks[0].severity, at.x + at.w - 2, at.y + 2, 12)));
      else this.counts(marks, at);
    }
    return svg("svg", { width: this.width, height: this.height }, this.frames, this.wires, this.tiles, this.routes, this.signs);
  }

  /**
   * Draws a device with its name, upright if the chip is taller than wide.
   * @param {Device} device @param {Rect} at @param {string[]} [lines] @param {boolean} [crowded] Whether it has room for a shape only, and no count.
   */
  chip(device, at, lines = [device.name], crowded = false) {
    const { marks } = device;
    const [x, y] = centre(at);
    const upright = at.h > 1.5 * at.w;
    const chosen = this.choice.devices.has(device);
    this.spots.set(device, at);
    const chip = link(deviceHref(device), describe(device.name + (device.gone ? ", gone" : ""), marks),
      { class: classes("chip", device.tier > 0 && "switch", device.gone && "gone", chosen && "chosen"), "aria-current": chosen && "true" },
      rect(at, { rx: device.tier > 0 ? 4 : Math.min(at.w, at.h, 26) / 2 }),
      lines.map((line, i) => text(clip(line, (upright ? at.h : at.w) - 6), x, y + 13 * (i - (lines.length - 1) / 2),
        { class: "middle", transform: upright && `rotate(-90 ${x} ${y})` })));
    this.tiles.append(chip);
    this.chips.push({ chip, marks, at, crowded });
  }

  /**
   * Draws a square for each device in a grid, or one plain block if they would be too small to see.
   * A device with a finding has that finding's shape instead.
   * @param {Device[]} devices @param {Rect} at @param {number} pitch
   */
  cells(devices, at, pitch, centred = true) {
    const lines = Math.ceil(devices.length / Math.max(1, Math.floor(at.w / pitch)));
    const columns = Math.ceil(devices.length / lines);
    // A crowd of notes would hide what matters, and a block has room for few shapes. The box still counts all.
    const marked = devices.filter((device) => device.marks.length > 0).sort((a, b) => a.marks[0].finding - b.marks[0].finding);
    const grave = marked.filter((device) => device.marks[0].severity !== "note");
    const room = pitch < 3 ? Math.ceil((at.w * at.h) / signSize ** 2) : Infinity;
    const signed = new Set((marked.length - grave.length > 3 ? grave : marked).slice(0, room));
    // A switch is drawn wide, as it stands in a rack.
    const across = pitch < 3 ? pitch : Math.min(at.w / columns, pitch * (devices[0].tier > 0 ? 2.2 : 1.15));
    const left = at.x + (centred ? (at.w - columns * across) / 2 : 0);
    const gap = pitch < 3 ? 0 : pitch < 9 ? 1 : 2;
    const edge = (/** @type {number} */ column) => Math.round(left + column * across);
    const paths = { plain: "", gone: "", chosen: "" };
    devices.forEach((device, i) => {
      const spot = { x: edge(i % columns), y: Math.round(at.y) + Math.floor(i / columns) * pitch, w: edge((i % columns) + 1) - edge(i % columns) - gap, h: pitch - gap };
      const [mark] = device.marks;
      const kind = this.choice.devices.has(device) ? "chosen" : device.gone ? "gone" : "plain";
      this.spots.set(device, spot);
      if (pitch >= 3 || kind === "chosen") paths[kind] += `M${spot.x} ${spot.y}h${spot.w}v${spot.h}h${-spot.w}z`;
      if (signed.has(device)) {
        const sign = shape(mark.severity, ...centre(spot), Math.max(pitch, signSize));
        this.signs.append(link(mark.href, describe(device.name, device.marks), { class: "sign" }, sign));
      }
    });
    return svg("g", { class: classes("cells", devices[0].tier > 0 && "switch") },
      pitch < 3 && rect(at, { class: "block", rx: 2 }),
      Object.entries(paths).map(([kind, d]) => d !== "" && svg("path", { class: kind, d })));
  }

  /**
   * Puts the count of each severity's findings on the top edge of a box, as many as there is room for.
   * @param {Mark[]} marks @param {Rect} at
   */
  counts(marks, at) {
    const pills = tally(marks).map(([severity, n]) => ({ severity, n, w: 22 + measure(String(n)) }));
    const width = () => pills.reduce((sum, pill) => sum + pill.w + 2, -2);
    while (pills.length > 1 && width() > at.w) pills.pop();
    let x = at.x + Math.max(at.w - width() - 4, (at.w - width()) / 2);
    for (const { severity, n, w } of pills) {
      const y = at.y - 4;
      this.signs.append(svg("g", { class: `count inert ${severity}` },
        rect({ x, y: y - 8, w, h: 16 }, { rx: 8 }), shape(severity, x + 9, y, 11), text(String(n), x + 17, y)));
      x += w + 2;
    }
  }
}

/** Counts findings by severity, the gravest first. @param {Mark[]} marks */
export function tally(marks) {
  const findings = [...new Map(marks.map((mark) => [mark.finding, mark.severity])).values()];
  return severities.map((severity) => /** @type {const} */ ([severity, findings.filter((s) => s === severity).length])).filter(([, n]) => n > 0);
}

/** @param {Device[]} devices */
export function marksOf(devices) {
  return devices.flatMap((device) => device.marks);
}

/** Words a tooltip, which is also what a screen reader says. @param {string} name @param {Mark[]} marks */
export function describe(name, marks) {
  const problems = [...new Set(marks.map((mark) => mark.problem.replaceAll("_", " ")))];
  return marks.length ? `${name}: ${tally(marks).map(([severity, n]) => count(n, severity)).join(", ")} (${problems.join(", ")})` : name;
}

/**
 * Makes a link. The arrow keys reach it, and Tab does not: a map has hundreds.
 * @param {string} href @param {string} title @param {Record<string, string | false>} attributes @param {Child[]} children
 */
export function link(href, title, attributes, ...children) {
  return svg("a", { href, tabindex: -1, ...attributes }, svg("title", {}, title), ...children);
}

/** Draws a rectangle whose outline falls on whole pixels. @param {Rect} at @param {Record<string, string | number>} attributes */
export function rect({ x, y, w, h }, attributes) {
  return svg("rect", { x: Math.round(x) + 0.5, y: Math.round(y) + 0.5, width: Math.max(0, Math.round(w) - 1), height: Math.max(0, Math.round(h) - 1), ...attributes });
}

/** @param {string} words @param {number} x @param {number} y @param {Record<string, string | false>} [attributes] */
export function text(words, x, y, attributes) {
  return svg("text", { x, y, ...attributes }, words);
}

/** @param {Rect} at @returns {[number, number]} */
export function centre(at) {
  return [at.x + at.w / 2, at.y + at.h / 2];
}

/** @param {(string | false | undefined)[]} names */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/** @param {number} low @param {number} value @param {number} high */
export function clamp(low, value, high) {
  return Math.max(low, Math.min(value, high));
}

/** Returns the largest pitch at which some cells fit an area. @param {number} cells @param {number} w @param {number} h */
export function pitchFor(cells, w, h, largest = 14) {
  for (let pitch = largest; pitch >= 3; pitch--) {
    if (Math.floor(w / pitch) * Math.floor(h / pitch) >= cells) return pitch;
  }
  return Math.min(2.9, 0.95 * Math.sqrt((w * h) / cells));
}
