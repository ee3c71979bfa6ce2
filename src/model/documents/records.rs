//! Turns the state into the records of AOS-1's JSON files. The module `saved` reads them back.

use serde_json::{Value, json};

pub use crate::model::flattened;
use crate::model::{Agent, Criterion, Object, Phase, State, Task, to_json};

/// Joins three objects: AOS-1's `standard` fields, then the definition's other fields, then those of `ours` that are
/// not null.
fn record(standard: Value, definition: Value, ours: Value) -> Value {
    fn fields(value: Value) -> Object {
        if let Value::Object(fields) = value { fields } else { Object::new() }
    }
    let mut record = fields(standard);
    for (key, value) in fields(flattened(definition)) {
        record.entry(key).or_insert(value);
    }
    record.extend(fields(ours).into_iter().filter(|(_, value)| !value.is_null()));
    Value::Object(record)
}

pub fn goal(state: &State) -> Value {
    let goal = &state.goal;
    let criterion = |criterion: &Criterion| {
        let standard = json!({"id": criterion.id, "text": criterion.text, "met": goal.is_met(&criterion.id)});
        record(standard, to_json(criterion), Value::Null)
    };
    let spent = json!({"spent_usd": state.spent.usd, "spent_tokens": state.spent.tokens});
    let standard = json!({
        "id": goal.id,
        "title": goal.spec.title,
        "description": goal.spec.description,
        "status": goal.status,
        "success_criteria": goal.spec.success_criteria.iter().map(criterion).collect::<Vec<_>>(),
        "budget": record(Value::Null, to_json(&goal.spec.budget), spent),
        "created_at": goal.created_at,
        "updated_at": goal.updated_at,
    });
    record(standard, to_json(&*goal.spec), json!({"blocked_reason": goal.blocked_reason, "rev": goal.rev}))
}

pub fn task(state: &State, task: &Task) -> Value {
    let spec = &*task.spec;
    let latest_assignee = task.assignee_at(u64::MAX);
    let standard = json!({
        "id": spec.id,
        "goal_id": state.goal.id,
        "title": spec.title,
        "assignee": latest_assignee.filter(|agent| state.agents.contains_key(*agent)),
        "status": task.status(),
        "depends_on": spec.depends_on,
        "attempts": task.attempts_used,
        "max_attempts": spec.max_attempts,
        "inputs": spec.inputs,
        "output_contract": spec.contract(),
        "acceptance": spec.acceptance_lines(),
        "artifacts": task.artifacts,
        "created_at": task.created_at,
        "updated_at": task.updated_at,
    });
    let verified = if let Phase::Done { verified } = task.phase { Some(verified) } else { None };
    let proven = (task.is_done() && task.proof().is_some()).then(|| task.is_proven());
    record(
        standard,
        to_json(spec),
        json!({"verified": verified, "proven": proven, "result": task.result, "rev": task.rev}),
    )
}

pub fn agent(agent: &Agent) -> Value {
    let spec = &*agent.spec;
    let standard = json!({
        "id": spec.id,
        "role": spec.role,
        "capabilities": spec.capabilities,
        "can_delegate": spec.can_delegate,
        "status": agent.status,
        "current_task": agent.current_task,
        "last_event_at": agent.last_event_at,
    });
    record(standard, to_json(spec), json!({"rev": agent.rev}))
}
