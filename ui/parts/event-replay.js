// Replay: a slider over the log's events.

import { clock, day, grouped, plain } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { replaceRoute, route } from "../lib/route.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { IconButton } from "./basics.js";
import { isShortcut } from "./topbar.js";

/** Playback covers the log in this many steps, or event by event if the log is shorter. */
const PLAY_STEPS = 200;
const PLAY_STEP_MS = 150;

/** @param {{ live: Head, shown: Head, error?: string }} props */
export function EventReplay({ live, shown, error }) {
  const [first, last] = [live.first_seq ?? 0, live.seq];
  const isPast = route.at !== undefined;
  const at = isPast ? Number(route.at) || first : last;
  // A transaction is shown whole, so a step must move past all of its events.
  const [begins, event] = shown.step ?? [];
  const isInShownStep = begins !== undefined && begins <= at && at <= shown.seq;
  const [back, forward] = isInShownStep ? [begins - 1, shown.seq + 1] : [at - 1, at + 1];
  const [plays, setPlays] = useState(false);
  const move = (/** @type {number} */ to) => replaceRoute({ at: to >= last ? undefined : String(Math.max(first, to)) });
  const seek = (/** @type {number} */ to) => {
    setPlays(false);
    move(to);
  };
  useEffect(() => {
    if (!isPast) return setPlays(false);
    if (!plays) return;
    const timer = setTimeout(() => move(forward + Math.floor((last - first) / PLAY_STEPS)), PLAY_STEP_MS);
    return () => clearTimeout(timer);
  }, [plays, forward, isPast]);
  useListener(window, "keydown", (event) => {
    if (["[", "]"].includes(event.key) && isShortcut(event)) seek(event.key === "[" ? back : forward);
  });
  const play = () => {
    if (!isPast) move(first);
    setPlays(!plays);
  };
  const then = event
    ? `${day(shown.as_of)}, ${clock(shown.as_of)} · ${event.task ?? ""} ${plain(event.text)}`
    : "Reading the log…";
  const place = `event ${grouped(isInShownStep ? shown.seq : at)} of ${grouped(last)}`;
  return html`<footer class="replay-bar ${isPast ? "past" : ""}" data-seq=${shown.seq}>
    <${IconButton} icon=${plays ? "pause" : "play"} label=${plays ? "Stop playing" : "Play the log"} onClick=${play} />
    <${IconButton} icon="back" label="One step back" disabled=${back < first} onClick=${() => seek(back)} />
    <${IconButton} icon="forward" label="One step forward" disabled=${!isPast} onClick=${() => seek(forward)} />
    <input type="range" aria-label="Replay" aria-valuetext=${place} min=${first} max=${last} value=${at}
      onInput=${(/** @type {{ target: HTMLInputElement }} */ { target }) => seek(target.valueAsNumber)} />
    <p class="moment">
      <span>${isPast ? `Replay, ${place}` : `${grouped(last)} events`}</span>
      <span class="dim">${isPast ? (error ?? then) : "Drag back to replay"}</span>
    </p>
    <div class="now">
      ${isPast ? html`<button type="button" class="primary" onClick=${() => seek(last)}>Back to now</button>` : "Now"}
    </div>
  </footer>`;
}
