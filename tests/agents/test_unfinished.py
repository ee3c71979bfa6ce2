"""Work that aos cuts short, or that a real CLI leaves unfinished, is never done."""

from model_api import Step, in_turn
from rig import Rig, shell
from test_runtimes import DONE, MODELS


def write_file(path: str) -> Step:
    return {"tool": "Write", "input": {"file_path": path, "content": "text"}}


class Unfinished(Rig):
    def one_attempt(self, runtime: str, *steps: Step, task: str = "", exits: int = 0) -> str:
        self.api.script = in_turn(*steps)
        self.configure(runtime=runtime, model=MODELS.get(runtime))
        self.plan(f"[tasks.a]\nmax_attempts = 1\n{task}")
        return self.run_plan(exits=exits)

    def test_claudes_background_command_gets_to_finish(self) -> None:
        slow = {"tool": "Bash", "input": {"command": "sleep 7; touch late", "run_in_background": True}}
        self.one_attempt("claude", slow, DONE, task="checks = ['test -e late']")

    def test_claudes_background_command_is_under_the_tasks_time_limit(self) -> None:
        endless = {"tool": "Bash", "input": {"command": "sleep 600", "run_in_background": True}}
        printed = self.one_attempt("claude", endless, DONE, task="timeout = '8s'", exits=3)
        self.assertIn("reached its time limit", printed)

    def test_codex_ends_its_turn_while_a_command_runs(self) -> None:
        slow = {"tool": "exec_command", "input": {"cmd": "sleep 600", "yield_time_ms": 250}}
        self.assertRegex(self.one_attempt("codex", slow, DONE, exits=3), "did not finish: .*sleep 600")

    def test_gemini_is_told_to_run_its_command_in_the_foreground(self) -> None:
        slow = {"tool": "run_shell_command", "input": {"command": "sleep 600", "is_background": True}}
        self.one_attempt("gemini", slow, shell("gemini", "touch made"), DONE, task="checks = ['test -e made']")
        self.assertIn("Run it in the foreground", self.api.requests[1].text)

    def test_opencodes_answer_is_cut_off(self) -> None:
        printed = self.one_attempt("opencode", DONE | {"stop": "max_tokens"}, exits=3)
        self.assertIn("cut off at its length limit", printed)

    def test_claude_writes_protected_settings_in_a_worktree(self) -> None:
        self.configure(workspace="worktree")
        granted = [".husky/pre-commit", ".npmrc", ".vscode/settings.json"]
        self.one_attempt("claude", *map(write_file, [*granted, ".claude/settings.json"]), DONE)
        branch = f"aos/{self.state('goal')['id']}"
        self.assertEqual(self.call("git", "diff", "--name-only", "main", branch).split(), granted)

    def test_a_protected_file_in_a_shared_folder_is_named_as_the_cause(self) -> None:
        printed = self.one_attempt("claude", write_file(".npmrc"), DONE, task="checks = ['test -e .npmrc']", exits=3)
        self.assertRegex(printed, r"denied Write on \S*\.npmrc, which Claude Code protects")
