//! Submodules in a worktree are cloned from the user's checkout, so they need no network and change none of its settings.
//! A submodule that the user has not checked out stays empty in the worktree too.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::worktree::Worktree;
use crate::model::{Digest, short_commit};
use crate::store::files;
use crate::workspace::git::{self, Git};

struct Submodule {
    /// Relative to the top of the outermost repository.
    path: PathBuf,
    commit: String,
}

impl Submodule {
    /// The submodule's git directory is inside the worktree's, where a sandboxed job cannot write.
    fn git_dir(&self, worktree: &Worktree) -> PathBuf {
        worktree.git_dir.join("aos-modules").join(Digest::of(self.path.as_os_str().as_encoded_bytes()).short())
    }

    fn git(&self, worktree: &Worktree) -> Git {
        let folder = worktree.folder.join(&self.path);
        worktree.repository.git_at(&folder).env("GIT_DIR", self.git_dir(worktree)).env("GIT_WORK_TREE", &folder)
    }
}

/// Visits every submodule. Nested ones are looked for after the visit, which may be what checks them out.
fn for_each(worktree: &Worktree, mut visit: impl FnMut(&Submodule) -> Result<()>) -> Result<()> {
    let mut outer = vec![(PathBuf::new(), worktree.git())];
    while let Some((above, git)) = outer.pop() {
        if !worktree.folder.join(&above).join(".gitmodules").exists() {
            continue;
        }
        for entry in git::fields(&git.bytes(&["ls-files", "-z", "--stage"])?) {
            let Some(submodule) = parse_entry(&above, entry) else { continue };
            if worktree.repository.top.join(&submodule.path).join(".git").exists() {
                visit(&submodule)?;
                outer.push((submodule.path.clone(), submodule.git(worktree)));
            }
        }
    }
    Ok(())
}

/// Reads an entry of `git ls-files --stage`. `None` unless it is a submodule's: `160000 COMMIT STAGE\tPATH`.
fn parse_entry(above: &Path, entry: &[u8]) -> Option<Submodule> {
    let mut halves = entry.strip_prefix(b"160000 ")?.splitn(2, |byte| *byte == b'\t');
    let commit = str::from_utf8(halves.next()?).ok()?.split(' ').next()?.to_owned();
    Some(Submodule { path: above.join(git::path(halves.next()?)), commit })
}

pub fn check_out(worktree: &Worktree) -> Result<()> {
    for_each(worktree, |submodule| {
        let git_dir = submodule.git_dir(worktree);
        let git_file = worktree.safe_path(&submodule.path.join(".git"))?;
        if !git_dir.exists() {
            let original = worktree.repository.top.join(&submodule.path);
            let new = git_dir.with_extension("new");
            files::remove(&new)?;
            let clone = ["clone", "--quiet", "--bare", "--shared", "--"].map(AsRef::as_ref);
            let git = || worktree.repository.git().config("protocol.file.allow=always");
            git().bytes(&[&clone[..], &[original.as_os_str(), new.as_os_str()]].concat())?;
            git().env("GIT_DIR", &new).bytes(&["config", "core.bare", "false"])?;
            std::fs::rename(&new, &git_dir)?;
        }
        files::optional(std::fs::remove_file(&git_file))?;
        files::optional(std::fs::remove_file(git_dir.join("index.lock")))?;
        files::write(&git_file, &[b"gitdir: ", git_dir.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        let (name, commit) = (submodule.path.display(), short_commit(&submodule.commit));
        let checkout =
            submodule.git(worktree).bytes(&["checkout", "--quiet", "--force", "--detach", &submodule.commit]);
        checkout.with_context(|| format!("your checkout of the submodule {name} lacks its commit {commit}"))?;
        submodule.git(worktree).bytes(&["clean", "--quiet", "--force", "-d"]).map(drop)
    })
}

/// Fails if a submodule has uncommitted changes, which the task's commit could not contain.
pub fn refuse_changes(worktree: &Worktree) -> Result<()> {
    for_each(worktree, |submodule| {
        if !submodule.git_dir(worktree).exists() {
            return Ok(());
        }
        let changes =
            submodule.git(worktree).bytes_of_all_files(&["status", "--porcelain", "--ignore-submodules=dirty"])?;
        let name = submodule.path.display();
        ensure!(changes.is_empty(), "the submodule {name} was changed, and only its own repository can take that");
        Ok(())
    })
}
