//! What differs between two commits, held against a task's scope and read by the test guard.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::git;
use super::guard::{self, ChangedFile};
use super::repository::Repository;
use crate::model::{Scope, Suspicion, SuspicionKind};
use crate::secrets::Secrets;

/// The guard takes a larger file, or any past the total, to be empty.
const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_TOTAL_BYTES: usize = 128 << 20;

pub struct Version {
    /// From the top.
    pub path: PathBuf,
    mode: String,
    id: String,
}

/// A rename has two paths.
pub struct Difference {
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Difference {
    fn versions(&self) -> impl Iterator<Item = &Version> {
        self.before.iter().chain(&self.after)
    }
}

pub struct Changes<'a> {
    repository: &'a Repository,
    pub files: Vec<Difference>,
    pub added_lines: u64,
    pub removed_lines: u64,
}

impl<'a> Changes<'a> {
    pub fn between(repository: &'a Repository, before: &str, after: &str) -> Result<Self> {
        let printed = repository.git().bytes(&[
            "diff-tree",
            "-r",
            "-z",
            "--find-renames",
            "--raw",
            "--numstat",
            before,
            after,
        ])?;
        let (mut fields, mut changes) =
            (git::fields(&printed), Self { repository, files: Vec::new(), added_lines: 0, removed_lines: 0 });
        while let Some(field) = fields.next() {
            let head = String::from_utf8_lossy(field);
            if let [old_mode, mode, old_id, id, status] =
                head.strip_prefix(':').unwrap_or_default().split(' ').collect::<Vec<_>>()[..]
            {
                let old_path = git::path(fields.next().context("git's listing is cut short")?);
                let path = if status.starts_with('R') {
                    fields.next().map(git::path).unwrap_or_default()
                } else {
                    old_path.clone()
                };
                let version = |path, mode: &str, id: &str| {
                    (mode != "000000").then(|| Version { path, mode: mode.into(), id: id.into() })
                };
                changes
                    .files
                    .push(Difference { before: version(old_path, old_mode, old_id), after: version(path, mode, id) });
            } else if let [added, removed, path] = head.splitn(3, '\t').collect::<Vec<_>>()[..] {
                changes.added_lines += added.parse().unwrap_or(0);
                changes.removed_lines += removed.parse().unwrap_or(0);
                // A rename's two paths follow as fields of their own.
                path.is_empty().then(|| fields.nth(1));
            }
        }
        Ok(changes)
    }

    fn shown(&self, path: &Path) -> String {
        self.repository.seen_from_workdir(path).to_string_lossy().into_owned()
    }

    /// A link counts for where it leads too, since the next write would go there.
    pub fn outside(&self, scope: &Scope) -> Result<Vec<String>> {
        if scope.is_empty() {
            return Ok(Vec::new());
        }
        let matches = scope.matcher();
        let is_outside = |path: &Path| !matches(&self.repository.seen_from_workdir(path));
        let versions = self.files.iter().flat_map(Difference::versions);
        let mut outside: Vec<String> =
            versions.filter(|file| is_outside(&file.path)).map(|file| self.shown(&file.path)).collect();
        outside.dedup();
        let links = || {
            self.files
                .iter()
                .flat_map(|file| &file.after)
                .filter(|file| file.mode == "120000" && !is_outside(&file.path))
        };
        let targets = self.texts(links())?;
        for link in links() {
            let target = targets.get(&link.id).map_or("", String::as_str);
            if leads_to(&link.path, Path::new(target)).is_none_or(|path| is_outside(&path)) {
                outside.push(format!("{} (a link to {target})", self.shown(&link.path)));
            }
        }
        Ok(outside)
    }

    pub fn suspicions(&self, checks: &[String], may_change: &Scope) -> Result<Vec<Suspicion>> {
        let is_read =
            |file: &&Difference| file.versions().any(|file| guard::is_of_interest(&self.shown(&file.path), checks));
        let read: Vec<&Difference> = self.files.iter().filter(is_read).collect();
        let texts = self.texts(read.iter().flat_map(|file| file.versions()))?;
        let text = |file: &Option<Version>| file.as_ref().map(|file| texts.get(&file.id).cloned().unwrap_or_default());
        let changed = |file: &&Difference| {
            let paths: Vec<String> = file.versions().map(|file| self.shown(&file.path)).collect();
            let (path, old_path) =
                (paths.last()?.clone(), paths.first().filter(|first| Some(*first) != paths.last()).cloned());
            Some(ChangedFile { path, old_path, before: text(&file.before), after: text(&file.after) })
        };
        let (files, is_allowed): (Vec<ChangedFile>, _) =
            (read.iter().filter_map(changed).collect(), may_change.matcher());
        Ok(guard::inspect(&files, checks, &|path| is_allowed(Path::new(path))))
    }

    /// The keys and passwords that the change adds. One that a changed file held before is no news.
    pub fn added_secrets(&self, secrets: &Secrets) -> Result<Vec<Suspicion>> {
        const MAX_FINDINGS: usize = 20;
        let texts = self.texts(self.files.iter().flat_map(Difference::versions))?;
        let earlier = || self.files.iter().filter_map(|file| texts.get(&file.before.as_ref()?.id));
        let mut suspicions = Vec::new();
        for file in self.files.iter().flat_map(|file| &file.after) {
            let Some(text) = texts.get(&file.id) else { continue };
            let mut found = secrets.find(text.as_bytes());
            found.retain(|secret| {
                secret.is_credential && !earlier().any(|old| old.contains(&text[secret.range.clone()]))
            });
            // A private key is found line by line.
            found.dedup_by_key(|secret| secret.what);
            suspicions.extend(found.iter().map(|secret| Suspicion {
                kind: SuspicionKind::Secret,
                path: self.shown(&file.path),
                line: Some(text[..secret.range.start].matches('\n').count() as u32 + 1),
                detail: format!("holds {}", secret.what),
            }));
        }
        suspicions.truncate(MAX_FINDINGS);
        Ok(suspicions)
    }

    /// By id.
    fn texts<'v>(&self, files: impl Iterator<Item = &'v Version>) -> Result<HashMap<String, String>> {
        let ids: String = files.map(|file| format!("{}\n", file.id)).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let (sizes, mut total) = (self.repository.git().fed(ids.as_bytes())?.text(&["cat-file", "--batch-check"])?, 0);
        let fitting = |line: &'_ str| {
            let (id, size) = line.split_once(" blob ")?;
            let size = size.parse().ok().filter(|size| *size <= MAX_FILE_BYTES && total + size <= MAX_TOTAL_BYTES)?;
            total += size;
            Some((id.to_owned(), size))
        };
        let wanted: Vec<(String, usize)> = sizes.lines().filter_map(fitting).collect();
        let ids: String = wanted.iter().map(|(id, _)| format!("{id}\n")).collect();
        // With an empty format, each content stands between two newlines.
        let printed = self.repository.git().fed(ids.as_bytes())?.bytes(&["cat-file", "--batch="])?;
        let mut rest = printed.as_slice();
        let cut = |(id, size): (String, usize)| {
            let (entry, later) = rest.split_at_checked(size + 2).context("git's output is cut short")?;
            rest = later;
            Ok((id, String::from_utf8_lossy(&entry[1..=size]).into_owned()))
        };
        wanted.into_iter().map(cut).collect()
    }
}

/// `None` if it leaves the repository.
fn leads_to(link: &Path, target: &Path) -> Option<PathBuf> {
    let mut path = link.parent()?.to_owned();
    for part in target.components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir => path.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(path)
}

/// Plumbing, so that no setting or attribute of the agent's hides a change or runs a program.
pub fn patch(repository: &Repository, before: &str, after: &str, paths: &[PathBuf]) -> Result<Vec<u8>> {
    let options =
        ["diff-tree", "--patch", "--find-renames", "--end-of-options", before, after, "--"].map(PathBuf::from);
    repository.git().bytes(&[&options, paths].concat())
}
