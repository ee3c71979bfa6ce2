//! A goal's worktrees: one for each task under way, and the lane, where merged work is checked.
//! Each step can be cut short anywhere and run again.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::conflicts::{self, SetAside};
use super::misplaced;
use super::provision::{self, Pool};
use super::worktree::Worktree;
use crate::model::text::slug;
use crate::model::{GoalId, Isolation, TaskId};
use crate::store::{Root, files, registry};
use crate::workspace::git;
use crate::workspace::repository::{Marks, Repository};

/// No id's name starts with `_`.
pub const LANE: &str = "_lane";
const SET_ASIDE: &str = "aos-set-aside";

pub struct Worktrees {
    root: Root,
    pub repository: Repository,
    pub goal: GoalId,
    pub settings: Isolation,
    /// Holds a folder for each goal of this root, and their caches.
    pub home: PathBuf,
    /// A claimant cannot be stopped, so each lease has a folder to itself, which goes when the lease does.
    pub lease: Option<u64>,
    /// The job runs in a pod, so its worktree is only a place for notes.
    pub is_hollow: bool,
}

/// A worktree that is in place.
pub struct PreparedWorktree {
    /// Its top, and where commands run in it.
    pub top: PathBuf,
    pub workdir: PathBuf,
    pub commit: String,
    /// Then `finish_setup` must follow.
    pub needs_setup: bool,
}

pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").map_or_else(|| path.into(), |rest| std::env::home_dir().unwrap_or_default().join(rest))
}

/// Resolves the links in the part that exists, since git records a worktree by its real path.
fn real(path: &Path) -> PathBuf {
    let resolved =
        |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?).components().collect());
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}

impl Worktrees {
    pub fn of(root: &Root, goal: &GoalId, settings: &Isolation, marks: Marks) -> Result<Self> {
        let usual = || Some(registry::user_folder()?.join("worktrees"));
        let folder = settings.worktree_folder.as_deref().map(expand_home).or_else(usual);
        let folder = folder.context("there is no home folder for worktrees; set `worktree_folder` in the config")?;
        let project = slug(&root.workdir().file_name().unwrap_or_default().to_string_lossy(), "project");
        let home = real(&folder.join(format!("{project}-{}", registry::id_of(root))));
        let repository = Repository::around(root.workdir(), marks)?;
        let earlier =
            if home.join(goal.ref_name()).exists() { None } else { misplaced::earlier_home(&repository, goal)? };
        Ok(Self {
            root: root.clone(),
            repository,
            goal: goal.clone(),
            settings: settings.clone(),
            home: earlier.unwrap_or(home),
            lease: None,
            is_hollow: false,
        })
    }

    /// What the task's folders are called.
    pub fn name_of(&self, task: &TaskId) -> String {
        self.root.id_on_disk(task).ref_name()
    }

    pub fn work_branch(&self, task: &TaskId) -> String {
        self.goal.work_branch(&self.root.id_on_disk(task))
    }

    pub fn goal_folder(&self) -> PathBuf {
        self.home.join(self.goal.ref_name())
    }

    pub fn lane_folder(&self) -> PathBuf {
        self.goal_folder().join(LANE)
    }

    /// Where the task's worktree is, or would be. With no task, the lane's.
    pub fn folder(&self, task: Option<&TaskId>) -> Result<PathBuf> {
        task.map_or_else(|| Ok(self.lane_folder()), |task| self.folder_named(&self.name_of(task)))
    }

    pub fn folder_named(&self, name: &str) -> Result<PathBuf> {
        for folder in files::entries(&self.goal_folder())? {
            let own_name = folder.file_name().unwrap_or_default().to_string_lossy();
            let is_leased = own_name.split_once('@').is_some_and(|(of, _)| of == name);
            // A late claimant may have made its folder again, with no worktree in it.
            if is_leased && Worktree::find(&self.repository, &folder)?.is_some() {
                return Ok(folder);
            }
        }
        Ok(self.goal_folder().join(name))
    }

    fn own_folder(&self, task: Option<&TaskId>) -> PathBuf {
        let lease = self.lease.map(|lease| format!("@{lease}")).unwrap_or_default();
        self.goal_folder().join(task.map_or(LANE.into(), |task| self.name_of(task) + &lease))
    }

    /// Removes a worktree whose work is saved.
    pub fn evict(&self, task: &TaskId) -> Result<()> {
        self.find(Some(task))?.map_or(Ok(()), |worktree| self.remove(worktree))
    }

    /// Moves a worktree whose work cannot be saved to our own folder, out of an earlier claimant's reach.
    fn take_over(&self, task: &TaskId) -> Result<()> {
        let own = self.own_folder(Some(task));
        let theirs = self.find(Some(task))?.filter(|worktree| worktree.folder != own);
        theirs.map_or(Ok(()), |worktree| self.in_turn(|| worktree.move_to(&own)))
    }

    /// The lane has its own, so that nothing an agent left in a cache takes part in a check.
    pub fn pool(&self, is_lane: bool) -> Pool {
        Pool(self.home.join("_cache").join(if is_lane { "lane" } else { "tasks" }))
    }

    /// Git stumbles over a worktree that is half made or half removed, so whatever lists them takes turns with those.
    pub fn in_turn<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        files::make_folder(&self.home)?;
        let lock = File::open(&self.home)?;
        lock.lock()?;
        act()
    }

    pub fn find(&self, task: Option<&TaskId>) -> Result<Option<Worktree<'_>>> {
        Worktree::find(&self.repository, &self.folder(task)?)
    }

    /// The task's worktree, unless its checkout or `setup` was cut short.
    pub fn find_whole(&self, task: &TaskId) -> Result<Option<Worktree<'_>>> {
        let Some(worktree) = self.find(Some(task))? else { return Ok(None) };
        Ok(worktree.whole_for()?.map(|_| worktree))
    }

    pub fn is_whole(&self, task: &TaskId) -> Result<bool> {
        Ok(self.find_whole(task)?.is_some())
    }

    fn find_or_add(&self, task: Option<&TaskId>, commit: &str) -> Result<Worktree<'_>> {
        if let Some(found) = self.find(task)?.filter(|found| found.has_folder() && found.records.join("index").exists())
        {
            return Ok(found);
        }
        self.in_turn(|| {
            self.forget_strays()?;
            if let Some(never_filled) = self.find(task)? {
                never_filled.remove_files()?;
            }
            let branch = task.map(|task| self.repository.branch(&self.work_branch(task))).transpose()?.flatten();
            if let Some((folder, name)) = branch.and_then(|branch| Some((branch.checked_out_in?, branch.name))) {
                bail!("{name} is checked out in {}; leave it there with `git switch --detach`", folder.display());
            }
            files::make_folder(&self.goal_folder())?;
            Worktree::add(&self.repository, &self.own_folder(task), commit)
        })
    }

    fn furnish(&self, worktree: &Worktree, is_lane: bool, commit: &str) -> Result<PreparedWorktree> {
        provision::copy(worktree, &self.settings.copy)?;
        self.pool(is_lane).lend(worktree, &self.settings.cache);
        Ok(PreparedWorktree { needs_setup: true, ..in_place(worktree, commit) })
    }

    fn put(&self, task: &TaskId, commit: &str) -> Result<PreparedWorktree> {
        if self.folder(Some(task))? != self.own_folder(Some(task)) {
            self.evict(task)?;
        }
        let worktree = self.find_or_add(Some(task), commit)?;
        if self.is_hollow {
            return worktree.put_hollow(&self.work_branch(task), commit).map(|()| in_place(&worktree, commit));
        }
        let was_used = worktree.records.join("index").exists();
        worktree.put(Some(&self.work_branch(task)), commit)?;
        if was_used {
            self.clean(&worktree, &[])?;
        }
        self.furnish(&worktree, false, commit)
    }

    fn clean(&self, worktree: &Worktree, options: &[&str]) -> Result<()> {
        let spared = self
            .settings
            .cache
            .iter()
            .map(|name| format!("--exclude=/{}", self.repository.prefix.join(name).display()));
        let usual = ["clean", "--quiet", "--force", "-d"].iter().chain(options).map(ToString::to_string);
        worktree.git().bytes(&usual.chain(spared).collect::<Vec<_>>())?;
        files::make_folder(&worktree.workdir())
    }

    /// The task's worktree at exactly `commit`.
    pub fn fresh(&self, task: &TaskId, commit: &str) -> Result<PreparedWorktree> {
        self.put(task, commit)
    }

    /// The task's worktree, with its work so far on top of `tip`.
    pub fn carried(&self, task: &TaskId, tip: &str) -> Result<PreparedWorktree> {
        let (repository, saved) = (&self.repository, self.save(task));
        // What could not be committed is the agent's to mend, so it finds things as it left them.
        let Ok(saved) = saved else { return self.take_over(task).and_then(|()| self.as_left(task, tip)) };
        let mut set_aside = self.set_aside(task)?;
        let commit = match saved {
            Some(work) if repository.is_ancestor(tip, &work)? => work,
            Some(work) if !repository.is_ancestor(&work, tip)? => {
                let (tree, left_out) = conflicts::put_on(repository, tip, &work)?;
                set_aside.extend(left_out);
                self.find_or_add(Some(task), &work)?.keep_note(SET_ASIDE, &set_aside)?;
                let message = format!("Take in {}\n", self.goal.branch());
                repository.commit(&tree, &[&work, tip], &message)?
            }
            _ => tip.to_owned(),
        };
        let prepared = self.put(task, &commit)?;
        self.find(Some(task))?.context("the worktree is gone")?.keep_note(SET_ASIDE, &set_aside)?;
        Ok(prepared)
    }

    /// If the worktree is gone, it is made again from the task's branch, or else from `commit`.
    pub fn as_left(&self, task: &TaskId, commit: &str) -> Result<PreparedWorktree> {
        let commit =
            self.repository.resolve(&format!("refs/heads/{}", self.work_branch(task)))?.unwrap_or(commit.into());
        match self.find_whole(task)? {
            Some(worktree) if !self.is_hollow => worktree.link().map(|()| in_place(&worktree, &commit)),
            _ => self.put(task, &commit),
        }
    }

    fn lane_purpose(&self, commit: &str) -> String {
        format!("{commit} {:?} {}", self.settings.setup, provision::stamp(&self.repository, &self.settings.copy))
    }

    /// The lane at exactly `commit`. Nothing is left of any other commit's checks, apart from the caches.
    pub fn lane(&self, commit: &str) -> Result<PreparedWorktree> {
        let was_used = self.lane_folder().exists();
        let prepared = self.ready_lane(commit);
        // A check can leave what we may not delete, such as files that a container wrote as root.
        if was_used && (prepared.is_err() || self.is_lane_damaged()?) {
            self.discard_lane()?;
            return self.ready_lane(commit);
        }
        prepared
    }

    /// Whether a check has left what neither a checkout nor `git clean` undoes:
    /// files that git is told to pass over, or a repository in a tracked folder.
    fn is_lane_damaged(&self) -> Result<bool> {
        let lane = self.find(None)?.context("the worktree is gone")?;
        let (mut skips_files, mut folders) = (false, HashSet::new());
        for entry in git::fields(&lane.git().bytes(&["ls-files", "-z", "-v"])?) {
            skips_files |= entry[0] != b'H';
            let path = git::path(entry.get(2..).unwrap_or_default());
            folders.extend(path.ancestors().skip(1).map(Path::to_owned));
        }
        folders.remove(Path::new(""));
        let has_repository = folders.iter().any(|folder| lane.folder.join(folder).join(".git").exists());
        Ok(has_repository || (skips_files && !self.repository.is_partial()?))
    }

    /// The lane holds no work. What cannot be deleted is moved out of the way, where `aos clean` names it.
    fn discard_lane(&self) -> Result<()> {
        let Some(lane) = self.find(None)? else { return Ok(()) };
        if self.remove(lane).is_ok() {
            return Ok(());
        }
        let folder = self.lane_folder();
        std::fs::rename(&folder, files::unused_path(&self.goal_folder(), "_undeletable"))
            .with_context(|| files::cannot("move", &folder))
    }

    fn ready_lane(&self, commit: &str) -> Result<PreparedWorktree> {
        let (lane, purpose) = (self.find_or_add(None, commit)?, self.lane_purpose(commit));
        let is_set_up = lane.whole_for()?.as_ref() == Some(&purpose);
        lane.put(None, commit)?;
        if is_set_up {
            return lane.mark_whole(&purpose).map(|()| in_place(&lane, commit));
        }
        self.clean(&lane, &["--force", "-x"])?;
        self.furnish(&lane, true, commit)
    }

    /// What `setup` wrote is not the task's work. With no task, it is the lane that was set up.
    pub fn finish_setup(&self, task: Option<&TaskId>, commit: &str) -> Result<()> {
        let worktree = self.find(task)?.context("the worktree is gone")?;
        match task {
            Some(task) if self.settings.setup.is_none() => worktree.mark_whole(&self.work_branch(task)),
            Some(task) => self.disown_changes(task, commit),
            None => worktree.mark_whole(&self.lane_purpose(commit)),
        }
    }

    pub fn disown_changes(&self, task: &TaskId, commit: &str) -> Result<()> {
        let worktree = self.find(Some(task))?.context("the worktree is gone")?;
        ensure!(worktree.has_folder(), "the worktree was removed");
        worktree.disown_changes(&self.work_branch(task), commit)
    }

    pub fn set_aside(&self, task: &TaskId) -> Result<Vec<SetAside>> {
        let Some(worktree) = self.find(Some(task))? else { return Ok(Vec::new()) };
        Ok(worktree.note(SET_ASIDE)?.unwrap_or_default())
    }

    /// The files that were set aside, and that `work` still has as the tip had them.
    pub fn not_redone(&self, task: &TaskId, work: &str) -> Result<Vec<String>> {
        let set_aside = self.set_aside(task)?;
        if set_aside.is_empty() {
            return Ok(Vec::new());
        }
        let mut left = Vec::new();
        for file in set_aside {
            if file.is_left_in(&self.repository, work)? {
                left.push(file);
            }
        }
        self.find(Some(task))?.context("the worktree is gone")?.keep_note(SET_ASIDE, &left)?;
        Ok(left.into_iter().map(|file| file.file).collect())
    }

    pub fn remove(&self, worktree: Worktree) -> Result<()> {
        if worktree.has_folder() {
            self.pool(worktree.folder.ends_with(LANE)).take_back(&worktree, &self.settings.cache);
        }
        worktree.remove_files()?;
        self.in_turn(|| worktree.remove_records())?;
        Ok(())
    }
}

fn in_place(worktree: &Worktree, commit: &str) -> PreparedWorktree {
    PreparedWorktree {
        top: worktree.folder.clone(),
        workdir: worktree.workdir(),
        commit: commit.to_owned(),
        needs_setup: false,
    }
}
