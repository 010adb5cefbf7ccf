// The page's only way to data: the server, or the answers that a saved page carries.

const embedded = document.getElementById("answers")?.textContent;

// A saved page has its first screen's answers as text. The others are packed, and wait until one is needed.
const answers = embedded ? byPath(JSON.parse(embedded)) : undefined;

/** @type {Promise<Map<string, unknown>> | undefined} */
let details;

/** Whether the page is one file, with no server behind it. */
export const saved = answers !== undefined;

/** The server gave no answer at all. */
export class Unreachable extends Error {}

/** The server has no picture of the fabric yet. */
export class NotReady extends Error {}

/** @type {Map<string, Promise<unknown>>} */
const asked = new Map();

/**
 * Returns the answer to a path such as "api/switch?guid=0x2c9". The map and the panel
 * share an answer, so neither may change it. A failure's message is fit to show.
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
export function get(path) {
  const answer = asked.get(path) ?? ask(path);
  asked.set(path, answer);
  answer.catch(() => asked.delete(path));
  return /** @type {Promise<T>} */ (answer);
}

/** Drops the shared answers. The browser's cache still spares the transfer of those that hold. */
export function forget() {
  asked.clear();
}

/**
 * Is like get, but always asks.
 * @param {string} path
 * @param {number} [timeout] In milliseconds.
 * @returns {Promise<unknown>}
 */
export async function ask(path, timeout = 60_000) {
  if (answers) {
    const answer = answers.get(canonical(path)) ?? (await (details ??= unpack())).get(canonical(path));
    if (answer) return answer;
    throw new Error("This is not in the saved page. Run madtool web to see it.");
  }
  let response, body;
  try {
    response = await fetch(path, { cache: "no-cache", signal: AbortSignal.timeout(timeout) });
    body = await response.text();
  } catch (cause) {
    throw new Unreachable("The server does not answer.", { cause });
  }
  // A proxy speaks for a server that has gone.
  if (response.status === 502 || response.status === 504) throw new Unreachable("The server does not answer.");
  if (response.status === 503) throw new NotReady("The page fills in by itself once the fabric has been read.");
  if (!response.ok) throw new Error(body.trim() || `The server answered with status ${response.status}.`);
  return JSON.parse(body);
}

async function unpack() {
  const packed = Uint8Array.from(atob(document.getElementById("packed-answers")?.textContent ?? ""), (byte) => byte.charCodeAt(0));
  return byPath(await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
}

/** @param {Record<string, unknown>} answers */
function byPath(answers) {
  return new Map(Object.entries(answers).map(([path, answer]) => [canonical(path), answer]));
}

/**
 * Spells a path in one way, whatever the order of its parameters and whoever escaped them.
 * @param {string} path
 */
function canonical(path) {
  const [name, query] = path.split("?");
  const params = new URLSearchParams(query);
  params.sort();
  return `${name}?${params}`;
}
