// Which module draws what.

import * as overview from "./overview.js";

/**
 * Draws a view. It is called on each navigation and for each new reading of the fabric.
 * It may return the element that it returned before, which then stays in place.
 * @typedef {(params: URLSearchParams, view: string) => Promise<Element>} Render
 */

/**
 * The panel's views, by the path in the URL.
 * @type {Map<string, Render>}
 */
export const views = new Map([
  ["", overview.render],
  ["group", overview.render],
]);

/** @type {Render} */
export const map = async () => document.createElement("div");
