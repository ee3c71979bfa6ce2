// The "Needs you" list, with a control for each entry, and the notices.

import { nowOf } from "../lib/feed.js";
import { clock, escapeInvisible, grouped, plain, sentence } from "../lib/format.js";
import { html } from "../lib/html.js";
import { livenessOf } from "../lib/looks.js";
import { href } from "../lib/route.js";
import { useContext, useState } from "../vendor/hooks.js";
import { Access, Command, Icon, TaskLink, TextWithCode } from "./basics.js";
import { Action, Dialog, Pinned } from "./controls.js";

const SHOWN = 3;
const NOTICE_LIFE_MS = 24 * 3600 * 1000;

/** The dialogs for pending edits and for a proposed plan. Each is approved or rejected as a whole. */
const PENDING = {
  edits: {
    title: "Edits that wait for you",
    warning: "They were saved while a job was running, so an agent may have made them.",
    rejection: { label: "Discard them", command: "aos reject --edits" },
  },
  plan: {
    title: "A plan that waits for you",
    warning: "An agent wrote it. Its commands and checks will run as you.",
    rejection: {
      label: "Reject",
      command: "aos reject --plan 'WHY'",
      ask: { title: "Reject the plan", field: "Why? The planner is told.", confirm: "Reject" },
    },
  },
};

/** @param {{ kind: keyof typeof PENDING, latest: NonNullable<Head["held_edits"]> }} props */
function Pending({ kind, latest }) {
  const [isOpen, setOpen] = useState(false);
  const { title, warning, rejection } = PENDING[kind];
  /** @param {typeof latest} shown @param {boolean} isCurrent */
  const show = ({ lines, hash }, isCurrent) => html`<pre tabindex="0">${escapeInvisible(lines.join("\n"))}</pre>
    ${
      isCurrent &&
      html`<div class="buttons">
        <${Action} ...${rejection} request=${{ action: "reject", [kind]: true }} />
        <${Action} kind="primary" label="Approve" request=${{ action: "approve", [kind]: true, hash }}
          command="aos approve --${kind} --hash ${hash.slice(0, 12)}" />
      </div>`
    }`;
  return html`<button type="button" onClick=${() => setOpen(true)}>Review</button>
    ${
      isOpen &&
      html`<${Dialog} title=${title} onClose=${() => setOpen(false)}>
        <p class="dim">${warning}</p>
        <${Pinned} latest=${latest}>${show}<//>
      <//>`
    }`;
}

/** @param {{ asked: Question, command: string }} props */
function Answers({ asked: { task, text, recommended }, command }) {
  const { control } = useContext(Access);
  const ask = { title: `${task} asks`, detail: text, field: "Your answer", confirm: "Answer" };
  const accept = { ...ask, detail: `${text}\n\nRecommended: ${recommended}`, field: undefined, confirm: "Accept" };
  return html`<span class="buttons">
    ${
      control &&
      recommended &&
      html`<${Action} label="Accept the recommendation" ask=${accept}
        request=${{ action: "answer", task, text: recommended }} command=${command} />`
    }
    <${Action} label="Answer" ask=${ask} request=${{ action: "answer", task }} command=${command} />
  </span>`;
}

/** @param {{ need: Need, head: Head }} props */
function Remedy({ need: { kind, task, command }, head }) {
  const { control } = useContext(Access);
  if (kind === "edits" && head.held_edits) return html`<${Pending} kind=${kind} latest=${head.held_edits} />`;
  if (kind === "plan" && head.proposed_plan) return html`<${Pending} kind=${kind} latest=${head.proposed_plan} />`;
  if (control && task && kind === "approval") return html`<a class="button" href=${href({ task })}>Review</a>`;
  const asked = kind === "question" && head.questions.find((one) => one.task === task);
  if (asked) return html`<${Answers} asked=${asked} command=${command} />`;
  if (task && kind === "failure") {
    return html`<${Action} label="Retry" request=${{ action: "retry", task }} command=${command} />`;
  }
  if (command === "aos resume") {
    const label = kind === "paused" ? "Resume" : ["runtime", "branch"].includes(kind) ? "Try again" : "Check again";
    return html`<${Action} label=${label} request=${{ action: "resume" }} command=${command} />`;
  }
  return command && html`<${Command} text=${command} />`;
}

/** Problems of the heartbeat. The page adds these itself, since they depend on the current time. @param {Frame} frame @returns {Need[]} */
function heartbeatNeeds(frame) {
  const { label } = livenessOf(frame);
  const { last_error } = frame.head.heartbeat;
  const need = { kind: "heartbeat", task: null, command: "aos run" };
  if (label === "dead") return [{ ...need, text: "the heartbeat is dead, so nothing new will start" }];
  if (label === "stopped") return [{ ...need, text: "no heartbeat is running, so nothing new will start" }];
  return last_error ? [{ ...need, text: `the last tick failed: ${last_error}`, command: null }] : [];
}

/** @param {{ frame: Frame, isLost: boolean }} props */
export function Needs({ frame, isLost }) {
  const { head, arrived } = frame;
  const [showsAll, setShowsAll] = useState(false);
  // Only a live frame has a time of arrival. A replay offers no controls.
  const ofHeartbeat = arrived && !isLost ? heartbeatNeeds(frame) : [];
  const needs = [...ofHeartbeat, ...head.needs];
  const count = ofHeartbeat.length + head.need_count;
  const row = (/** @type {Need} */ need) => html`<li key=${`${need.kind} ${need.task ?? need.text}`}>
    <p title=${plain(need.text)}>
      ${need.task && html`<${TaskLink} id=${need.task} />`}
      <${TextWithCode} text=${need.task ? need.text.slice(need.task.length) : sentence(need.text)} />
    </p>
    ${arrived && html`<${Remedy} need=${need} head=${head} />`}
  </li>`;
  return html`<span class="visually-hidden" role="status">${count > 0 && `Needs you: ${count}`}</span>
    ${
      count > 0 &&
      html`<section class="needs" aria-label="Needs you">
      <div class="needs-title">
        <h2 class="attention"><${Icon} name="alert" />${arrived ? "Needs you" : "Needed you"}</h2>
        ${
          count > SHOWN &&
          html`<button type="button" class="link" onClick=${() => setShowsAll(!showsAll)}>
          ${showsAll ? "Fewer" : `${grouped(count - SHOWN)} more`}
        </button>`
        }
      </div>
      <ul>
        ${(showsAll ? needs : needs.slice(0, SHOWN)).map(row)}
        ${showsAll && count > needs.length && html`<li>The board has the other ${grouped(count - needs.length)}.</li>`}
      </ul>
    </section>`
    }`;
}

/** Cooldowns, warnings and recent notices, none of which needs a decision. @param {{ frame: Frame }} props */
export function Notices({ frame }) {
  const recent = frame.head.notices.filter(({ ts }) => nowOf(frame) - Date.parse(ts) < NOTICE_LIFE_MS);
  const cooldowns = frame.head.holds.filter(({ until }) => until).map(({ text }) => `Cooldown: ${text}`);
  const lines = [...cooldowns, ...frame.head.warnings, ...recent.map(({ ts, text }) => `${clock(ts)} ${text}`)].slice(
    0,
    SHOWN,
  );
  return (
    lines.length > 0 &&
    html`<ul class="notices" aria-label="Notices">
      ${lines.map((text) => html`<li><${TextWithCode} text=${sentence(text)} /></li>`)}
    </ul>`
  );
}
