// WCAG 2.2 AA as far as axe can tell, for every view in both themes and at both widths.

import assert from "node:assert/strict";
import axe from "axe-core";
import { press, story } from "./fixture.js";
import { sessions, small } from "./scenes.js";
import { PHONE, WIDE } from "./support.js";

/** Each address, with something that shows that it has been drawn. */
const PLACES = {
  "view=graph": ".path a",
  "view=timeline": ".spend",
  "view=events": ".stage .event",
  "view=agents": "tbody",
  "view=sessions": ".stage .flag",
  "view=monitor": ".monitor .flag",
  "view=projects": ".project",
  "task=migrate": ".gate",
  "task=cart": ".failure",
  "task=admin": ".output",
  "at=20": ".past",
  "view=board": ".card.unverified",
};

story("no view breaks an accessibility rule or overflows its width", async (project, visit) => {
  await small(project);
  sessions(project);
  const page = await visit((await project.serve("--control")).address);
  await page.evaluate(axe.source);
  /** @type {string[]} */
  const broken = [];
  const check = async (/** @type {string} */ place) => {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.emulateMedia({ colorScheme });
      /** @type {axe.AxeResults} */
      const { violations } = await page.evaluate("axe.run({ rules: { 'target-size': { enabled: true } } })");
      const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id} at ${node.target}`));
      broken.push(...found.map((fault) => `${place}, ${colorScheme}: ${fault}`));
    }
    if (await page.locator("main").evaluate((main) => main.scrollWidth > main.clientWidth))
      broken.push(`${place} overflows`);
  };
  for (const viewport of [WIDE, PHONE]) {
    await page.setViewportSize(viewport);
    for (const [place, drawn] of Object.entries(PLACES)) {
      await page.goto(new URL(`/#${place}`, page.url()).href);
      await page.locator(drawn).first().waitFor();
      await check(`${place}, ${viewport.width}px`);
    }
    await press(page, "Note");
    await check(`a dialog, ${viewport.width}px`);
    await press(page, "Close");
  }
  assert.deepEqual(broken, []);
});
