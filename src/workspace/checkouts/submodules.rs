//! Submodules in a worktree are clones of the user's own, so they need no network and change no setting of theirs.
//! One that the user has not checked out stays empty here too.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::worktree::Worktree;
use crate::model::{Digest, short_commit};
use crate::store::files;
use crate::workspace::git::{self, Git};

struct Submodule {
    /// From the top of the outermost repository.
    path: PathBuf,
    commit: String,
}

impl Submodule {
    /// Beside the worktree's own, where a sandboxed job cannot write.
    fn records(&self, worktree: &Worktree) -> PathBuf {
        worktree.records.join("aos-modules").join(Digest::of(self.path.as_os_str().as_encoded_bytes()).short())
    }

    fn git(&self, worktree: &Worktree) -> Git {
        let folder = worktree.folder.join(&self.path);
        worktree.repository.git_at(&folder).with("GIT_DIR", self.records(worktree)).with("GIT_WORK_TREE", &folder)
    }
}

/// Each is visited before those inside it are looked for.
fn for_each(worktree: &Worktree, mut visit: impl FnMut(&Submodule) -> Result<()>) -> Result<()> {
    let mut outer = vec![(PathBuf::new(), worktree.git())];
    while let Some((above, git)) = outer.pop() {
        if !worktree.folder.join(&above).join(".gitmodules").exists() {
            continue;
        }
        for entry in git::fields(&git.bytes(&["ls-files", "-z", "--stage"])?) {
            let Some(submodule) = read(&above, entry) else { continue };
            if worktree.repository.top.join(&submodule.path).join(".git").exists() {
                visit(&submodule)?;
                outer.push((submodule.path.clone(), submodule.git(worktree)));
            }
        }
    }
    Ok(())
}

fn read(above: &Path, entry: &[u8]) -> Option<Submodule> {
    let mut halves = entry.strip_prefix(b"160000 ")?.splitn(2, |byte| *byte == b'\t');
    let commit = str::from_utf8(halves.next()?).ok()?.split(' ').next()?.to_owned();
    Some(Submodule { path: above.join(git::path(halves.next()?)), commit })
}

pub fn check_out(worktree: &Worktree) -> Result<()> {
    for_each(worktree, |submodule| {
        let (records, folder) = (submodule.records(worktree), worktree.inside(&submodule.path.join(".git"))?);
        if !records.exists() {
            let (theirs, new) = (worktree.repository.top.join(&submodule.path), records.with_extension("new"));
            files::remove(&new)?;
            let clone = ["clone", "--quiet", "--bare", "--shared", "--"].map(AsRef::as_ref);
            let git = || worktree.repository.git().setting("protocol.file.allow=always");
            git().bytes(&[&clone[..], &[theirs.as_os_str(), new.as_os_str()]].concat())?;
            git().with("GIT_DIR", &new).bytes(&["config", "core.bare", "false"])?;
            std::fs::rename(&new, &records)?;
        }
        files::optional(std::fs::remove_file(&folder))?;
        files::optional(std::fs::remove_file(records.join("index.lock")))?;
        files::write(&folder, &[b"gitdir: ", records.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        let (name, commit) = (submodule.path.display(), short_commit(&submodule.commit));
        let checkout =
            submodule.git(worktree).bytes(&["checkout", "--quiet", "--force", "--detach", &submodule.commit]);
        checkout.with_context(|| format!("your checkout of the submodule {name} lacks its commit {commit}"))?;
        submodule.git(worktree).bytes(&["clean", "--quiet", "--force", "-d"]).map(drop)
    })
}

pub fn refuse_changes(worktree: &Worktree) -> Result<()> {
    for_each(worktree, |submodule| {
        if !submodule.records(worktree).exists() {
            return Ok(());
        }
        let changes =
            submodule.git(worktree).bytes_of_all_files(&["status", "--porcelain", "--ignore-submodules=dirty"])?;
        let name = submodule.path.display();
        ensure!(changes.is_empty(), "the submodule {name} was changed, and only its own repository can take that");
        Ok(())
    })
}
