//! `POST /api/control`: each action is the request that its command makes.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use super::App;
use super::api::whole_state;
use super::connections::PATIENCE;
use super::failure::{Answer, Failure, blocking};
use super::projects::Chosen;
use crate::engine::attempt::{gate, questions};
use crate::engine::goal::{notes, proposals};
use crate::engine::{edits, requests};
use crate::heartbeat::Session;
use crate::model::{TaskId, fields};
use crate::store::no_goal;

/// A misspelt `task` must not turn the cancelling of one task into that of the goal, so unknown fields are refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    action: String,
    task: Option<TaskId>,
    text: Option<String>,
    hash: Option<String>,
    #[serde(default)]
    edits: bool,
    #[serde(default)]
    plan: bool,
    #[serde(default)]
    checks_only: bool,
}

enum Action {
    Pause,
    Resume,
    CancelGoal,
    CancelTask(TaskId),
    Note { task: Option<TaskId>, text: String },
    Answer { task: TaskId, text: String },
    Approve { task: TaskId, hash: String },
    ApproveEdits { hash: String },
    Reject { task: TaskId, reason: String },
    ApprovePlan { hash: String },
    RejectPlan { reason: String },
    RejectEdits,
    Retry { task: TaskId, checks_only: bool },
}

impl Action {
    fn read(Body { action, task, text, hash, edits, plan, checks_only }: Body) -> Result<Self, String> {
        let text = || {
            fields::filled_text(&text.unwrap_or_default().into()).map_err(|wanted| format!("`text` must be {wanted}"))
        };
        let hash = hash.ok_or("an approval must name the `hash` of what was shown");
        Ok(match (action.as_str(), task, edits) {
            ("approve", None, false) if plan => Self::ApprovePlan { hash: hash? },
            ("reject", None, false) if plan => Self::RejectPlan { reason: text()? },
            _ if plan => return Err("`plan` goes with approve or reject, and with no `task` or `edits`".into()),
            ("pause", None, false) => Self::Pause,
            ("resume", None, false) => Self::Resume,
            ("cancel", None, false) => Self::CancelGoal,
            ("cancel", Some(task), false) => Self::CancelTask(task),
            ("note", task, false) => Self::Note { task, text: text()? },
            ("answer", Some(task), false) => Self::Answer { task, text: text()? },
            ("approve", Some(task), false) => Self::Approve { task, hash: hash? },
            ("approve", None, true) => Self::ApproveEdits { hash: hash? },
            ("reject", Some(task), false) => Self::Reject { task, reason: text()? },
            ("reject", None, true) => Self::RejectEdits,
            ("retry", Some(task), false) => Self::Retry { task, checks_only },
            ("approve" | "reject" | "retry" | "answer", None, false) => return Err(format!("{action} needs a `task`")),
            ("pause" | "resume" | "cancel" | "note" | "approve" | "reject" | "retry" | "answer", ..) => {
                return Err(format!("{action} does not take that `task` or `edits`"));
            }
            _ => return Err("`action` must be pause, resume, cancel, note, answer, approve, reject or retry".into()),
        })
    }

    fn carry_out(self, session: &mut Session) -> Result<()> {
        match self {
            Self::Pause => session.request(|tx, _| requests::pause(tx)).map(drop),
            Self::Resume => session.request(|tx, _| requests::resume(tx)).map(drop),
            Self::CancelGoal => session.request(|tx, _| requests::cancel_goal(tx)).and_then(|()| session.await_stops()),
            Self::CancelTask(task) => {
                session.request(|tx, _| requests::cancel_task(tx, &task)).and_then(|()| session.await_stops())
            }
            Self::Note { task, text } => session.request(|tx, _| notes::add(tx, task.as_ref(), &text, None).map(drop)),
            Self::Answer { task, text } => session.request(|tx, _| questions::answer(tx, &task, Some(&text))).map(drop),
            Self::Approve { task, hash } => {
                session.look_up_inputs(&task)?;
                session.request(|tx, seen| gate::approve(tx, seen, &task, &hash)).map(drop)
            }
            Self::ApproveEdits { hash } => session.request(|tx, _| edits::approve(tx, &hash)),
            Self::Reject { task, reason } => session.request(|tx, _| gate::reject(tx, &task, &reason)),
            Self::ApprovePlan { hash } => session.request(|tx, _| proposals::approve(tx, &hash)),
            Self::RejectPlan { reason } => session.request(|tx, _| proposals::reject(tx, &reason)),
            Self::RejectEdits => session.reject_edits().map(drop),
            Self::Retry { task, checks_only } => session.retry(&task, 1, checks_only).map(drop),
        }
    }
}

#[derive(Deserialize)]
pub struct Wanted {
    /// The page has the feed, and turns the whole state down.
    state: Option<bool>,
}

pub async fn control(State(app): State<Arc<App>>, project: Chosen, wanted: Query<Wanted>, request: Request) -> Answer {
    app.access.allow_control(request.headers())?;
    let body = tokio::time::timeout(PATIENCE, Json::<Body>::from_request(request, &())).await;
    let Json(body) = body.map_err(|_| Failure::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?.map_err(
        |refused| match refused.status() {
            StatusCode::UNPROCESSABLE_ENTITY => Failure(StatusCode::BAD_REQUEST, refused.body_text()),
            status => Failure(status, refused.body_text()),
        },
    )?;
    let action = Action::read(body).map_err(|message| Failure(StatusCode::BAD_REQUEST, message))?;
    let Chosen(project) = project;
    blocking(move || {
        if !project.follow(|root| root.snapshot().map(|now| now.state().has_goal()))? {
            return Err(Failure::of(StatusCode::CONFLICT, no_goal()));
        }
        action.carry_out(&mut Session::open(&project.root)?)?;
        let state = wanted.state.unwrap_or(true).then(|| whole_state(&project.root)).transpose()?;
        Ok(Json(json!({"ok": true, "state": state})).into_response())
    })
    .await
}
