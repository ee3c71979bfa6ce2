// Numbers and times as people read them.

const grouping = new Intl.NumberFormat("en");
const compacting = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const ofDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const ofYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** @param {number} number */
export const grouped = (number) => grouping.format(number);

/** @param {number} number */
export const compact = (number) => compacting.format(number);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Removes the backticks around commands, for tooltips and other plain text. @param {string} text */
export const plain = (text) => text.replace(/`([^`]+)`/g, "$1");

/** Escapes characters that reorder or hide text, so that the command shown is the one that runs. @param {string} text */
export const escapeInvisible = (text) =>
  text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);

/** A small real cost must not round to $0.00. @param {number} usd */
export const dollars = (usd) => (usd > 0 && usd < 0.01 ? `$${Number(usd.toPrecision(2))}` : `$${usd.toFixed(2)}`);

/** A duration in its two largest units. @param {number} ms */
export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (ms > 0 && ms < 1000) return `${(Math.max(ms, 100) / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  const [large, small, largeSeconds, smallSeconds] =
    seconds < 3600 ? ["m", "s", 60, 1] : seconds < 86400 ? ["h", "m", 3600, 60] : ["d", "h", 86400, 3600];
  const rest = Math.floor((seconds % largeSeconds) / smallSeconds);
  return `${Math.floor(seconds / largeSeconds)}${large}${rest ? ` ${String(rest).padStart(2, "0")}${small}` : ""}`;
}

/** A duration in whole seconds, for one that is still growing. @param {number} ms */
export const elapsed = (ms) => span(Math.floor(ms / 1000) * 1000);

/** @param {string | number} time */
export const clock = (time) => ofDay.format(new Date(time));

/** @param {string | number} time */
export const day = (time) => ofYear.format(new Date(time));

/** The total cost. An unreported cost is unknown, never $0. @param {Spend[]} spends */
export function cost(spends) {
  const known = spends.filter((spend) => spend.usd !== undefined);
  const about = known.some((spend) => spend.estimated) ? "≈ " : "";
  return known.length ? about + dollars(known.reduce((sum, spend) => sum + (spend.usd ?? 0), 0)) : "cost unknown";
}

/** The cost of some attempts, with "≥" if part is unknown. A command that reports no cost counts as free.
 * @param {Span[]} spans */
export function costOf(spans) {
  const paid = spans.filter((one) => one.agent || one.usd !== undefined);
  const missing = paid.filter((one) => one.usd === undefined && one.end).length;
  if (!missing && paid.every((one) => one.usd === undefined)) return "";
  return missing && paid.some((one) => one.usd !== undefined) ? `≥ ${cost(paid)}` : cost(paid);
}

/** @param {unknown[]} facts */
export const joined = (...facts) => facts.filter(Boolean).join(" · ");
