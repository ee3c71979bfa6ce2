// Controls. A browser with the control session gets a button, and any other gets the command to type.

import { control } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useContext, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Access, Command, IconButton, Problem } from "./basics.js";

/** @param {{ title: string, onClose: () => void, children?: Children }} props */
export function Dialog({ title, onClose, children }) {
  const ref = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector("textarea")?.focus();
    return () => dialog?.close();
  }, []);
  return html`<dialog ref=${ref} aria-label=${title} onCancel=${onClose}>
    <div class="dialog-head"><h2>${title}</h2><${IconButton} icon="close" label="Close" onClick=${onClose} /></div>
    ${children}
  </dialog>`;
}

/**
 * @typedef {object} ActionProps
 * @property {string} label
 * @property {Control} request
 * @property {string} command The equivalent terminal command.
 * @property {{ title: string, detail?: string, field?: string, confirm: string }} [ask] A dialog to show first.
 * @property {string} [kind] The button's class.
 * @property {boolean} [alwaysButton] On a read-only page, shows a button that reveals the command.
 * @property {() => void} [onRefused]
 */

/** @param {ActionProps} props */
export function Action({ label, request, command, ask, kind = "", alwaysButton, onRefused }) {
  const access = useContext(Access);
  const [state, setState] = useState(/** @type {{ open?: boolean, busy?: boolean, error?: string }} */ ({}));
  if (!access.control && !alwaysButton) return html`<${Command} text=${command} />`;

  const send = async (/** @type {string | undefined} */ text) => {
    if (state.busy) return;
    setState({ open: state.open, busy: true });
    try {
      await control({ ...request, text: text ?? request.text });
      setState({});
    } catch (error) {
      setState({ open: true, error: /** @type {Error} */ (error).message });
      onRefused?.();
    }
  };
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    send(/** @type {HTMLFormElement} */ (event.target).querySelector("textarea")?.value);
  };
  const close = () => setState({});
  const press = () => (ask || !access.control ? setState({ open: true }) : send(undefined));
  const problem = state.error && html`<${Problem} text=${state.error} />`;
  const question =
    ask &&
    html`<form onSubmit=${submit}>
    ${ask.detail && html`<p class="dim detail">${ask.detail}</p>`}
    ${ask.field && html`<label>${ask.field}<textarea rows="3" required /></label>`}
    ${problem}
    <div class="buttons">
      <button type="button" onClick=${close}>Back</button>
      <button type="submit" class=${kind.includes("danger") ? "danger" : "primary"} aria-busy=${!!state.busy}>
        ${ask.confirm}
      </button>
    </div>
  </form>`;
  const readOnly = html`<p class="dim">This page is read-only. In the project's folder, type:</p>
    <${Command} text=${command} />
    <p class="dim">To get working buttons here, start the dashboard with <code>aos serve --open</code>.</p>`;
  return html`<button type="button" class=${kind} aria-busy=${!!state.busy} onClick=${press}>${label}</button>
    ${
      state.open &&
      html`<${Dialog} title=${ask?.title ?? label} onClose=${close}>
      ${access.control ? question || problem : readOnly}
    <//>`
    }`;
}

/**
 * Keeps showing the first version of an approval, so that it cannot change just before the click.
 * @template {{ hash: string }} T
 * @param {{ latest: T, children: (shown: T, isCurrent: boolean) => Children }} props
 */
export function Pinned({ latest, children }) {
  const [shown, setShown] = useState(latest);
  const isCurrent = shown.hash === latest.hash;
  return html`${
    !isCurrent &&
    html`<p class="problem changed" role="alert">
      This has changed since it was shown.
      <button type="button" onClick=${() => setShown(latest)}>Show it as it is now</button>
    </p>`
  }
    ${children(shown, isCurrent)}`;
}
