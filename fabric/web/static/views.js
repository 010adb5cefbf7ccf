// Which module draws what.

import * as cable from "./cable.js";
import * as group from "./group.js";
import * as host from "./host.js";
import * as fabricMap from "./map.js";
import * as overview from "./overview.js";
import * as route from "./route.js";
import * as search from "./search.js";
import * as frontPanel from "./switch.js";
import * as timeline from "./timeline.js";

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
  ["switch", frontPanel.render],
  ["host", host.render],
  ["cable", cable.render],
  ["route", route.render],
  ["group", group.render],
  ["search", search.render],
  ["timeline", timeline.render],
]);

/** @type {Render} */
export const map = fabricMap.render;
