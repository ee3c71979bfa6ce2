//! The routes that only read.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::Value;

use super::app::{App, ChosenProject};
use super::error::{ApiError, ApiResult, blocking};
use crate::model::{JobId, TaskId};
use crate::store::{Root, Snapshot, clock, no_goal};
use crate::view::{self, Diff, EventQuery, Frame, Output, Overview, TaskPanel};

/// The document that `aos status --json` prints, read the same way.
pub fn whole_state(root: &Root) -> ApiResult<Value> {
    let snapshot = Snapshot::load(root)?;
    if !snapshot.state().has_goal() {
        return Err(ApiError::not_found(no_goal()));
    }
    Ok(view::api_state(root, &snapshot, &Overview::of(root, snapshot.state(), snapshot.beat.as_ref(), clock::now()))?)
}

pub async fn state(ChosenProject(project): ChosenProject) -> ApiResult {
    blocking(move || Ok(Json(whole_state(&project.root)?).into_response())).await
}

#[derive(Deserialize)]
pub struct ReplayQuery {
    at: u64,
    /// The `seq` of the frame that the page already has.
    from: Option<u64>,
}

pub async fn replay(
    ChosenProject(project): ChosenProject,
    Query(ReplayQuery { at, from }): Query<ReplayQuery>,
) -> ApiResult {
    blocking(move || {
        project.replayer(|replayer| {
            let frame = Frame::at_past_event(&project.root, &replayer.at(at)?);
            let delta = frame.since(replayer.shown.as_ref().filter(|shown| Some(shown.head.seq) == from));
            replayer.shown = Some(frame);
            Ok(([(CONTENT_TYPE, "application/json")], delta).into_response())
        })?
    })
    .await
}

#[derive(Deserialize)]
pub struct TaskQuery {
    task: TaskId,
    at: Option<u64>,
}

pub async fn task(
    ChosenProject(project): ChosenProject,
    Query(TaskQuery { task: id, at }): Query<TaskQuery>,
) -> ApiResult<Json<TaskPanel>> {
    blocking(move || {
        let panel = match at {
            Some(seq) => TaskPanel::at_past_event(&project.replayer(|replayer| replayer.at(seq))??, &id),
            None => {
                project.follow(|root| root.snapshot().map(|now| TaskPanel::live(&project.root, now.state(), &id)))?
            }
        };
        panel.map(Json).map_err(ApiError::not_found)
    })
    .await
}

#[derive(Deserialize)]
pub struct DiffQuery {
    task: TaskId,
}

pub async fn diff(
    ChosenProject(project): ChosenProject,
    Query(DiffQuery { task }): Query<DiffQuery>,
) -> ApiResult<Json<Diff>> {
    blocking(move || {
        Diff::of(&project.root, Snapshot::load(&project.root)?.state(), &task).map(Json).map_err(ApiError::not_found)
    })
    .await
}

#[derive(Deserialize)]
pub struct JobQuery {
    job: JobId,
}

pub async fn output(
    ChosenProject(project): ChosenProject,
    Query(JobQuery { job }): Query<JobQuery>,
) -> ApiResult<Json<Output>> {
    blocking(move || Ok(Json(Output::of(&project.root, &job)))).await
}

pub async fn events(ChosenProject(project): ChosenProject, Query(query): Query<EventQuery>) -> ApiResult {
    blocking(move || Ok(Json(query.run(&project.root)?).into_response())).await
}

pub async fn summary(ChosenProject(project): ChosenProject) -> ApiResult<Json<Value>> {
    blocking(move || Ok(Json(project.summary()))).await
}

pub async fn projects(State(app): State<Arc<App>>) -> ApiResult<Json<Value>> {
    blocking(move || Ok(Json(app.projects.all().iter().map(|project| project.summary()).collect()))).await
}
