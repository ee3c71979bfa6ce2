//! The state that all routes share, and the extractor that picks a request's project.

use std::sync::{Arc, Mutex};

use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;

use super::access::Access;
use super::error::{ApiError, ApiResult};
use super::projects::{Project, Projects};
use crate::store::hinted;
use crate::view::Observer;

pub struct App {
    pub access: Access,
    pub projects: Projects,
    /// Reads the monitor's sessions. It is made when a request first needs it.
    pub observer: Mutex<Option<Observer>>,
}

/// The project that `?project=` names, or else the one that the server was started in.
pub struct ChosenProject(pub Arc<Project>);

impl FromRequestParts<Arc<App>> for ChosenProject {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> ApiResult<Self> {
        #[derive(Deserialize)]
        struct Choice {
            project: Option<String>,
        }
        let Query(Choice { project }) =
            Query::try_from_uri(&request.uri).map_err(|bad| ApiError::new(StatusCode::BAD_REQUEST, bad.to_string()))?;
        let found = app.projects.find(project.as_deref());
        found
            .map(Self)
            .ok_or_else(|| ApiError::not_found(hinted("there is no such project", "/api/projects lists them")))
    }
}
