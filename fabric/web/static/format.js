// Numbers and times as people read them.

/**
 * Counts things: "1 host", "4,480 hosts".
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export function count(n, one, many = `${one}s`) {
  return `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
}

/**
 * Rounds a duration down to one unit: "40 s", "5 min", "3 h", "2 days".
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return count(Math.floor(seconds / 86400), "day");
}

/**
 * Gives a time with its zone, since a ticket is read elsewhere.
 * @param {string | number} time
 */
export function dateTime(time) {
  return new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
}
