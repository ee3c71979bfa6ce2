//! Seeded property tests of the importers. Each word of a generated file is unique, so that it can be looked for.

use fastrand::Rng;
use serde_json::{Value, json};

use super::outline::{ItemStatus, Outline};
use crate::model::Format;
use crate::store::source::Source;

/// Generates random files, and remembers the words that it put in them.
struct Writer {
    rng: Rng,
    words: Vec<String>,
    /// The titles of the boxes that are criteria or optional.
    not_required: Vec<String>,
}

impl Writer {
    fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), words: Vec::new(), not_required: Vec::new() }
    }

    /// Replaces each `@` with a new word and each `%` with an id. A `?` gets a word that must not become a required task.
    fn fill(&mut self, template: &str) -> String {
        let mut text = String::new();
        for c in template.chars() {
            let word = format!("wörd{}x", self.words.len());
            match c {
                '@' | '?' => {
                    text += &word;
                    if c == '?' {
                        self.not_required.push(word.clone());
                    }
                    self.words.push(word);
                }
                '%' => text += &format!("T{:03}", self.words.len()),
                _ => text.push(c),
            }
        }
        text
    }

    fn markdown(&mut self) -> String {
        const BLOCKS: [&str; 31] = [
            "# @",
            "## @",
            "### @",
            "##\u{a0}@",
            "## Task 1: @",
            "@\n@\n===",
            "@ @\n@",
            "@:",
            "**@**",
            "```\n@\n- [ ] ?\n```",
            "    @",
            "> @",
            "> - [ ] % @\n> @\n>\n> @",
            "---",
            "<div>\n@\n</div>\n",
            "<!-- note --> @",
            "[@]: https://example.com/@",
            "| @ | @ |\n| - | - |\n| [ ] ? | @ |",
            "- @\n- @",
            "- [ ] % @",
            "- [ ] @\n@",
            "1. [x] % @\n\n   @",
            "- [ ] % @\n  @\n  - [ ] @\n    - [ ] % @\n  - [ ]* % ?\n    @\n\n  @",
            "- @\n  @\n  - @\n    - [ ] % @\n    - @\n  - [ ] % @\n\n  @",
            "- @\n\n  @:\n  - [ ] % @",
            "- [ ]* % ?",
            "## Optional\n- [ ] % ?\n## @",
            "## Acceptance criteria\n@\n- [ ] ?\n  @\n  - [x] ?\n\n@\n### @\n- [ ] ?\n## @",
            "\n**Success criteria** (@):\n- [ ] ?\n- [ ] ?\n\n@",
            "- [ ] % @\n  - Acceptance:\n    - [ ] ?",
            "\n<success_criteria>\n- [ ] ?\n</success_criteria>",
        ];
        let mut text = if self.rng.bool() { self.fill("---\nabout: @\n---\n") } else { String::new() };
        for _ in 0..self.rng.usize(1..14) {
            let block = BLOCKS[self.rng.usize(..BLOCKS.len())];
            let times = if block == "@ @\n@" && self.rng.u8(..8) == 0 { 200 } else { 1 };
            text += &self.fill(&block.repeat(times));
            text += if self.rng.u8(..4) == 0 { "\n" } else { "\n\n" };
        }
        text
    }

    /// A record with some of `keys`, and some that no format has.
    fn record(&mut self, mut record: Value, keys: &[&str]) -> Value {
        record["title"] = self.fill("@").into();
        for key in keys.iter().chain(&["rationale"]) {
            if self.rng.bool() {
                record[key] = self.fill("@\n@").into();
            }
        }
        if self.rng.bool() {
            record["extra"] = json!([self.fill("@"), {"inner": self.fill("@")}]);
        }
        record
    }
}

fn read(text: &str, format: Format) -> Outline {
    super::read_outline(&Source::decode("plan", text.as_bytes()).unwrap(), format, None, None).unwrap()
}

fn assert_has_every_word(outline: &Outline, words: &[String], case: &str) {
    let mut all = format!("{} {}", outline.title, outline.description);
    for item in &outline.items {
        all += &format!(" {} {} {}", item.title, item.brief, item.acceptance.join(" "));
    }
    if let Some(lost) = words.iter().find(|word| !all.contains(*word)) {
        panic!("{lost} is lost. {case}");
    }
}

#[test]
fn no_text_of_a_markdown_file_is_lost_and_nothing_optional_or_a_criterion_runs() {
    for seed in 0..3000 {
        let mut writer = Writer::new(seed);
        let text = writer.markdown();
        for format in [Format::Checklist, Format::Speckit] {
            let outline = read(&text, format);
            let case = format!("Seed {seed}, as {format}:\n{text}");
            assert_has_every_word(&outline, &writer.words, &case);
            for item in outline.items.iter().filter(|item| item.status == ItemStatus::Open) {
                assert!(
                    !writer.not_required.iter().any(|word| item.title.contains(word)),
                    "{} runs. {case}",
                    item.title
                );
            }
            for (range, _) in outline.items.iter().flat_map(|item| &item.done_edits) {
                assert!(["[ ]", "[x]"].contains(&&text[range.start - 1..=range.end]), "a tick is misplaced. {case}");
            }
        }
    }
}

#[test]
fn no_text_of_a_json_plan_is_lost() {
    for seed in 0..300 {
        let mut writer = Writer::new(seed);
        let keys = ["description", "details", "testStrategy", "acceptanceCriteria"];
        let parts = [1, 2].map(|id| writer.record(json!({"id": id}), &keys));
        let tasks = [writer.record(json!({"id": 1, "subtasks": parts}), &keys), writer.record(json!({"id": 2}), &keys)];
        let text = json!({"tasks": tasks, "metadata": writer.record(json!({}), &["description"])}).to_string();
        assert_has_every_word(&read(&text, Format::Taskmaster), &writer.words, &text);

        writer.words.clear();
        let stories =
            [1, 2].map(|id| writer.record(json!({"id": id}), &["description", "notes", "acceptanceCriteria"]));
        let text = writer.record(json!({"userStories": stories}), &["description"]).to_string();
        assert_has_every_word(&read(&text, Format::Ralph), &writer.words, &text);

        writer.words.clear();
        let mut text = String::new();
        for (id, kind) in ["milestone", "epic", "feature", "task"].into_iter().enumerate() {
            let parents =
                Vec::from_iter(id.checked_sub(1).map(|id| json!({"type": "parent-child", "depends_on_id": id})));
            let issue = json!({"id": id, "issue_type": kind, "dependencies": parents, "comments": [{"text": writer.fill("@")}]});
            text += &format!("{}\n", writer.record(issue, &["description", "design", "notes", "acceptance_criteria"]));
        }
        assert_has_every_word(&read(&text, Format::Beads), &writer.words, &text);
    }
}

#[test]
fn any_mixture_of_markdowns_signs_is_read_and_its_ticks_do_not_overlap() {
    const SIGNS: &str = "\n|\n|\n\n|\r|- |- [ ] |- [x] |1. |[ ]|[ ]* |[~] |[]|  |\t|> |# |## |\u{a0}|\u{200b}|\u{3000}|**|:|é|a|T001 |---|```|<!--|-->|~~|Optional|Acceptance criteria|Task 1|<success_criteria>|</success_criteria>|---\nid: 1\ntitle:é\nstatus:";
    let signs: Vec<&str> = SIGNS.split('|').collect();
    for seed in 0..10_000 {
        let mut rng = Rng::with_seed(seed);
        let text: String = (0..rng.usize(1..40)).map(|_| signs[rng.usize(..signs.len())]).collect();
        let source = Source::decode("plan", text.as_bytes()).unwrap();
        for format in [Format::Checklist, Format::Speckit] {
            let outline = std::panic::catch_unwind(|| super::read_outline(&source, format, None, None).unwrap());
            let items = outline.unwrap_or_else(|_| panic!("seed {seed}: {text:?}")).items;
            let mut ticks: Vec<_> =
                items.into_iter().flat_map(|item| item.done_edits).map(|(range, _)| range).collect();
            ticks.sort_by_key(|range| range.start);
            assert!(ticks.iter().all(|range| source.text.get(range.clone()).is_some()), "seed {seed}: {text:?}");
            assert!(ticks.windows(2).all(|pair| pair[0].end <= pair[1].start), "seed {seed}: {text:?}");
        }
    }
}
