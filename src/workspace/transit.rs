//! Carries a job to another machine and back, through a remote and only under `refs/aos/`.
//!
//! | Ref, under the project's own prefix | Is |
//! | --- | --- |
//! | `JOB/in` | The parcel: a commit of the job's files and artifacts, whose parent is the code to work on |
//! | `JOB/out` | First the parcel too. Then a ticket, which gives the job to whoever put it there. Then a commit of its artifacts, whose first parent is its work |
//! | `base` | The code of a recent job, so that the next push is small |

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::git::Git;
use super::repository::{Marks, Repository};
use crate::model::text::excerpt;
use crate::model::{TaskId, contains_credential};
use crate::store::{Root, files};

/// For each way.
pub const MAX_ARTIFACT_BYTES: u64 = 100 << 20;
/// For an exchange that carries next to nothing.
const SHORT_TIMEOUT: Duration = Duration::from_secs(30);
const PUSH: [&str; 6] =
    ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

pub struct Transit {
    pub repository: Repository,
    /// As it is written, and so as pods use it. Here `url.BASE.insteadOf` may lead elsewhere.
    pub url: String,
    prefix: String,
    root: Root,
}

impl Transit {
    pub fn through(remote: &str, root: &Root, project: &str, marks: Marks) -> Result<Self> {
        let repository = Repository::around(root.workdir(), marks)?;
        let named = repository.git().answer(&["config", "--get", "--", &format!("remote.{remote}.url")])?;
        let url = named.unwrap_or_else(|| remote.to_owned());
        ensure!(url.contains([':', '/']), "this repository has no remote named `{remote}`");
        ensure!(
            !contains_credential(&url),
            "the URL of the remote `{remote}` has a password or token in it, which would be in every manifest"
        );
        Ok(Self { repository, url, prefix: format!("refs/aos/{project}"), root: root.clone() })
    }

    pub fn refs_of(&self, job: &str) -> String {
        format!("{}/{job}", self.prefix)
    }

    fn push(&self, git: Git, refspecs: &[String]) -> Result<()> {
        let refspecs: Vec<&str> = refspecs.iter().map(String::as_str).collect();
        git.bytes(&[&PUSH[..], &["--", &self.url], &refspecs].concat()).map(drop)
    }

    /// Each of our refs that the remote has.
    fn refs(&self) -> Result<BTreeMap<String, String>> {
        let git = self.repository.git().within(SHORT_TIMEOUT);
        let listed = git.text(&["ls-remote", "--", &self.url, &format!("{}/*", self.prefix)])?;
        Ok(listed.lines().filter_map(|line| line.split_once('\t')).map(|(id, name)| (name.into(), id.into())).collect())
    }

    /// A pod's disk tells upper case from lower, so an artifact folder that has a hash here may have none there.
    fn local_name(&self, name_in_pod: &str) -> String {
        let task = TaskId::from(name_in_pod);
        let on_disk = self.root.id_on_disk(&task);
        if on_disk == task { name_in_pod.to_owned() } else { on_disk.file_name() }
    }

    /// Makes a parcel of `texts`, under `job/`, and of the `folders` that exist in `artifacts`.
    pub fn pack(&self, base: &str, texts: &[(&str, String)], artifacts: &Path, folders: &[String]) -> Result<String> {
        let carrier = Carrier::new(&self.repository, base)?;
        let job = carrier.scratch.path().join("job");
        for (name, text) in texts {
            let path = job.join(name);
            files::make_folder(path.parent().unwrap_or(&job))?;
            files::write(&path, text.as_bytes())?;
        }
        let mut entries = format!("040000 tree {}\tjob\n", carrier.tree_of(&job, &["."])?);
        let names_in_pod: BTreeMap<String, &String> =
            folders.iter().map(|name| (self.local_name(name), name)).collect();
        let folders: Vec<&String> = names_in_pod.keys().collect();
        let walk = |folder: &str| WalkDir::new(artifacts.join(folder)).follow_root_links(false).into_iter().flatten();
        // Git would carry a pointer to it, and none of its files.
        if let Some(nested) = folders.iter().flat_map(|folder| walk(folder)).find(|entry| entry.file_name() == ".git") {
            bail!("{} cannot be sent to a pod: pack that repository with tar", nested.path().display());
        }
        let bytes_in = |folder: &str| -> Option<u64> {
            walk(folder)
                .filter(|entry| !entry.file_type().is_dir())
                .map(|entry| entry.metadata().map_or(0, |file| file.len()))
                .reduce(u64::saturating_add)
        };
        let (filled, sizes): (Vec<&str>, Vec<u64>) =
            folders.iter().filter_map(|folder| Some((folder.as_str(), bytes_in(folder)?))).unzip();
        ensure!(
            sizes.iter().sum::<u64>() <= MAX_ARTIFACT_BYTES,
            "the artifacts that it needs are larger than {} MiB",
            MAX_ARTIFACT_BYTES >> 20
        );
        if !filled.is_empty() {
            let listing = self.repository.git().text(&["ls-tree", &carrier.tree_of(artifacts, &filled)?])?;
            let mut renamed = String::new();
            for (entry, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
                renamed += &format!("{entry}\t{}\n", names_in_pod.get(name).map_or(name, |name| name.as_str()));
            }
            let tree = self.repository.git().fed(renamed.as_bytes())?.text(&["mktree"])?;
            entries += &format!("040000 tree {tree}\tartifacts\n");
        }
        let tree = self.repository.git().fed(entries.as_bytes())?.text(&["mktree"])?;
        self.repository.commit(&tree, &[base], "A job for a pod\n")
    }

    pub fn send(&self, job: &str, parcel: &str) -> Result<()> {
        self.push(self.repository.git(), &["in", "out"].map(|end| format!("{parcel}:{}/{end}", self.refs_of(job))))
    }

    /// Takes the job off offer, unless a pod has it. Returns whether none has begun, and so none ever will.
    pub fn withdraw(&self, job: &str) -> Result<bool> {
        let [parcel, out] = ["in", "out"].map(|end| format!("{}/{end}", self.refs_of(job)));
        let before = self.refs()?;
        let Some(offer) = before.get(&out) else { return Ok(true) };
        if before.get(&parcel) != Some(offer) {
            return Ok(false);
        }
        let (lease, deletion) = (format!("--force-with-lease={out}:{offer}"), format!(":{out}"));
        let git = self.repository.git().within(SHORT_TIMEOUT);
        let Err(error) = git.bytes(&[&PUSH[..], &[&lease, "--", &self.url, &deletion]].concat()) else {
            return Ok(true);
        };
        match self.refs()?.get(&out) {
            Some(id) if id == offer => Err(error),
            ticket => Ok(ticket.is_none()),
        }
    }

    /// Fetches what a pod says that it made, and puts its artifacts in place. Returns its work.
    pub fn receive(&self, job: &str, result: &str, artifacts: &Path) -> Result<String> {
        let options =
            ["fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules"];
        let out = format!("{}/out", self.refs_of(job));
        let git = self.repository.git().setting("fetch.fsckObjects=true");
        git.bytes(&[&options[..], &["--", &self.url, &out]].concat())?;
        let Some(work) = self.repository.resolve(&format!("{result}^"))? else {
            bail!("{} is not the commit that its pod pushed", excerpt(&out, 200))
        };
        let above = artifacts.parent().context("the artifacts' folder has no parent")?;
        files::make_ignored_folder(above)?;
        let (carrier, arrived) = (Carrier::new(&self.repository, result)?, tempfile::tempdir_in(above)?);
        carrier.git(arrived.path()).bytes(&["read-tree", result])?;
        carrier.git(arrived.path()).bytes(&["checkout-index", "--all"])?;
        // They went out with the parcel, so the pod's folder stands for all of them.
        if fs::read_dir(arrived.path())?.next().is_some() {
            files::remove(artifacts)?;
            fs::rename(arrived.keep(), artifacts).with_context(|| files::cannot("write", artifacts))?;
        }
        Ok(work)
    }

    /// Removes the refs of jobs that are over.
    pub fn clear(&self, jobs: &[&str], base: Option<&str>) -> Result<()> {
        let is_theirs = |name: &String| jobs.iter().any(|job| name.starts_with(&format!("{}/", self.refs_of(job))));
        let theirs = self.refs()?.into_keys().filter(is_theirs);
        let mut refspecs: Vec<String> = theirs.map(|name| format!(":{name}")).collect();
        if refspecs.is_empty() {
            return Ok(());
        }
        let base = base.map(|base| self.repository.resolve(base)).transpose()?.flatten();
        refspecs.extend(base.map(|base| format!("+{base}:{}/base", self.prefix)));
        self.push(self.repository.git().within(SHORT_TIMEOUT), &refspecs)
    }

    /// Whether the remote lets us begin a push. It changes nothing.
    pub fn probe(&self) -> Result<()> {
        let refspec = format!("HEAD:{}/probe", self.prefix);
        let git = self.repository.git().within(SHORT_TIMEOUT);
        git.bytes(&[&PUSH[..], &["--dry-run", "--", &self.url, &refspec]].concat()).map(drop)
    }
}

/// Git for files that are not the project's: it shares the project's objects, and none of its conversions.
struct Carrier<'a> {
    repository: &'a Repository,
    scratch: TempDir,
}

/// Git's name for the kind of hash that `id` is.
pub fn object_format(id: &str) -> &'static str {
    if id.len() == 64 { "sha256" } else { "sha1" }
}

impl<'a> Carrier<'a> {
    fn new(repository: &'a Repository, any_commit: &str) -> Result<Self> {
        let carrier = Self { repository, scratch: tempfile::tempdir()? };
        let format = format!("--object-format={}", object_format(any_commit));
        repository.git_at(carrier.scratch.path()).bytes(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            &format,
            "git",
        ])?;
        files::make_folder(&carrier.records().join("info"))?;
        files::write(&carrier.records().join("info/attributes"), b"* -text -filter -ident -working-tree-encoding\n")?;
        Ok(carrier)
    }

    fn records(&self) -> PathBuf {
        self.scratch.path().join("git")
    }

    fn git(&self, folder: &Path) -> Git {
        let git = self.repository.git_at(folder).with("GIT_DIR", self.records()).with("GIT_WORK_TREE", folder);
        git.with("GIT_OBJECT_DIRECTORY", self.repository.common.join("objects"))
    }

    fn tree_of(&self, folder: &Path, paths: &[&str]) -> Result<String> {
        files::optional(fs::remove_file(self.records().join("index")))?;
        self.git(folder).bytes_of_all_files(&[&["add", "--force", "--"], paths].concat())?;
        self.git(folder).text(&["write-tree"])
    }
}
