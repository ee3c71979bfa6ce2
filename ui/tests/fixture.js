// One browser for a file of tests, and for each test a project and pages that are cleared away after it.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, open, Project } from "./support.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {(address: string, options?: import("playwright-core").BrowserContextOptions) => Promise<Page>} Visit */

/** @type {import("playwright-core").Browser} */
let browser;
before(async () => {
  browser = await launch();
});
after(() => browser.close());

/** Also fails on a script error, or a request to anywhere but the server.
 * @param {string} name @param {(project: Project, visit: Visit) => Promise<void>} body */
export function story(name, body) {
  test(name, async () => {
    const project = new Project();
    /** @type {Awaited<ReturnType<typeof open>>[]} */
    const opened = [];
    try {
      await body(project, async (address, options) => {
        opened.push(await open(browser, address, options));
        return opened[opened.length - 1].page;
      });
      assert.deepEqual(
        opened.flatMap(({ faults }) => faults),
        [],
      );
    } finally {
      await Promise.all(opened.map(({ page }) => page.close()));
      await project.closeHome();
    }
  });
}

/** @param {Page} page @param {string} id @param {string} column */
export const card = (page, id, column) => page.locator(`[data-column=${column}] [data-task="${id}"]`);

/** @param {Page} page @param {string} selector @param {string} text */
export const sees = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/** @param {Page | import("playwright-core").Locator} within @param {string} name */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
