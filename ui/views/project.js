// One project's screen: connects the live feed, or a replay, to the views.

import { get, useLatest } from "../lib/api.js";
import { useFeed, useReplay } from "../lib/feed.js";
import { clock, grouped } from "../lib/format.js";
import { useListener, useMedia, useTicks, useVisible } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { hasEnded, livenessOf } from "../lib/looks.js";
import { go, href, replaceRoute, route } from "../lib/route.js";
import { Access, Command, Empty, Problem } from "../parts/basics.js";
import { EventReplay } from "../parts/event-replay.js";
import { Goal } from "../parts/goal.js";
import { Needs, Notices } from "../parts/needs.js";
import { isShortcut, TopBar } from "../parts/topbar.js";
import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { AgentList, Agents } from "./agents.js";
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
/** Browsers allow six connections to a host, so a hidden tab closes its feed and polls only for its title. */
const HIDDEN_REFRESH_S = 5;
const USUAL_PORT = "4317";

/** Sets the tab's title and icon, which show when a person is needed.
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
  const hasSidebar = useMedia("(min-width: 1180px)") && of === "tasks";
  useListener(window, "keydown", (/** @type {KeyboardEvent} */ event) => {
    if (!isShortcut(event)) return;
    const view = VIEWS[Number(event.key) - 1];
    if (view) go({ view: view.key });
    if (event.key === "Escape") {
      if (route.task) go({ task: undefined });
      else replaceRoute({ at: undefined });
    }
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
    ${hasSidebar && html`<div class="sidebar"><${AgentList} frame=${frame} /><${Events} frame=${frame} /></div>`}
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
    <p>Describe a goal in a plan and run it. This page updates by itself.</p><${Command} text="aos run plan.toml" />
  <//><${Sessions} />`;
}

/** @param {{ at: number, head: Head }} props */
function Disconnected({ at, head }) {
  const [tone, rest] = hasEnded(head)
    ? ["routine", "The goal had ended."]
    : ["bad", "This is the last state that it sent."];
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
  // A restarted server has forgotten the control session, so check it on each connection.
  useEffect(() => feed.project && onConnect(), [feed.project]);

  const summary = useLatest(
    async () => (isVisible ? undefined : /** @type {Summary} */ (await get("summary")).goal),
    [isVisible || Math.floor(seconds / HIDDEN_REFRESH_S)],
  );
  const fromFeed = live && { ...live.head, heartbeat_is_dead: ["dead", "stopped"].includes(livenessOf(live).label) };
  useTab(summary.value ?? fromFeed, isVisible ? isLost : !!summary.error);

  return html`<${Access.Provider} value=${{ control: control && !isLost, aos: feed.project?.aos ?? "aos", root: feed.project?.id }}>
    <${TopBar} project=${feed.project} head=${frame?.arrived && frame.head} />
    <main>
      ${isLost && live && html`<${Disconnected} at=${feed.lostAt} head=${live.head} />`}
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
          : html`<h1 class="visually-hidden">aos</h1><${Blank} feed=${feed} />`
      }
    </main>
    ${frame && route.task !== undefined && html`<${Drawer} key=${route.task} id=${route.task} frame=${frame} />`}
    ${frame && live?.head.first_seq && html`<${EventReplay} live=${live.head} shown=${frame.head} error=${past.error} />`}
  <//>`;
}
