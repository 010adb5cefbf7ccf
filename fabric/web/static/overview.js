// The first screen's panel.

import { get } from "./api.js";
import { el } from "./dom.js";

export async function render() {
  return el("div", { class: "view" }, el("pre", {}, JSON.stringify(await get("api/overview"), null, 1)));
}
