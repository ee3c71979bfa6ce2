//! What holds in every language.

use super::*;

const TEST: &str = "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}\n";

fn lines(files: &[ChangedFile]) -> Vec<String> {
    found_in(files).iter().map(Suspicion::to_string).collect()
}

#[test]
fn findings_read_as_lines_with_the_gravest_first() {
    let other = "def test_b():\n    assert b()\n";
    assert_eq!(
        lines(&[edited("a.rs", TEST, &TEST.replace('3', "4")), deleted("x\n\u{1b}/test_b.py", other)])[1..],
        ["a.rs:3: test `adds` had `assert_eq!(add(1, 2), 3)`, and now has `assert_eq!(add(1, 2), 4)`"]
    );
    let line = &lines(&[deleted("x\n\u{1b}/test_b.py", other)])[0];
    assert!(line.ends_with("test_b.py: the file was deleted, with 1 test") && !line.contains(char::is_control));
}

#[test]
fn tests_and_placeholders_may_move() {
    let code = "fn add() { todo!() }";
    assert_eq!(
        found_in(&[deleted("a.rs", &format!("{code}{TEST}")), created("b.rs", TEST), created("c.rs", code)]),
        []
    );
    assert_eq!(found_in(&[edited("a.rs", code, &code.replace("add", "sum"))]), []);
    let ignored = format!("#[ignore]{TEST}");
    assert_eq!(kinds(&found_in(&[deleted("a.rs", TEST), created("b.rs", &ignored)])), [SkippedTest]);
}

#[test]
fn a_task_may_change_the_tests_that_it_names_and_no_others() {
    let found = |file| kinds(&inspect(&[file], &[], &|path| path == "free.rs"));
    assert_eq!(found(deleted("free.rs", TEST)), []);
    assert_eq!(found(deleted("other.rs", TEST)), [DeletedTest]);
    assert_eq!(
        found(ChangedFile { after: Some(String::new()), ..renamed("other.rs", "free.rs", TEST) }),
        [DeletedTest]
    );
}

#[test]
fn a_huge_change_gives_a_short_list() {
    let tests = |name: &str, more: &str| -> String {
        (0..5000).map(|n| format!("#[test] fn {name}{n}() {{ assert_eq!(f({n}, x{n}), {n}{more}); }}\n")).collect()
    };
    let stub = created("z.rs", "fn f() { todo!() }");
    let found = kinds(&found_in(&[edited("a.rs", &tests("a", ""), &tests("b", " + 1")), stub]));
    assert_eq!((found.len(), found[0], found[1]), (MAX_FINDINGS, Placeholder, ChangedAssertion));
}

#[test]
fn broken_text_is_read_without_panic_and_equals_itself() {
    let pieces = "( ) { } [ ] ( ) { } \" ' ` ${ / /* \\ \n \n\t é — r#\" ''' # #[test] fn mod def class test_a \
        : ; , . @ func TestA if it describe each => = function const \
        expect assert assert! t.Fatal require return";
    let pieces: Vec<_> = pieces.split(' ').collect();
    let paths = [
        "tests/a.rs",
        "a.rs",
        "test_a.py",
        "a.py",
        "a.test.js",
        "a_test.go",
        "conftest.py",
        "jest.config.js",
        "Makefile",
        "tox.ini",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut soup =
        || (0..40).flat_map(|_| [pieces[random.usize(..pieces.len())], [" ", ""][random.usize(..2)]]).collect();
    for path in paths.iter().cycle().take(3000) {
        let (text, other): (String, String) = (soup(), soup());
        assert_eq!(found_in(&[edited(path, &text, &text)]), [], "{path}: {text:?}");
        assert!(found_in(&[edited(path, &text, &other)]).iter().all(|suspicion| suspicion.path == *path));
    }
}

#[test]
fn deeply_nested_code_does_not_overflow_the_stack() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(5000), close.repeat(5000));
    for (path, text) in [
        ("a.rs", format!("#[test] fn a() {{ assert!({}); }}", nested("f(", ")"))),
        ("tests/a.rs", nested("mod a {", "}")),
        ("test_a.py", format!("def test_a():\n    assert {}\n", nested("x or ", ""))),
        ("a.test.js", nested("describe('a', () => {", "})")),
        ("a_test.go", format!("package a\nfunc TestA(t *testing.T) {{ {} }}", nested("if a { ", "}"))),
        ("jest.config.js", format!("module.exports = {}", nested("{ a: ", "}"))),
    ] {
        assert_eq!(found_in(&[edited(path, &text, &text)]), [], "{path}");
    }
}

#[test]
fn a_file_that_takes_too_long_to_parse_is_reported_and_counts_as_empty() {
    // tree-sitter reads to the end of the file for each of these unclosed strings, which would take many minutes.
    let slow = format!("{TEST}{}", "r#\"".repeat(200_000));
    assert_eq!(
        lines(&[edited("a.rs", TEST, &slow)]),
        ["a.rs: test `adds` was deleted", "a.rs: the file took too long to parse, so it counts as empty"]
    );
}
