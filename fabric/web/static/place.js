// Keeps the reader's place in a view from one drawing of it to the next.

/**
 * Notes what is unfolded, scrolled, typed, selected and focused in a pane.
 * It returns what restores all that in a later drawing.
 * @param {HTMLElement} pane
 */
export function remember(pane) {
  const top = pane.scrollTop;
  const focused = pane.contains(document.activeElement);
  const reselect = rememberSelection(pane);
  const elements = keyed(pane);
  const states = new Map([...elements].map(([key, element]) => [key, stateOf(element)]));
  // New rows above must not move what is being read. At the very top they should show.
  const anchor = top > 0 && [...elements].find(([key, element]) => isUnique(key, elements) && element.checkVisibility() && offset(pane, element) >= 0);
  const [anchorKey, anchorOffset] = anchor ? [anchor[0], offset(pane, anchor[1])] : ["", 0];
  return () => {
    const twins = keyed(pane);
    // A fold comes before what it holds, which can be neither focused nor scrolled until it is open.
    for (const [key, twin] of twins) {
      const state = states.get(key);
      if (state) restore(twin, state);
    }
    if (focused && !pane.contains(document.activeElement)) pane.focus({ preventScroll: true });
    reselect();
    pane.scrollTop = top;
    const twin = twins.get(anchorKey);
    if (twin?.checkVisibility() && isUnique(anchorKey, twins)) pane.scrollTop += offset(pane, twin) - anchorOffset;
  };
}

/**
 * Returns how far below the pane's upper edge an element shows.
 * @param {Element} pane
 * @param {Element} element
 */
function offset(pane, element) {
  return element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
}

/**
 * @param {string} key
 * @param {Map<string, Element>} elements
 */
function isUnique(key, elements) {
  return !elements.has(key.replace(/\d+$/, "1"));
}

/** @param {Element} element */
function stateOf(element) {
  const input = element instanceof HTMLInputElement && element.value !== element.defaultValue ? element : undefined;
  return {
    focused: element === document.activeElement,
    open: element.hasAttribute("open"),
    scroll: element.matches(".scroll") && { left: element.scrollLeft, top: element.scrollTop },
    typed: input && { value: input.value, start: input.selectionStart, end: input.selectionEnd },
  };
}

/**
 * @param {Element} element
 * @param {ReturnType<typeof stateOf>} state
 */
function restore(element, { focused, open, scroll, typed }) {
  if (element instanceof HTMLDetailsElement) element.open = open;
  if (scroll) element.scrollTo(scroll);
  if (focused) /** @type {HTMLElement} */ (element).focus({ preventScroll: true });
  if (typed && element instanceof HTMLInputElement) {
    element.value = typed.value;
    if (typed.start !== null) element.setSelectionRange(typed.start, typed.end);
  }
}

/**
 * Names the elements that can hold a reader's place, so that each has the same name in the next drawing.
 * A name is the nearest data-key, the element's id or link, and a number among those that share these.
 * @param {Element} pane
 */
function keyed(pane) {
  /** @type {Map<string, Element>} */
  const elements = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const element of pane.querySelectorAll("a, button, input, select, details, summary, [tabindex], [data-key], .scroll")) {
    const scope = element.closest("[data-key]")?.getAttribute("data-key");
    const name = `${scope} ${element.tagName} ${element.id || element.getAttribute("href")}`;
    const nth = seen.get(name) ?? 0;
    seen.set(name, nth + 1);
    elements.set(`${name} ${nth}`, element);
  }
  return elements;
}

/**
 * Keeps a selection, such as a serial number that is about to be copied, as long as its ends read the same.
 * @param {HTMLElement} pane
 */
function rememberSelection(pane) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed || !pane.contains(selection.anchorNode)) return () => {};
  const { startContainer, startOffset, endContainer, endOffset } = selection.getRangeAt(0);
  const [findStart, findEnd] = [finder(pane, startContainer), finder(pane, endContainer)];
  return () => {
    const [start, end] = [findStart(), findEnd()];
    if (start && end) selection.setBaseAndExtent(start, startOffset, end, endOffset);
  };
}

/**
 * Returns what finds a node's equal in a later drawing.
 * @param {HTMLElement} pane
 * @param {Node} node
 * @returns {() => Node | undefined}
 */
function finder(pane, node) {
  const { nodeName, textContent, childNodes: { length } } = node;
  const equals = () => [...pane.querySelectorAll("*")].flatMap((element) => [...element.childNodes])
    .filter((other) => other.nodeName === nodeName && other.childNodes.length === length && other.textContent === textContent);
  const nth = equals().findIndex((other) => other === node);
  return () => equals()[nth];
}
