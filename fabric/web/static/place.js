// Replaces a view with a newer drawing of itself, and keeps the reader's place in it.

/**
 * Puts next in the place of what pane shows. What was unfolded, scrolled, typed or focused stays so.
 * @param {HTMLElement} pane
 * @param {Element} next
 */
export function redraw(pane, next) {
  const old = pane.firstElementChild;
  if (old === next) return;
  const restore = remember(pane);
  pane.replaceChildren(next);
  restore();
}

/**
 * Notes the reader's place in a pane, and returns what restores it in a later drawing.
 * @param {HTMLElement} pane
 */
export function remember(pane) {
  const top = pane.scrollTop;
  /** @type {Map<string, (twin: Element) => void>} */
  const [folds, rest] = [new Map(), new Map()];
  for (const [key, old] of keyed(pane)) {
    if (old instanceof HTMLDetailsElement) {
      folds.set(key, (twin) => twin.toggleAttribute("open", old.open));
    } else if (old === document.activeElement) {
      rest.set(key, (twin) => refocus(old, twin));
    } else if (old.scrollLeft || old.scrollTop) {
      const { scrollLeft, scrollTop } = old;
      rest.set(key, (twin) => twin.scrollTo(scrollLeft, scrollTop));
    }
  }
  const focused = pane.contains(document.activeElement);
  return () => {
    const twins = keyed(pane);
    // What is folded away can be neither focused nor scrolled.
    for (const steps of [folds, rest]) for (const [key, twin] of twins) steps.get(key)?.(twin);
    if (focused && !pane.contains(document.activeElement)) pane.focus({ preventScroll: true });
    pane.scrollTop = top;
  };
}

/**
 * @param {Element} old
 * @param {Element} twin
 */
function refocus(old, twin) {
  if (twin instanceof HTMLElement || twin instanceof SVGElement) twin.focus({ preventScroll: true });
  if (old instanceof HTMLInputElement && twin instanceof HTMLInputElement) {
    twin.value = old.value;
    if (old.selectionStart !== null) twin.setSelectionRange(old.selectionStart, old.selectionEnd);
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
  for (const element of pane.querySelectorAll("a, button, input, select, details, summary, [tabindex], .scroll")) {
    const scope = element.closest("[data-key]")?.getAttribute("data-key");
    const name = `${scope} ${element.tagName} ${element.id || element.getAttribute("href")}`;
    const nth = seen.get(name) ?? 0;
    seen.set(name, nth + 1);
    elements.set(`${name} ${nth}`, element);
  }
  return elements;
}
