// Builds elements. A string only ever becomes a text node or an attribute's value, so names from the fabric stay text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly (Leaf | readonly Leaf[])[])[]} Child Lists are flattened. False, null and undefined are left out. */
/**
 * A function listens for the event that its key names, as in `onclick`. False, null and undefined are left out.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => void)>} Attributes
 */

/**
 * Makes an HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 */
export function el(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * Makes an SVG element.
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | null} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes | null | undefined} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") {
      element.addEventListener(name.replace(/^on/, ""), /** @type {EventListener} */ (value));
    } else if (present(value)) {
      element.setAttribute(name, String(value));
    }
  }
  for (const child of children.flat(3).filter(present)) {
    element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @param {unknown} value */
function present(value) {
  return value !== false && value !== null && value !== undefined;
}

/**
 * Returns the URL of a view: `href("switch", {guid})`.
 * @param {string} view
 * @param {Record<string, string | number>} [params]
 */
export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).map(([name, value]) => [name, String(value)])));
  return `#/${view}${query && "?"}${query}`;
}

/**
 * Makes a list of names and values, without those that have no value.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => present(value) && value !== "");
  return el("dl", { class: "facts" }, known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

/**
 * Returns an element of index.html.
 * @param {string} id
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
