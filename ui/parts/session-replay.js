// Replay of the sessions: a slider over time, since their log has no event numbers.

import { clock, day } from "../lib/format.js";
import { useListener } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { replaceRoute, route } from "../lib/route.js";
import { IconButton } from "./basics.js";
import { isShortcut } from "./topbar.js";

/** @param {{ span: [string, string], steps: SessionTree["steps"], shown: string }} props */
export function SessionReplay({ span, steps, shown }) {
  const isPast = route.when !== undefined;
  const [first, last] = span.map(Date.parse);
  const at = Date.parse(route.when ?? span[1]) || first;
  const [back, forward] = isPast ? steps : [span[1], null];
  const seek = (/** @type {string | null} */ to) => replaceRoute({ when: to ?? undefined });
  const drag = (/** @type {{ target: HTMLInputElement }} */ { target: { valueAsNumber: to } }) =>
    seek(to >= last ? null : new Date(to).toISOString());
  useListener(window, "keydown", (event) => {
    if (event.key === "[" && isShortcut(event) && back) seek(back);
    if (event.key === "]" && isShortcut(event)) seek(forward);
  });
  const moment = (/** @type {number | string} */ time) => `${day(time)}, ${clock(time)}`;
  return html`<footer class="replay-bar ${isPast ? "past" : ""}" data-shown=${shown}>
    <${IconButton} icon="back" label="One step back" disabled=${!back} onClick=${() => seek(back)} />
    <${IconButton} icon="forward" label="One step forward" disabled=${!isPast} onClick=${() => seek(forward)} />
    <input type="range" aria-label="Replay" aria-valuetext=${isPast ? moment(at) : "now"} min=${first} max=${last}
      step="any" value=${at} onInput=${drag} />
    <p class="moment">
      <span>${isPast ? "Replay" : `Since ${moment(first)}`}</span>
      <span class="dim">${isPast ? moment(shown) : "Drag back to replay"}</span>
    </p>
    <div class="now">
      ${isPast ? html`<button type="button" class="primary" onClick=${() => seek(null)}>Back to now</button>` : "Now"}
    </div>
  </footer>`;
}
