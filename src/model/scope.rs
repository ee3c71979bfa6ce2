//! The paths that a task may write, and whether two tasks could write the same one.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{self, Parsed};

/// Globs, relative to the folder where commands run. A glob that names a folder covers all inside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scope(pub Vec<String>);

impl Scope {
    pub fn parse_glob(value: &Value) -> Parsed<String> {
        let glob = fields::id::<String>(value)?;
        if glob.starts_with('/') || glob.split('/').any(|part| part == "..") {
            return Err("a path inside the project, such as \"src/**\"".into());
        }
        GlobBuilder::new(&glob).build().map_err(|error| format!("a glob ({})", error.kind()))?;
        Ok(glob)
    }

    pub fn all() -> &'static Self {
        static ALL: std::sync::LazyLock<Scope> = std::sync::LazyLock::new(|| Scope(vec!["**".into()]));
        &ALL
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Errs toward yes: a needless wait costs time, and a missed overlap costs work.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.0.iter().any(|ours| other.0.iter().any(|theirs| globs_may_overlap(ours, theirs)))
    }

    pub fn matcher(&self) -> GlobSet {
        let patterns =
            self.0.iter().map(|glob| parts(glob).collect::<Vec<_>>().join("/")).flat_map(|glob| {
                if glob.is_empty() { vec!["**".to_owned()] } else { vec![format!("{glob}/**"), glob] }
            });
        let globs = patterns.filter_map(|glob| GlobBuilder::new(&glob).literal_separator(true).build().ok());
        GlobSet::new(globs).unwrap_or_default()
    }
}

fn parts(glob: &str) -> impl Iterator<Item = &str> {
    glob.split('/').filter(|part| !part.is_empty() && *part != ".")
}

/// Two globs are apart only if some folder level, before either can span levels, tells them apart.
fn globs_may_overlap(ours: &str, theirs: &str) -> bool {
    let spans_levels = |part: &str| part.contains("**") || part.contains(['{', '[', '\\']);
    for (ours, theirs) in parts(ours).zip(parts(theirs)) {
        if spans_levels(ours) || spans_levels(theirs) {
            return true;
        }
        // macOS treats names that differ only by case as one file. Lower case would not do: Σ has two.
        if !names_may_match(&ours.to_uppercase(), &theirs.to_uppercase()) {
            return false;
        }
    }
    true
}

fn names_may_match(ours: &str, theirs: &str) -> bool {
    const WILDCARDS: [char; 2] = ['*', '?'];
    if !ours.contains(WILDCARDS) && !theirs.contains(WILDCARDS) {
        return ours == theirs;
    }
    let agree = |(a, b): (char, char)| a == b;
    let fixed = |(a, b): &(char, char)| !WILDCARDS.contains(a) && !WILDCARDS.contains(b);
    ours.chars().zip(theirs.chars()).take_while(fixed).all(agree)
        && ours.chars().rev().zip(theirs.chars().rev()).take_while(fixed).all(agree)
}

#[cfg(test)]
mod properties;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_that_share_a_path_overlap() {
        for (a, b) in [
            ("src/**", "src/cart/a.js"),
            ("src", "./src/cart/"),
            ("**/*.md", "docs/**"),
            ("src/*.rs", "src/ma*"),
            ("{a,b}/x", "b/x"),
            ("README.md", "readme.md"),
            ("ΟΔΟΣ*", "ΟΔΟΣΑ"),
            (".", "src"),
        ] {
            assert!(globs_may_overlap(a, b) && globs_may_overlap(b, a), "{a} {b}");
        }
    }

    #[test]
    fn globs_that_cannot_meet_are_apart() {
        for (a, b) in [("src/cart/**", "src/carts/**"), ("src/*.rs", "src/*.md"), ("*/a/**", "*/b/**"), ("a*", "b*")] {
            assert!(!globs_may_overlap(a, b) && !globs_may_overlap(b, a), "{a} {b}");
        }
    }
}
