//! The routes of the monitor, which belong to the user and to no one project.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use serde::Deserialize;

use super::App;
use super::failure::{Answer, blocking};
use super::projects::cache;
use crate::model::Timestamp;
use crate::monitor::Flag;
use crate::view::{Observer, Sessions};

#[derive(Deserialize)]
pub struct Moment {
    at: Option<Timestamp>,
}

impl App {
    fn observe<T>(&self, look: impl FnOnce(&mut Observer) -> T) -> T {
        look(cache(&self.observer).get_or_insert_with(|| Observer::new(self.projects.home.as_ref())))
    }
}

pub async fn tree(State(app): State<Arc<App>>, Query(Moment { at }): Query<Moment>) -> Answer<Json<Sessions>> {
    blocking(move || Ok(Json(app.observe(|observer| observer.look(at))))).await
}

pub async fn flags(State(app): State<Arc<App>>) -> Answer<Json<Vec<Flag>>> {
    blocking(move || Ok(Json(app.observe(Observer::flags)))).await
}
