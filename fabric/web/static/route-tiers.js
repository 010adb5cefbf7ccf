// Draws all the routes of some hosts, tier above tier.

import { el, svg } from "./dom.js";
import { count } from "./format.js";
import { portHref } from "./links.js";
import { tierName } from "./map-model.js";
import { nameOf, nodeHref, percent } from "./parts.js";
import { severities, shape } from "./severity.js";

/** @import { Route } from "./route.js" */
/** @import { Severity } from "./severity.js" */

/** @typedef {{node: Route["nodes"][number], name: string, x: number, y: number, half: number, stops?: boolean}} Spot A host or a switch. Its x is in percent, and half is half its height. */
/** @typedef {{ends: Spot[], cables: Route["cables"], pairs: number, share?: number, severity?: Severity, weakest: boolean, href?: string}} Bundle */

const rowHeight = 92;
const margin = 14;
const maxNamed = 8; // in a row
const maxSpots = 100; // in a row. More are one band.
const maxLines = 72; // between two rows
const maxMarks = 6; // between two rows

/** @param {Route} route */
export function drawTiers(route) {
  const { rows, spots } = layOut(route.nodes);
  const layers = Map.groupBy(bundle(route, spots), ({ ends }) => `${Math.min(ends[0].y, ends[1].y)} ${Math.max(ends[0].y, ends[1].y)}`);
  const dense = [...layers.values()].filter((layer) => layer.length > maxLines);
  const lines = [...layers.values()].flatMap(visible);
  const marked = [...layers.values()].flatMap((layer) => layer.filter(isMarked).slice(-maxMarks));
  const loads = route.cables.some((cable) => cable.share !== undefined);
  const mostPairs = Math.max(...lines.map((line) => line.pairs));
  return [
    el("div", { class: "tiers small" },
      el("div", { class: "muted" }, rows.map((row) => el("p", {}, el("b", {}, tierName(row[0].node.tier)), el("br"), row.length.toLocaleString("en")))),
      svg("svg", { height: (rows.length - 1) * rowHeight + 2 * margin, role: "group", "aria-label": "The routes, by tier" },
        svg("pattern", { id: "mesh", width: 12, height: 24, patternUnits: "userSpaceOnUse" }, svg("path", { d: "M0 0l12 24M12 0L0 24" })),
        dense.map(([{ ends: [a, b] }]) => svg("rect", { fill: "url(#mesh)", y: Math.min(a.y, b.y), width: "100%", height: Math.abs(a.y - b.y) })),
        lines.map((line) => drawLine(line, loads ? line.share : (0.6 * line.pairs) / mostPairs)),
        rows.map(drawRow),
        marked.map(drawMark),
        dense.map(drawSummary),
        rows.flat().map(({ stops, x, y, half }) => stops && svg("svg", { class: "mark", x: `${x}%`, y: y - half }, shape("error", 0, -3))))),
    el("p", { class: "small muted" },
      loads ? "A thicker line has a fuller cable." : "Traffic was not measured. A thicker line carries more routes.",
      loads && lines.some((line) => line.share === undefined) && " A dotted one was not measured.",
      route.weakest && " The ring marks the weakest link.",
      dense.length > 0 && " A hatched layer has too many cables to draw, and shows only its worst."),
  ];
}

/**
 * Returns the lines of a layer that are drawn, what matters most last. Of a dense layer, only problems are.
 * @param {Bundle[]} layer
 */
function visible(layer) {
  layer.sort(byConcern);
  return layer.length > maxLines ? layer.filter(isMarked).slice(-maxMarks) : layer;
}

/** @param {Bundle} line */
function isMarked(line) {
  return line.weakest || line.severity !== undefined;
}

/**
 * Sums up a dense layer.
 * @param {Bundle[]} layer
 */
function drawSummary(layer) {
  const [{ ends: [above] }] = layer;
  const all = layer.flatMap((line) => line.cables);
  const shares = all.map((cable) => cable.share).filter((share) => share !== undefined);
  const faulty = all.filter((cable) => cable.severity).length;
  const words = [
    count(all.length, "cable"),
    shares.length > 0 && `load up to ${percent(shares.reduce((a, b) => Math.max(a, b)))}`,
    faulty > 0 && `${faulty.toLocaleString("en")} with findings`,
  ];
  return svg("text", { class: "summary", x: "50%", y: above.y + rowHeight / (layer.some(isMarked) ? 4 : 2) }, words.filter(Boolean).join(" · "));
}

/**
 * Puts hosts and switches in rows. Spots has the place of each node, so the adapters of a host share one.
 * @param {Route["nodes"]} nodes
 */
function layOut(nodes) {
  /** @type {Map<string, Spot>} */
  const known = new Map();
  const spots = nodes.map((node) => {
    const key = node.host === undefined ? node.guid : `host ${node.host}`;
    /** @type {Spot} */
    const spot = known.get(key) ?? { node, name: node.host ?? nameOf(node), x: 0, y: 0, half: 0 };
    spot.stops ||= node.stops;
    known.set(key, spot);
    return spot;
  });
  const { compare } = new Intl.Collator("en", { numeric: true });
  const sorted = [...known.values()].sort((a, b) => b.node.tier - a.node.tier || compare(a.name, b.name));
  const rows = [...Map.groupBy(sorted, (spot) => spot.node.tier).values()];
  rows.forEach((row, r) => row.forEach((spot, i) => {
    Object.assign(spot, { x: (100 * (i + 0.5)) / row.length, y: margin + r * rowHeight, half: row.length <= maxNamed ? 11 : 5 });
  }));
  return { rows, spots };
}

/**
 * Joins the cables between the same two spots. A bundle has the figures of the worst.
 * @param {Route} route
 * @param {Spot[]} spots
 * @returns {Bundle[]}
 */
function bundle({ nodes, cables, weakest }, spots) {
  const singles = cables.map((cable) => {
    const { from, fromPort, to, toPort, pairs, share, severity } = cable;
    const ports = [{ ...nodes[from], port: fromPort }, { ...nodes[to], port: toPort }];
    const isWeakest = ports.some((p) => p.guid === weakest?.from.guid && p.port === weakest.from.port);
    const ends = [spots[from], spots[to]].sort((a, b) => a.y - b.y || a.x - b.x);
    return { ends, cables: [cable], pairs, share, severity, weakest: isWeakest, href: portHref(ports[0]) };
  });
  return [...Map.groupBy(singles, ({ ends }) => ends.map((spot) => spot.node.guid).join()).values()].map((parallel) => {
    const shares = parallel.map((cable) => cable.share).filter((share) => share !== undefined);
    const worst = parallel.sort(byConcern)[parallel.length - 1];
    return { ...worst, cables: parallel.flatMap((single) => single.cables), share: shares.length ? Math.max(...shares) : undefined };
  });
}

/**
 * Puts last, and so on top, what matters most.
 * @param {Bundle} a
 * @param {Bundle} b
 */
function byConcern(a, b) {
  const rank = (/** @type {Bundle} */ { severity }) => severity ? -severities.indexOf(severity) : -severities.length;
  return Number(a.weakest) - Number(b.weakest) || rank(a) - rank(b) || (a.share ?? 0) - (b.share ?? 0) || a.pairs - b.pairs;
}

/**
 * @param {Bundle} line
 * @param {number | undefined} weight From 0 to 1.
 */
function drawLine({ ends: [a, b], cables, share, severity, href }, weight) {
  const words = [`${a.name} ↔ ${b.name}`, count(cables.length, "cable"), share !== undefined && `load ${percent(share)}`, severity];
  const full = Math.min(weight ?? 0, 1);
  return svg("a", { href, tabindex: -1, class: `strand ${severity ?? ""} ${weight === undefined ? "unknown" : ""}` },
    svg("title", {}, words.filter(Boolean).join(" · ")),
    svg("line", { x1: `${a.x}%`, y1: a.y + a.half, x2: `${b.x}%`, y2: a.y < b.y ? b.y - b.half : b.y + b.half, "stroke-width": 0.75 + 3 * full ** 2, "stroke-opacity": 0.3 + 0.6 * full ** 2 }));
}

/** @param {Bundle} line */
function drawMark({ ends: [a, b], severity, weakest }) {
  return svg("svg", { class: `mark ${severity ?? ""}`, x: `${(a.x + b.x) / 2}%`, y: (a.y + b.y) / 2 },
    weakest && svg("circle", { r: severity ? 11 : 6 }), severity && shape(severity, 0, -0.5, 13));
}

/** @param {Spot[]} row */
function drawRow(row) {
  if (row.length > maxSpots) return svg("rect", { class: "spot", y: row[0].y - 5, width: "100%", height: 10, rx: 3 });
  const named = row.length <= maxNamed;
  const width = Math.min((named ? 92 : 70) / row.length, named ? 24 : 4);
  const letters = Math.floor(width * 0.62);
  return row.map(({ node, name, x, y, half }) => svg("a", { href: nodeHref(node), tabindex: named ? undefined : -1 },
    svg("title", {}, name),
    svg("rect", { class: "spot", x: `${x - width / 2}%`, y: y - half, width: `${width}%`, height: 2 * half, rx: named ? 4 : 1.5 }),
    // Names most often differ at their ends.
    named && svg("text", { x: `${x}%`, y }, name.length > letters ? `…${name.slice(1 - letters)}` : name)));
}
