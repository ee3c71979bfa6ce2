//! The roots that this server shows, each with what it has read of it so far.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::Duration;

use anyhow::Result;
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::failure::{Answer, Failure};
use crate::model::text::shell_word;
use crate::store::{ErrorReport, Past, PastState, Root, hinted, no_goal, registry};
use crate::view::{Follower, Frame};

/// The page's first drawing gets the machine before replay's keyframes do.
const BEFORE_KEYFRAMES: Duration = Duration::from_secs(2);
/// Lets a request in between two keyframes.
const BETWEEN_KEYFRAMES: Duration = Duration::from_millis(1);

pub struct Projects {
    pub home: Option<Root>,
    opened: Mutex<Option<HashMap<String, Arc<Project>>>>,
}

/// These hold only caches, so one that a panic left half-changed is dropped.
pub fn cache<T>(mutex: &Mutex<Option<T>>) -> MutexGuard<'_, Option<T>> {
    mutex.lock().unwrap_or_else(|poisoned| {
        let mut guard = poisoned.into_inner();
        *guard = None;
        mutex.clear_poison();
        guard
    })
}

impl Projects {
    pub fn new(home: Option<Root>) -> Self {
        Self { home, opened: Mutex::default() }
    }

    pub fn home_id(&self) -> Option<String> {
        self.home.as_ref().map(registry::id_of)
    }

    /// Reads the home project while the browser is still on its way. An error is kept for the first request.
    pub fn read_ahead(&self) {
        if let Some(home) = self.find(None) {
            std::thread::spawn(move || drop(home.frame()));
        }
    }

    fn open(&self, root: &Root) -> Arc<Project> {
        let new = || Project {
            root: root.clone(),
            follower: Mutex::default(),
            rewind: Mutex::default(),
            keyframes: Once::new(),
        };
        let mut opened = cache(&self.opened);
        opened.get_or_insert_default().entry(registry::id_of(root)).or_insert_with(|| Arc::new(new())).clone()
    }

    pub fn all(&self) -> Vec<Arc<Project>> {
        let others = registry::roots().into_iter().filter(|root| self.home.as_ref() != Some(root));
        self.home.iter().cloned().chain(others).map(|root| self.open(&root)).collect()
    }

    /// A request names a root only by the id that the registry gives it, never by a path.
    fn find(&self, id: Option<&str>) -> Option<Arc<Project>> {
        match id {
            None => self.home.as_ref().map(|root| self.open(root)),
            Some(id) => self.all().into_iter().find(|project| registry::id_of(&project.root) == id),
        }
    }
}

/// The project that `?project=` names, or else the one that the server was started in.
pub struct Chosen(pub Arc<Project>);

impl FromRequestParts<Arc<App>> for Chosen {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Choice {
            project: Option<String>,
        }
        let Query(Choice { project }) =
            Query::try_from_uri(&request.uri).map_err(|bad| Failure::new(StatusCode::BAD_REQUEST, bad.to_string()))?;
        let found = app.projects.find(project.as_deref());
        found
            .map(Self)
            .ok_or_else(|| Failure::not_found(hinted("there is no such project", "/api/projects lists them")))
    }
}

pub struct Project {
    pub root: Root,
    follower: Mutex<Option<Follower>>,
    rewind: Mutex<Option<Rewind>>,
    keyframes: Once,
}

pub struct Rewind {
    past: Past,
    /// The last frame sent, which the next one of a drag is sent as a change to.
    pub shown: Option<Frame>,
}

impl Rewind {
    pub fn at(&mut self, seq: u64) -> Answer<PastState> {
        let then = Some(self.past.at(seq)?).filter(|then| then.state.has_goal());
        then.ok_or_else(|| Failure::not_found(anyhow::anyhow!("the log holds no state at event {seq}")))
    }
}

impl Project {
    pub fn follow<T>(&self, look: impl FnOnce(&mut Follower) -> T) -> T {
        look(cache(&self.follower).get_or_insert_with(|| Follower::new(&self.root)))
    }

    pub fn frame(&self) -> Answer<Arc<Frame>> {
        self.follow(Follower::frame)?.ok_or_else(|| Failure::not_found(no_goal()))
    }

    pub fn rewind<T>(&self, look: impl FnOnce(&mut Rewind) -> T) -> Result<T> {
        let mut rewind = cache(&self.rewind);
        let current = match rewind.take().filter(|rewind| rewind.past.is_current(&self.root)) {
            Some(current) => current,
            None => Rewind { past: Past::open(&self.root)?, shown: None },
        };
        Ok(look(rewind.insert(current)))
    }

    /// Folds the log once in the background, so that the first drag through it need not.
    pub fn prepare_replay(self: &Arc<Self>) {
        let project = self.clone();
        self.keyframes.call_once(|| {
            std::thread::spawn(move || {
                std::thread::sleep(BEFORE_KEYFRAMES);
                while let Ok(Ok(true)) = project.rewind(|rewind| rewind.past.advance()) {
                    std::thread::sleep(BETWEEN_KEYFRAMES);
                }
            });
        });
    }

    /// How the page names it, and how a command does from any folder.
    pub fn identity(&self) -> Value {
        let folder = self.root.workdir();
        json!({
            "id": registry::id_of(&self.root),
            "name": folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy(),
            "folder": folder.to_string_lossy(),
            "aos": format!("aos --root {}", shell_word(&self.root.dir().to_string_lossy())),
        })
    }

    pub fn summary(&self) -> Value {
        let mut summary = self.identity();
        match self.follow(Follower::frame) {
            Ok(frame) => summary["goal"] = frame.map_or(Value::Null, |frame| frame.summary()),
            Err(error) => summary["error"] = ErrorReport::of(&error).text().into(),
        }
        summary
    }
}
