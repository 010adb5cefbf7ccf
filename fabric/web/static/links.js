// Names of nodes and ports, and the URLs of their views.

import { el, href } from "./dom.js";

/** @typedef {{guid: string, name: string, switch?: boolean, host?: string, gone?: boolean}} NodeRef A gone node has no view. */
/** @typedef {NodeRef & {port: number}} PortRef */

/**
 * Names a port as the command line does. An adapter's first port goes by the adapter's name.
 * @param {PortRef} ref
 */
export function portName(ref) {
  return ref.port > (ref.switch ? 0 : 1) ? `${ref.name}/${ref.port}` : ref.name;
}

/**
 * Returns the URL of a port's cable, or of the switch itself for its port 0.
 * @param {PortRef} ref
 */
export function portHref({ guid, port, gone }) {
  if (gone) return undefined;
  return port ? href("cable", { guid, port }) : href("switch", { guid });
}

/**
 * Links to a port's cable.
 * @param {PortRef} ref
 */
export function portLink(ref) {
  return link(portHref(ref), portName(ref));
}

/**
 * Makes a link, or plain text if there is nowhere to go.
 * @param {string | undefined} url
 * @param {string} text
 */
export function link(url, text) {
  return el(url ? "a" : "span", { href: url }, text);
}
