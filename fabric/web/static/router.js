// Shows the view that the URL names.

import { forget } from "./api.js";
import { byId, el } from "./dom.js";
import { redraw } from "./place.js";
import { map, views } from "./views.js";

/** Draws the map and the panel. */
export async function show() {
  forget();
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const params = new URLSearchParams(query);
  await Promise.all(/** @type {const} */ ([["panel", views.get(view)], ["map", map]]).map(async ([id, render]) => {
    redraw(byId(id), await render?.(params, view).catch((error) => el("p", { class: "notice" }, String(error))) ?? el("p"));
  }));
}
