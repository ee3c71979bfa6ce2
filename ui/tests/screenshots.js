// Writes every view in both themes and at both widths: node tests/screenshots.js FOLDER [small|large]

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { large, sessions, small } from "./scenes.js";
import { launch, open, PHONE, Project, WIDE } from "./support.js";

const [folder, scene = "small"] = process.argv.slice(2);
const [gated, retried] = scene === "small" ? ["migrate", "cart"] : ["m400", "m126"];
const PLACES = {
  board: "",
  graph: "view=graph",
  timeline: "view=timeline",
  events: "view=events",
  agents: "view=agents",
  sessions: "view=sessions",
  monitor: "view=monitor",
  gate: `task=${gated}`,
  task: `task=${retried}`,
  replay: `at=${scene === "small" ? 30 : 900}`,
  projects: "view=projects",
};

const [project, browser] = [new Project(), await launch()];
try {
  await (scene === "small" ? small(project, 0.05) : large(project));
  sessions(project);
  const { page, faults } = await open(browser, (await project.serve("--control")).address);
  for (const [width, viewport] of Object.entries({ wide: WIDE, phone: PHONE })) {
    await page.setViewportSize(viewport);
    for (const [name, place] of Object.entries(PLACES)) {
      await page.goto(new URL(`/#${place}`, page.url()).href);
      await sleep(900);
      for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(folder, `${scene}-${width}-${colorScheme}-${name}.png`) });
      }
    }
  }
  console.log(faults.join("\n"));
} finally {
  await browser.close();
  await project.closeHome();
}
