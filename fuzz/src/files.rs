//! The state files and the config: adopted first, then saved again by hand while jobs are on record.

use crate::SEPARATOR;
use crate::engine::edits;
use crate::model::{InputFile, TaskSpec};
use crate::root::{Scratch, assert_explained};
use crate::store::source::BadInput;

/// The input holds the four files in the order of `InputFile::ALL`, then later saves of them in the same order.
/// An empty document stands for no save.
pub fn check(input: &[u8]) {
    let documents: Vec<&[u8]> = input.split(|byte| *byte == SEPARATOR).take(12).collect();
    let mut rounds = documents.chunks(InputFile::ALL.len()).map(|documents| {
        let saves = InputFile::ALL.into_iter().zip(documents.iter().copied());
        saves.filter(|(_, bytes)| !bytes.is_empty()).collect::<Vec<_>>()
    });
    let Some(mut scratch) = adopt(&rounds.next().unwrap_or_default()) else { return };
    scratch.tick();
    for saves in rounds {
        edit(&mut scratch, &saves);
    }
    scratch.assert_reads_back();
    if !scratch.state().pending_edits.is_empty() {
        let hash = edits::pending_edits_hash(scratch.state());
        // Edits that no longer fit together are refused, which is as good an answer.
        let _ = scratch.transact(|tx| edits::approve(tx, hash.as_str())).unwrap();
        scratch.assert_reads_back();
    }
    if scratch.state().refused_files.is_empty() {
        assert_views_suffice(&scratch);
    }
}

fn adopt(saves: &[(InputFile, &[u8])]) -> Option<Scratch> {
    let mut scratch = Scratch::new();
    saves.iter().for_each(|(file, bytes)| scratch.save(*file, bytes));
    assert!(!scratch.validate().conforms(), "a root with no log and no heartbeat.json is not whole");
    let Err(error) = scratch.transact(|_| ()) else { return scratch.state().has_goal().then_some(scratch) };
    let faults: BadInput = error.downcast().expect("only bad input stops an adoption");
    assert_explained(&faults, |name| saves.iter().find(|(file, _)| file.path() == name).unwrap().1);
    assert!(!scratch.root.log().exists(), "a refused root gets no log");
    None
}

fn edit(scratch: &mut Scratch, saves: &[(InputFile, &[u8])]) {
    saves.iter().for_each(|(file, bytes)| scratch.save(*file, bytes));
    let tasks_before = scratch.state().tasks.len();
    scratch.transact(|_| ()).expect("work goes on from the last good state");
    assert!(scratch.state().tasks.len() >= tasks_before, "no save removes a task");
    for (file, bytes) in saves.iter().filter(|(file, _)| scratch.state().refused_files.contains_key(file)) {
        assert_eq!(scratch.read(*file), *bytes, "a refused file is left as it is");
    }
}

/// `aos repair` and other tools start from the views alone, and must find the same definitions there.
fn assert_views_suffice(scratch: &Scratch) {
    let mut copy = Scratch::new();
    InputFile::VIEWS.into_iter().for_each(|file| copy.save(file, &scratch.read(file)));
    copy.transact(|_| ()).expect("our own views are adopted");
    let (ours, theirs) = (scratch.state(), copy.state());
    assert_eq!(*ours.goal.spec, *theirs.goal.spec);
    assert!(ours.agents.values().map(|agent| &*agent.spec).eq(theirs.agents.values().map(|agent| &*agent.spec)));
    // A view spells defaults out, and shows the latest agent as the assignee.
    let shown = |spec: &TaskSpec| TaskSpec {
        assignee: None,
        output_contract: spec.contract().to_owned(),
        acceptance: spec.acceptance_lines(),
        ..spec.clone()
    };
    let [ours, theirs] =
        [ours, theirs].map(|state| state.tasks.values().map(|task| shown(&task.spec)).collect::<Vec<_>>());
    assert_eq!(ours, theirs);
}
