//! Recognises checkboxes other than `[ ]` and `[x]`, and translates each into an issue tracker's status word.

use std::ops::Range;

use crate::plan::import::keywords::{HOLD_WORDS, OPTIONAL};

/// For a list item that starts with a box such as `[~]` or `[DEFERRED]`: its status, and the range between the brackets.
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
        hold_status if HOLD_WORDS.contains(&hold_status) || hold_status == OPTIONAL => word,
        // `[~]` and `[-]` mean "started" in some lists and "cancelled" in others, so they stay an unknown status.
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

/// Whether a table row looks like a task, or like the header of a table of tasks.
pub fn is_task_row(row: &str) -> bool {
    row.split('|').map(|cell| cell.trim_matches([' ', '*', '`', '\n'])).any(|cell| {
        let is_id =
            cell.strip_prefix('T').is_some_and(|rest| rest.len() > 1 && rest.bytes().all(|it| it.is_ascii_digit()));
        is_id || looks_like_a_box(cell) || ["task", "tasks", "todo"].iter().any(|word| cell.eq_ignore_ascii_case(word))
    })
}

/// Whether a line starts like a checkbox, as `-[x]`, `## [ ]` and `☐` do. A link, a footnote and Spec Kit's `[P]` do not.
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
