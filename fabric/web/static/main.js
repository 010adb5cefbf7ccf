// Starts the page, and joins the top bar to the router.

import { byId } from "./dom.js";
import { onKey } from "./keys.js";
import { current } from "./router.js";
import { destination } from "./search.js";
import { show, watch } from "./status.js";

const query = /** @type {HTMLInputElement} */ (byId("query"));

/** Makes the search box agree with the URL. */
function fillQuery() {
  const { view, params } = current();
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
  fillQuery();
  show();
});

fillQuery();
watch();
