// A task's changes, as a patch.

import { get, useLatest } from "../lib/api.js";
import { escapeInvisible } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Command, Problem } from "../parts/basics.js";
import { useState } from "../vendor/hooks.js";

/** @type {Record<string, string>} */
const LINE_KINDS = { "+": "added", "-": "removed", "@": "hunk" };
/** How each line of git's diff header is shown beside the file's name. The first match is used.
 * @type {[RegExp, string][]} */
const FACTS = [
  [/^(diff --git|index|---|\+\+\+|similarity index|rename to|old mode) .*/s, ""],
  [/^new file mode 100644$/, "new"],
  [/^new file mode 100755$/, "new, executable"],
  [/^new file mode 120000$/, "new symbolic link"],
  [/^deleted file .*/, "deleted"],
  [/^new mode 100755$/, "now executable"],
  [/^new mode 100644$/, "no longer executable"],
  [/^rename from /, "renamed from "],
  [/^Binary files .*/s, "binary"],
];

/** @param {string} line */
function fact(line) {
  const found = FACTS.find(([pattern]) => pattern.test(line));
  return found ? line.replace(...found) : line;
}

/** @param {string} text One file's part of a patch. */
function file(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const hunks = firstHunk < 0 ? [] : lines.splice(firstHunk);
  const renamed = lines.find((line) => line.startsWith("rename to "))?.replace("rename to ", "");
  const name = renamed ?? lines[0].match(/^diff --git a\/(.*) b\/\1$/)?.[1] ?? lines[0].replace("diff --git ", "");
  const facts = lines.map(fact).filter(Boolean);
  const heading = html`<code>${escapeInvisible(name)}</code> <span class="dim">${escapeInvisible(facts.join(" · "))}</span>`;
  if (hunks.length === 0) return html`<p class="patch">${heading}</p>`;
  return html`<details class="patch" open>
    <summary>${heading}</summary>
    <pre tabindex="0">${hunks.map((line) => html`<span class=${LINE_KINDS[line[0]]}>${`${escapeInvisible(line)}\n`}</span>`)}</pre>
  </details>`;
}

/** @param {{ diff: Diff }} props */
export function Patch({ diff: { text, rest } }) {
  if (!text) return html`<p class="dim">No changes.</p>`;
  return html`${text.split(/(?<=\n)(?=diff --git )/).map(file)}
    ${rest && html`<p class="attention small">This is only the beginning. For all of it:</p><${Command} text=${rest} />`}`;
}

/** @param {{ task: string, rev: number }} props */
function Loaded({ task, rev }) {
  const { value, error } = useLatest(() => /** @type {Promise<Diff>} */ (get("diff", { task })), [task, rev]);
  return html`<h3>Its changes</h3>${error ? html`<${Problem} text=${error} />` : value && html`<${Patch} diff=${value} />`}`;
}

/** Loaded only on request, since it runs git. @param {{ task: string, rev: number }} props */
export function Changes(props) {
  const [isOpen, setOpen] = useState(false);
  if (isOpen) return html`<${Loaded} ...${props} />`;
  return html`<button type="button" class="link" onClick=${() => setOpen(true)}>Show its changes</button>`;
}
