//! Finds the keywords by which a title or heading says that its work is optional or deferred, or that acceptance
//! criteria follow. Such a keyword, as in "Dark mode (optional)", is called a label here.

/// A title or heading that is labelled with one of these words puts its tasks on hold.
pub const HOLD_WORDS: [&str; 2] = ["deferred", "blocked"];
pub const OPTIONAL: &str = "optional";
pub const OUT_OF_SCOPE: &str = "out of scope";
/// How many occurrences of a word are examined in one title. Each needs a scan of all the text before it.
const MAX_LABELS: usize = 20;
/// Longer text counts as a sentence, not a label.
pub const MAX_LABEL_BYTES: usize = 300;

const CRITERIA: [&str; 12] = [
    "acceptance",
    "acceptance criteria",
    "acceptance criterion",
    "acceptance checklist",
    "success criteria",
    "exit criteria",
    "completion criteria",
    "done criteria",
    "definition of done",
    "done when",
    "automated verification",
    "manual verification",
];
/// Labels for optional work.
const NOT_REQUIRED: [&str; 9] =
    ["optional", "future", "nice to have", "nice to haves", "stretch", "bonus", "someday", "icebox", "if time permits"];
/// These may follow a word of `NOT_REQUIRED`: "Optional features" are optional, but "Optional chaining" is a feature.
const KINDS_OF_WORK: [&str; 14] = [
    "tasks",
    "task",
    "items",
    "steps",
    "work",
    "features",
    "enhancements",
    "improvements",
    "extras",
    "goals",
    "goal",
    "ideas",
    "considerations",
    "follow ups",
];
/// Labels for work that is out of scope, as `words` writes them.
const NOT_WANTED: [&str; 5] = ["out of scope", "not in scope", "non goals", "won t do", "not doing"];

/// The words of `text` in lower case, with single spaces and no punctuation.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Splits a heading at its punctuation into lower-case phrases, each both with and without its numbering. For example,
/// "Phase 2 success criteria (MVP)" gives "success criteria", among others.
fn phrases(heading: &str) -> Vec<String> {
    if heading.len() > MAX_LABEL_BYTES {
        return Vec::new();
    }
    let parts = heading.split([':', '(', ')', '[', ']', '/', ',', '–', '—']).flat_map(|part| part.split(" - "));
    let without_number = |part: String| match part.rsplit_once(|c: char| c.is_ascii_digit()) {
        Some((_, rest)) if !rest.is_empty() => rest.trim().to_owned(),
        _ => part,
    };
    parts.map(words).flat_map(|part| [part.clone(), without_number(part)]).collect()
}

/// Whether the heading names a list of criteria, and says nothing else.
pub fn is_only_criteria(heading: &str) -> bool {
    heading.trim().replace('/', "") == "<verification>" || CRITERIA.contains(&words(heading).as_str())
}

/// Whether any part of the heading says that acceptance criteria follow.
pub fn names_criteria(heading: &str) -> bool {
    let is_criteria = |phrase: &String| {
        let phrase = phrase.split_once(" for ").map_or(phrase.as_str(), |(start, _)| start);
        let phrase = ["overall ", "final "].iter().find_map(|word| phrase.strip_prefix(word)).unwrap_or(phrase);
        CRITERIA.contains(&phrase) || (phrase.starts_with("before declaring ") && phrase.ends_with(" complete"))
    };
    // "Phase 5: Acceptance" is a phase of the work.
    let is_phase = |phrase: &String| phrase == "acceptance" || phrase.ends_with(" verification");
    is_only_criteria(heading) || phrases(heading).iter().any(|phrase| is_criteria(phrase) && !is_phase(phrase))
}

/// Whether a title starts with `Optional:` or `(optional)`, or ends with `(optional)`. Anywhere else, the word
/// probably describes a field or an argument.
pub fn is_optional(title: &str) -> bool {
    let title = title.to_lowercase();
    let title = title
        .trim_start_matches(|c: char| !c.is_alphabetic() && !"([".contains(c))
        .trim_end_matches(['*', '_', '.', ' ']);
    let is_label =
        |text: &str| text.len() <= MAX_LABEL_BYTES && phrases(text).first().is_some_and(|it| is_not_required(it));
    // `opening` is the label and the rest of the title, and `closing` is the rest and the label.
    let opening = match title.strip_prefix(['(', '[']) {
        Some(rest) => rest.split_once([')', ']']),
        None => title.split_once(':').or_else(|| title.split_once(" - ")),
    };
    // A closing label does not count in `parse(optional)`, or in "name (required), age (optional)".
    let closing = title.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    let closing =
        closing.filter(|(before, _)| !before.ends_with(char::is_alphanumeric) && !before.contains("required"));
    opening.is_some_and(|(label, _)| is_label(label)) || closing.is_some_and(|(_, label)| is_label(label))
}

fn is_not_required(phrase: &str) -> bool {
    let mut rests = NOT_REQUIRED.iter().filter_map(|word| phrase.strip_prefix(word));
    rests.any(|rest| rest.is_empty() || rest.strip_prefix(' ').is_some_and(|kind| KINDS_OF_WORK.contains(&kind)))
}

/// The status that a title gives its task, if that is a hold.
pub fn hold_in_title(title: &str) -> Option<&'static str> {
    deferral_in(title).or_else(|| is_optional(title).then_some(OPTIONAL))
}

/// The status that a heading gives the tasks below it, if that is a hold.
pub fn hold_in_heading(heading: &str) -> Option<&'static str> {
    let whole = heading.trim_matches(|c: char| !c.is_alphanumeric());
    if let Some(hold) =
        HOLD_WORDS.into_iter().find(|hold| whole.eq_ignore_ascii_case(hold)).or_else(|| deferral_in(heading))
    {
        return Some(hold);
    }
    let phrases = phrases(heading);
    if phrases.iter().any(|phrase| NOT_WANTED.contains(&phrase.as_str())) {
        return Some(OUT_OF_SCOPE);
    }
    // This phrase in Spec Kit's template is an instruction to the model, so any tests below it were requested.
    let is_template = phrases.iter().any(|phrase| phrase == "only if tests requested");
    (!is_template && phrases.iter().any(|phrase| is_not_required(phrase))).then_some(OPTIONAL)
}

/// Finds a label such as `(deferred)`, `[BLOCKED]` or `**Deferred to v2**`, but not the dependency "(blocked by T012)".
fn deferral_in(title: &str) -> Option<&'static str> {
    const OPENINGS: [&str; 3] = ["(", "[", "**"];
    const ENDINGS: [&str; 9] = [")", "]", "**", ":", " -", " –", " —", " to ", " until "];
    let title = title.to_lowercase();
    let is_label = |(at, word): (usize, &str)| {
        let (before, after) = (&title[..at], &title[at + word.len()..]);
        // `wait(deferred)` is not a label, and neither is anything in a code span.
        let stands_alone =
            |opening| before.strip_suffix(opening).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        OPENINGS.into_iter().any(stands_alone)
            && before.matches('`').count() % 2 == 0
            && ENDINGS.iter().any(|ending| after.starts_with(ending))
    };
    HOLD_WORDS.into_iter().find(|word| title.match_indices(word).take(MAX_LABELS).any(is_label))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_that_name_criteria() {
        let named = [
            "✅ Acceptance Criteria",
            "**Success Criteria** (what must be TRUE):",
            "Phase 2 exit criteria",
            "4. Definition of Done",
            "Acceptance:",
            "<success_criteria>",
            "Acceptance criteria for the cart",
        ];
        for heading in named {
            assert!(names_criteria(heading), "{heading}");
        }
        let others = ["Task 3: Write acceptance criteria", "Phase 5: Acceptance", "Acceptance testing", "Verification"];
        for heading in others {
            assert!(!names_criteria(heading), "{heading}");
        }
    }

    #[test]
    fn headings_that_make_work_optional() {
        for heading in
            ["Optional", "🔮 Future Enhancements", "Nice-to-have", "Phase 4: Polish (optional)", "5. Stretch goals"]
        {
            assert_eq!(hold_in_heading(heading), Some(OPTIONAL), "{heading}");
        }
        assert_eq!(hold_in_heading("Won't do"), Some(OUT_OF_SCOPE));
        for heading in ["Optional chaining", "Futures", "Low Priority", "Tests (OPTIONAL - only if tests requested)"] {
            assert_eq!(hold_in_heading(heading), None, "{heading}");
        }
    }

    #[test]
    fn titles_that_make_work_optional() {
        let optional = [
            "Optional: dark mode",
            "**Optional:** dark mode",
            "2.3 (Optional) Dark mode",
            "[OPTIONAL] Dark mode",
            "Dark mode (optional - if it is easy)",
            "Dark mode *(nice to have)*",
        ];
        for title in optional {
            assert!(is_optional(title), "{title}");
        }
        let required = [
            "Make the name optional",
            "Add a name (optional) and an age",
            "Add a name (required) and an age (optional)",
            "Call wait(optional)",
            "Optional fields: validate them",
            "Return `Optional[str]`",
        ];
        for title in required {
            assert!(!is_optional(title), "{title}");
        }
    }
}
