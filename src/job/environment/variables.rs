//! A set of environment variables that is being prepared for a job.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

pub type Variables = BTreeMap<OsString, OsString>;

pub fn search_path(variables: &Variables) -> OsString {
    variables.get(OsStr::new("PATH")).cloned().unwrap_or_default()
}
