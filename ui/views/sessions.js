// The tree of running agents: a page for all projects, and a view within one project.

import { get, useLatest } from "../lib/api.js";
import { clock, compact, counted, elapsed, grouped, sentence } from "../lib/format.js";
import { useListener, useTicks } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { href, replaceRoute, route } from "../lib/route.js";
import { Access, Badge, Command, Empty, Icon, Problem } from "../parts/basics.js";
import { SessionReplay } from "../parts/session-replay.js";
import { isShortcut, TopBar } from "../parts/topbar.js";
import { useContext, useEffect, useRef, useState } from "../vendor/hooks.js";

const REFRESH_MS = 700;
const TOOLS_SHOWN = 5;

/** @type {Record<AgentNode["state"], Tone>} */
const TONES = { errored: "bad", stuck: "bad", waiting: "attention", working: "busy", idle: "plain", ended: "routine" };
/** @type {Record<ToolUse["outcome"], [Tone, string]>} */
const OUTCOMES = {
  running: ["busy", "running"],
  done: ["routine", ""],
  failed: ["bad", "failed"],
  denied: ["attention", "cancelled"],
};

/** The tree now, or as it was `at` a time. @param {string | undefined} at */
function useSessions(at) {
  const ticks = useTicks(REFRESH_MS);
  return useLatest(() => /** @type {Promise<SessionTree>} */ (get("sessions", { at })), [at ?? ticks]);
}

/** @param {AgentNode[]} nodes @returns {AgentNode[]} */
const allNodes = (nodes) => nodes.flatMap((node) => [node, ...allNodes(node.children)]);

/** The nodes that match, with their ancestors. @param {AgentNode[]} nodes @param {string[]} words
 * @returns {AgentNode[]} */
function matching(nodes, words) {
  return nodes.flatMap((node) => {
    const tools = node.tools.map((tool) => `${tool.name} ${tool.subject ?? ""}`);
    const about = [node.name, node.title, node.state, node.model, ...tools, ...node.flags.map((flag) => flag.text)];
    if (words.every((word) => about.join(" ").toLowerCase().includes(word))) return [node];
    const children = matching(node.children, words);
    return children.length ? [{ ...node, children }] : [];
  });
}

/** @param {{ tool: ToolUse }} props */
function Tool({ tool: { name, subject, outcome } }) {
  const [tone, icon] = OUTCOMES[outcome];
  return html`<li class="tool ${tone}" title=${outcome}>
    ${icon && html`<${Icon} name=${icon} /><span class="visually-hidden">${outcome}</span>`}
    <span>${name}${subject && html` <bdi>${subject}</bdi>`}</span>
  </li>`;
}

/** @param {{ node: AgentNode, link: (task: string) => string | undefined }} props */
function TreeNode({ node, link }) {
  const address = node.task === null ? undefined : link(node.task);
  const more = node.tool_count - Math.min(TOOLS_SHOWN, node.tools.length);
  const name = address
    ? html`<a class="task-link" href=${address}>${node.name}</a>`
    : html`<strong>${node.name}</strong>`;
  return html`<li data-agent=${node.id} data-state=${node.state}>
    <div class="agent">
      <p class="who">
        <${Badge} look=${{ label: node.state, tone: TONES[node.state] }} />
        <span>${name} ${node.title && html`<bdi class="dim">${node.title}</bdi>`}</span>
      </p>
      <p class="figures dim">
        <span>${node.model?.replace(/^claude-/, "")}</span>
        <span title=${node.tokens === null ? undefined : `${grouped(node.tokens)} tokens`}>
          ${node.tokens !== null && `${compact(node.tokens)} tokens`}
        </span>
        <span>${elapsed(node.run_s * 1000)}</span>
      </p>
      ${node.flags.map(
        (flag) => html`<p class="flag ${["errored", "stuck"].includes(flag.kind) ? "bad" : "attention"}">
          <${Icon} name="alert" /><span><bdi>${sentence(flag.text)}</bdi> <span class="dim">· ${clock(flag.since)}</span></span>
        </p>`,
      )}
      ${
        node.tools.length > 0 &&
        html`<ul class="tools" aria-label="Recent tools, the latest first">
        ${node.tools.slice(0, TOOLS_SHOWN).map((tool) => html`<${Tool} tool=${tool} />`)}
        ${more > 0 && html`<li class="dim small">${grouped(more)} earlier</li>`}
      </ul>`
      }
      ${node.activity && html`<p class="tools dim"><bdi>${node.activity}</bdi></p>`}
    </div>
    ${node.children.length > 0 && html`<${Tree} nodes=${node.children} link=${link} />`}
  </li>`;
}

/** @param {{ nodes: AgentNode[], link: (task: string) => string | undefined }} props */
const Tree = ({ nodes, link }) =>
  html`<ul class="tree">${nodes.map((node) => html`<${TreeNode} key=${node.id} node=${node} link=${link} />`)}</ul>`;

/** @param {{ tree?: SessionTree, error?: string }} props */
const Problems = ({ tree, error }) =>
  [...(error ? [error] : []), ...(tree?.problems ?? [])].map((text) => html`<${Problem} text=${text} />`);

/** @param {{ tree: SessionTree, filter: string, isPast: boolean }} props */
function NoSessions({ tree, filter, isPast }) {
  if (filter.trim()) return html`<p class="none">No agent matches.</p>`;
  return html`<${Empty} title=${isPast ? "No session was open then" : "No agent is at work"}>
    ${!tree.span && html`<p>Your own Claude Code sessions show here after</p><${Command} text="aos integrate claude" />`}
  <//>`;
}

const wordsOf = (/** @type {string} */ filter) => filter.toLowerCase().split(/\s+/).filter(Boolean);

/** This project's agents, at the moment that the page shows. `frame` is missing if the project has no goal.
 * @param {{ frame?: Frame, filter?: string }} props */
export function Sessions({ frame, filter = "" }) {
  const { root } = useContext(Access);
  const at = frame && !frame.arrived ? frame.head.as_of : undefined;
  const { value: tree, error } = useSessions(at);
  const nodes = matching(tree?.projects.find((project) => project.root === root)?.agents ?? [], wordsOf(filter));
  const link = (/** @type {string} */ task) => frame && href({ task });
  return html`<${Problems} tree=${tree} error=${error} />
    ${
      nodes.length > 0
        ? html`<div class="panel scroll agents" tabindex="0" role="group" aria-label="Sessions"><${Tree} nodes=${nodes} link=${link} /></div>`
        : frame && tree && html`<${NoSessions} tree=${tree} filter=${filter} isPast=${at !== undefined} />`
    }`;
}

/** @param {{ project: ProjectSessions }} props */
function ProjectTree({ project: { name, folder, root, goal, agents } }) {
  const link = (/** @type {string} */ task) => (root ? href({ project: root, task }, {}) : undefined);
  return html`<section class="panel agents">
    <div class="agents-head">
      <h2>${root ? html`<a class="link" href=${href({ project: root }, {})}>${name}</a>` : name}</h2>
      <bdi class="dim">${goal ?? folder}</bdi>
    </div>
    <${Tree} nodes=${agents} link=${link} />
  </section>`;
}

export function Monitor() {
  const { value: tree, error } = useSessions(route.when);
  const [filter, setFilter] = useState("");
  const search = useRef(/** @type {HTMLInputElement | null} */ (null));
  useListener(window, "keydown", (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape" && isShortcut(event)) replaceRoute({ when: undefined });
    if (event.key === "/" && isShortcut(event)) {
      event.preventDefault();
      search.current?.focus();
    }
  });
  const all = allNodes(tree?.projects.flatMap((project) => project.agents) ?? []);
  const flagged = all.filter((node) => node.flags.length).length;
  // An attempt that has sessions is counted through them.
  const working = all.filter((node) => node.state === "working" && (node.kind !== "attempt" || !node.children.length));
  const isPast = route.when !== undefined;
  const needs = isPast || error ? 0 : flagged;
  useEffect(() => {
    document.title = `${error ? "Offline · " : needs ? `(${needs}) ` : ""}Sessions · aos`;
    document.querySelector("link[rel=icon]")?.setAttribute("href", needs ? "icon-attention.svg" : "icon.svg");
  }, [needs, error]);
  const shown = (tree?.projects ?? [])
    .map((project) => {
      const words = wordsOf(filter).filter((word) => !project.name.toLowerCase().includes(word));
      return { ...project, agents: matching(project.agents, words) };
    })
    .filter((project) => project.agents.length);
  return html`<${TopBar} />
    <main class="monitor" tabindex="0">
      <div class="monitor-head">
        <h1>Sessions</h1>
        <p class="dim grow">${all.length > 0 && `${counted(working.length, "agent")} at work, ${flagged} flagged`}</p>
        <input type="search" ref=${search} aria-label="Filter sessions" placeholder="Filter sessions" value=${filter}
          onInput=${() => setFilter(search.current?.value ?? "")} />
      </div>
      <${Problems} tree=${tree} error=${error} />
      ${shown.map((project) => html`<${ProjectTree} key=${project.folder} project=${project} />`)}
      ${tree && !shown.length && html`<${NoSessions} tree=${tree} filter=${filter} isPast=${isPast} />`}
    </main>
    ${tree?.span && html`<${SessionReplay} span=${tree.span} steps=${tree.steps} shown=${tree.as_of} />`}`;
}
