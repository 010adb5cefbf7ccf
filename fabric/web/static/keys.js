// The keys that work everywhere. The popover in index.html lists them.

import { byId } from "./dom.js";

/** @type {Record<string, () => void>} */
const actions = {
  "/": () => byId("query").focus(),
  "?": () => byId("keys").togglePopover(),
  f: () => go("#/"),
  t: () => go("#/timeline"),
  m: () => /** @type {HTMLElement | null} */ (byId("map").querySelector("[tabindex='0']"))?.focus(),
  j: () => step(1),
  k: () => step(-1),
  Escape: () => go("#/"),
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionFor(event.key, /** @type {Element} */ (event.target));
  if (!action) return;
  event.preventDefault();
  action();
}

/**
 * @param {string} key
 * @param {Element} target
 */
function actionFor(key, target) {
  if (key === "Escape" && byId("keys").matches(":popover-open")) return undefined;
  if (target.matches("input, select")) return key === "Escape" ? () => byId("panel").focus() : undefined;
  // Elsewhere the arrows scroll, or belong to a view.
  if (target.matches(stops) && (key === "ArrowDown" || key === "ArrowUp")) return actions[key === "ArrowDown" ? "j" : "k"];
  return actions[key];
}

/** @param {string} url */
function go(url) {
  location.hash = url;
  byId("panel").focus();
}

const stops = "#panel :is(.list .title > a, summary)";

/**
 * Moves the focus to the next or the previous row of the panel's lists.
 * @param {1 | -1} by
 */
function step(by) {
  const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll(stops)]).filter((row) => row.checkVisibility());
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}
