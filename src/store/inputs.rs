//! The JSON files as input: adopts a root, and hands later saves to the engine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::seen::{Found, Seen};
use super::source::{self, BadInput, Diagnostic, Source};
use super::{Look, Root, disk, files, read_beat};
use crate::engine::goal::adopt;
use crate::engine::{Refusal, Transaction, edits};
use crate::model::saved::Save;
use crate::model::{GoalId, InputFile};

const CACHE: &str = "seen.json";

/// What we know of one input file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    pub file: Seen,
    /// The version that our last write pushed out. An editor may still have had it open.
    pub displaced: Seen,
    /// The goal and revision that we wrote there, while the file still holds them.
    pub shows: Option<(GoalId, u64)>,
}

pub struct Inputs {
    pub root: Root,
    known: BTreeMap<InputFile, Known>,
}

impl Inputs {
    /// Without the cache every file is read in full, which changes nothing that was not edited.
    pub fn load(root: &Root) -> Self {
        let cached = std::fs::read(root.run(CACHE)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut known: BTreeMap<InputFile, Known> = cached.unwrap_or_default();
        // The cache is saved along with the views, and the config can change without them.
        known.remove(&InputFile::Config);
        Self { root: root.clone(), known }
    }

    pub fn save(&self) -> Result<()> {
        files::replace(&self.root, &self.root.run(CACHE), &serde_json::to_vec(&self.known)?)
    }

    /// For when the log that the files were read into is no longer the root's.
    pub fn forget(root: &Root) -> Result<()> {
        disk::remove(&root.run(CACHE))?;
        disk::remove(&root.run("displaced"))?;
        Ok(())
    }

    pub fn known(&mut self, file: InputFile) -> &mut Known {
        self.known.entry(file).or_default()
    }

    pub fn displaced_path(&self, file: InputFile) -> PathBuf {
        self.root.run("displaced").join(file.name())
    }

    fn name(&self, file: InputFile) -> String {
        self.root.shown(&self.root.input(file))
    }

    /// Whether any file differs from what we last read or wrote.
    pub fn have_changed(&mut self) -> bool {
        InputFile::ALL.into_iter().any(|file| {
            let path = self.root.input(file);
            let known = &mut self.known(file).file;
            let mut now = known.clone();
            let is_same = now.look(&path, false).is_ok() && now.hash == known.hash;
            if is_same {
                *known = now;
            }
            !is_same
        })
    }

    /// Takes in whatever was saved since the last call. It fails only if there is no good state to go on from.
    pub fn read(&mut self, tx: &mut Transaction, look: Look) -> Result<()> {
        if !tx.state().has_goal() {
            // Whatever is left of the files before was read into a log that is gone.
            self.known.clear();
            if look != Look::Preview {
                Self::forget(&self.root)?;
            }
            let Some(found) = self.read_for_adoption()? else { return Ok(()) };
            let beat_is_lost = found.beat.is_none() && self.root.beat().exists();
            adopt::adopt(tx, found);
            if beat_is_lost {
                tx.notice(
                    "heartbeat.json could not be read, so no pause or count of ticks in it was taken over".into(),
                );
            }
        }
        // A refused file gets another try when anything changes, since it may have named what another file lacked.
        let mut try_again = look != Look::Changed;
        for file in InputFile::ALL {
            if look != Look::Preview && file != InputFile::Config {
                self.read_displaced(tx, file)?;
            }
            try_again |= self.read_file(tx, file, look, try_again);
        }
        Ok(())
    }

    /// Returns whether the file had changed.
    fn read_file(&mut self, tx: &mut Transaction, file: InputFile, look: Look, try_again: bool) -> bool {
        let (path, name) = (self.root.input(file), self.name(file));
        let known = self.known(file);
        if try_again && tx.state().refused_files.contains_key(&file) {
            known.file = Seen::default();
        }
        let taken = match known.file.look(&path, look == Look::Everything) {
            Ok(Found::Same) => return false,
            Ok(Found::Missing) => {
                known.shows = None;
                edits::restore(tx, file);
                return false;
            }
            Ok(Found::Changed(bytes)) => take_in(tx, file, &name, &bytes, edits::take_in),
            Err(error) => Err(source::unreadable(&name, &error)),
        };
        known.shows = None;
        match taken {
            Ok(()) => edits::restore(tx, file),
            Err(faults) => edits::refuse(tx, file, faults.shown.iter().map(Diagnostic::one_line).collect()),
        }
        true
    }

    fn read_displaced(&mut self, tx: &mut Transaction, file: InputFile) -> Result<()> {
        let (path, name) = (self.displaced_path(file), self.name(file));
        let Ok(Found::Changed(bytes)) = self.known(file).displaced.look(&path, false) else { return Ok(()) };
        self.known(file).shows = None;
        if let Err(faults) = take_in(tx, file, &name, &bytes, edits::take_in_stray) {
            let kept = self.root.shown(&files::move_aside(&self.root, &path)?);
            let cause = faults.shown.first().map(Diagnostic::one_line).unwrap_or_default();
            tx.notice(format!("a save crossed our own write and could not be used: {cause}. It is kept as {kept}"));
        }
        Ok(())
    }

    /// `None` if there is no goal to adopt.
    pub fn read_for_adoption(&mut self) -> Result<Option<adopt::Found>> {
        let mut faults = BadInput::default();
        let mut sources = Vec::new();
        let (mut goal, mut tasks, mut agents) = (None, Vec::new(), None);
        if !self.root.input(InputFile::Goal).exists() {
            return Ok(None);
        }
        self.known.clear();
        for file in InputFile::VIEWS.into_iter().rev() {
            let (path, name) = (self.root.input(file), self.name(file));
            let found = self.known(file).file.look(&path, true).map_err(|error| source::unreadable(&name, &error))?;
            let Found::Changed(bytes) = found else { continue };
            match Source::decode(&name, &bytes).and_then(|source| Ok((source.json()?, source))) {
                Ok((document, source)) => {
                    let mut problems = Vec::new();
                    match Save::read(file, document, &mut problems) {
                        Save::Goal(saved) => goal = Some(*saved),
                        Save::Tasks(saved) => tasks = saved,
                        Save::Agents(saved) => agents = Some(saved),
                        Save::Config(_) => {}
                    }
                    sources.push((file, source, problems));
                }
                Err(unparsed) => faults.extend(unparsed),
            }
        }
        let found = goal.map(|goal| adopt::Found { goal, tasks, agents, beat: read_beat(&self.root) });
        // With a file unread, references into it would all look broken.
        let broken_rules =
            found.as_ref().filter(|_| faults.shown.is_empty()).map(adopt::Found::problems).unwrap_or_default();
        for (file, source, mut problems) in sources {
            problems.extend(broken_rules.iter().filter(|(of, _)| *of == file).map(|(_, problem)| problem.clone()));
            if !problems.is_empty() {
                faults.extend(source.report_json(problems));
            }
        }
        if faults.shown.is_empty() { Ok(found) } else { Err(faults.into()) }
    }
}

fn take_in(
    tx: &mut Transaction,
    file: InputFile,
    name: &str,
    bytes: &[u8],
    take: fn(&mut Transaction, InputFile, &Save) -> Result<(), Refusal>,
) -> Result<(), BadInput> {
    let source = Source::decode(name, bytes)?;
    let mut problems = Vec::new();
    let save = Save::read(file, source.json()?, &mut problems);
    let refusal = if problems.is_empty() { take(tx, file, &save).err() } else { edits::check(tx.state(), &save).err() };
    problems.extend(refusal.into_iter().flat_map(|refusal| refusal.0));
    if problems.is_empty() { Ok(()) } else { Err(source.report_json(problems)) }
}
