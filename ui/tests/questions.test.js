// Open questions are listed together, and are answered from the page.

import assert from "node:assert/strict";
import { card, press, sees, story } from "./fixture.js";

const TASKS = `
[tasks.store]
kind = "decision"
title = "Which <b>store</b>?"
recommended = "SQLite"
[tasks.cart]
command = """grep -q 'answered: [T]wo' "$AOS_TASK_PROMPT_FILE" || aos ask 'Do coupons stack?' --recommended No"""
`;

story("a decision and an agent's question are both answered from the page", async (project, visit) => {
  project.plan(TASKS).start("run");
  const page = await visit((await project.serve("--control")).address);
  const [dialog, row] = [
    page.getByRole("dialog"),
    (/** @type {string} */ text) => page.locator(".needs li", { hasText: text }),
  ];
  await sees(page, ".needs", "asks: Which <b>store</b>? (recommended: SQLite)");
  await sees(page, ".needs", "asks: Do coupons stack?");

  await press(row("store"), "Accept the recommendation");
  await press(dialog, "Accept");
  await card(page, "store", "done").waitFor();
  await press(row("coupons"), "Answer");
  await dialog.getByRole("textbox").fill("Two at most");
  await press(dialog, "Answer");
  await sees(page, ".goal .badge", "achieved");
  assert.equal(project.state().tasks[0].result, "SQLite");
  await card(page, "cart", "done").click();
  await sees(page, ".drawer .facts", "→ Two at most");
});
