// The tree of sessions: live, with no goal, under our tasks, and in replay.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { press, sees, story } from "./fixture.js";
import { until } from "./support.js";

/** @param {import("playwright-core").Page} page @param {string} id @param {string} state */
const agent = (page, id, state) => page.locator(`[data-agent="${id}"][data-state=${state}]`);
const NPM = { tool_name: "Bash", tool_use_id: "t1", tool_input: { command: "npm test" }, model: "claude-opus-5" };

story("with no goal, sessions come, are flagged and go, with no reload", async (project, visit) => {
  project.aos("init");
  const page = await visit((await project.serve()).address);
  await sees(page, ".empty", "No goal yet");
  project.hook("s1", "PreToolUse", NPM);
  await sees(page, ".agents .tool", "Bash npm");
  await page.getByRole("link", { name: "All sessions" }).click();

  project.transcript("s1", 1_234_000);
  project.hook("s1", "SubagentStart", { agent_id: "a1", agent_type: "Explore" });
  await agent(page, "s1", "working").locator("[data-agent=a1]").waitFor();
  await sees(page, ".figures", "1.2M tokens");
  project.hook("s1", "PermissionRequest");
  await sees(page, "[data-state=waiting] .flag", "Waits for permission to use Bash npm");
  await sees(page, ".to-sessions .badge", "1");
  await until("the tab says so", async () => (await page.title()).startsWith("(1)"));

  const file = { tool_name: "Write", tool_input: { file_path: "/work/<img src=x onerror=alert(1)>" } };
  for (const id of ["s2", "s3"]) project.hook(id, "PostToolUse", { ...file, cwd: "/work/<b>api" });
  await sees(page, "[data-agent=s2] .flag", "<img src=x onerror=alert(1)>, as does session s3");
  await page.keyboard.press("/");
  await page.keyboard.type("explore");
  await page.locator("[data-agent=s2]").waitFor({ state: "detached" });
  project.hook("s1", "SessionEnd");
  await agent(page, "a1", "ended").waitFor();

  project.monitorSettings({ stuck_after: 5 });
  await sees(page, ".problem", "monitor.json");
});

story("replay steps and drags through what the sessions did", async (project, visit) => {
  project.aos("init");
  const page = await visit(`${(await project.serve()).address}#view=monitor`);
  await sees(page, ".empty", "aos integrate claude");
  project.hook("s1", "SessionStart");
  project.hook("s1", "StopFailure", { error: "rate_limit" });
  project.hook("s1", "PreToolUse", NPM);
  await agent(page, "s1", "working").waitFor();
  await press(page, "One step back");
  await sees(page, ".past", "Replay");
  await until("the step is drawn", async () => {
    const shown = await page.locator(".replay-bar").getAttribute("data-shown");
    return new URLSearchParams(new URL(page.url()).hash).get("when") === shown;
  });
  await page.keyboard.press("[");
  await sees(page, "[data-state=errored] .flag", "rate limit");
  await page.getByRole("slider").press("Home");
  await agent(page, "s1", "idle").waitFor();
  await press(page, "Back to now");
  await agent(page, "s1", "working").waitFor();
});

story(
  "an attempt's session stands under its task, which opens, and follows the goal's replay",
  async (project, visit) => {
    const event = join(project.home, "event.json");
    writeFileSync(event, JSON.stringify({ session_id: "s1", cwd: "/", hook_event_name: "PreToolUse", ...NPM }));
    const config = { dispatch_command: `aos hook <${event}; until [ -e go ]; do sleep 0.1; done` };
    project.plan('[tasks.cart]\ntitle = "Apply coupons"', config).start("run");
    const page = await visit((await project.serve()).address);
    await page.getByRole("link", { name: "Sessions", exact: true }).click();
    await sees(page, ".stage .tree .tree .tool", "Bash npm");
    await sees(page, ".stage .who", "Apply coupons");
    await page.getByRole("link", { name: "task cart, attempt 1" }).click();
    await sees(page, ".drawer", "Apply coupons");
    await page.keyboard.press("Escape");

    await page.getByRole("slider").press("Home");
    await sees(page, ".empty", "No session was open then");
    assert.equal(await page.locator(".tree").count(), 0);
    project.write("go");
  },
);
