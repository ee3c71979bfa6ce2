// The tasks by status. Each lane draws only the cards that are in sight.

import { nowOf } from "../lib/feed.js";
import { costOf, elapsed, grouped, joined, plain, sentence, span } from "../lib/format.js";
import { useSize } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { lookOf, matcher } from "../lib/looks.js";
import { href, route } from "../lib/route.js";
import { Icon } from "../parts/basics.js";
import { useMemo, useState } from "../vendor/hooks.js";

/** A card's height in the style sheet, with its gap. */
const ROW = 80;
const SPARE_ROWS = 4;

const LANES = [
  { key: "waiting", title: "Waiting", none: "Nothing is waiting" },
  { key: "running", title: "Running", none: "Nothing is running" },
  { key: "needs", title: "Needs you", none: "Nothing needs you" },
  { key: "done", title: "Done", none: "Nothing is done yet" },
  { key: "cancelled", title: "Cancelled", none: "" },
];

/** @param {Card[]} cards @param {string} filter */
function sortIntoLanes(cards, filter) {
  const lanes = Object.fromEntries(LANES.map(({ key }) => [key, /** @type {Card[]} */ ([])]));
  for (const card of cards.filter(matcher(filter))) lanes[lookOf(card).lane].push(card);
  const distance = (/** @type {Card} */ card) => (card.status === "pending" ? 1 + card.wave : 0);
  lanes.waiting.sort((a, b) => distance(a) - distance(b));
  lanes.done.sort((a, b) => b.rev - a.rev);
  return lanes;
}

/** @param {{ card: Card, frame: Frame }} props */
function TaskCard({ card, frame }) {
  const { label, tone, icon } = lookOf(card);
  const spans = card.spans ?? [];
  const last = spans.at(-1);
  const took = spans.reduce((sum, one) => sum + (one.end ?? one.start) - one.start, 0);
  const time = last && (last.end ? span(took) : elapsed(nowOf(frame) - last.start));
  const job = frame.head.running.find(({ owner }) => owner.task === card.id);
  const line = card.reason
    ? plain(sentence(card.reason))
    : joined(last && (last.agent ?? "command"), spans.length > 1 && `attempt ${spans.length}`, job?.activity);
  return html`<a class="card ${tone} ${icon}" href=${href({ task: card.id })} data-task=${card.id}
    aria-current=${route.task === card.id ? "true" : undefined}>
    <span class="card-top">
      <${Icon} name=${icon} /><span class="title" title=${card.title}>${card.title}</span>
    </span>
    <span class="card-line" title=${line}>${line}</span>
    <span class="card-foot">
      <span class="state">${label}</span><span class="id">${card.id}</span><span>${joined(time, costOf(spans))}</span>
    </span>
  </a>`;
}

/** @param {{ lane: typeof LANES[number], cards: Card[], frame: Frame, filter: string }} props */
function Lane({ lane, cards, frame, filter }) {
  const { ref, height } = useSize();
  const [top, setTop] = useState(0);
  const fits = Math.ceil(height / ROW);
  const first = Math.max(0, Math.min(Math.floor(top / ROW), cards.length - fits) - SPARE_ROWS);
  const inSight = cards.slice(first, first + fits + 2 * SPARE_ROWS);
  return html`<section class="lane ${cards.length ? "" : "vacant"}" data-lane=${lane.key}>
    <h2>${lane.title} <span class="count">${grouped(cards.length)}</span></h2>
    <div class="lane-cards" ref=${ref} onScroll=${() => setTop(ref.current?.scrollTop ?? 0)}>
      <ul style=${{ height: `${cards.length * ROW}px` }}>
        ${inSight.map(
          (card, n) => html`<li key=${card.id} style=${{ top: `${(first + n) * ROW}px` }}
            aria-posinset=${first + n + 1} aria-setsize=${cards.length}><${TaskCard} card=${card} frame=${frame} /></li>`,
        )}
      </ul>
      ${!cards.length && html`<p class="none">${filter ? "No match" : lane.none}</p>`}
    </div>
  </section>`;
}

/** Arrow keys go to the next card of the lane, or to the nearest card of the next lane that has any.
 * @param {KeyboardEvent} event */
function moveFocus(event) {
  const board = /** @type {HTMLElement} */ (event.currentTarget);
  const card = /** @type {HTMLElement} */ (event.target);
  if (!event.key.startsWith("Arrow") || event.altKey || !card.matches(".card")) return;
  event.preventDefault();
  const lanes = [...board.querySelectorAll(".lane:not(.vacant)")].map((lane) => [...lane.querySelectorAll("a")]);
  const lane = lanes.findIndex((cards) => cards.some((other) => other === card));
  const step = event.key === "ArrowDown" || event.key === "ArrowRight" ? 1 : -1;
  const gap = (/** @type {Element} */ other) =>
    Math.abs(other.getBoundingClientRect().y - card.getBoundingClientRect().y);
  const next = ["ArrowUp", "ArrowDown"].includes(event.key)
    ? lanes[lane][lanes[lane].indexOf(/** @type {HTMLAnchorElement} */ (card)) + step]
    : lanes[lane + step]?.toSorted((a, b) => gap(a) - gap(b))[0];
  next?.focus();
}

/** @param {{ frame: Frame, filter: string }} props */
export function Board({ frame, filter }) {
  const lanes = useMemo(() => sortIntoLanes(frame.cards, filter), [frame.cards, filter]);
  return html`<div class="board" onKeyDown=${moveFocus}>
    ${LANES.filter((lane) => lane.none || lanes[lane.key].length).map(
      (lane) => html`<${Lane} key=${lane.key} lane=${lane} cards=${lanes[lane.key]} frame=${frame} filter=${filter} />`,
    )}
  </div>`;
}
