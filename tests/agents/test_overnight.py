"""One night, from `aos init` to the merged branch, with the real Claude Code as every agent and reviewer."""

import json
import os
import re
import signal
import threading
import time

from model_api import Request, Step
from rig import PATIENCE_S, Rig, shell, write
from test_runtimes import CLAUDE_USD, DONE, MODELS, refusal

PLAN = """\
title = "Checkout"
budget = { max_usd = 20, max_wall_clock = "8h" }
checks = ["make test", ". ./shop.sh; total 100 | grep -x 115"]

[agents.one]
[agents.two]
[agents.three]

[tasks.tax]
title = "Add tax"
[tasks.postage]
title = "Add postage"
[tasks.coupon]
title = "Add a coupon"
[tasks.total]
title = "Add it all up"
depends_on = ["tax", "postage", "coupon"]
[tasks.receipt]
title = "Print a receipt"
depends_on = ["total"]
[tasks.refund]
title = "Work out refunds"
depends_on = ["total"]
[tasks.points]
title = "Give loyalty points"
depends_on = ["total"]

[tasks.deploy]
command = 'git rev-parse HEAD >>"$HOME/deployed"'
depends_on = ["receipt", "refund", "points"]
approval = "before"
"""
# The shell function that each agent writes, and what its test expects of it for 100.
WORK = {
    "tax": ("echo $(($1 * 120 / 100))", "120"),
    "postage": ("echo $(($1 + 7))", "107"),
    "coupon": ("echo $(($1 - 10))", "90"),
    "total": ("postage $(tax $(coupon $1))", "115"),
    "receipt": ("echo Total:$(total $1)", "Total:115"),
    "refund": ("tax $(coupon $1)", "108"),
    "points": ("echo $(($1 / 10))", "10"),
}
FIRST_THREE = {"tax", "postage", "coupon"}
# These two start from one commit, and each adds a line to the end of one file.
IN_CONFLICT = {"tax", "postage"}
FINDING = {"severity": "major", "place": "lib/coupon.sh:1", "problem": "It can go below zero", "reproduce": "coupon 5"}
MENDED_COUPON = "echo $(($1 > 10 ? $1 - 10 : 0))"
LIMITED_FOR_S = 4
COLUMNS, ROWS = 100, 24


class Model:
    """It acts only on what a request holds, so an agent that was not told of a finding does not mend it."""

    def __init__(self) -> None:
        self.at_work: set[str] = set()
        self.may_finish = threading.Event()
        self.reset: int | None = None
        self.answered_at: list[float] = []

    def __call__(self, request: Request) -> Step:
        named = re.search(r"# Task (\w+): ", request.text)
        assert named, request.text
        is_review = "## Your verdict" in request.text
        step = self.review(named[1], request) if is_review else self.work(named[1], request)
        if "status" not in step:
            self.answered_at.append(time.time())
        return step

    def work(self, task: str, request: Request) -> Step:
        if '"tool_result"' not in request.text:
            body, expected = WORK[task]
            body = MENDED_COUPON if FINDING["problem"] in request.text else body
            files = f"echo '{task}() {{ {body}; }}' >lib/{task}.sh"
            files += f"; echo '. ./shop.sh; test $({task} 100) = {expected}' >tests/{task}.sh"
            return shell("claude", files + (f"; echo '- {task}' >>NEWS.md" if task in IN_CONFLICT else ""))
        _, is_in_conflict, since_conflict = request.text.partition("# Resolve a conflict in task")
        if is_in_conflict and '"tool_result"' not in since_conflict:
            return shell("claude", f"echo '- {task}' >>NEWS.md")
        if task in FIRST_THREE:
            self.at_work.add(task)
            self.may_finish.wait(PATIENCE_S)
        if task == "total" and self.reset is None:
            self.reset = int(time.time()) + LIMITED_FOR_S
            unified = {"status": "rejected", "reset": self.reset, "representative-claim": "five_hour"}
            headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
            return refusal(429, {"type": "rate_limit_error", "message": "Limit"}, **headers)
        return DONE

    def review(self, task: str, request: Request) -> Step:
        findings = [FINDING] if task == "coupon" and MENDED_COUPON not in request.text else []
        return {"text": json.dumps({"verdict": "reject" if findings else "approve", "findings": findings})}


class Overnight(Rig):
    def test_a_night_of_mishaps_leaves_one_thing_for_the_morning(self) -> None:
        self.api.script = model = Model()
        self.addCleanup(model.may_finish.set)
        self.in_the_evening()
        self.crash_while_three_agents_work(model)
        self.wait_until("only a person can go on", lambda: self.state("goal")["status"] == "blocked")
        self.each_mishap_was_overcome(model)
        self.in_the_morning(model)
        self.after_the_approval()

    def in_the_evening(self) -> None:
        # A subscription, since its limit is the one that names a reset.
        self.environment["CLAUDE_CODE_OAUTH_TOKEN"] = self.environment.pop("ANTHROPIC_API_KEY")
        write(self.project / "Makefile", "test:\n\tfor test in tests/*.sh; do sh $$test && echo ok || exit 1; done\n")
        write(self.project / "shop.sh", "for part in lib/*.sh; do . ./$part; done\n")
        write(self.project / "lib/price.sh", "price() { echo $1; }\n")
        write(self.project / "tests/price.sh", ". ./shop.sh; test $(price 100) = 100\n")
        write(self.project / "NEWS.md", "# News\n")
        self.commit()
        self.assertRegex(self.aos("init", "--runtime", "claude"), r"(?s)the tests: `make test`.*worktree of its own")
        self.configure(model=MODELS["claude"], max_parallel=3, review=True, retry_delay_s=0)
        write(self.project / "plan.toml", re.sub(r"(\[tasks\.\w+]\ntitle.*)", r'\1\nchecks = ["make test"]', PLAN))
        self.commit()
        self.assertIn("$20.00", self.aos("run", "plan.toml", "--detach"))

    def crash_while_three_agents_work(self, model: Model) -> None:
        self.wait_until("three agents are at work", lambda: model.at_work == FIRST_THREE)
        os.kill(self.state("heartbeat")["pid"], signal.SIGKILL)
        self.wait_until("it shows as dead", lambda: "start it again with aos run" in self.aos("status"))
        self.aos("run", "--detach")
        self.assertEqual(sorted(start["agent"] for start in self.events("task_started")), ["one", "three", "two"])
        model.may_finish.set()

    def each_mishap_was_overcome(self, model: Model) -> None:
        failures = sorted(failed["failure"]["cause"] for failed in self.events("task_failed"))
        self.assertEqual(failures, ["review"])
        attempts = {task["id"]: task["attempts"] for task in self.state("tasks")}
        self.assertEqual([release["reason"] for release in self.events("task_released")].count("conflict"), 1)
        # Neither the conflict, the crash nor the limit has cost an attempt.
        self.assertEqual([attempts.pop(task) for task in IN_CONFLICT], [1, 1])
        self.assertEqual(attempts, {"coupon": 2, "total": 1, "receipt": 1, "refund": 1, "points": 1, "deploy": 0})

        (held,) = self.events("runtime_held")
        self.assertEqual((held["obstacle"]["cause"], len(self.events("runtime_released"))), ("rate_limit", 1))
        reset = model.reset or 0
        self.assertEqual([at for at in model.answered_at if reset - LIMITED_FOR_S + 1 < at < reset], [])
        story = self.aos("events", "-n", "200")
        # One session was resumed for the conflict, and one after the limit.
        self.assertEqual(story.count("resumed by"), 2)
        self.assertRegex(story, r"\d  the check `\. \./shop\.sh.*` exited with 1\n")

    def in_the_morning(self, model: Model) -> None:
        cost = len(model.answered_at) * CLAUDE_USD
        self.assertAlmostEqual(self.state("goal")["budget"]["spent_usd"], cost)
        screen = self.aos(exits=3)
        self.assertLessEqual(sum(len(line) // COLUMNS + 1 for line in screen.splitlines()), ROWS, screen)
        for words in (
            r"7 of 8 done, \d proven\n",
            rf"\${cost:.2f} of \$20\.00",
            r"7 tasks merged",
            r"Needs you\n  deploy needs your approval to start\n    → aos approve deploy\n\n",
            r"(tax|postage) +met a conflict in NEWS\.md",
            r"coupon +took 2 attempts: .* It can go below zero",
            r"claude +on cooldown once.* rate limit",
            r"the heartbeat had died",
        ):
            self.assertRegex(screen, words)
        self.assertFalse((self.home / "deployed").exists())

    def after_the_approval(self) -> None:
        self.aos("approve", "deploy", "--yes")
        self.wait_until("the goal is achieved", lambda: self.state("goal")["status"] == "achieved")
        self.assertIn("8 of 8 done, 7 proven\n", self.aos())
        branch = f"aos/{self.state('goal')['id']}"
        self.assertEqual((self.home / "deployed").read_text(), self.call("git", "rev-parse", branch))
        self.assertEqual(self.call("git", "rev-list", "--count", f"main..{branch}"), "7\n")
        self.assertEqual(
            (self.call("git", "status", "--porcelain"), os.listdir(self.project / "lib")), ("", ["price.sh"])
        )

        self.call("git", "merge", "--ff-only", branch)
        self.assertEqual(len(self.call("make", "--silent", "test").split()), 1 + len(WORK))
        self.assertEqual(self.call("sh", "-c", ". ./shop.sh; coupon 5"), "0\n")
        self.assertEqual(sorted((self.project / "NEWS.md").read_text().splitlines()), ["# News", "- postage", "- tax"])
        self.call("validate", "--strict", ".aos")
