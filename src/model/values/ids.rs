//! Identifiers. An id is text: it becomes a file name only through `file_name`, and part of a git ref through `ref_name`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Digest;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<String>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(GoalId);
id!(TaskId);
id!(AgentId);
id!(CriterionId);
id!(
    /// A job's id is never used twice. It names the job's files, and tells its reports from those of earlier jobs.
    JobId
);

impl GoalId {
    /// The id of a later goal on this goal's branch. The second goal has the number 2.
    pub fn numbered(&self, number: u32) -> Self {
        Self(format!("{}-{number}", self.0))
    }

    /// The reverse of `numbered`.
    pub fn number_after(&self, first: &Self) -> Option<u32> {
        self.0.strip_prefix(&first.0)?.strip_prefix('-')?.parse().ok()
    }

    pub fn ref_name(&self) -> String {
        ref_name(&self.0)
    }

    pub fn file_name(&self) -> String {
        file_name(&self.0)
    }
}

impl TaskId {
    /// A variant of this id whose file name and ref name always end in a hash.
    pub fn hashed(&self) -> Self {
        // An id with a NUL in it is never plain.
        Self(format!("{}\0", self.0))
    }

    pub fn ref_name(&self) -> String {
        ref_name(&self.0)
    }

    pub fn file_name(&self) -> String {
        file_name(&self.0)
    }
}

impl JobId {
    pub fn file_name(&self) -> String {
        file_name(&self.0)
    }
}

/// A safe file name for an id. A plain id is used as it is. Any other gets `~` and a hash, and no plain id has `~`.
fn file_name(id: &str) -> String {
    const MAX_PLAIN_BYTES: usize = 80;
    let plain = id.len() <= MAX_PLAIN_BYTES
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if plain {
        return id.to_owned();
    }
    format!("{}~{}", super::text::slug(id, "id"), Digest::of(id).short())
}

/// Like `file_name`, but it also avoids what git forbids in a ref.
fn ref_name(id: &str) -> String {
    if file_name(id) == id && !id.contains("..") && !id.ends_with('.') && !id.ends_with(".lock") {
        return id.to_owned();
    }
    format!("{}+{}", super::text::slug(id, "id"), Digest::of(id).short())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_ids_become_distinct_plain_names() {
        assert_eq!(file_name("T014.a_b"), "T014.a_b");
        let names = ["../x", "/x", "-x", "x/", ".x", "..", "ü"].map(file_name);
        for name in &names {
            assert!(name.starts_with(char::is_alphanumeric) && !name.contains(['/', '.']), "{name}");
        }
        assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
    }
}
