//! Deletes the Jobs and refs of jobs whose ends are in the log.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::kubectl::Kubectl;
use super::placement::Placement;
use crate::model::State;
use crate::store::Root;
use crate::workspace::Transit;

const RETRY: Duration = Duration::from_secs(20);
/// For one command line.
const BATCH: usize = 200;

/// The heartbeat's, which must not wait for a server.
#[derive(Default)]
pub struct Clearing {
    thread: Option<JoinHandle<Result<()>>>,
    failed_at: Option<Instant>,
}

impl Clearing {
    /// `state` must be on disk. An error is that of an earlier try, and comes once until a try succeeds.
    pub fn keep_up(&mut self, root: &Root, state: &State) -> Result<()> {
        let earlier = self.thread.take_if(|thread| thread.is_finished()).and_then(|thread| thread.join().ok());
        let had_failed = self.failed_at.is_some();
        if let Some(earlier) = &earlier {
            self.failed_at = earlier.is_err().then(Instant::now);
        }
        if self.thread.is_none() && self.failed_at.is_none_or(|at| at.elapsed() >= RETRY) {
            let (over, root) = (left_by(root, state), root.clone());
            self.thread =
                (!over.is_empty()).then(|| thread::Builder::new().spawn(move || clear(&root, over))).transpose()?;
        }
        earlier.filter(|_| !had_failed).unwrap_or(Ok(()))
    }

    /// For a heartbeat that is leaving.
    pub fn finish(&mut self, root: &Root, state: &State) -> Result<()> {
        let _ = self.thread.take().map(JoinHandle::join);
        clear(root, left_by(root, state))
    }
}

/// `state` must be current, as it is for the heartbeat and under the write lock.
pub fn left_by(root: &Root, state: &State) -> Vec<Placement> {
    Placement::all_but(root, |job| state.jobs.contains_key(job))
}

pub fn clear(root: &Root, mut over: Vec<Placement>) -> Result<()> {
    let mut failure = Ok(());
    while let Some(first) = over.first().cloned() {
        let is_alike = |other: &mut Placement| other.root == first.root && other.cluster == first.cluster;
        let batch: Vec<Placement> = over.extract_if(.., is_alike).take(BATCH).collect();
        let cleared = if first.belongs_to(root) { delete(root, &batch) } else { Ok(()) };
        failure = failure.and(cleared.and_then(|()| batch.iter().try_for_each(|placement| placement.remove(root))));
    }
    failure.map_err(|error| anyhow!("finished Jobs are left in the cluster until the next try: {error:#}"))
}

fn delete(root: &Root, batch: &[Placement]) -> Result<()> {
    let (cluster, names) =
        (&batch[0].cluster, batch.iter().map(|placement| placement.name.as_str()).collect::<Vec<_>>());
    let delete = ["delete", "jobs.batch", "--ignore-not-found", "--wait=false", "--cascade=background"];
    let deleted = Kubectl::new(cluster, Vec::new()).run(&[&delete[..], &names].concat(), b"");
    deleted.map_err(|trouble| anyhow!(trouble.reason))?;
    let base = batch.iter().find_map(|placement| placement.base.as_deref());
    Transit::through(&cluster.remote, root, &batch[0].project(), Vec::new())?.clear(&names, base)
}
