//! The routes that only read.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::Value;

use super::App;
use super::failure::{Answer, Failure, blocking};
use super::projects::Chosen;
use crate::model::{JobId, TaskId};
use crate::store::{Root, Snapshot, clock, no_goal};
use crate::view::{self, Diff, EventQuery, Frame, Output, Overview, TaskPanel};

/// The document that `aos status --json` prints, read the same way.
pub fn whole_state(root: &Root) -> Answer<Value> {
    let snapshot = Snapshot::load(root)?;
    if !snapshot.state().has_goal() {
        return Err(Failure::not_found(no_goal()));
    }
    Ok(view::api_state(root, &snapshot, &Overview::of(root, snapshot.state(), snapshot.beat.as_ref(), clock::now()))?)
}

pub async fn state(Chosen(project): Chosen) -> Answer {
    blocking(move || Ok(Json(whole_state(&project.root)?).into_response())).await
}

#[derive(Deserialize)]
pub struct Replay {
    at: u64,
    /// The `seq` of the frame that the page holds.
    from: Option<u64>,
}

pub async fn replay(Chosen(project): Chosen, Query(Replay { at, from }): Query<Replay>) -> Answer {
    blocking(move || {
        project.rewind(|rewind| {
            let frame = Frame::past(&project.root, &rewind.at(at)?);
            let delta = frame.since(rewind.shown.as_ref().filter(|shown| Some(shown.head.seq) == from));
            rewind.shown = Some(frame);
            Ok(([(CONTENT_TYPE, "application/json")], delta).into_response())
        })?
    })
    .await
}

#[derive(Deserialize)]
pub struct Task {
    task: TaskId,
    at: Option<u64>,
}

pub async fn task(Chosen(project): Chosen, Query(Task { task: id, at }): Query<Task>) -> Answer<Json<TaskPanel>> {
    blocking(move || {
        let panel = match at {
            Some(seq) => TaskPanel::past(&project.rewind(|rewind| rewind.at(seq))??, &id),
            None => {
                project.follow(|root| root.snapshot().map(|now| TaskPanel::live(&project.root, now.state(), &id)))?
            }
        };
        panel.map(Json).map_err(Failure::not_found)
    })
    .await
}

#[derive(Deserialize)]
pub struct Changes {
    task: TaskId,
}

pub async fn diff(Chosen(project): Chosen, Query(Changes { task }): Query<Changes>) -> Answer<Json<Diff>> {
    blocking(move || {
        Diff::of(&project.root, Snapshot::load(&project.root)?.state(), &task).map(Json).map_err(Failure::not_found)
    })
    .await
}

#[derive(Deserialize)]
pub struct Job {
    job: JobId,
}

pub async fn output(Chosen(project): Chosen, Query(Job { job }): Query<Job>) -> Answer<Json<Output>> {
    blocking(move || Ok(Json(Output::of(&project.root, &job)))).await
}

pub async fn events(Chosen(project): Chosen, Query(query): Query<EventQuery>) -> Answer {
    blocking(move || Ok(Json(query.run(&project.root)?).into_response())).await
}

pub async fn summary(Chosen(project): Chosen) -> Answer<Json<Value>> {
    blocking(move || Ok(Json(project.summary()))).await
}

pub async fn projects(State(app): State<Arc<App>>) -> Answer<Json<Value>> {
    blocking(move || Ok(Json(app.projects.all().iter().map(|project| project.summary()).collect()))).await
}
