// Follows the server: redraws for each new reading, tells the age of the picture, and says when it is not renewed.

import { ask, saved } from "./api.js";
import { byId, el } from "./dom.js";
import { dateTime, duration } from "./format.js";
import { draw } from "./router.js";
import { icon } from "./severity.js";
import { markTabs } from "./tabs.js";

/** @import { Severity } from "./severity.js" */

/**
 * @typedef {object} Status
 * @property {string} generation
 * @property {string} now
 * @property {boolean} ready
 * @property {string} [read]
 * @property {boolean} live
 * @property {number} [period] In seconds.
 * @property {boolean} [simulated]
 * @property {boolean} [around]
 * @property {string} [error]
 * @property {string} [saveError]
 */

/** @typedef {{severity: Severity, title: string, text: string}} Alert */

const pollPause = 2000; // ms
const pollTimeout = 5000; // ms

/** @type {Status | undefined} */
let status;

// Ages go by the server's clock, which is this far ahead of the browser's.
let skew = 0;

// Whether the last poll failed.
let lost = false;

/**
 * The generation that was last drawn, unless the server left part of it unanswered.
 * @type {string | undefined}
 */
let drawn;
let drawing = 0;

/** Draws the view that the URL names. If the server does not answer, a later poll draws it again. */
export async function show() {
  drawn = status?.generation;
  drawing++;
  const drew = draw().finally(() => drawing--);
  markTabs();
  if (!(await drew)) drawn = undefined;
}

/** Draws the page, and keeps it up to date for as long as it is open. */
export async function watch() {
  await poll();
  if (saved) return;
  setInterval(tell, 1000);
  for (;;) {
    // A browser slows the timers of a hidden tab, so one that comes back asks at once.
    await new Promise((resolve) => {
      document.onvisibilitychange = resolve;
      setTimeout(resolve, pollPause);
    });
    await poll();
  }
}

async function poll() {
  try {
    status = /** @type {Status} */ (await ask("api/status", pollTimeout));
    skew = Date.parse(status.now) - Date.now();
    lost = false;
    // A view that takes longer than a sweep must still get drawn.
    if (status.generation !== drawn && drawing === 0) show();
  } catch {
    lost = true;
  }
  tell();
}

/** Brings the age and the banner up to date. */
function tell() {
  const stale = staleness();
  document.body.classList.toggle("stale", stale !== undefined);

  const age = byId("age");
  age.className = stale?.severity ?? "";
  age.title = status?.read ? `Read ${dateTime(status.read)}` : "";
  put(age, [
    status?.simulated && el("span", { class: "badge" }, "Simulated"),
    status?.around && el("span", { class: "badge" }, "Part of a fabric"),
    stale ? icon(stale.severity, 12) : status?.live && status.ready && el("span", { class: "live" }),
    el("span", {}, ageText()),
  ]);

  /** @type {(Alert | undefined)[]} */
  const alerts = [stale, status?.saveError ? { severity: "warning", title: "The state directory is not up to date.", text: status.saveError } : undefined];
  put(byId("banner"), alerts.map((alert) =>
    alert && el("p", { class: alert.severity }, icon(alert.severity), " ", el("strong", {}, alert.title), " ", alert.text)));
}

/**
 * Replaces an element's children only if they read otherwise, since a screen reader speaks each change of the banner.
 * @param {HTMLElement} parent
 * @param {(Element | false | undefined)[]} children
 */
function put(parent, children) {
  const next = children.filter((child) => child instanceof Element);
  if (next.length !== parent.children.length || next.some((child, i) => !child.isEqualNode(parent.children[i]))) parent.replaceChildren(...next);
}

/** @param {string} time */
function secondsSince(time) {
  return (Date.now() + skew - Date.parse(time)) / 1000;
}

function ageText() {
  if (!status?.ready) return lost || status?.error ? "No data" : "Reading the fabric…";
  if (!status.read) return "From a file with no date";
  if (saved) return `Saved page, read ${dateTime(status.read)}`;
  return `${status.live ? "Read" : "Snapshot, read"} ${duration(secondsSince(status.read))} ago`;
}

/**
 * Says why the picture may no longer be true, if there is a reason.
 * @returns {Alert | undefined}
 */
function staleness() {
  const picture = status?.read ? `This is the picture of ${dateTime(status.read)}.` : "";
  if (lost) {
    return { severity: "error", title: "The server does not answer.", text: `${picture} The page keeps trying.` };
  }
  if (status?.error) {
    return { severity: "error", title: "The fabric does not answer.", text: `${picture} The last sweep failed: ${status.error}` };
  }
  // A sweep that hangs reports no error. Those that read forwarding tables take longer than the others.
  if (status?.live && status.read && secondsSince(status.read) > 3 * (status.period ?? 0) + 30) {
    return { severity: "warning", title: "The fabric is slow to answer.", text: `${picture} The next sweep is overdue.` };
  }
  return undefined;
}
