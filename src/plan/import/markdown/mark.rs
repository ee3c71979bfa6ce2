//! How Markdown lists say where an item stands, beyond `[ ]` and `[x]`. Each way becomes a tracker's status.

use std::ops::Range;

use crate::plan::import::label::{HOLDS, OPTIONAL};

/// The status of a list item that opens with a box such as `[~]` or `[DEFERRED]`, and what is between the brackets.
pub fn unusual_box(item: &str) -> Option<(String, Range<usize>)> {
    let bullet = item.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    let inside = bullet.strip_prefix(['-', '*', '+', '.', ')'])?.trim_start_matches([' ', '\t']).strip_prefix('[')?;
    let (mark, after) = inside.lines().next()?.split_once(']')?;
    let is_usual = mark.len() == 1 && matches!(mark.trim(), "" | "x" | "X");
    // The parser finds the usual boxes itself, if a space follows.
    let is_found_here = if after.starts_with([' ', '\t']) { !is_usual } else { after_star(after).is_some() };
    if !is_found_here {
        return None;
    }
    // An emoji may carry a variation selector.
    let word = mark.trim().trim_end_matches('\u{fe0f}').to_lowercase();
    let status = match word.as_str() {
        "" | "todo" => "open".into(),
        "x" | "✓" | "✔" | "✅" | "done" => "done".into(),
        "wip" => "in-progress".into(),
        "cancelled" | "canceled" | "skipped" | "skip" | "n/a" => "cancelled".into(),
        hold if HOLDS.contains(&hold) || hold == OPTIONAL => word,
        // `[~]` and `[-]` mean begun in one list, and called off in the next.
        sign if sign.chars().count() == 1 && !sign.contains(char::is_alphanumeric) => format!("[{sign}]"),
        _ => return None,
    };
    let start = item.len() - inside.len();
    Some((status, start..start + mark.len()))
}

/// Kiro marks an optional task with a star after its box, which a formatter may escape. Returns what follows the star.
pub fn after_star(after_box: &str) -> Option<&str> {
    let rest = after_box.trim_start_matches(' ');
    rest.strip_prefix("* ").or_else(|| rest.strip_prefix("\\* "))
}

/// Whether a row of a table seems to be a task, or the head of a table of tasks.
pub fn is_task_row(row: &str) -> bool {
    row.split('|').map(|cell| cell.trim_matches([' ', '*', '`', '\n'])).any(|cell| {
        let is_id =
            cell.strip_prefix('T').is_some_and(|rest| rest.len() > 1 && rest.bytes().all(|it| it.is_ascii_digit()));
        is_id || looks_like_a_box(cell) || ["task", "tasks", "todo"].iter().any(|word| cell.eq_ignore_ascii_case(word))
    })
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
