// The tabs of the top bar.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { current } from "./router.js";
import { badge, severities } from "./severity.js";

/** @import { Overview } from "./overview.js" */

/** Marks the current tab, and counts the gravest findings beside theirs, so that a new one shows in every view. */
export async function markTabs() {
  for (const tab of byId("tabs").querySelectorAll("a")) tab.ariaCurrent = tab.hash === `#/${current().view}` ? "page" : null;
  /** @type {Overview | undefined} */
  const overview = await get("api/overview").catch(() => undefined); // the banner or the panel says why
  if (!overview) return;
  const worst = severities.find((severity) => overview.counts[severity] > 0);
  byId("worst").replaceChildren(...(worst ? [badge(worst, overview.counts[worst].toLocaleString("en"))] : []));
}
