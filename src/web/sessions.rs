//! The routes of the monitor, which shows the user's Claude Code sessions in all projects.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;

use super::app::App;
use super::error::{ApiResult, blocking};
use super::projects::lock_cache;
use crate::model::Timestamp;
use crate::monitor::Flag;
use crate::view::{Observer, Sessions};

#[derive(Deserialize)]
pub struct TimeQuery {
    at: Option<Timestamp>,
}

impl App {
    fn with_observer<T>(&self, read: impl FnOnce(&mut Observer) -> T) -> T {
        read(lock_cache(&self.observer).get_or_insert_with(|| Observer::new(self.projects.home.as_ref())))
    }
}

/// `GET /api/sessions`: the tree of agents, now or as it was at the time `at`.
pub async fn tree(State(app): State<Arc<App>>, Query(TimeQuery { at }): Query<TimeQuery>) -> ApiResult<Json<Sessions>> {
    blocking(move || Ok(Json(app.with_observer(|observer| observer.build_tree(at))))).await
}

/// `GET /api/flags`: the sessions that need a person's attention.
pub async fn flags(State(app): State<Arc<App>>) -> ApiResult<Json<Vec<Flag>>> {
    blocking(move || Ok(Json(app.with_observer(Observer::flags)))).await
}
