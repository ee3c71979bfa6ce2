// The event stream, newest first, filtered by the server.

import { get, useLatest } from "../lib/api.js";
import { clock, day, grouped } from "../lib/format.js";
import { html } from "../lib/html.js";
import { href } from "../lib/route.js";
import { Choice, Problem, TaskLink, TextWithCode } from "../parts/basics.js";
import { useEffect, useMemo, useState } from "../vendor/hooks.js";

const LEVELS = [
  ["notable", "Notable"],
  ["problems", "Problems"],
  ["all", "All"],
];
const FIRST_ROWS = 60;
const MORE_ROWS = 100;
/** To bound memory, the list is reloaded once it has this many more events than were asked for. */
const SPARE_ROWS = 300;

/** @typedef {EventPage & { key: string, offset: number }} Loaded The events loaded so far, all before `offset`. */

/**
 * Loads what is missing: the newest page, the events added since the last load, or one older page.
 * @param {Loaded | undefined} loaded @param {import("../lib/api.js").Query} query
 * @param {string} key @param {number} offset @param {number} rows @returns {Promise<Loaded>}
 */
async function read(loaded, query, key, offset, rows) {
  if (loaded?.key !== key || offset < loaded.offset || loaded.events.length > rows + SPARE_ROWS) {
    return { key, offset, ...(await get("events", { ...query, before: offset })) };
  }
  let { events, next } = loaded;
  if (offset > loaded.offset) {
    /** @type {EventPage} */
    const added = await get("events", { ...query, before: offset, after: loaded.offset });
    // More than a page was added, so the list starts again rather than have a gap.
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
      <p>${showsTask && task && html`<${TaskLink} id=${task} />`} <${TextWithCode} text=${text} /></p>
      ${title && html`<span class="about" title=${title}>${title}</span>`}
    </li>`;
}

/** @param {{ frame: Frame, filter?: string, task?: string, title?: string }} props */
export function Events({ frame: { head, cards, arrived }, filter, task, title = "Events" }) {
  // Only the full Events view has a filter and room for titles. The sidebar and the drawer do not.
  const isFullView = filter !== undefined;
  const [level, setLevel] = useState("notable");
  const [rows, setRows] = useState(FIRST_ROWS);
  const [steps, setSteps] = useState(0);
  const query = { level, task, text: filter?.trim() };
  const key = JSON.stringify([head.goal, query]);
  const { value, error } = useLatest(
    (/** @type {Loaded | undefined} */ loaded) => read(loaded, query, key, head.offset, rows),
    [key, head.offset, rows, steps],
  );
  const events = value?.events ?? [];
  const isSearching = !error && (!value || (events.length < rows && value.next !== null));
  useEffect(() => {
    // A change of `steps` makes `useLatest` load the next page.
    if (value && isSearching) setSteps(steps + 1);
  }, [value]);
  // Until the next page comes, a replay must hide the events after its position.
  const shown = events.filter(({ seq }) => arrived || (seq ?? 0) <= head.seq).slice(0, rows);
  const titles = useMemo(
    () => new Map(isFullView ? cards.map(({ id, title }) => [id, title]) : []),
    [isFullView && cards],
  );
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
      ${!isSearching && !error && !events.length && html`<p class="none">No matching events</p>`}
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
