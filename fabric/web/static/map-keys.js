// Moves about the map by keyboard.

/** @type {Record<string, [number, number] | undefined>} */
const directions = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** Returns the links of a drawing that the keys reach. A cable is reached by its port. @param {Element} drawing */
export function stops(drawing) {
  return [.../** @type {NodeListOf<SVGAElement>} */ (drawing.querySelectorAll("a:not(.cable)"))];
}

/** Makes a link the one at which Tab enters the drawing. @param {Element} drawing @param {SVGAElement | undefined} stop */
export function enterAt(drawing, stop) {
  for (const other of stops(drawing)) other.tabIndex = other === stop ? 0 : -1;
}

/** Moves the focus to the nearest link in an arrow key's direction, or into the drawing. @param {Element} drawing @param {KeyboardEvent} event */
export function step(drawing, event) {
  const direction = directions[event.key];
  if (!direction || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (!(event.target instanceof SVGElement)) return stops(drawing).find((stop) => stop.tabIndex === 0)?.focus();
  const from = boundsOf(event.target);
  let [next, least] = [/** @type {SVGAElement | undefined} */ (undefined), Infinity];
  for (const stop of stops(drawing)) {
    const to = boundsOf(stop);
    const ahead = (direction[0] * (to.left + to.right - from.left - from.right) + direction[1] * (to.top + to.bottom - from.top - from.bottom)) / 2;
    const aside = direction[0] ? Math.max(0, to.top - from.bottom, from.top - to.bottom) : Math.max(0, to.left - from.right, from.left - to.right);
    const cost = ahead + 4 * aside + (aside > 0 ? 200 : 0);
    if (ahead > 2 && cost < least) [next, least] = [stop, cost];
  }
  if (!next) return;
  enterAt(drawing, next);
  next.focus();
}

/** A pod's frame lies around other links, so its caption stands for it. @param {Element} stop */
function boundsOf(stop) {
  return (stop.matches(".pod") ? stop.querySelector("text") ?? stop : stop).getBoundingClientRect();
}
