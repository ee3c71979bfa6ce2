// All of this user's projects, with those that need a person first.

import { get, useLatest } from "../lib/api.js";
import { grouped, joined, sentence } from "../lib/format.js";
import { useTicks } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { goalLook, hasEnded } from "../lib/looks.js";
import { href } from "../lib/route.js";
import { Badge, Bar, Empty, Icon, Problem, TextWithCode } from "../parts/basics.js";
import { TopBar } from "../parts/topbar.js";
import { useEffect } from "../vendor/hooks.js";

const REFRESH_MS = 700;

/** The lines that say why a project needs attention. @param {Summary} project */
function problems({ error, goal }) {
  if (!goal) return error ? [error] : [];
  const more = goal.need_count - goal.needs.length;
  return [
    ...(goal.heartbeat_is_dead ? ["No heartbeat is running"] : []),
    ...goal.needs.map((need) => (need.task ? need.text : sentence(need.text))),
    ...(more > 0 ? [`And ${grouped(more)} more`] : []),
  ];
}

/** @param {Summary} project */
const rank = (project) => (problems(project).length ? 0 : project.goal && !hasEnded(project.goal) ? 1 : 2);

/** @param {{ project: Summary }} props */
function ProjectCard({ project }) {
  const { id, name, folder, goal, error } = project;
  const done = goal && `${grouped(goal.done)} of ${grouped(goal.tasks)} done`;
  const unverified = goal?.unverified_count ?? 0;
  const lines = problems(project);
  return html`<li class="project panel">
    <div class="section-head">
      <h2><a href=${href({ project: id }, {})}>${name}</a></h2>
      <${Badge} look=${goal ? goalLook(goal) : error ? { label: "unreadable", tone: "bad" } : { label: "no goal", tone: "routine" }} />
    </div>
    <p class="dim folder">${folder}</p>
    ${
      goal &&
      html`<p class="project-goal">${goal.title}</p>
      <${Bar} label="Tasks" text=${done} max=${goal.tasks}
        parts=${[["good", goal.done - unverified], ["attention hatched", unverified], ["busy", goal.running]]} />
      <p class="dim">
        ${joined(done, goal.proven && `${grouped(goal.proven)} proven`, unverified && `${grouped(unverified)} unverified`, goal.cancelled && `${grouped(goal.cancelled)} cancelled`, goal.running && `${goal.running} running`, goal.budget[0]?.text)}
      </p>`
    }
    ${
      lines.length > 0 &&
      html`<ul class="problems attention">
      ${lines.map((text) => html`<li><${Icon} name="alert" /><p><${TextWithCode} text=${text} /></p></li>`)}
    </ul>`
    }
  </li>`;
}

export function Projects() {
  const load = () => /** @type {Promise<Summary[]>} */ (get("projects"));
  const { value, error } = useLatest(load, [useTicks(REFRESH_MS)]);
  useEffect(() => {
    document.title = "Projects · aos";
  }, []);
  const sorted = value?.toSorted((a, b) => rank(a) - rank(b));
  return html`<${TopBar} />
    <main class="projects">
      <h1>Projects</h1>
      ${error && html`<${Problem} text=${error} />`}
      ${
        sorted?.length === 0 &&
        html`<${Empty} title="No projects yet">
        <p>Run <code>aos init</code> in a project's folder, and it appears here.</p>
        <p><a class="link" href=${href({ view: "monitor" }, {})}>Your agents' sessions</a> show with or without one.</p>
      <//>`
      }
      <ul class="project-list">${sorted?.map((project) => html`<${ProjectCard} key=${project.id} project=${project} />`)}</ul>
    </main>`;
}
