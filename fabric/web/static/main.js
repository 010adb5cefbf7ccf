// Starts the page, and joins the top bar to the router.

import { byId } from "./dom.js";
import { onKey } from "./keys.js";
import { current } from "./router.js";
import { destination } from "./search.js";
import { show, watch } from "./status.js";

const query = /** @type {HTMLInputElement} */ (byId("query"));

/** Makes the top bar agree with the URL. */
function markBar() {
  const { view, params } = current();
  for (const tab of byId("tabs").querySelectorAll("a")) tab.ariaCurrent = tab.hash === `#/${view}` ? "page" : null;
  query.value = (view === "search" && params.get("q")) || "";
}

byId("search").addEventListener("submit", async (event) => {
  event.preventDefault();
  byId("panel").focus();
  location.hash = await destination(query.value.trim());
});
query.addEventListener("focus", () => query.select());
addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  markBar();
  show();
});

markBar();
watch();
