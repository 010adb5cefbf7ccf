// Fits names into the room that the map has for them.

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** Returns the width of a label, in the type that map.css gives it. @param {string} text */
export function measure(text) {
  ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  // The page's digits are all as wide as a zero.
  return Math.ceil(ruler.measureText(text.replace(/\d/g, "0")).width);
}

/** Cuts the middle out of a name, since its ends tell it from others. @param {string} text @param {number} width */
export function clip(text, width) {
  const letters = [...text];
  let fitted = text;
  for (let keep = Math.min(letters.length - 1, Math.floor(width / 4)); measure(fitted) > width; keep--) {
    if (keep < 3) return "";
    fitted = `${letters.slice(0, Math.floor(keep / 2)).join("")}…${letters.slice(-Math.ceil(keep / 2)).join("")}`;
  }
  return fitted;
}

/** Returns the first wording that fits, or else the last one cut short. @param {string[]} wordings @param {number} width */
export function fit(wordings, width) {
  return wordings.find((text) => measure(text) <= width) ?? clip(wordings[wordings.length - 1], width);
}

/** Breaks a name in two after the separator that leaves the shortest lines. @param {string} name */
export function halves(name) {
  const cuts = [...name.matchAll(/[-_ ./:](?=.)/g)].map(({ index }) => [name.slice(0, index + 1), name.slice(index + 1)]);
  const longest = (/** @type {string[]} */ lines) => Math.max(...lines.map((line) => line.length));
  return cuts.reduce((best, lines) => (longest(lines) < longest(best) ? lines : best), [name]);
}

/** Returns what all the names begin with, up to a whole word or number: "leaf3-" of leaf3-10 and leaf3-11. @param {string[]} names */
export function sharedPrefix(names) {
  if (names.length < 2) return "";
  const words = names[0].match(/\p{L}+|\d+|[^]/gu) ?? [];
  let prefix = "";
  for (const word of words.slice(0, -1)) {
    const longer = prefix + word;
    if (!names.every((name) => name.length > longer.length && name.startsWith(longer) && !/\d\d/.test(name.slice(longer.length - 1, longer.length + 1)))) break;
    prefix = longer;
  }
  return prefix;
}
