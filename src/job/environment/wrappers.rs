//! Puts one program on a job's PATH, without the others in its folder.

use std::env;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::variables::{Variables, search_path};
use crate::model::Digest;
use crate::store::{Root, files};

/// The kernel reads no more of a `#!` line.
const MAX_SHEBANG_BYTES: u64 = 256;

/// The script removes its own folder from PATH. The program may be a version manager's shim, which would search PATH
/// and find the script again.
const REMOVE_SELF_FROM_PATH: &str = r#"entries=:$PATH:
case $entries in *:"$own":*)
    entries=${entries%%:"$own":*}:${entries#*:"$own":}
    entries=${entries#:}
    PATH=${entries%:}
esac
"#;

/// Makes `name` run `words`, followed by its own arguments.
pub fn put_on_path(root: &Root, name: &str, words: &[OsString], variables: &mut Variables) -> Result<()> {
    let words: Vec<Vec<u8>> = words.iter().map(|word| quoted(word.as_bytes())).collect();
    let command = [b"exec ", &words.join(&b' ')[..], b" \"$@\"\n"].concat();
    let folder = folder_for(root, &command);
    // PATH has no way to name a folder with a colon.
    let inherited = search_path(variables);
    let Ok(path) = env::join_paths([folder.clone()].into_iter().chain(env::split_paths(&inherited))) else {
        return Ok(());
    };
    let own = quoted(folder.as_os_str().as_bytes());
    let script = [b"#!/bin/sh\nown=", &own[..], b"\n", REMOVE_SELF_FROM_PATH.as_bytes(), &command].concat();
    write(&folder, name, &script, 0o700)?;
    variables.insert("PATH".into(), path);
    Ok(())
}

/// A folder named by the hash of `content`. Jobs share it, so it need not be removed when one ends.
pub fn folder_for(root: &Root, content: &[u8]) -> PathBuf {
    root.run("bin").join(Digest::of(content).short())
}

/// Writes a file unless it already has `content`. It is replaced atomically, since another job may be reading it.
pub fn write(folder: &Path, name: &str, content: &[u8], mode: u32) -> Result<PathBuf> {
    let path = folder.join(name);
    if std::fs::read(&path).is_ok_and(|present| present == content) {
        return Ok(path);
    }
    files::make_folder(folder)?;
    let replace = || -> Result<()> {
        let mut new = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        new.write_all(content)?;
        // It is closed first, since a file that is open for writing cannot be run.
        Ok(new.into_temp_path().persist(&path)?)
    };
    replace().with_context(|| files::cannot("write", &path))?;
    Ok(path)
}

/// The `node` of a script that begins with `#!/usr/bin/env node`.
pub fn interpreter_of(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(MAX_SHEBANG_BYTES).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    let mut words = line.split_whitespace();
    words.next().filter(|program| program.ends_with("/env"))?;
    words.find(|word| !word.starts_with('-')).map(String::from)
}

/// Puts `word` in single quotes, for a shell or for `GIT_CONFIG_PARAMETERS`.
pub fn quoted(word: &[u8]) -> Vec<u8> {
    let parts: Vec<&[u8]> = word.split(|byte| *byte == b'\'').collect();
    [b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat()
}
