// A plot of some values over time.

import { el, svg } from "./dom.js";

/** @typedef {{time: number, value: number | undefined}} Point An unknown value leaves a gap. */
/** @typedef {{name: string, points: Point[]}} Series */

/**
 * Draws series from zero up. The legend has the latest values, or those under the pointer.
 * @param {string} title
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @param {number} [ceiling] The top of the scale, if the values come near it.
 */
export function plot(title, series, format, ceiling) {
  const all = series.flatMap((s) => s.points);
  const [start, end] = [Math.min, Math.max].map((pick) => pick(...all.map((p) => p.time)));
  const most = Math.max(...all.map((p) => p.value ?? 0));
  const top = ceiling && most <= ceiling && most > ceiling / 10 ? ceiling : roundUp(most);
  const x = (/** @type {number} */ time) => end > start ? (100 * (time - start)) / (end - start) : 100;
  const y = (/** @type {number} */ value) => 100 - (100 * value) / top;

  const values = series.map(() => el("strong"));
  const moment = el("span", { class: "muted" });
  const cursor = svg("line", { class: "cursor", y2: 100 });
  /** @param {number} time */
  const point = (time) => series.forEach(({ points }, i) => {
    const nearest = points.reduce((a, b) => Math.abs(b.time - time) < Math.abs(a.time - time) ? b : a);
    values[i].textContent = nearest.value === undefined ? "not measured" : format(nearest.value);
    moment.textContent = `at ${clock(nearest.time)}`;
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, String(x(nearest.time)));
  });
  point(end);

  const area = svg("svg", {
    viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title}, at most ${format(most)}`,
    onpointerleave: () => point(end),
    onpointermove: (/** @type {PointerEvent} */ event) => {
      const box = area.getBoundingClientRect();
      point(start + ((end - start) * (event.clientX - box.left)) / box.width);
    },
  },
  svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }), cursor,
  series.map(({ points }, i) => {
    // Each stretch starts with a line of no length, so that a lone value shows as a dot.
    const steps = points.map(({ time, value }, n) => value === undefined ? "" : `${points[n - 1]?.value === undefined ? "M" : "L"}${x(time)} ${y(value)}h0`);
    return svg("path", { class: `curve series-${i + 1}`, d: steps.join("") });
  }));

  return el("figure", { class: "plot small" },
    el("figcaption", { class: "row spread" }, title, moment),
    el("div", { class: "scale muted" }, [top, top / 2, 0].map((value) => el("span", {}, value ? format(value) : "0"))),
    area,
    el("div", { class: "times muted" }, el("span", {}, end > start && clock(start)), el("span", {}, clock(end))),
    el("div", { class: "series" }, series.map(({ name }, i) => el("span", { class: `series-${i + 1}` }, name, " ", values[i]))));
}

/**
 * Rounds up to 1, 2 or 5 times a power of ten.
 * @param {number} value
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** @param {number} time */
function clock(time) {
  return new Date(time).toLocaleTimeString("en-GB");
}
