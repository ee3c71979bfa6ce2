// The event stream, newest first, filtered by the server.

import { get, useLatest } from "../lib/api.js";
import { clock, day, grouped } from "../lib/format.js";
import { html } from "../lib/html.js";
import { href } from "../lib/route.js";
import { Choice, Problem, TaskLink, Words } from "../parts/basics.js";
import { useEffect, useMemo, useState } from "../vendor/hooks.js";

const LEVELS = [
  ["notable", "Notable"],
  ["problems", "Problems"],
  ["all", "All"],
];
const FIRST_ROWS = 60;
const MORE_ROWS = 100;
/** A page that is left open starts afresh once it holds this many more than were asked for. */
const SPARE_ROWS = 300;

/** @typedef {EventPage & { key: string, offset: number }} Held What was found before `offset`. */

/**
 * Takes one step toward what is wanted: the newest page, what was added since, or one page further back.
 * @param {Held | undefined} held @param {import("../lib/api.js").Query} query
 * @param {string} key @param {number} offset @param {number} rows @returns {Promise<Held>}
 */
async function read(held, query, key, offset, rows) {
  if (held?.key !== key || offset < held.offset || held.events.length > rows + SPARE_ROWS) {
    return { key, offset, ...(await get("events", { ...query, before: offset })) };
  }
  let { events, next } = held;
  if (offset > held.offset) {
    /** @type {EventPage} */
    const added = await get("events", { ...query, before: offset, after: held.offset });
    if (added.next !== null) return { key, offset, ...added };
    events = [...added.events, ...events];
  }
  if (events.length < rows && next !== null) {
    /** @type {EventPage} */
    const older = await get("events", { ...query, before: next });
    [events, next] = [[...events, ...older.events], older.next];
  }
  return { key, offset, events, next };
}

/** @param {{ event: EventLine, earlier?: EventLine, canReplay: boolean, showsTask: boolean, title?: string }} props */
function Line({ event: { seq, ts, task, tone, text }, earlier, canReplay, showsTask, title }) {
  const time = ts ? clock(ts) : "";
  const opensDay = ts && day(ts) !== day(earlier?.ts ?? Date.now());
  return html`${opensDay && html`<li class="day">${day(ts)}</li>`}
    <li class="event ${tone}">
      ${
        canReplay && seq
          ? html`<a class="time" href=${href({ at: String(seq) })} title="Replay event ${grouped(seq)}">${time}</a>`
          : html`<span class="time">${time}</span>`
      }
      <i class="dot" />
      <p>${showsTask && task && html`<${TaskLink} id=${task} />`} <${Words} text=${text} /></p>
      ${title && html`<span class="about" title=${title}>${title}</span>`}
    </li>`;
}

/** @param {{ frame: Frame, filter?: string, task?: string, title?: string }} props */
export function Events({ frame: { head, cards, arrived }, filter, task, title = "Events" }) {
  // Only the view of its own has a filter, and the room for titles.
  const roomy = filter !== undefined;
  const [level, setLevel] = useState("notable");
  const [rows, setRows] = useState(FIRST_ROWS);
  const [steps, setSteps] = useState(0);
  const query = { level, task, text: filter?.trim() };
  const key = JSON.stringify([head.goal, query]);
  const { value, error } = useLatest(
    (/** @type {Held | undefined} */ held) => read(held, query, key, head.offset, rows),
    [key, head.offset, rows, steps],
  );
  const events = value?.events ?? [];
  const isSearching = !error && (!value || (events.length < rows && value.next !== null));
  useEffect(() => {
    if (value && isSearching) setSteps(steps + 1);
  }, [value]);
  // Until the next page comes, a replay must not show what lay ahead.
  const shown = events.filter(({ seq }) => arrived || (seq ?? 0) <= head.seq).slice(0, rows);
  const titles = useMemo(() => new Map(roomy ? cards.map(({ id, title }) => [id, title]) : []), [roomy && cards]);
  const list = (/** @type {EventLine} */ event, /** @type {number} */ n) =>
    html`<${Line} key=${event.seq} event=${event} earlier=${shown[n - 1]} showsTask=${!task} title=${titles.get(event.task ?? "")}
      canReplay=${head.first_seq !== null && (event.seq ?? 0) >= head.first_seq} />`;
  const hasOlder = value && (events.length > rows || value.next !== null);
  return html`<section class="events" aria-label=${title}>
    <div class="section-head">
      <h2>${title}</h2><${Choice} label="Which events" value=${level} options=${LEVELS} onChange=${setLevel} />
    </div>
    <div class="scroll" tabindex="0" role="group" aria-label="${title}, newest first">
      <ol>${shown.map(list)}</ol>
      ${error && !value && html`<${Problem} text=${error} />`}
      ${isSearching && html`<p class="none">Reading the log…</p>`}
      ${!isSearching && !error && !events.length && html`<p class="none">No such events</p>`}
      ${
        !isSearching &&
        hasOlder &&
        html`<button type="button" class="quiet older" onClick=${() => setRows(rows + MORE_ROWS)}>
        Older events
      </button>`
      }
    </div>
  </section>`;
}
