//! How Markdown lists say where an item stands, beyond `[ ]` and `[x]`. Each way becomes a tracker's status.

use std::ops::Range;

const HOLDS: [&str; 2] = ["deferred", "blocked"];
/// Each is judged by all the text before it.
const MAX_LABELS: usize = 20;

/// The status of a list item that opens with a box such as `[~]` or `[DEFERRED]`, and what is between the brackets.
pub fn unusual_box(item: &str) -> Option<(String, Range<usize>)> {
    let bullet = item.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    let inside = bullet.strip_prefix(['-', '*', '+', '.', ')'])?.trim_start_matches([' ', '\t']).strip_prefix('[')?;
    let (mark, after) = inside.lines().next()?.split_once(']')?;
    let is_usual = mark.len() == 1 && matches!(mark.trim(), "" | "x" | "X");
    if is_usual || !after.starts_with([' ', '\t']) {
        return None;
    }
    // An emoji may carry a variation selector.
    let word = mark.trim().trim_end_matches('\u{fe0f}').to_lowercase();
    let status = match word.as_str() {
        "" | "todo" => "open".into(),
        "x" | "✓" | "✔" | "✅" | "done" => "done".into(),
        "wip" => "in-progress".into(),
        "cancelled" | "canceled" | "skipped" | "skip" | "n/a" => "cancelled".into(),
        hold if HOLDS.contains(&hold) => word,
        // `[~]` and `[-]` mean begun in one list, and called off in the next.
        sign if sign.chars().count() == 1 && !sign.contains(char::is_alphanumeric) => format!("[{sign}]"),
        _ => return None,
    };
    let start = item.len() - inside.len();
    Some((status, start..start + mark.len()))
}

/// A label such as `(deferred)`, `[BLOCKED]` or `**Deferred to v2**`. "(blocked by T012)" is a dependency.
pub fn hold_in_title(title: &str) -> Option<&'static str> {
    const OPENINGS: [&str; 3] = ["(", "[", "**"];
    const ENDINGS: [&str; 9] = [")", "]", "**", ":", " -", " –", " —", " to ", " until "];
    let title = title.to_lowercase();
    let is_label = |(at, word): (usize, &str)| {
        let (before, after) = (&title[..at], &title[at + word.len()..]);
        // Not `wait(deferred)`, nor anything in a code span.
        let stands_alone =
            |opening| before.strip_suffix(opening).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        OPENINGS.into_iter().any(stands_alone)
            && before.matches('`').count() % 2 == 0
            && ENDINGS.iter().any(|ending| after.starts_with(ending))
    };
    HOLDS.into_iter().find(|word| title.match_indices(word).take(MAX_LABELS).any(is_label))
}

pub fn hold_in_heading(heading: &str) -> Option<&'static str> {
    let words = heading.trim_matches(|c: char| !c.is_alphanumeric());
    HOLDS.into_iter().find(|hold| words.eq_ignore_ascii_case(hold)).or_else(|| hold_in_title(heading))
}

/// Such as `-[x]`, `## [ ]` and `☐`, but not a link, a footnote or Spec Kit's `[P]`.
pub fn looks_like_a_box(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| !c.is_alphabetic() && !"[`☐☑☒".contains(c));
    let brackets = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    rest.starts_with(['☐', '☑', '☒'])
        || brackets.is_some_and(|(mark, after)| {
            mark.trim().chars().count() <= 1
                && !mark.contains(|c: char| c.is_numeric() || c == 'P')
                && !after.starts_with(['(', ':'])
        })
}
