//! A plan in any of the formats, and then further versions of it.

use crate::SEPARATOR;
use crate::engine::plan::{self, ApplyAction, Options};
use crate::model::Format;
use crate::plan::PlanFile;
use crate::plan::import::{self, Import};
use crate::root::{Scratch, assert_explained};
use crate::store::source::{BadInput, Source};

pub fn check(input: &[u8]) {
    let mut scratch = Scratch::new();
    for bytes in input.split(|byte| *byte == SEPARATOR).take(3) {
        match load(&scratch, bytes) {
            Ok(file) => apply(&mut scratch, &file, bytes),
            Err(faults) => assert_explained(&faults, |_| bytes),
        }
    }
}

fn load(scratch: &Scratch, bytes: &[u8]) -> Result<PlanFile, BadInput> {
    let (source, state) = (Source::decode("plan", bytes)?, scratch.state());
    let origin = match import::detect(&source)? {
        Format::Plan => return PlanFile::parse(source, state),
        format => serde_json::from_value(serde_json::json!({"file": "plan", "format": format})).unwrap(),
    };
    let import = Import::read(
        &source,
        origin,
        &state.config.defaults,
        &scratch.root,
        state,
        crate::plan::import::ItemOrder::AsListed,
    )?;
    PlanFile::imported(source, import, state)
}

fn apply(scratch: &mut Scratch, file: &PlanFile, bytes: &[u8]) {
    let (plan, options, seq_before) = (&file.plan, Options::default(), scratch.state().seq);
    let applied = match plan::choose_action(scratch.state(), plan, options) {
        Ok(ApplyAction::Begin) => scratch.transact(|tx| Ok(plan::begin(tx, plan, options, None))),
        Ok(ApplyAction::Update) => scratch.transact(|tx| plan::update(tx, plan)),
        Ok(ApplyAction::Replace | ApplyAction::Nothing) | Err(_) => return,
    };
    if let Err(refusal) = applied.expect("an accepted plan can be written") {
        assert_eq!(scratch.state().seq, seq_before, "a refusal changes nothing");
        return assert_explained(&file.report(refusal.0), |_| bytes);
    }
    for task in &plan.tasks {
        assert_eq!(*scratch.state().tasks[&task.spec.id].spec.as_planned(), task.spec);
    }
    let again = scratch.transact(|tx| plan::update(tx, plan)).unwrap().expect("the same plan is accepted again");
    let changes = [&again.added, &again.changed, &again.cancelled, &again.marked_done, &again.reopened];
    assert!(changes.iter().all(|tasks| tasks.is_empty()) && !again.goal_changed, "{again:?}");
    scratch.tick();
    scratch.assert_reads_back();
}
