"""What travels to a pod and back, and what must not."""

import hashlib
import json
import subprocess

from project import Project

TRICKY = "$(HOME) $$(HOME) `id` 'quoted' \"twice\" \\ é 🙂"
SECRET = "sk-[test]/4f9a.*$^&\\c2"


class Work(Project):
    def test_large_prompts_artifacts_and_text_arrive_as_they_are(self) -> None:
        self.config["setup"] = "echo installed >litter"
        self.config["dispatch_command"] = f"""
            set -e
            test -s litter && git rm --quiet README && cp "$AOS_TASK_PROMPT_FILE" prompt
            printf %s "$AOS_TASK_ID" >id && head -c 3000000 /dev/urandom >"$AOS_ARTIFACTS/blob"
            sha256sum <"$AOS_ARTIFACTS/blob" >made && aos note "$(cat id)"
            seq 200000 && cat <<'END'\n{TRICKY}\nEND
        """
        task, brief = json.dumps("$(HOME) a"), f"{TRICKY}\n" * 4000
        self.plan(f"""
            [tasks.{task}]
            description = {json.dumps(brief, ensure_ascii=False)}
            checks = "test -s prompt"
            [tasks.user]
            depends_on = [{task}]
            command = 'cat /aos/artifacts/*/blob | sha256sum >seen'
        """)
        self.finish()
        (blob,) = self.root.glob("artifacts/*/blob")
        digest = f"{hashlib.sha256(blob.read_bytes()).hexdigest()}  -\n"
        self.assertEqual([self.merged(name) for name in ("made", "seen", "id")], [digest, digest, "$(HOME) a"])
        self.assertIn(brief.strip(), self.merged("prompt"))
        files = self.call("git", "ls-tree", "--name-only", self.branch()).split()
        self.assertEqual(files, ["id", "made", "prompt", "seen"])
        numbers = "".join(f"{number}\n" for number in range(1, 200001))
        self.assertTrue(f"{numbers}{TRICKY}\n" in self.aos("logs", "$(HOME) a", "--raw"))
        self.assertIn("$(HOME) a", self.aos("search", "HOME"))

    def test_a_secret_reaches_the_agent_and_no_log_event_or_manifest(self) -> None:
        self.admin("create", "secret", "generic", "keys", f"--from-literal=API_KEY={SECRET}")
        self.cluster["secrets"] = "keys"
        self.config["dispatch_command"] = """
            printf %s "$API_KEY" | sha256sum >proof && env | grep API_KEY && aos note "the key is $API_KEY"
            # So that it lies across a cut between two pieces.
            { head -c 262140 /dev/zero | tr '\\0' x && printf '%s\\n' "$API_KEY"; } >/tmp/long && cat /tmp/long
            printf '%s writes %.12s' "$AOS_TASK_ID" "$API_KEY" && wget -q -O /dev/null "$WITNESS/half"
            printf '%s\\n' "$API_KEY" | tail -c +13
            echo "$AOS_TASK_ID has said all" && wget -q -O /dev/null "$WITNESS/a"
        """
        self.plan("tasks.a.checks = 'true'")
        self.start()
        self.until_shown("a writes", "logs", "a")
        self.witness.release("half")
        self.until_shown("a has said all", "logs", "a")
        in_cluster = self.admin("get", "jobs,pods,events", "--output=json")
        in_cluster += self.admin("logs", self.pod_of("a")["metadata"]["name"])
        self.witness.release("a")
        self.until_achieved()
        self.assertEqual(self.merged("proof")[:64], hashlib.sha256(SECRET.encode()).hexdigest())
        self.assertEqual(self.aos("logs", "a").count(f"API_KEY={'*' * len(SECRET)}"), 1)
        for part in ("sk-[", "4f9a.*"):
            self.assertFalse(part in in_cluster)
            self.assertEqual(subprocess.call(["grep", "-rlF", part, self.root]), 1)

    def test_a_repository_among_the_artifacts_is_refused_and_the_work_is_kept(self) -> None:
        self.config["dispatch_command"] = """
            [ -e draft ] && exec cp draft final
            echo kept >draft && git init --quiet "$AOS_ARTIFACTS/clone"
        """
        self.plan("tasks.a.checks = 'test -s final'")
        self.finish()
        self.assertEqual(self.merged("final"), "kept\n")
        self.assertRegex(str(self.failures("a")), "its artifacts hold a git repository")

    def test_a_repository_among_the_artifacts_of_a_local_task_is_not_sent(self) -> None:
        self.cluster["commands"] = False
        self.plan("""
            tasks.here.command = 'git init --quiet "$AOS_ARTIFACTS/clone"'
            tasks.there = { depends_on = "here", max_attempts = 1 }
        """)
        self.assertIn("clone/.git cannot be sent to a pod", " ".join(self.finish(exits=3).split()))

    def test_scope_and_checks_are_judged_here_and_only_the_named_agent_travels(self) -> None:
        self.cluster["agents"] = ["far"]
        self.config["dispatch_command"] = """
            echo "${WITNESS:+in a pod}" >"$AOS_TASK_ID"
            if [ "$AOS_TASK_ID.$AOS_ATTEMPT" = away.1 ]; then touch trespass; else rm -f trespass; fi
        """
        self.plan("""
            agents = { far = {}, near = {} }
            defaults.checks = 'test -z "$WITNESS"'
            tasks.away = { assignee = "far", scope = "away" }
            tasks.home.assignee = "near"
        """)
        self.assertIn(f"in test/{self.namespace}, for far", " ".join(self.finish().split()))
        self.assertEqual((self.merged("away"), self.merged("home")), ("in a pod\n", "\n"))
        self.assertEqual(self.causes("away"), ["scope"])

    def test_a_question_from_a_pod_is_answered_in_the_next(self) -> None:
        self.config["dispatch_command"] = """
            grep -o "Use teal" "$AOS_TASK_PROMPT_FILE" >colour || aos ask "Which colour?" --recommended blue
        """
        self.plan("tasks.a.checks = 'test -s colour'")
        self.assertIn("Which colour?", self.finish(exits=3))
        self.aos("answer", "a", "Use teal")
        self.finish()
        self.assertEqual(self.causes("a"), [])
