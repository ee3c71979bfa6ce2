//! Follows a root, and keeps two things up to date: its `Snapshot`, which is the state, and its `Frame`, which is what
//! the dashboard shows of that state. While no file changes, that costs little.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::job::JobFiles;
use crate::model::InputFile;
use crate::store::{ErrorReport, Replay, Root, Snapshot, lock, read_beat};
use crate::view::Frame;

/// A frame is made again after this long even if no file has changed, since it shows clocks and countdowns.
const MAX_FRAME_AGE: Duration = Duration::from_secs(1);

/// For each file that exists: its inode, length and change time.
type Stamps = Vec<Option<(u64, u64, i64, i64)>>;

fn stamps(paths: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |file: std::fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    paths.into_iter().map(|path| path.metadata().ok().map(stamp)).collect()
}

/// A cached reader of one root. It reads the files again only when their stamps have changed.
pub struct Follower {
    root: Root,
    /// The result of the last read. An error is kept too, so that a damaged log is not read again until it changes.
    read: Option<Result<Snapshot, ErrorReport>>,
    /// Whether the state came from the log alone, without hand edits, so that new events can be applied to it.
    is_from_log_alone: bool,
    /// Whether a heartbeat was running at the last read, and the stamps of the files then.
    read_from: (bool, Stamps),
    /// The last frame, the stamps of its jobs' files, and when it was made.
    cached_frame: Option<(Arc<Frame>, Stamps, Instant)>,
}

impl Follower {
    pub fn new(root: &Root) -> Self {
        Self {
            root: root.clone(),
            read: None,
            is_from_log_alone: false,
            read_from: Default::default(),
            cached_frame: None,
        }
    }

    /// The root as it is now. It may have no goal.
    pub fn snapshot(&mut self) -> Result<&Snapshot> {
        if let Some(archived) = self.root.moved_to() {
            self.root = archived;
        }
        let root = &self.root;
        let inputs = InputFile::ALL.map(|file| root.input(file));
        let files = inputs.into_iter().chain([root.log(), root.next_log(), root.beat()]);
        let has_heartbeat = lock::heartbeat_is_running(root);
        let sources = (has_heartbeat, stamps(files));
        let read = match self.read.take() {
            Some(read) if sources == self.read_from => read,
            earlier => {
                self.cached_frame = None;
                self.read_again(earlier.and_then(Result::ok), has_heartbeat).map_err(|error| ErrorReport::of(&error))
            }
        };
        self.read_from = sources;
        self.read.insert(read).as_ref().map_err(|error| error.clone().into())
    }

    /// Reads the state again. A running heartbeat records hand edits in the log, so the log is then enough. Without a
    /// heartbeat, the JSON files are read too.
    fn read_again(&mut self, earlier: Option<Snapshot>, has_heartbeat: bool) -> Result<Snapshot> {
        let was_from_log_alone = std::mem::replace(&mut self.is_from_log_alone, has_heartbeat);
        if !has_heartbeat {
            return Snapshot::load(&self.root);
        }
        let kept = earlier
            .map(|snapshot| snapshot.replay)
            .filter(|replay| was_from_log_alone && replay.is_current(&self.root));
        let mut replay = kept.map_or_else(|| Replay::open(&self.root), Ok)?;
        replay.catch_up(drop)?;
        Ok(Snapshot { replay, beat: read_beat(&self.root) })
    }

    /// The current frame, which is the same `Arc` for as long as it is up to date. `None` while there is no goal.
    pub fn frame(&mut self) -> Result<Option<Arc<Frame>>> {
        self.snapshot()?;
        let Some(snapshot) = self.read.iter().flatten().find(|read| read.state().has_goal()) else { return Ok(None) };
        let jobs = snapshot.state().jobs.keys().map(|job| JobFiles::new(&self.root, job));
        let job_stamps = stamps(jobs.flat_map(|job| [job.log(), job.reports(), job.path("job")]));
        let kept =
            self.cached_frame.take().filter(|(_, stamps, at)| *stamps == job_stamps && at.elapsed() < MAX_FRAME_AGE);
        let cached_frame =
            kept.unwrap_or_else(|| (Arc::new(Frame::live(&self.root, snapshot)), job_stamps, Instant::now()));
        Ok(Some(self.cached_frame.insert(cached_frame).0.clone()))
    }
}
