//! The user's repository, reached through plumbing alone: no hook runs, and their checkout and index are never written.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::git::{self, Git};
use crate::model::text::excerpt;

/// Long enough to touch a hardware key. At night nobody does.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long git waits for the lock on the packed refs, each time that it wants it.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "diff.ignoreSubmodules=none",
    // Otherwise git takes each file that it checks out to stay unchanged, and an agent's edits would be lost.
    "core.ignoreStat=false",
    // Beside `index.skipHash`, which `feature.manyFiles` sets, a split index reads back as empty.
    "core.splitIndex=false",
    "i18n.commitEncoding=UTF-8",
    // The log will name these commits, so they must outlast a power cut as it does.
    "core.fsync=objects,reference",
];

/// Variables that mark our git processes as a job's, so that they are found if that job is lost.
pub type Marks = Vec<(&'static str, OsString)>;

pub struct Repository {
    /// Of the user's checkout.
    pub top: PathBuf,
    /// The `.git` that all of its worktrees share.
    pub common: PathBuf,
    /// The checkout's own records. It is `common`, unless the checkout is itself a linked worktree.
    pub records: PathBuf,
    /// From `top` to the folder where commands run.
    pub prefix: PathBuf,
    marks: Marks,
    ignores_case: OnceLock<bool>,
    sync_method: &'static str,
}

pub struct BranchRef {
    pub name: String,
    pub commit: String,
    pub checked_out_in: Option<PathBuf>,
}

/// Where one side has a file and the other a folder, git's merge leaves the file under a name made of its side's.
pub struct Stranded<'a>(pub &'a str);

impl Stranded<'_> {
    pub fn name_for(&self, path: &Path) -> PathBuf {
        git::path(&[path.as_os_str().as_encoded_bytes(), b"~", self.0.as_bytes()].concat())
    }

    fn real_name<'n>(&self, name: &'n [u8]) -> &'n [u8] {
        name.strip_suffix(self.0.as_bytes()).and_then(|rest| rest.strip_suffix(b"~")).unwrap_or(name)
    }
}

impl Repository {
    pub fn around(folder: &Path, marks: Marks) -> Result<Self> {
        let question = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
            "--show-prefix",
        ];
        let output = Git::at(folder).output(&question)?;
        let words = excerpt(&String::from_utf8_lossy(&output.stderr), 300);
        ensure!(output.status.success(), "worktrees need a git repository, and git says: {words}");
        let lines: Vec<PathBuf> = output.stdout.split(|byte| *byte == b'\n').map(git::path).collect();
        let [top, common, records, prefix, _] =
            lines.try_into().ok().context("the repository's path has a line break in it")?;
        // On macOS git gives up where a disk refuses a full sync, as SMB does.
        let refuses_a_full_sync =
            cfg!(target_os = "macos") && std::fs::File::open(&common).is_ok_and(|folder| folder.sync_data().is_err());
        let sync_method = if refuses_a_full_sync { "core.fsyncMethod=writeout-only" } else { "core.fsyncMethod=batch" };
        Ok(Self { top, common, records, prefix, marks, ignores_case: OnceLock::new(), sync_method })
    }

    pub fn git(&self) -> Git {
        self.git_at(&self.top)
    }

    pub fn git_at(&self, folder: &Path) -> Git {
        let git = SETTINGS.iter().fold(Git::at(folder), |git, setting| git.setting(setting)).setting(self.sync_method);
        let git = if self.has_old_lock() { git.setting("core.packedRefsTimeout=0") } else { git };
        let git = git.with("GIT_LITERAL_PATHSPECS", "1").with("GIT_TERMINAL_PROMPT", "0");
        self.marks.iter().fold(git, |git, (name, value)| git.with(name, value))
    }

    /// One that a killed git has left never goes. It may be another's, though, so it is not ours to remove.
    fn has_old_lock(&self) -> bool {
        let made = std::fs::metadata(self.common.join("packed-refs.lock")).and_then(|lock| lock.modified());
        made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > LOCK_PATIENCE))
    }

    /// `path`, which is from the top, as a person in the working folder would write it.
    pub fn seen_from_workdir(&self, path: &Path) -> PathBuf {
        let shared = self.prefix.iter().zip(path).take_while(|(ours, theirs)| ours == theirs).count();
        self.prefix.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
    }

    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        let look_up = |name: &str| self.git().answer(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]);
        let commit = look_up(&format!("{name}^{{commit}}"))?;
        // Git gives the same answer for a ref that is missing and for one whose commit is missing.
        if commit.is_none() && (name == "HEAD" || name.starts_with("refs/")) {
            ensure!(look_up(name)?.is_none(), "the commit of {name} is missing from the repository; try `git fsck`");
        }
        Ok(commit)
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.git().text(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{tree}}")])
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        Ok(earlier == later
            || self.git().succeeds(&["merge-base", "--is-ancestor", "--end-of-options", earlier, later])?)
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<String>> {
        self.git().answer(&["merge-base", "--end-of-options", one, other])
    }

    /// Whether two commits differ in any file but `ignored`, which is named from the working folder.
    pub fn differs(&self, one: &str, other: &str, ignored: Option<&str>) -> Result<bool> {
        if one == other {
            return Ok(false);
        }
        let changed = self.git().bytes(&["diff-tree", "-r", "-z", "--name-only", "--end-of-options", one, other])?;
        let counts =
            |name| ignored.is_none_or(|ignored| self.seen_from_workdir(&git::path(name)) != Path::new(ignored));
        Ok(git::fields(&changed).any(counts))
    }

    pub fn is_set(&self, setting: &str) -> Result<bool> {
        Ok(self.git().answer(&["config", "--type=bool", setting])?.is_some_and(|value| value == "true"))
    }

    pub fn ignores_case(&self) -> Result<bool> {
        if let Some(known) = self.ignores_case.get() {
            return Ok(*known);
        }
        self.is_set("core.ignoreCase").map(|answer| *self.ignores_case.get_or_init(|| answer))
    }

    /// Whether it fetches a file's contents only when they are needed.
    pub fn is_partial(&self) -> Result<bool> {
        self.git().succeeds(&["config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"])
    }

    /// The branch of this name, and those below it.
    pub fn branches(&self, name: &str) -> Result<Vec<BranchRef>> {
        let format = "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)";
        let listed = self.git().text(&["for-each-ref", format, &format!("refs/heads/{name}")])?;
        let read = |line: &str| {
            let mut words = line.splitn(3, ' ');
            let (name, commit) = (words.next()?.to_owned(), words.next()?.to_owned());
            let checked_out_in = words.next().map(PathBuf::from).filter(|folder| folder.is_dir());
            Some(BranchRef { name, commit, checked_out_in })
        };
        Ok(listed.lines().filter_map(read).collect())
    }

    pub fn branch(&self, name: &str) -> Result<Option<BranchRef>> {
        Ok(self.branches(name)?.into_iter().find(|branch| branch.name == name))
    }

    /// We alone write these refs, so a lock on one was left by a git that was killed.
    fn unlock(&self, branch: &str) {
        let _ = std::fs::remove_file(self.common.join(format!("refs/heads/{branch}.lock")));
    }

    /// With `from`, only if it is still there; an empty one means that it must not exist.
    pub fn move_branch(&self, name: &str, to: &str, from: Option<&str>) -> Result<()> {
        self.unlock(name);
        let name = format!("refs/heads/{name}");
        let arguments: Vec<&str> = ["update-ref", "-m", "aos", &name, to].into_iter().chain(from).collect();
        self.git().bytes(&arguments).map(drop)
    }

    pub fn delete_branch(&self, branch: &BranchRef) -> Result<()> {
        self.unlock(&branch.name);
        self.git().bytes(&["update-ref", "-d", &format!("refs/heads/{}", branch.name), &branch.commit]).map(drop)
    }

    /// The merged tree, and the paths that conflict in it.
    pub fn merge(&self, ours: &str, theirs: &str) -> Result<(String, Vec<PathBuf>)> {
        let options =
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
        let output = self.git().output(&[&options[..], &[ours, theirs]].concat())?;
        let mut fields = git::fields(&output.stdout);
        let (is_clean, tree) = match (output.status.code(), fields.next()) {
            (Some(0), Some(tree)) => (true, tree),
            (Some(1), Some(tree)) => (false, tree),
            _ => return Err(git::failure(&options, &output)),
        };
        let real_name = |name| git::path(Stranded(ours).real_name(Stranded(theirs).real_name(name)));
        let mut conflicts: Vec<PathBuf> = fields.map(real_name).collect();
        conflicts.dedup();
        // A folder that both sides renamed conflicts in no one file.
        conflicts.extend((!is_clean && conflicts.is_empty()).then(|| ".".into()));
        Ok((String::from_utf8_lossy(tree).into_owned(), conflicts))
    }

    /// `tree`, with `paths` as they are in `commit`.
    pub fn restore(&self, tree: &str, paths: &[PathBuf], commit: &str) -> Result<String> {
        if paths.is_empty() {
            return Ok(tree.to_owned());
        }
        let scratch = tempfile::tempdir()?;
        let git = || self.git().with("GIT_INDEX_FILE", scratch.path().join("index"));
        git().bytes(&["read-tree", tree])?;
        let reset = ["reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", commit];
        git().fed(&git::path_list(paths))?.bytes(&reset)?;
        git().text(&["write-tree"])
    }

    fn committer(&self) -> Result<Git> {
        let given = self.git().answer(&["config", "--get-regexp", r"^user\.(name|email)$", "."])?.unwrap_or_default();
        let mut git = self.git();
        for (key, fallback) in [("user.name", "aos"), ("user.email", "aos@localhost")] {
            if !given.lines().any(|line| line.starts_with(key)) {
                git = git.setting(&format!("{key}={fallback}"));
            }
        }
        Ok(git)
    }

    fn commit_with(git: Git, signing: &str, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        let arguments: Vec<&str> = ["commit-tree", signing].into_iter().chain(parents).chain([tree]).collect();
        git.fed(message.as_bytes())?.text(&arguments)
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        Self::commit_with(self.committer()?, "--no-gpg-sign", tree, parents, message)
    }

    /// Signed if the user signs theirs. A key that will not sign costs a warning, and not the night's work.
    pub fn commit_for_keeps(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        if self.is_set("commit.gpgSign")? {
            match Self::commit_with(self.committer()?.within(SIGNING_TIMEOUT), "--gpg-sign", tree, parents, message) {
                Ok(commit) => return Ok(commit),
                Err(_) => {
                    warnings.push("git could not sign unattended, so commits on the goal's branch go unsigned".into())
                }
            }
        }
        self.commit(tree, parents, message)
    }
}
