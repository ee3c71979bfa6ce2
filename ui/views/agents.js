// The agents: a short list for the sidebar, and a full table.

import { nowOf } from "../lib/feed.js";
import { costOf, elapsed, grouped, joined, span } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Badge, Empty, TaskLink } from "../parts/basics.js";
import { useMemo } from "../vendor/hooks.js";

/** @type {Record<string, Tone>} */
const TONES = { running: "busy", errored: "bad", stalled: "bad", unavailable: "attention" };

/** AOS-1 calls an agent idle while its runtime is on cooldown, so the page gives it a status of its own. @param {Frame} frame */
function agentsOf({ head }) {
  const unavailable = new Set(head.holds.flatMap(({ agents }) => agents));
  return head.agents.map((agent) => (unavailable.has(agent.id) ? { ...agent, status: "unavailable" } : agent));
}

/** @param {Frame} frame */
function useAttempts({ cards }) {
  return useMemo(
    () =>
      Map.groupBy(
        cards.flatMap((card) => card.spans ?? []),
        (one) => one.agent,
      ),
    [cards],
  );
}

/** @param {{ frame: Frame }} props */
export function AgentList({ frame }) {
  const attempts = useAttempts(frame);
  const agents = agentsOf(frame);
  const row = (/** @type {Agent} */ { id, status, current_task }) => {
    const open = attempts.get(id)?.find((one) => !one.end);
    return html`<li key=${id} class=${TONES[status] ?? "routine"}>
      <i class="dot" /><span class="name">${id}</span>
      <span class="doing">${current_task ? html`<${TaskLink} id=${current_task} />` : status}</span>
      <span class="dim">${open && elapsed(nowOf(frame) - open.start)}</span>
    </li>`;
  };
  const busy = agents.filter(({ status }) => status === "running").length;
  return (
    agents.length > 0 &&
    html`<section class="agent-list" aria-label="Agents">
      <div class="section-head"><h2>Agents</h2><span class="dim">${busy} of ${agents.length} at work</span></div>
      <ul class="scroll" tabindex="0" aria-label="Each agent">${agents.map(row)}</ul>
    </section>`
  );
}

/** @param {{ frame: Frame, filter: string }} props */
export function Agents({ frame, filter }) {
  const attempts = useAttempts(frame);
  const about = (/** @type {Agent} */ agent) => joined(agent.role, ...agent.capabilities);
  if (!frame.head.agents.length) {
    return html`<${Empty} title="No agents yet"><p>A worker is added when the first task without a command starts.</p><//>`;
  }
  const row = (/** @type {Agent} */ agent) => {
    const spans = attempts.get(agent.id) ?? [];
    const worked = spans.reduce((sum, { start, end = nowOf(frame) }) => sum + end - start, 0);
    return html`<tr key=${agent.id}>
      <th scope="row">${agent.id}<br /><span class="dim">${about(agent)}</span></th>
      <td><${Badge} look=${{ label: agent.status, tone: TONES[agent.status] ?? "routine" }} /></td>
      <td>${agent.current_task && html`<${TaskLink} id=${agent.current_task} />`}</td>
      <td class="number">${grouped(spans.length)}</td>
      <td class="number">${grouped(spans.filter((one) => one.failed).length)}</td>
      <td class="number">${span(worked)}</td>
      <td class="number">${costOf(spans)}</td>
    </tr>`;
  };
  const wanted = filter.trim().toLowerCase();
  const matching = agentsOf(frame).filter((agent) => `${agent.id} ${about(agent)}`.toLowerCase().includes(wanted));
  return html`<div class="panel scroll" tabindex="0" role="group" aria-label="Agents"><table>
    <thead><tr>
      ${["Agent", "Status", "Task"].map((name) => html`<th scope="col">${name}</th>`)}
      ${["Attempts", "Failed", "Worked", "Cost"].map((name) => html`<th scope="col" class="number">${name}</th>`)}
    </tr></thead>
    <tbody>${matching.map(row)}</tbody>
  </table></div>`;
}
