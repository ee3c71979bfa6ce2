//! Finds the name of the program that a shell command starts, for the hook log. The rest of the command may be secret,
//! so an unclear one gives no name.

const MAX_NAME_BYTES: usize = 40;
/// The characters that end a word for the shell. Other kinds of white space do not.
const ENDS_A_WORD: [char; 6] = [' ', '\t', '\n', ';', '&', '|'];

/// The file name of the program that `command` runs, after any leading `NAME=value` assignments.
pub fn name_in(command: &str) -> Option<String> {
    let mut rest = command.trim_start_matches(ENDS_A_WORD);
    while let Some(value) = assigned_value(rest) {
        rest = after_value(value)?.trim_start_matches(ENDS_A_WORD);
    }
    let word = rest.split(ENDS_A_WORD).next()?;
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "._+-/~".contains(c));
    let name = word.rsplit('/').next()?;
    (is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('-')).then(|| name.into())
}

/// What follows a leading `NAME=`.
fn assigned_value(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if rest.len() == text.len() {
        return None;
    }
    rest.strip_prefix('=').or_else(|| rest.strip_prefix("+="))
}

/// The text after a variable's value. `None` where only a shell could tell where the value ends.
fn after_value(value: &str) -> Option<&str> {
    let mut quote = None;
    let mut chars = value.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '`') | (None, '(' | '<' | '>') => return None,
            (_, '$') if value[at + 1..].starts_with(['(', '{', '[', '\'', '\\']) => return None,
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if ENDS_A_WORD.contains(&c) => return Some(&value[at..]),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::name_in;

    #[test]
    fn the_program_is_found_behind_assignments() {
        for line in [
            "curl -H secret",
            "\n  /opt/secret/curl|secret",
            "TOKEN=secret curl secret",
            "A=secret B_2+=secret C= curl",
            "A='a secret' B=\"a \\\" secret\" C=a\\ secret curl",
            "A='\\' B=\"it's secret\" C='$(secret' curl",
            "A=secret; curl",
            "A=$SECRET && curl",
            "A=a\u{a0}secret\rsecret curl",
        ] {
            assert_eq!(name_in(line).as_deref(), Some("curl"), "{line}");
        }
    }

    #[test]
    fn in_doubt_there_is_no_name() {
        for line in [
            "",
            "TOKEN=secret",
            "TOKEN='a secret curl",
            "A=$(cat secret file) curl",
            "A=\"$(echo \" secret \")\" curl",
            "A=`cat secret file` curl",
            "A=${B:- secret } curl",
            "A=$'\\' secret ' curl",
            "A=( secret list ) curl",
            "A=x> secret curl",
            "A[0]=secret curl",
            "my-token=secret curl",
            "# secret\ncurl",
            "\"secret\" curl",
            "$SECRET",
            "--secret",
            "https://host/secret",
        ] {
            assert_eq!(name_in(line), None, "{line}");
        }
    }
}
