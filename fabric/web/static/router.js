// Shows the view that the URL names, beside the map.

import { forget, NotReady, Unreachable } from "./api.js";
import { byId, el } from "./dom.js";
import { remember } from "./place.js";
import { map, views } from "./views.js";

/** @import { Render } from "./views.js" */

const maxPlaces = 30;

const panel = byId("panel");

/**
 * What restores the reader's place in each entry of the browser's history that was left.
 * @type {Map<number, () => void>}
 */
const places = new Map();

/**
 * The entry that the panel shows.
 * @type {number | undefined}
 */
let shown;

/** @type {string | undefined} */
let shownHash;

// Each drawing takes a turn, so that a slow answer cannot replace a later one.
let turn = 0;

// A link that is replaced between the press and the release of a button loses its click.
let released = Promise.resolve();
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    setTimeout(resolve, 2000); // a context menu swallows the release
  });
});

/** Returns the view and the parameters that the URL names. */
export function current() {
  const [view, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, params: new URLSearchParams(query.join("?")) };
}

/**
 * Draws the map and the panel from the newest data.
 * It returns false if the server left a request unanswered, so that it is worth another try.
 */
export async function draw() {
  const mine = ++turn;
  const { view, params } = current();
  // A click on a link to the current URL may wipe the entry's state, and moves nowhere.
  if (!history.state?.entry) history.replaceState({ entry: location.hash === shownHash ? shown : Math.random() }, "");
  const { entry } = history.state;
  let answered = true;

  /**
   * @param {HTMLElement} pane
   * @param {Render} render
   * @param {boolean} moved Whether the pane shows something else so far.
   */
  async function update(pane, render, moved) {
    const next = await render(params, view).catch((/** @type {Error} */ error) => {
      answered &&= !(error instanceof Unreachable);
      // The banner says that the server is silent, and the last picture is better than none.
      return (error instanceof Unreachable && !moved && pane.firstElementChild) || failure(error, pane === panel);
    });
    await released;
    if (mine !== turn) return;
    if (moved) enter(entry, next);
    else redraw(pane, next);
    pane.removeAttribute("aria-busy");
    document.title = [panel.querySelector("h1")?.textContent, "madstack"].filter(Boolean).join(" · ");
  }

  forget();
  if (entry !== shown) panel.setAttribute("aria-busy", "true");
  await Promise.all([update(panel, views.get(view) ?? unknown, entry !== shown), update(byId("map"), map, false)]);
  return answered;
}

/**
 * Shows a newer drawing of the same view.
 * @param {HTMLElement} pane
 * @param {Element} next
 */
function redraw(pane, next) {
  if (next === pane.firstElementChild) return;
  const restore = remember(pane);
  pane.replaceChildren(next);
  restore();
}

/**
 * Shows another view in the panel: from its top, or after Back, as it was left.
 * @param {number} entry
 * @param {Element} next
 */
function enter(entry, next) {
  const focused = panel.contains(document.activeElement);
  if (shown !== undefined) places.set(shown, remember(panel));
  [shown, shownHash] = [entry, location.hash];
  panel.replaceChildren(next);
  panel.scrollTop = 0;
  if (focused) panel.focus({ preventScroll: true });
  places.get(entry)?.();
  places.delete(entry);
  for (const old of [...places.keys()].slice(0, -maxPlaces)) places.delete(old);
}

/** @type {Render} */
async function unknown() {
  throw new Error("The page has no such view.");
}

/**
 * @param {Error} error
 * @param {boolean} inPanel
 */
function failure(error, inPanel) {
  const waiting = error instanceof NotReady;
  if (!inPanel) return el("p", { class: "view failure" }, waiting ? "No map yet" : `No map: ${error.message}`);
  return el("div", { class: "view failure" },
    el("header", {}, el("h1", {}, waiting ? "Waiting for the fabric" : "Nothing to show"), el("p", {}, error.message)),
    !waiting && current().view !== "" && el("p", {}, el("a", { class: "button", href: "#/" }, "Back to the findings")));
}
