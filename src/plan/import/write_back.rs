//! Ticks finished tasks off in the file that they came from.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::identity;
use super::outline::Splice;
use crate::model::{Imported, State, TaskId};
use crate::store::lock::Lock;
use crate::store::source::{BadInput, Source, read_bounded};
use crate::store::{Root, files};

/// Each further try takes another save, in the moment between our read and our write.
const MAX_TRIES: usize = 5;

/// The file is read afresh, so edits since it was applied stay. Returns the tasks that were ticked.
pub fn write_back(root: &Root, origin: &Imported, state: &State) -> Result<Vec<TaskId>> {
    let attempt = || {
        // A link stays a link.
        let path = root.workdir().join(&origin.file).canonicalize()?;
        ensure!(path.is_file(), "it is not a plain file");
        let _only_writer = Lock::for_writing(root)?;
        for _ in 0..MAX_TRIES {
            let before = read_bounded(&path)?;
            let (after, tasks) = ticked(&before, origin, state)
                .map_err(|faults| anyhow!(faults.shown.first().map(|fault| fault.one_line()).unwrap_or_default()))?;
            if tasks.is_empty() || replace_if_unchanged(root, &path, &before, &after)? {
                return Ok(tasks);
            }
        }
        bail!("it keeps changing")
    };
    attempt().with_context(|| format!("cannot tick finished tasks off in {}", origin.file))
}

fn ticked(bytes: &[u8], origin: &Imported, state: &State) -> Result<(Vec<u8>, Vec<TaskId>), BadInput> {
    let source = Source::decode(&origin.file, bytes)?;
    let mut outline = super::outline(&source, origin.format, origin.tag.as_deref(), None)?;
    let ids = identity::ids(&mut outline, origin.format, Some(state));
    let (mut splices, mut tasks) = (Vec::new(), Vec::new());
    for (id, item) in ids.into_iter().zip(outline.items).filter(|(_, item)| !item.is_done() && !item.tick.is_empty()) {
        if identity::is_finished(state, &id, &item) {
            splices.extend(item.tick);
            tasks.push(id);
        }
    }
    Ok((spliced(bytes, splices), tasks))
}

/// The splices' ranges are in the text as `Source` has it: decoded, and with no CR before an LF.
fn spliced(bytes: &[u8], mut splices: Vec<Splice>) -> Vec<u8> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let (text, _) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let shortened: Vec<usize> = text.match_indices("\r\n").enumerate().map(|(earlier, (at, _))| at - earlier).collect();
    let real = |offset: usize| offset + shortened.partition_point(|at| *at < offset);
    splices.sort_by_key(|(range, _)| range.start);
    let (mut changed, mut from) = (String::with_capacity(text.len()), 0);
    for (range, new) in splices {
        changed.extend([&text[from..real(range.start)], &new]);
        from = real(range.end);
    }
    changed += &text[from..];
    let body = match encoding.name() {
        "UTF-16LE" => changed.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => changed.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => changed.into_bytes(),
    };
    [&bytes[..mark], &body].concat()
}

/// Exchanges the files, and looks at what came out. If that is not `expected`, someone saved, and theirs goes back.
fn replace_if_unchanged(root: &Root, path: &Path, expected: &[u8], new: &[u8]) -> Result<bool> {
    let (old, run) = (fs::metadata(path)?, root.run(""));
    ensure!(!old.permissions().readonly(), "it is read-only");
    // Where it can be, the draft is out of git's sight.
    let beside = if fs::metadata(&run)?.dev() == old.dev() { &run } else { path.parent().unwrap_or(path) };
    let folder = tempfile::Builder::new().prefix(".aos-").tempdir_in(beside)?;
    let (draft, scratch) = (folder.path().join("draft"), folder.path().join("scratch"));
    let mut file = fs::File::create(&draft)?;
    file.write_all(new)?;
    // Only root can give a file away, and only root has to.
    let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
    file.set_permissions(old.permissions())?;
    crate::store::sync(&file)?;

    let (mut awaited, mut placed) = (expected.to_vec(), new.to_vec());
    for round in 0..MAX_TRIES {
        let displaced = files::swap(&draft, path, &scratch)?.then(|| read_bounded(&draft)).transpose()?;
        match displaced {
            Some(displaced) if displaced != awaited => awaited = std::mem::replace(&mut placed, displaced),
            _ => return Ok(round == 0),
        }
    }
    bail!("it keeps changing; one version of it is kept in {}", folder.keep().display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_between_our_read_and_our_write_stays() {
        let folder = tempfile::tempdir().unwrap();
        let (root, path) = (Root::at(&folder.path().join(".aos")).unwrap(), folder.path().join("TODO.md"));
        root.prepare().unwrap();
        fs::write(&path, "theirs").unwrap();
        assert!(!replace_if_unchanged(&root, &path, b"as read", b"ours").unwrap());
        assert_eq!(fs::read(&path).unwrap(), b"theirs");
        assert!(replace_if_unchanged(&root, &path, b"theirs", b"ours").unwrap());
        assert_eq!(fs::read(&path).unwrap(), b"ours");
    }
}
