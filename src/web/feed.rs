//! `GET /api/feed`, which keeps the dashboard current with server-sent events: `hello` with the project's identity, a
//! whole `frame`, and then only what changes. While there is no goal or it cannot be read, it sends `blank`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::sse::{Event, Sse};
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use super::app::ChosenProject;
use super::error::blocking;
use super::projects::Project;
use crate::store::ErrorReport;
use crate::view::{Follower, Frame};

/// The shortest pause between polls. A poll costs a few `stat` calls, and unlike a watcher works on every file system.
const MIN_PAUSE: Duration = Duration::from_millis(100);
/// A slow poll is followed by a longer pause, so that a huge plan does not take CPU from the agents.
const MAX_PAUSE: Duration = Duration::from_millis(600);
const PAUSE_PER_POLL_TIME: u32 = 4;
/// The page takes silence for a lost server, so with no frame to send, the `blank` event is repeated this often.
const BLANK_INTERVAL: Duration = Duration::from_millis(500);

/// One browser's feed. A client that reads slowly skips frames, since nothing is queued for it.
struct Client {
    project: Arc<Project>,
    last_sent: Option<Arc<Frame>>,
    pause: Duration,
}

impl Client {
    /// The next event to send, or `None` if the frame has not changed. It also sets the pause before the next poll.
    fn poll(&mut self) -> Option<Event> {
        let began = Instant::now();
        let (name, data) = match self.project.with_follower(Follower::frame) {
            Ok(Some(frame)) => {
                let earlier = self.last_sent.replace(frame.clone());
                self.pause = (began.elapsed() * PAUSE_PER_POLL_TIME).clamp(MIN_PAUSE, MAX_PAUSE);
                if earlier.as_ref().is_some_and(|earlier| Arc::ptr_eq(earlier, &frame)) {
                    return None;
                }
                ("frame", frame.since(earlier.as_deref()))
            }
            no_frame => {
                self.last_sent = None;
                self.pause = BLANK_INTERVAL;
                ("blank", json!({"error": no_frame.err().map(|error| ErrorReport::of(&error).text())}).to_string())
            }
        };
        Some(Event::default().event(name).data(data))
    }

    async fn next(mut self) -> Option<(Event, Self)> {
        loop {
            tokio::time::sleep(self.pause).await;
            match blocking(move || Ok((self.poll(), self))).await.ok()? {
                (Some(event), client) => return Some((event, client)),
                (None, client) => self = client,
            }
        }
    }
}

pub async fn feed(ChosenProject(project): ChosenProject) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    project.prepare_replay();
    let hello = Event::default().event("hello").data(project.identity().to_string());
    let frames = stream::unfold(Client { project, last_sent: None, pause: Duration::ZERO }, Client::next);
    Sse::new(stream::iter([hello]).chain(frames).map(Ok))
}
