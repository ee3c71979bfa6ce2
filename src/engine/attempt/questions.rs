//! What a person is asked: by an agent in the middle of a task, or by a task that is a decision.

use crate::engine::refusal::checked_text;
use crate::engine::{Refusal, Transaction};
use crate::model::{Actor, Change, Phase, Question, Remedy, State, StopReason, Task, TaskId, TaskKind};

/// A decision is open once its dependencies are done, since their results may bear on it.
pub fn of(state: &State, task: &Task) -> Option<Question> {
    let spec = &task.spec;
    if task.phase != Phase::Pending || !task.awaits_answer() || task.is_held() || state.has_ended() {
        return None;
    }
    task.question.as_deref().cloned().or_else(|| {
        let text = format!("{}\n\n{}", spec.title, spec.description).trim_end().to_owned();
        state.dependencies_are_done(spec).then(|| Question { text, recommended: spec.recommended.clone() })
    })
}

pub fn open(state: &State) -> impl Iterator<Item = (&TaskId, Question)> {
    state.tasks.values().filter_map(|task| Some((task.id(), of(state, task)?)))
}

/// The attempt does not count, and its slot and agent are free.
pub fn park(tx: &mut Transaction, id: &TaskId, question: Question) {
    tx.emit_for(id, Change::TaskReleased { reason: StopReason::Question });
    tx.emit_for(id, Change::QuestionAsked { question });
}

pub fn asked_by(state: &State, id: &TaskId) -> Result<Question, Refusal> {
    let task = Refusal::unless_known(state, id)?;
    Refusal::if_ended(state)?;
    let hint = Remedy::Show(id.clone())
        .hint("says where it stands")
        .join(", and ", Remedy::ListQuestions.hint("lists the open questions"));
    of(state, task).ok_or_else(|| Refusal::new(format!("{id} has no open question"), hint))
}

/// With no `answer`, the one that was recommended. Returns the answer.
pub fn answer(tx: &mut Transaction, id: &TaskId, answer: Option<&str>) -> Result<String, Refusal> {
    let Question { text, recommended } = asked_by(tx.state(), id)?;
    let unadvised = || {
        Refusal::new(format!("{id} recommends no answer"), Remedy::AnswerWithText(id.clone()).hint("gives your own"))
    };
    let answer = checked_text("the answer", answer.or(recommended.as_deref()).ok_or_else(unadvised)?)?;
    let is_decision = tx.state().tasks[id].spec.kind == TaskKind::Decision && tx.state().tasks[id].question.is_none();
    tx.emit_as(Actor::Human, Some(id), Change::Answered { question: text, answer: answer.clone() });
    if is_decision {
        tx.emit_as(Actor::Human, Some(id), Change::TaskCompleted { verified: true });
    }
    Ok(answer)
}
