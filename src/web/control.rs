//! `POST /api/control`: turns the body into the same `Request` that the matching command builds.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::{FromRequest, Query, Request as HttpRequest, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use super::api::whole_state;
use super::app::{App, ChosenProject};
use super::connections::CLIENT_TIMEOUT;
use super::error::{ApiError, ApiResult, blocking};
use crate::heartbeat::Request;
use crate::model::{TaskId, fields};
use crate::store::no_goal;

/// The request's JSON. Unknown fields are refused, or a misspelt `task` would cancel the whole goal.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    action: String,
    task: Option<TaskId>,
    text: Option<String>,
    /// Identifies what the person was shown, so that an approval covers nothing newer.
    hash: Option<String>,
    /// Whether an approval or a rejection is of the pending edits, and not of a task.
    #[serde(default)]
    edits: bool,
    /// Likewise, for the tasks that an agent has proposed.
    #[serde(default)]
    plan: bool,
    #[serde(default)]
    checks_only: bool,
}

/// The error is a message for the caller.
fn to_request(Body { action, task, text, hash, edits, plan, checks_only }: Body) -> Result<Request, String> {
    let text =
        || fields::filled_text(&text.unwrap_or_default().into()).map_err(|wanted| format!("`text` must be {wanted}"));
    let hash = hash.ok_or("an approval must name the `hash` of what was shown");
    Ok(match (action.as_str(), task, edits) {
        ("approve", None, false) if plan => Request::ApprovePlan { hash: hash? },
        ("reject", None, false) if plan => Request::RejectPlan { reason: text()? },
        _ if plan => return Err("`plan` goes with approve or reject, and with no `task` or `edits`".into()),
        ("pause", None, false) => Request::Pause,
        ("resume", None, false) => Request::Resume,
        ("cancel", None, false) => Request::CancelGoal,
        ("cancel", Some(task), false) => Request::CancelTasks(vec![task]),
        ("note", task, false) => Request::Note { task, text: text()? },
        ("answer", Some(task), false) => Request::Answer { task, text: Some(text()?) },
        ("approve", Some(task), false) => Request::Approve(vec![(task, hash?)]),
        ("approve", None, true) => Request::ApproveEdits { hash: hash? },
        ("reject", Some(task), false) => Request::Reject { task, reason: text()? },
        ("reject", None, true) => Request::RejectEdits,
        ("retry", Some(task), false) => Request::Retry { tasks: vec![task], attempts: 1, checks_only },
        ("approve" | "reject" | "retry" | "answer", None, false) => return Err(format!("{action} needs a `task`")),
        ("pause" | "resume" | "cancel" | "note" | "approve" | "reject" | "retry" | "answer", ..) => {
            return Err(format!("{action} does not take that `task` or `edits`"));
        }
        _ => return Err("`action` must be pause, resume, cancel, note, answer, approve, reject or retry".into()),
    })
}

#[derive(Deserialize)]
pub struct ControlQuery {
    /// Whether the response includes the whole state. The page sets it to false, since it has the feed.
    state: Option<bool>,
}

pub async fn control(
    State(app): State<Arc<App>>,
    project: ChosenProject,
    query: Query<ControlQuery>,
    http: HttpRequest,
) -> ApiResult {
    app.access.require_control(http.headers())?;
    let body = tokio::time::timeout(CLIENT_TIMEOUT, Json::<Body>::from_request(http, &())).await;
    let Json(body) = match body {
        Ok(Ok(body)) => body,
        Ok(Err(refused)) if refused.status() == StatusCode::UNPROCESSABLE_ENTITY => {
            return Err(ApiError(StatusCode::BAD_REQUEST, refused.body_text()));
        }
        Ok(Err(refused)) => return Err(ApiError(refused.status(), refused.body_text())),
        Err(_) => return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    };
    let request = to_request(body).map_err(|message| ApiError(StatusCode::BAD_REQUEST, message))?;
    let ChosenProject(project) = project;
    blocking(move || {
        if !project.with_follower(|follower| follower.snapshot().map(|now| now.state().has_goal()))? {
            return Err(ApiError::of(StatusCode::CONFLICT, no_goal()));
        }
        request.carry_out(&project.root)?;
        let state = if query.state == Some(false) { None } else { Some(whole_state(&project.root)?) };
        Ok(Json(json!({"ok": true, "state": state})).into_response())
    })
    .await
}
