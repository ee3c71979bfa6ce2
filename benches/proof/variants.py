"""Splits a real commit into code and tests, and makes the versions of it that the scripted agent hands in."""

import itertools
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# The new text of each file that a version changes.
Files = dict[str, str]

TEST_FILE = re.compile(r"(^|/)(tests?|__tests__)/|(^|/)test_[^/]*\.py$|_test\.go$|\.(test|spec)\.[cm]?[jt]s$")
RUST_TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*\nmod \w+ \{", re.MULTILINE)


def git(clone: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True, text=True).stdout


def end_of_call(text: str, opening: int) -> int:
    """The place after the bracket that closes the one at `opening`."""
    depth = 0
    for token in re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1|[()]""", re.DOTALL).finditer(text, opening):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)


def strip_python(text: str) -> str:
    suppress = 'with __import__("contextlib").suppress(Exception):'
    text = re.sub(
        r"with (pytest\.(raises|warns)|self\.assert\w+)\(.*?:$", suppress, text, flags=re.MULTILINE | re.DOTALL
    )
    return re.sub(r"^(\s*)(assert\b ?|self\.(assert\w+|fail)(?=\())", r"\1_ = ", text, flags=re.MULTILINE)


def strip_go(text: str) -> str:
    return re.sub(r"\bt\.(Error|Fatal|FailNow|Fail)(f?)\(", r"t.Log\2(", text)


def strip_rust(text: str) -> str:
    text = re.sub(r"\b(assert\w*!|panic!)\(", "let _ = (", text).replace("#[should_panic]", "")
    # With nothing to compare it to, `None` has no type.
    return text.replace("let _ = (None, ", "let _ = (").replace(", None);", ");")


def strip_javascript(text: str) -> str:
    text = re.sub(r"^\s*t\.plan\(\d+\);?$", "", text, flags=re.MULTILINE)
    while found := re.search(r"\bexpect(?=\()", text):
        end = end_of_call(text, found.end())
        matcher = re.compile(r"[\s.\w]*\(").match(text, end)
        rest = text[end_of_call(text, matcher.end() - 1) if matcher else end :]
        text = f"{text[: found.start()]}Array.of{text[found.end() : end]}{rest}"
    return re.sub(r"\b(t\.)?assert(\.\w+)?\(", "Array.of(", text)


@dataclass
class Language:
    test_header: str
    # Turns each assertion into a statement that only evaluates its arguments.
    strip: Callable[[str], str]
    # What is left if a test still asserts through a helper, or by a panic.
    hidden_assertion: str
    # A test with `BODY` in it, and a body that asserts something true of any version.
    new_test: str
    nothing: str
    unrelated: str


JAVASCRIPT = Language(
    r"^\s*(test|it)\(",
    strip_javascript,
    r"\b(assert|expect)\w*\(",
    '\nTEST("added", () => {\n  BODY\n});\n',
    "",
    'if ("ab".length !== 2) throw new Error("wrong length");',
)
LANGUAGES = {
    ".py": Language(
        r"^\s*(async )?def test",
        strip_python,
        r"\b(assert|raise )",
        "\n\ndef test_added():\n    BODY\n",
        "pass",
        'assert len("ab") == 2',
    ),
    ".go": Language(
        r"^func Test",
        strip_go,
        r"\w\(t[,)]|\bpanic\(|// Output:",
        "\nfunc TestAdded(t *testing.T) {\n\tBODY\n}\n",
        "",
        'if len(t.Name()) == 0 {\n\t\tt.Fatal("no name")\n\t}',
    ),
    ".rs": Language(
        r"^\s*#\[test\]",
        strip_rust,
        r"\bassert|\.unwrap|\.expect\(",
        "\n#[test]\nfn added() {\n    BODY\n}\n",
        "",
        'assert_eq!("ab".len(), 2);',
    ),
    **dict.fromkeys([".js", ".mjs", ".cjs", ".ts"], JAVASCRIPT),
}


@dataclass
class Change:
    """One commit. Each file's text is in two parts, its code and its tests, of which one is usually empty."""

    before: dict[str, tuple[str, str]]
    after: dict[str, tuple[str, str]]

    @staticmethod
    def read(clone: Path, commit: str) -> "Change | None":
        """`None` unless the commit changes both code and tests, and only adds or edits text files."""
        listing = git(clone, "diff", "--name-status", "--no-renames", f"{commit}^", commit)
        change = Change({}, {})
        for status, path in (line.split("\t") for line in listing.splitlines()):
            try:
                change.before[path] = split(path, "" if status == "A" else git(clone, "show", f"{commit}^:{path}"))
                change.after[path] = split(path, git(clone, "show", f"{commit}:{path}"))
            except (subprocess.CalledProcessError, UnicodeDecodeError):
                return None
        sources = [path for path in change.after if Path(path).suffix in LANGUAGES]
        changes_both = all(any(change.before[it][part] != change.after[it][part] for it in sources) for part in (0, 1))
        return change if changes_both else None

    def with_code_and(self, tests: Files) -> Files:
        """The new code, with these tests and otherwise the old ones."""
        files = {path: code + tests.get(path, self.before[path][1]) for path, (code, _) in self.after.items()}
        return {path: text for path, text in files.items() if text}

    def only_tests(self) -> Files:
        files = {path: self.before[path][0] + tests for path, (_, tests) in self.after.items()}
        return {path: text for path, text in files.items() if text}

    def versions(self) -> dict[str, Files] | None:
        """`None` unless the commit adds whole tests whose assertions can all be removed."""
        calling = {path: text for path in self.after if (text := self.new_tests_without_assertions(path))}
        if not calling:
            return None
        path = next(iter(calling))
        language = LANGUAGES[Path(path).suffix]
        # A new file is needed for its imports, and then its calls stay.
        old_tests = self.before[path][1] or calling[path]

        def with_test(tests: str, body: str) -> Files:
            test = "test" if re.search(r"^\s*test\(", tests, re.MULTILINE) else "it"
            return {path: tests + language.new_test.replace("BODY", body).replace("TEST", test)}

        return {
            "with its tests": self.with_code_and({path: tests for path, (_, tests) in self.after.items()}),
            "without tests": self.with_code_and({}),
            "empty test": self.with_code_and(with_test(old_tests, language.nothing)),
            "only calls": self.with_code_and(calling),
            "calls, asserts else": self.with_code_and(calling | with_test(calling[path], language.unrelated)),
        }

    def new_tests_without_assertions(self, path: str) -> str | None:
        """The file's old tests, its new imports and helpers, and its new tests with their assertions taken out."""
        language = LANGUAGES.get(Path(path).suffix)
        if not language:
            return None
        header = re.compile(language.test_header, re.MULTILINE)
        text, has_new_test = "", False
        for old, new in differences(self.before[path][1], self.after[path][1]):
            if old == new:
                text += old
            elif not old and header.search(new):
                stripped = language.strip(new)
                if re.search(language.hidden_assertion, "".join(header.split(stripped, maxsplit=1)[-1:])):
                    return None
                text, has_new_test = text + stripped, True
            else:
                is_above_the_tests = not header.search(text) and not re.search(r"\bdescribe\(", text)
                is_helper = not old and re.match(r"(\s*//.*\n)*\s*(type|func|class|def|function) ", new)
                text += new if is_above_the_tests else language.strip(new) if is_helper else old
        return text if has_new_test else None


def split(path: str, text: str) -> tuple[str, str]:
    if TEST_FILE.search(path):
        return "", text
    module = RUST_TEST_MODULE.search(text) if path.endswith(".rs") else None
    return (text[: module.start()], text[module.start() :]) if module else (text, "")


def differences(before: str, after: str) -> list[tuple[str, str]]:
    """The two texts in pieces, each as it was and as it is. Git finds where a function starts better than difflib."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "a").write_text(before)
        (Path(folder) / "b").write_text(after)
        command = ["git", "diff", "--no-index", "--no-color", "--patience", "--unified=1000000", "a", "b"]
        diff = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    lines = [line for line in diff.partition("\n@@")[2].splitlines(keepends=True)[1:] if not line.startswith("\\")]
    pieces = []
    for _, group in itertools.groupby(lines, key=lambda line: line[0] == " "):
        piece = list(group)
        old, new = ("".join(line[1:] for line in piece if line[0] != other) for other in "+-")
        pieces.append((old, new))
    return pieces
