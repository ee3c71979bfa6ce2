"""With no `prices`, each real CLI stops at the cap, and each of its provider's errors has the right outcome."""

import json
import time
from typing import Any

from model_api import Step, in_turn
from rig import Rig, shell, write
from test_runtimes import DONE, MODELS, refusal

# What one scripted answer costs at the cautious price, without and with a write to the cache.
UNKNOWN_USD = (700 * 10 + 300 * 1 + 50 * 50) / 1e6
UNKNOWN_ANTHROPIC_USD = (1000 * 10 + 300 * 1 + 200 * 12.5 + 50 * 50) / 1e6


class Cap(Rig):
    def stops_at_the_cap(self, runtime: str, model: str | None, usd_a_call: float) -> str:
        """The cap lies between its third call and its fourth. Every request is answered at once."""
        self.api.script = lambda _: shell(runtime, f"sleep 0.1; echo {len(self.api.requests)}")
        self.configure(runtime=runtime, model=model)
        self.plan("[tasks.a]\nmax_attempts = 1", budget=f"max_usd = {3.5 * usd_a_call}")
        printed = self.run_plan(exits=3)
        self.assertIn("the dollar budget is spent", printed)
        self.assertEqual((len(self.api.requests), self.state("tasks")[0]["attempts"]), (4, 0))
        self.assertAlmostEqual(self.state("goal")["budget"]["spent_usd"], 4 * usd_a_call, places=5)
        return printed

    def with_a_known_model(self, runtime: str, model: str | None, usd_a_call: float) -> None:
        self.assertNotIn("no price is known", self.stops_at_the_cap(runtime, model, usd_a_call))

    def with_an_unknown_model(self, runtime: str, model: str, usd_a_call: float) -> None:
        self.assertRegex(self.stops_at_the_cap(runtime, model, usd_a_call), r"Budget +about \$")
        (notice,) = self.events("notice")
        self.assertIn(f"no price is known for {model}", notice["text"])

    def test_claude_with_a_known_model(self) -> None:
        self.with_a_known_model("claude", None, 0.00606)

    def test_claude_with_an_unknown_model(self) -> None:
        self.with_an_unknown_model("claude", "novel-1", UNKNOWN_ANTHROPIC_USD)

    def test_codex_with_a_known_model(self) -> None:
        self.with_a_known_model("codex", None, (700 * 8 + 300 * 0.4 + 50 * 40) / 1e6)

    def test_codex_with_an_unknown_model(self) -> None:
        self.with_an_unknown_model("codex", "novel-1", UNKNOWN_USD)

    def test_gemini_with_a_known_model(self) -> None:
        self.with_a_known_model("gemini", "gemini-2.5-flash", (700 * 0.3 + 300 * 0.03 + 50 * 2.5) / 1e6)

    def test_gemini_with_an_unknown_model(self) -> None:
        self.with_an_unknown_model("gemini", "novel-1", UNKNOWN_USD)

    def test_opencode_with_a_known_model(self) -> None:
        self.with_a_known_model("opencode", None, 0.00459)

    def test_opencode_with_an_unknown_model(self) -> None:
        path = self.home / ".config/opencode/opencode.json"
        config = json.loads(path.read_text())
        config["provider"]["anthropic"]["models"] = {"novel-1": {}}
        write(path, json.dumps(config))
        self.with_an_unknown_model("opencode", "anthropic/novel-1", UNKNOWN_ANTHROPIC_USD)

    def test_a_model_that_is_priced_at_zero_is_never_stopped(self) -> None:
        self.api.script = in_turn(*[shell("claude", "true")] * 3, DONE)
        self.configure(runtime="claude", model="local", prices={"local": {"input": 0, "output": 0}})
        self.plan("[tasks.a]\nmax_attempts = 1", budget="max_usd = 0.001")
        self.assertIn("$0.00 of $0.001", self.run_plan())

    def test_claudes_dollars_show_while_it_runs_and_after_it_is_killed(self) -> None:
        self.api.script = in_turn(shell("claude", 'until [ -e seen ]; do sleep 0.05; done; kill -9 "$CLAUDE_PID"'))
        self.configure(runtime="claude")
        self.plan("[tasks.a]\nmax_attempts = 1")
        self.aos("run", "plan.toml", "--detach")
        self.wait_until("its dollars show", lambda: "about $0.00606 of $5.00" in self.aos("status"))
        (self.project / "seen").touch()
        self.wait_until("the goal is blocked", lambda: self.state("goal")["status"] == "blocked")
        self.assertRegex(self.aos("status", exits=3), r"(?s)about \$0.00606 of .*signal 9")


class Subscription(Rig):
    def keeps_the_reserve(self, runtime: str, headers: Step) -> None:
        self.api.script = in_turn(shell(runtime, "sleep 1") | {"headers": headers})
        self.configure(runtime=runtime, subscription_reserve_percent=25, fallback={"command": "true"})
        self.plan("[tasks.a]\nmax_attempts = 1")
        self.assertIn(f"{runtime}: 80% of its 5-hour window", self.run_plan())
        self.assertEqual(self.events("runtime_held")[0]["obstacle"]["cause"], "reserve")
        self.assertLessEqual(len(self.api.requests), 2)

    def test_claude(self) -> None:
        del self.environment["ANTHROPIC_API_KEY"]
        self.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
        unified = {"status": "allowed", "5h-utilization": 0.8, "5h-reset": int(time.time()) + 7200}
        self.keeps_the_reserve("claude", {f"anthropic-ratelimit-unified-{k}": v for k, v in unified.items()})

    def test_codex(self) -> None:
        window = {"used-percent": 80, "window-minutes": 300, "reset-at": int(time.time()) + 7200}
        self.keeps_the_reserve("codex", {f"x-codex-primary-{k}": v for k, v in window.items()})


def bad_request(message: str) -> Step:
    return refusal(400, {"type": "invalid_request_error", "message": message})


def google(code: int, status: str, message: str) -> Step:
    return {"status": code, "body": {"error": {"code": code, "status": status, "message": message}}}


class Errors(Rig):
    def meets(self, runtime: str, step: Step, tasks: str = "ab", **settings: Any) -> list[int]:
        """The attempts that each task has used once only a person can help."""
        self.api.script = in_turn(step)
        self.configure(**{"runtime": runtime, "model": MODELS.get(runtime)} | settings)
        self.plan("[defaults]\nmax_attempts = 1\n" + "".join(f"[tasks.{name}]\n" for name in tasks))
        self.run_plan(exits=3)
        return [task["attempts"] for task in self.state("tasks")]

    def fails_the_attempt(self, runtime: str, step: Step) -> None:
        self.assertEqual((self.meets(runtime, step, tasks="a"), self.events("runtime_held")), ([1], []))

    def waits_for_a_person(self, runtime: str, step: Step, cause: str) -> None:
        self.assertEqual(self.meets(runtime, step), [0, 0])
        (held,) = self.events("runtime_held")
        self.assertEqual((held["obstacle"]["cause"], held["obstacle"].get("until")), (cause, None))

    def test_claude_refuses(self) -> None:
        self.fails_the_attempt("claude", DONE | {"stop": "refusal"})

    def test_claude_runs_out_of_output_tokens(self) -> None:
        self.fails_the_attempt("claude", DONE | {"stop": "max_tokens"})

    def test_claude_has_no_cloud_credentials(self) -> None:
        self.environment |= {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": self.api.url}
        self.environment |= {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        self.waits_for_a_person("claude", DONE, "login")

    def test_claude_does_not_trust_the_certificate(self) -> None:
        key, certificate = self.home / "key.pem", self.home / "certificate.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
        self.call(*request, "-keyout", str(key), "-out", str(certificate))
        self.api.use_tls(certificate, key)
        self.environment["ANTHROPIC_BASE_URL"] = self.api.url
        self.waits_for_a_person("claude", DONE, "refused")

    def test_claude_is_at_the_api_usage_limit(self) -> None:
        words = "You have reached your specified API usage limits. You will regain access on 2030-01-01 at 00:00 UTC."
        self.waits_for_a_person("claude", bad_request(words), "credit")

    def test_claude_is_out_of_extra_usage(self) -> None:
        self.waits_for_a_person("claude", bad_request("You're out of extra usage. Add more and keep going."), "credit")

    def test_claudes_organisation_is_disabled(self) -> None:
        self.waits_for_a_person("claude", bad_request("This organization has been disabled."), "refused")

    def test_claude_meets_the_same_unknown_error_on_several_tasks(self) -> None:
        self.assertEqual(self.meets("claude", bad_request("Something new."), tasks="abcd"), [1, 1, 0, 0])
        self.assertEqual(self.events("runtime_held")[0]["obstacle"]["cause"], "repeated")

    def test_claude_backs_off_from_a_limit_that_always_resets_in_a_second(self) -> None:
        def script(_: object) -> Step:
            unified = {"status": "rejected", "reset": int(time.time()) + 2, "representative-claim": "five_hour"}
            headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in unified.items()}
            return refusal(429, {"type": "rate_limit_error", "message": "Limit"}, **headers)

        del self.environment["ANTHROPIC_API_KEY"]
        self.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
        self.api.script = script
        self.configure(runtime="claude", retry_delay_s=600, fallback={"command": "true"})
        self.plan("[tasks.a]\nmax_attempts = 1")
        self.run_plan()
        soon = time.strftime("%FT%T", time.gmtime(time.time() + 300))
        self.assertGreater(self.events("runtime_held")[0]["obstacle"]["until"], soon)

    def test_codex_meets_the_content_filter(self) -> None:
        self.fails_the_attempt("codex", DONE | {"stop": "content_filter"})

    def test_codex_meets_a_limit_on_tokens_inside_the_stream(self) -> None:
        words = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000. Please try again in 1.2s."
        self.api.script = in_turn({"failure": {"code": "rate_limit_exceeded", "message": words}}, DONE)
        self.configure(runtime="codex")
        self.plan("[tasks.a]\nmax_attempts = 1")
        self.assertIn("codex has reached a rate limit", self.run_plan())

    def at_a_workspace_limit(self, kind: str) -> None:
        error = {"type": "usage_limit_reached", "message": "Limit"}
        self.waits_for_a_person("codex", refusal(429, error, **{"x-codex-rate-limit-reached-type": kind}), "credit")

    def test_codex_has_no_credits(self) -> None:
        self.at_a_workspace_limit("workspace_owner_credits_depleted")

    def test_codex_is_at_a_spend_cap(self) -> None:
        self.at_a_workspace_limit("workspace_member_usage_limit_reached")

    def test_codexs_model_is_outside_the_plan(self) -> None:
        words = "The 'novel-1' model is not supported when using Codex with a ChatGPT account."
        self.waits_for_a_person("codex", {"status": 400, "body": {"detail": words}}, "refused")

    def test_gemini_does_not_know_the_model(self) -> None:
        words = "models/novel-1 is not found for API version v1beta, or is not supported for generateContent."
        self.waits_for_a_person("gemini", google(404, "NOT_FOUND", words), "program")

    def test_geminis_key_has_expired(self) -> None:
        words = "API key expired. Please renew the API key."
        self.waits_for_a_person("gemini", google(400, "INVALID_ARGUMENT", words), "login")

    def test_geminis_location_is_not_supported(self) -> None:
        words = "User location is not supported for the API use."
        self.waits_for_a_person("gemini", google(400, "FAILED_PRECONDITION", words), "refused")
