// One project's screen: joins the feed, or a replay, to the parts that show it.

import { get, useLatest } from "../lib/api.js";
import { useFeed, useReplay } from "../lib/feed.js";
import { clock, grouped } from "../lib/format.js";
import { useListener, useMedia, useTicks, useVisible } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { hasEnded, pulseOf } from "../lib/looks.js";
import { go, href, route, slide } from "../lib/route.js";
import { Command, Empty, Powers, Problem } from "../parts/basics.js";
import { Goal } from "../parts/goal.js";
import { isShortcut, Masthead } from "../parts/masthead.js";
import { Needs, Notices } from "../parts/needs.js";
import { Scrubber } from "../parts/scrubber.js";
import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { Agents, Roster } from "./agents.js";
import { Board } from "./board.js";
import { Drawer } from "./drawer.js";
import { Events } from "./events.js";
import { Graph } from "./graph.js";
import { Sessions } from "./sessions.js";
import { Timeline } from "./timeline.js";

const VIEWS = [
  { key: "board", title: "Board", of: "tasks", View: Board },
  { key: "graph", title: "Graph", of: "tasks", View: Graph },
  { key: "timeline", title: "Timeline", of: "tasks", View: Timeline },
  { key: "events", title: "Events", of: "events", View: Events },
  { key: "agents", title: "Agents", of: "agents", View: Agents },
  { key: "sessions", title: "Sessions", of: "sessions", View: Sessions },
];
/** A browser allows a host six connections, so a hidden tab gives up its feed and only keeps its title true. */
const HIDDEN_REFRESH_S = 5;
const USUAL_PORT = "4317";

/** The tab says when a person is needed, even from the background.
 * @param {Summary["goal"] | (Head & { heartbeat_is_dead: boolean })} goal @param {boolean} isLost */
function useTab(goal, isLost) {
  const needs = goal ? goal.need_count + Number(goal.heartbeat_is_dead) : 0;
  const progress = goal && (hasEnded(goal) ? goal.status : `${grouped(goal.done)}/${grouped(goal.tasks)}`);
  const title = goal ? `${isLost ? "Offline · " : needs ? `(${needs}) ` : ""}${progress} · ${goal.title}` : "aos";
  useEffect(() => {
    document.title = title;
    document.querySelector("link[rel=icon]")?.setAttribute("href", needs ? "icon-attention.svg" : "icon.svg");
  }, [title]);
}

/** @param {{ frame: Frame }} props */
function Workspace({ frame }) {
  const { key, of, View } = VIEWS.find((view) => view.key === route.view) ?? VIEWS[0];
  const [filters, setFilters] = useState(/** @type {Record<string, string>} */ ({}));
  const search = useRef(/** @type {HTMLInputElement | null} */ (null));
  const hasRail = useMedia("(min-width: 1180px)") && of === "tasks";
  useListener(window, "keydown", (/** @type {KeyboardEvent} */ event) => {
    if (!isShortcut(event)) return;
    const view = VIEWS[Number(event.key) - 1];
    if (view) go({ view: view.key });
    if (event.key === "Escape") (route.task ? go : slide)(route.task ? { task: undefined } : { at: undefined });
    if (event.key === "/") {
      event.preventDefault();
      search.current?.focus();
    }
  });
  const filter = filters[of] ?? "";
  const type = () => setFilters({ ...filters, [of]: search.current?.value ?? "" });
  return html`<div class="workspace">
    <div class="stage">
      <div class="toolbar">
        <nav aria-label="Views">
          ${VIEWS.map((view) => html`<a href=${href({ view: view.key })} aria-current=${view.key === key && "page"}>${view.title}</a>`)}
        </nav>
        <input type="search" ref=${search} aria-label="Filter ${of}" placeholder="Filter ${of}" value=${filter} onInput=${type} />
      </div>
      <${Notices} frame=${frame} />
      ${
        of === "tasks" && !frame.cards.length
          ? html`<${Empty} title="No tasks yet"><${Command} text="aos add 'WHAT TO DO'" /><//>`
          : html`<${View} frame=${frame} filter=${filter} />`
      }
    </div>
    ${hasRail && html`<div class="rail"><${Roster} frame=${frame} /><${Events} frame=${frame} /></div>`}
  </div>`;
}

/** @param {{ feed: import("../lib/feed.js").Feed }} props */
function Blank({ feed: { blank, lostAt } }) {
  const { error } = useLatest(async () => lostAt && get("summary"), [lostAt]);
  if (blank?.error || error) {
    return html`<${Empty} title="This project cannot be read"><${Problem} text=${blank?.error ?? error} /><//>`;
  }
  if (!blank) return html`<p class="none">Reading the files…</p>`;
  return html`<${Empty} title="No goal yet">
    <p>Describe a goal in a plan and run it. This page follows by itself.</p><${Command} text="aos run plan.toml" />
  <//><${Sessions} />`;
}

/** @param {{ at: number, head: Head }} props */
function Lost({ at, head }) {
  const [tone, rest] = hasEnded(head) ? ["routine", "The goal had ended."] : ["bad", "This is the last that it sent."];
  return html`<div class="banner ${tone}" role="alert">
    <p><strong>Lost the server at ${clock(at)}.</strong> ${rest} The page reconnects once it runs again.</p>
    <${Command} text=${location.port === USUAL_PORT ? "aos serve" : `aos serve --port ${location.port}`} />
  </div>`;
}

/** @param {{ control: boolean, onConnect: () => void }} props */
export function Project({ control, onConnect }) {
  const seconds = useTicks(1000);
  const isVisible = useVisible();
  const feed = useFeed(isVisible);
  const live = feed.frame;
  const past = useReplay(route.at, live?.head.goal);
  const frame = (route.at !== undefined && live && past.value) || live;
  const isLost = feed.lostAt !== undefined;
  // A server that was started again knows nothing of our session.
  useEffect(() => feed.project && onConnect(), [feed.project]);

  const glance = useLatest(
    async () => (isVisible ? undefined : /** @type {Summary} */ (await get("summary")).goal),
    [isVisible || Math.floor(seconds / HIDDEN_REFRESH_S)],
  );
  const own = live && { ...live.head, heartbeat_is_dead: ["dead", "stopped"].includes(pulseOf(live).label) };
  useTab(glance.value ?? own, isVisible ? isLost : !!glance.error);

  return html`<${Powers.Provider} value=${{ control: control && !isLost, aos: feed.project?.aos ?? "aos", root: feed.project?.id }}>
    <${Masthead} project=${feed.project} head=${frame?.arrived && frame.head} />
    <main>
      ${isLost && live && html`<${Lost} at=${feed.lostAt} head=${live.head} />`}
      ${
        route.link === "spent" &&
        html`<p class="banner attention" role="alert">
        <strong>That link has been used, or is from an earlier server.</strong>${" "}
        This page is read-only. Start <code>aos serve --control</code> again for a new link.
      </p>`
      }
      ${
        frame
          ? html`<${Needs} frame=${frame} isLost=${isLost} /><${Goal} frame=${frame} /><${Workspace} frame=${frame} />`
          : html`<h1 class="unseen">aos</h1><${Blank} feed=${feed} />`
      }
    </main>
    ${frame && route.task !== undefined && html`<${Drawer} key=${route.task} id=${route.task} frame=${frame} />`}
    ${frame && live?.head.first_seq && html`<${Scrubber} live=${live.head} shown=${frame.head} error=${past.error} />`}
  <//>`;
}
