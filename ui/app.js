// The page's entry point: one project, the overview of them all, or every agent's session.

import { get, takeKey, useLatest } from "./lib/api.js";
import { html } from "./lib/html.js";
import { useRoute } from "./lib/route.js";
import { Access } from "./parts/basics.js";
import { useState } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";
import { Project } from "./views/project.js";
import { Projects } from "./views/projects.js";
import { Monitor } from "./views/sessions.js";

function App() {
  const { view, project } = useRoute();
  const [connections, setConnections] = useState(0);
  const load = () => /** @type {Promise<{ control: boolean, home: string | null }>} */ (get("access"));
  const session = useLatest(load, [connections]).value;
  const control = session?.control ?? false;
  if (view === "monitor") return html`<${Access.Provider} value=${{ control, aos: "aos" }}><${Monitor} /><//>`;
  if (view === "projects" || (!project && session?.home === null)) {
    return html`<${Access.Provider} value=${{ control, aos: "aos" }}><${Projects} /><//>`;
  }
  return html`<${Project} key=${project} control=${control} onConnect=${() => setConnections((count) => count + 1)} />`;
}

await takeKey();
render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
