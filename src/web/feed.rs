//! `/api/feed`: server-sent events that hold one whole frame, and then only what changes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::sse::{Event, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use super::failure::blocking;
use super::projects::{Chosen, Project};
use crate::store::ErrorReport;
use crate::view::{Follower, Frame};

/// Looking costs a few `stat` calls, and unlike a watcher it works on every file system.
const SHORTEST_REST: Duration = Duration::from_millis(100);
/// A costly look is followed by a longer rest, so that a huge plan leaves the machine to its agents.
const LONGEST_REST: Duration = Duration::from_millis(600);
const REST_PER_LOOK: u32 = 4;
/// The page takes silence for a lost server, so a root with no frame to send repeats itself.
const REPEAT: Duration = Duration::from_millis(500);

/// A client that reads slowly skips frames, since nothing is queued for it.
struct Client {
    project: Arc<Project>,
    holds: Option<Arc<Frame>>,
    rest: Duration,
}

impl Client {
    fn look(&mut self) -> Option<Event> {
        let began = Instant::now();
        let (name, data) = match self.project.follow(Follower::frame) {
            Ok(Some(frame)) => {
                let earlier = self.holds.replace(frame.clone());
                self.rest = (began.elapsed() * REST_PER_LOOK).clamp(SHORTEST_REST, LONGEST_REST);
                if earlier.as_ref().is_some_and(|earlier| Arc::ptr_eq(earlier, &frame)) {
                    return None;
                }
                ("frame", frame.since(earlier.as_deref()))
            }
            unframed => {
                (self.holds, self.rest) = (None, REPEAT);
                ("blank", json!({"error": unframed.err().map(|error| ErrorReport::of(&error).text())}).to_string())
            }
        };
        Some(Event::default().event(name).data(data))
    }

    async fn next(mut self) -> Option<(Event, Self)> {
        loop {
            tokio::time::sleep(self.rest).await;
            match blocking(move || Ok((self.look(), self))).await.ok()? {
                (Some(event), client) => return Some((event, client)),
                (None, client) => self = client,
            }
        }
    }
}

pub async fn feed(Chosen(project): Chosen) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    project.prepare_replay();
    let hello = Event::default().event("hello").data(project.identity().to_string());
    let frames = stream::unfold(Client { project, holds: None, rest: Duration::ZERO }, Client::next);
    Sse::new(stream::iter([hello]).chain(frames).map(Ok))
}
