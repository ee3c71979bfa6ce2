// Takes the README's picture of a goal in worktrees: node tests/picture.js ../docs/dashboard.png
// The agent is a script that reports made-up costs.

import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { launch, open, Project, until } from "./support.js";

const AGENT = `
case $AOS_TASK_ID-$AOS_ATTEMPT in
  model-1) usd=1.24 tokens=412000 doing="Writing the migration" seconds=9 ;;
  cart-1) usd=1.87 tokens=655000 doing="Editing total.js" seconds=8 ;;
  cart-2) usd=0.62 tokens=238000 doing="Fixing the rounding" seconds=5 ;;
  docs-1) usd=0.31 tokens=96000 doing="Editing help/coupons.md" seconds=6 ;;
  admin-1) usd=2.05 tokens=781000 doing="Running the form tests" seconds=300 ;;
  checkout-1) usd=0.48 tokens=152000 doing="Editing CouponField.jsx" seconds=300 ;;
esac
aos progress "$doing" --usd $usd --tokens $tokens
sleep $seconds
echo $AOS_ATTEMPT >$AOS_TASK_ID.txt
`;
/** Only the first attempt at the cart fails. */
const TEST = `[ "$1" != cart ] || grep -q 2 cart.txt`;
const PLAN = `
description = "Percentage and fixed-amount codes, one for each order."
checks = ["npm test"]
[tasks]
model = { title = "Coupon type and storage", checks = "npm test -- model" }
cart = { title = "Apply coupons to totals", depends_on = "model", checks = "npm test -- cart" }
docs = { title = "Help page for coupons", depends_on = "model" }
admin = { title = "Admin page for coupons", depends_on = "model", checks = "npm test -- admin" }
checkout = { title = "Coupon field at checkout", depends_on = "cart", checks = "npm test -- checkout" }
migrate = { title = "Migrate staging", depends_on = "model", command = "npm run migrate", approval = "before" }
e2e = { title = "End-to-end tests", depends_on = ["checkout", "admin"], checks = "npm test -- e2e" }
deploy = { title = "Ship to staging", depends_on = ["e2e", "migrate", "docs"], command = "./deploy.sh staging" }
`;

const [project, browser] = [new Project(), await launch()];
const git = (/** @type {string[]} */ ...args) => execFileSync("git", args, project.options);
try {
  project.write("agent.sh", AGENT);
  project.write("test.sh", TEST);
  project.write("package.json", JSON.stringify({ scripts: { test: "sh test.sh" } }));
  project.write(".npmrc", "update-notifier=false");
  project.write(".gitignore", "plan.toml");
  git("init", "--quiet");
  git("add", ".");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message=Start");
  const config = { dispatch_command: "sh agent.sh", workspace: "worktree", max_parallel: 3, keep_awake: false };
  project.plan(PLAN, config, "Coupons at checkout").start("run");
  await until("three tasks are done", () => project.state().overview.done === 3);
  const { page } = await open(browser, (await project.serve("--control")).address);
  await page.setViewportSize({ width: 1440, height: 800 });
  await page.getByText("Editing CouponField.jsx").waitFor();
  await sleep(3000);
  await page.screenshot({ path: process.argv[2] });
} finally {
  await browser.close();
  await project.closeHome();
}
