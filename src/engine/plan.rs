//! Applies a plan: as a new goal, or as the changes that it makes to the one under way.

use std::collections::HashSet;

use serde::Serialize;

use super::adopt::new_goal_id;
use super::merge::merge;
use super::rules::Draft;
use super::{Refusal, Turn, branch, define, edits};
use crate::model::saved::Saved;
use crate::model::text::{excerpt, same_words};
use crate::model::{
    Actor, AgentId, AgentSpec, Budget, Change, Criterion, FieldPath, GoalSpec, GoalStatus, Imported, Inherited,
    Opening, Origin, Phase, Problem, Record, State, Task, TaskId, TaskSpec, TaskStatus,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub goal: GoalSpec,
    pub tasks: Vec<Saved<TaskSpec>>,
    /// When not empty, the whole roster.
    pub agents: Vec<AgentSpec>,
    /// The tasks that it says are done already.
    pub done: HashSet<TaskId>,
    pub imported: Option<Imported>,
    /// For an imported plan: whether the root's goal came from the same list.
    pub continues: bool,
    /// The commit for the goal's branch to begin at, if not the user's HEAD.
    pub base: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Replace a goal that is unfinished.
    pub new: bool,
    /// Carry no finished task over.
    pub fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Course {
    Begin,
    Update,
    /// The present goal is archived, and then a new one begins.
    Replace,
    /// The goal was achieved, and the plan asks for nothing more.
    Nothing,
}

/// What applying a plan did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Applied {
    pub added: Vec<TaskId>,
    pub changed: Vec<TaskId>,
    /// Changed in the plan after they were done, and so not run again.
    pub changed_when_done: Vec<TaskId>,
    pub cancelled: Vec<TaskId>,
    /// Done in the goal before, and so not run again.
    pub carried: Vec<TaskId>,
    pub goal_changed: bool,
    /// Done on the plan's word, and open again on it.
    pub marked_done: Vec<TaskId>,
    pub reopened: Vec<TaskId>,
    /// The plan says that they are done, but only their attempt or their gate can.
    pub not_marked_done: Vec<TaskId>,
}

impl Plan {
    /// One task that does what `wish` says, guarded by `checks`.
    pub fn for_wish(wish: &str, checks: Vec<String>, budget: Budget) -> Self {
        let title = excerpt(wish, 80);
        let task = TaskSpec {
            id: "goal".into(),
            description: if title == wish { String::new() } else { wish.to_owned() },
            title: title.clone(),
            max_attempts: TaskSpec::DEFAULT_MAX_ATTEMPTS,
            checks,
            ..TaskSpec::default()
        };
        let goal = GoalSpec { title, success_criteria: vec![Criterion::every_task()], budget, ..GoalSpec::default() };
        Self { goal, tasks: vec![Saved { spec: task, ..Saved::default() }], ..Self::default() }
    }

    fn draft(&self) -> Draft<'_> {
        let mut draft = Draft::default();
        self.tasks.iter().for_each(|task| draft.put(&task.spec, Some(&task.path)));
        draft
    }

    fn roster<'a>(&'a self, state: &'a State) -> Vec<&'a AgentSpec> {
        let existing = state.agents.values().map(|agent| &*agent.spec).filter(|agent| !agent.auto);
        if self.agents.is_empty() { existing.collect() } else { self.agents.iter().collect() }
    }

    /// What is wrong with the plan itself. `state` lends its agents.
    pub fn problems(&self, state: &State) -> Vec<Problem> {
        let draft = self.draft();
        let mut problems = draft.check(&self.roster(state).iter().map(|agent| &agent.id).collect::<Vec<_>>());
        problems.extend(draft.check_goal(&self.goal, &FieldPath::default().key("success_criteria")));
        problems
    }
}

/// The task, finished here, that `spec` repeats. In an imported list its neighbours and notes may have changed.
fn finished_as<'a>(state: &'a State, plan: &Plan, spec: &TaskSpec) -> Option<&'a Task> {
    let is_same = |known: &TaskSpec| match plan.imported {
        Some(_) => plan.continues && same_words(&known.title) == same_words(&spec.title),
        None => known == spec,
    };
    state.tasks.get(&spec.id).filter(|task| task.is_done_here() && is_same(task.spec.as_planned()))
}

pub fn course(state: &State, plan: &Plan, options: Options) -> Result<Course, Refusal> {
    Refusal::unless_empty(plan.problems(state))?;
    if !state.has_goal() {
        return Ok(Course::Begin);
    }
    let planned = state.goal.spec.as_planned();
    let same_title = planned.title == plan.goal.title || state.goal.spec.title == plan.goal.title;
    let same_goal = if plan.imported.is_some() { plan.continues } else { same_title };
    let is_done =
        |spec: &TaskSpec| (same_goal && plan.done.contains(&spec.id)) || finished_as(state, plan, spec).is_some();
    if state.has_ended() {
        let all_done = state.goal.status == GoalStatus::Achieved
            && planned.success_criteria == plan.goal.success_criteria
            && plan.tasks.iter().all(|task| is_done(&task.spec));
        return Ok(if all_done && !options.fresh && !options.new { Course::Nothing } else { Course::Replace });
    }
    match (options.new, same_goal && !options.fresh) {
        (true, _) => Ok(Course::Replace),
        (false, true) => {
            plan.base.iter().try_for_each(|base| branch::refuse_other_base(state, base)).map(|()| Course::Update)
        }
        (false, false) => Err(Refusal::new(
            format!("this root holds the unfinished goal \"{}\"", state.goal.spec.title),
            "add `--new` to stop that goal, move it to archive/ and start this one",
        )),
    }
}

/// Opens a goal in an empty log. `before` is the goal that it replaces, with that goal's folder in the archive.
pub fn begin(turn: &mut Turn, plan: &Plan, options: Options, before: Option<(&State, &str)>) -> Applied {
    let opening = Opening {
        id: new_goal_id(&plan.goal.title, turn.now),
        goal: plan.goal.clone(),
        replaces: before.map(|(_, folder)| folder.to_owned()),
        ..Opening::default()
    };
    turn.emit_as(Actor::Human, None, Change::GoalCreated(Box::new(opening)));
    let nothing = State::default();
    let before = before.map_or(&nothing, |(state, _)| state);
    carry_config(turn, before);
    super::notes::carry_pinned(turn, before);
    plan.base.iter().for_each(|base| branch::record_base(turn, base));
    record_origin(turn, plan);
    for agent in plan.roster(before) {
        turn.emit_as(Actor::Human, None, Change::AgentAdded { agent: Box::new(agent.clone()) });
    }
    let mut applied = Applied::default();
    for Saved { spec, .. } in &plan.tasks {
        let inherited = finished_as(before, plan, spec).filter(|_| !options.fresh).map(|task| Inherited {
            status: TaskStatus::Done,
            verified: task.is_verified(),
            result: task.result.clone(),
            artifacts: task.artifacts.clone(),
            merged: task.merged.clone(),
            ..Inherited::default()
        });
        if inherited.is_none() {
            add(turn, plan, spec.clone(), &mut applied);
            continue;
        }
        applied.carried.push(spec.id.clone());
        define::create(turn, Actor::Human, spec.clone(), Origin::Plan, inherited);
    }
    turn.refresh();
    applied
}

fn add(turn: &mut Turn, plan: &Plan, spec: TaskSpec, applied: &mut Applied) {
    let is_done = plan.done.contains(&spec.id);
    (if is_done { &mut applied.marked_done } else { &mut applied.added }).push(spec.id.clone());
    let inherited = is_done.then(|| Inherited { status: TaskStatus::Done, done_in_plan: true, ..Inherited::default() });
    define::create(turn, Actor::Human, spec, Origin::Plan, inherited);
}

pub fn record_origin(turn: &mut Turn, plan: &Plan) {
    if turn.state().imported != plan.imported {
        turn.emit_as(Actor::Human, None, Change::OriginSet { imported: plan.imported.clone().map(Box::new) });
    }
}

/// The config outlives a goal, and so does a doubt about an edit to it.
fn carry_config(turn: &mut Turn, before: &State) {
    if before.config != turn.state().config {
        turn.emit(Change::ConfigChanged { config: Box::new(before.config.clone()) });
    }
    for (edit, loosens) in before.held_edits.iter().filter(|(edit, _)| edit.record == Record::Config) {
        turn.emit(Change::EditHeld { edit: Box::new(edit.clone()), loosens: loosens.clone() });
    }
}

/// Changes what the plan has changed since it was last applied, and keeps what was changed elsewhere.
pub fn update(turn: &mut Turn, plan: &Plan) -> Result<Applied, Refusal> {
    let state = turn.state();
    let merged = |planned: &TaskSpec| match state.tasks.get(&planned.id) {
        Some(task) => merge(planned, [task.spec.as_planned(), &task.spec]),
        None => planned.clone(),
    };
    let specs: Vec<TaskSpec> = plan.tasks.iter().map(|task| merged(&task.spec)).collect();
    let mut draft = Draft::of(state);
    specs.iter().zip(&plan.tasks).for_each(|(spec, task)| draft.put(spec, Some(&task.path)));
    let agents: Vec<&AgentId> = state.agents.keys().chain(plan.agents.iter().map(|agent| &agent.id)).collect();
    Refusal::unless_empty(draft.check(&agents))?;

    let listed: HashSet<&TaskId> = plan.tasks.iter().map(|task| &task.spec.id).collect();
    let left_out = |task: &&Task| task.origin == Origin::Plan && task.is_open() && !listed.contains(task.id());
    let cancelled = state.tasks.values().filter(left_out).map(|task| task.id().clone()).collect();
    let mut applied = Applied { cancelled, goal_changed: update_goal(turn, plan), ..Applied::default() };
    applied.goal_changed |= update_agents(turn, plan);
    for (spec, planned) in specs.into_iter().zip(&plan.tasks) {
        update_task(turn, plan, spec, &planned.spec, &mut applied);
    }
    wait_again(turn);
    plan.base.iter().for_each(|base| branch::record_base(turn, base));
    record_origin(turn, plan);
    applied.cancelled.iter().for_each(|task| define::cancel(turn, Actor::Human, task, true));
    applied.goal_changed |= remove_unlisted_agents(turn, plan);
    turn.refresh();
    Ok(applied)
}

fn update_goal(turn: &mut Turn, plan: &Plan) -> bool {
    let known = &turn.state().goal.spec;
    let changed = *known.as_planned() != plan.goal;
    if changed {
        let mut goal = Box::new(merge(&plan.goal, [known.as_planned(), known]));
        if !goal.budget.is_bounded() {
            goal.budget = plan.goal.budget.clone();
        }
        turn.emit_as(Actor::Human, None, Change::GoalEdited { goal, as_planned: Some(Box::new(plan.goal.clone())) });
    }
    changed
}

fn update_agents(turn: &mut Turn, plan: &Plan) -> bool {
    let mut changed = false;
    for planned in &plan.agents {
        let change = match turn.state().agents.get(&planned.id) {
            None => Change::AgentAdded { agent: Box::new(planned.clone()) },
            Some(known) if known.spec.as_planned() == planned => continue,
            Some(known) => Change::AgentEdited {
                agent: Box::new(merge(planned, [known.spec.as_planned(), &known.spec])),
                as_planned: Some(Box::new(planned.clone())),
            },
        };
        turn.emit_as(Actor::Human, None, change);
        changed = true;
    }
    changed
}

fn remove_unlisted_agents(turn: &mut Turn, plan: &Plan) -> bool {
    let state = turn.state();
    let is_unlisted = |id: &&AgentId| !plan.agents.is_empty() && plan.agents.iter().all(|agent| agent.id != **id);
    let unlisted: Vec<AgentId> = state.agents.keys().filter(is_unlisted).cloned().collect();
    unlisted.iter().filter(|agent| edits::remove_agent(turn, Actor::Human, agent)).count() > 0
}

fn update_task(turn: &mut Turn, plan: &Plan, spec: TaskSpec, planned: &TaskSpec, applied: &mut Applied) {
    let id = &planned.id;
    let Some(task) = turn.state().tasks.get(id) else {
        return add(turn, plan, spec, applied);
    };
    let changed = task.spec.as_planned() != planned;
    // Each tick in an imported list shifts the order around it, which is no news about finished work.
    let is_reworded = plan.imported.is_none() || task.spec.as_planned().title != planned.title;
    if changed {
        define::redefine(turn, Actor::Human, spec, Some(planned.clone()));
    }
    if follow_mark(turn, id, plan.done.contains(id), applied) {
        return;
    }
    // Whoever rewrites a task that has given up, or lists one again, wants it to run.
    let phase = &turn.state().tasks[id].phase;
    let revived = (*phase == Phase::Cancelled { left_out_of_plan: true }
        || (changed && *phase == Phase::Failed { retry_at: None }))
        && define::retry(turn, Actor::Human, id, 1, false).is_ok();
    if changed && turn.state().tasks[id].is_done() {
        applied.changed_when_done.extend(is_reworded.then(|| id.clone()));
    } else if changed || revived {
        applied.changed.push(id.clone());
    }
}

/// A plan can say that a task is done, and take back what it said. Returns whether it did either.
fn follow_mark(turn: &mut Turn, id: &TaskId, is_marked: bool, applied: &mut Applied) -> bool {
    let task = &turn.state().tasks[id];
    if is_marked && !task.is_done() {
        if !edits::may_be_marked_done(task) {
            applied.not_marked_done.push(id.clone());
            return false;
        }
        turn.emit_as(Actor::Human, Some(id), Change::DoneInPlan);
        applied.marked_done.push(id.clone());
    } else if !is_marked && task.done_in_plan {
        let max_attempts = task.spec.max_attempts.max(task.attempts_used + 1);
        define::redefine(turn, Actor::Human, TaskSpec { max_attempts, ..(*task.spec).clone() }, None);
        turn.emit_as(Actor::Human, Some(id), Change::ReopenedInPlan);
        applied.reopened.push(id.clone());
    } else {
        return false;
    }
    true
}

/// Tasks that were ready on the strength of one that is open again go back to waiting.
fn wait_again(turn: &mut Turn) {
    let state = turn.state();
    let is_early = |task: &&Task| {
        matches!(task.phase, Phase::Ready { .. }) && !task.spec.depends_on.iter().all(|id| state.is_done(id))
    };
    let early: Vec<_> =
        state.tasks.values().filter(is_early).map(|task| (task.id().clone(), task.checks_only)).collect();
    early.into_iter().for_each(|(id, checks_only)| turn.emit_for(&id, Change::TaskRetried { checks_only }));
}
