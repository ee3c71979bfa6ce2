// The goal's branch, and the diff beside Approve.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { card, press, sees, story } from "./fixture.js";

const TEST = "def test_total():\n    assert total() == 3\n\ndef test_tax():\n    assert tax() == 1\n";
const TASKS = `
[tasks.retune]
command = "sed -i 's/== 3/== 4/' test_cart.py"
[tasks.cheat]
command = "sed -i '/tax/d' test_cart.py; echo '<img src=x onerror=alert(1)>' >page.html; mv old new"
depends_on = ["retune"]
`;

story("a weakened test shows its diff beside Approve, and the branch its merge command", async (project, visit) => {
  project.plan(TASKS, { workspace: "worktree" }).write("test_cart.py", TEST);
  project.write("old", "The same\n");
  const commit = "git init -q && git add -A && git -c user.name=T -c user.email=t@example.com commit -qm Start";
  execFileSync("sh", ["-c", commit], project.options);
  project.start("run");
  const page = await visit((await project.serve("--control")).address);
  await sees(page, ".branch", "1 task merged on");
  await sees(page, ".branch .command", "git merge aos/a-goal-");

  await page.locator(".branch").getByRole("link", { name: "retune" }).click();
  await press(page, "Show its changes");
  await sees(page, ".patch .added", "assert total() == 4");
  await page.keyboard.press("Escape");

  await card(page, "cheat", "needs").click();
  await sees(page, ".gate .facts", "test_tax");
  await sees(page, ".gate .patch .removed", "assert tax() == 1");
  await sees(page, ".gate .patch .added", "<img src=x onerror=alert(1)>");
  await sees(page, ".gate .patch", "new renamed from old");
  assert.equal(await page.locator(".gate img").count(), 0);
  await press(page, "Approve");
  await sees(page, ".goal .badge", "achieved");
  await sees(page, ".branch", "2 tasks merged on");
});
