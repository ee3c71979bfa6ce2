// Replay: a slider over the log's events.

import { clock, day, grouped } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { route, slide } from "../lib/route.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { IconButton } from "./basics.js";
import { isShortcut } from "./masthead.js";

/** Playing takes this many steps over the whole log, or one for each event of a short one. */
const PLAY_STEPS = 200;
const PLAY_STEP_MS = 150;

/** @param {{ live: Head, shown: Head, error?: string }} props */
export function Scrubber({ live, shown, error }) {
  const [first, last] = [live.first_seq ?? 0, live.seq];
  const isPast = route.at !== undefined;
  const at = isPast ? Number(route.at) || first : last;
  const [plays, setPlays] = useState(false);
  const move = (/** @type {number} */ to) => slide({ at: to >= last ? undefined : String(Math.max(first, to)) });
  const seek = (/** @type {number} */ to) => {
    setPlays(false);
    move(to);
  };
  useEffect(() => {
    if (!isPast) return setPlays(false);
    if (!plays) return;
    const timer = setTimeout(() => move(at + Math.ceil((last - first) / PLAY_STEPS)), PLAY_STEP_MS);
    return () => clearTimeout(timer);
  }, [plays, at, isPast]);
  useListener(window, "keydown", (event) => {
    if ("[]".includes(event.key) && isShortcut(event)) seek(at + (event.key === "[" ? -1 : 1));
  });
  const play = () => {
    if (!isPast) move(first);
    setPlays(!plays);
  };
  const { event } = shown;
  const then = event
    ? `${day(shown.as_of)}, ${clock(shown.as_of)}  ${event.task ?? ""} ${event.text}`
    : "Reading the log…";
  const place = `event ${grouped(at)} of ${grouped(last)}`;
  return html`<footer class="scrubber ${isPast ? "past" : ""}" data-seq=${shown.seq}>
    <${IconButton} icon=${plays ? "pause" : "play"} label=${plays ? "Stop playing" : "Play the log"} onClick=${play} />
    <${IconButton} icon="back" label="One event back" disabled=${at <= first} onClick=${() => seek(at - 1)} />
    <${IconButton} icon="forward" label="One event on" disabled=${!isPast} onClick=${() => seek(at + 1)} />
    <input type="range" aria-label="Replay" aria-valuetext=${place} min=${first} max=${last} value=${at}
      onInput=${(/** @type {{ target: HTMLInputElement }} */ { target }) => seek(target.valueAsNumber)} />
    <p class="moment">
      <span>${isPast ? `Replay, ${place}` : `${grouped(last)} events`}</span>
      <span class="dim">${isPast ? (error ?? then) : "Drag back to replay"}</span>
    </p>
    <button type="button" class=${isPast ? "primary" : ""} disabled=${!isPast} onClick=${() => seek(last)}>
      Back to now
    </button>
  </footer>`;
}
