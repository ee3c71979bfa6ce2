//! Watches a job's pod for `remote_run`, until the pod has ended or it is safe to give up on it.
//!
//! Before it does any work, a pod claims the job by updating a ref on the git remote. To withdraw the job is to delete
//! that ref first, after which no pod will ever do it.

use std::time::{Duration, Instant};

use serde_json::json;

use super::kubectl::{self, Kubectl};
use super::manifest::{self, BUDGET_ANNOTATION};
use super::placement::Placement;
use super::pod_list::PodListCache;
use super::pod_log::LogFollower;
use super::pod_output::{PodOutput, ScriptPhase};
use super::startup_grace::StartupGrace;
use super::status::{self, ContainerState, Pod};
use super::{ClusterError, pod_bundle};
use crate::job::files::{JobBudget, JobFiles};
use crate::job::launch::Launch;
use crate::job::supervision::limits::Limits;
use crate::model::{ClusterFault, ExitReason, Moment};
use crate::store::clock;
use crate::workspace::Transit;

const POLL: Duration = Duration::from_millis(100);
/// How old the list of pods may be while a change is expected, and at other times.
const MAX_AGE_WHILE_CHANGING: Duration = Duration::from_millis(300);
const MAX_AGE_WHILE_STEADY: Duration = Duration::from_secs(3);
/// The pause before any other request is retried.
const RETRY: Duration = Duration::from_secs(2);
const MAX_RETRY: Duration = Duration::from_secs(30);
/// How long the cluster gets, after a pod's grace period, to show that the pod has ended.
const END_CONFIRMATION: Duration = Duration::from_secs(15);
/// How many times the log of an ended pod is requested before we do without the rest of it.
const MAX_FINAL_READS: u32 = 3;

/// A job that must end, and why.
struct PendingStop {
    exit_reason: ExitReason,
    /// When the pod was told to end, or when we saw that the cluster had told it.
    told_at: Option<Instant>,
}

/// The state of one watch. Each `next_…` field is the earliest time for another try of that request.
pub struct PodWatch<'a> {
    pub output: PodOutput<'a>,
    pub limits: Limits<'a>,
    /// The pod as it was last listed.
    pub pod: Option<Pod>,
    launch: &'a Launch,
    files: &'a JobFiles,
    placement: &'a Placement,
    kubectl: &'a Kubectl,
    transit: &'a Transit,
    pod_list: PodListCache,
    /// When the last list that we used was requested. Only a later one says anything new.
    listed_at: Moment,
    next_lookup: Instant,
    /// Why the latest list of pods failed.
    api_error: Option<ClusterError>,
    follower: Option<LogFollower>,
    next_follow: Instant,
    /// How many requests for the pod's log have failed in a row.
    failed_follows: u32,
    /// Tracks refusals to show the pod's log.
    log_grace: StartupGrace,
    /// When the current wait started: for a node, for the first output, or for the push.
    waits_since: Instant,
    /// The latest time at which a pod can have claimed the job. `None` if none is known to have.
    started_at: Option<Instant>,
    pending_stop: Option<PendingStop>,
    next_request: Instant,
    next_withdrawal: Instant,
    /// The budget that the pod is known to have.
    sent_budget: Option<JobBudget>,
    /// What `show_status` last showed.
    shown_status: String,
}

/// How the watch ended.
pub enum WatchResult {
    /// The container has ended. Contains the reason that it was told to, if it was.
    Over(Option<ExitReason>),
    /// We have stopped waiting, and nothing that the pod produces may be used.
    GivenUp(ExitReason),
}

impl<'a> PodWatch<'a> {
    pub fn new(
        launch: &'a Launch,
        files: &'a JobFiles,
        placement: &'a Placement,
        kubectl: &'a Kubectl,
        transit: &'a Transit,
    ) -> Self {
        let now = Instant::now();
        Self {
            output: PodOutput::new(launch, files),
            limits: Limits::new(&launch.job, files, launch.budget),
            pod: None,
            launch,
            files,
            placement,
            kubectl,
            transit,
            pod_list: PodListCache::new(&files.root, placement, kubectl.clone()),
            listed_at: Moment::default(),
            next_lookup: now,
            api_error: None,
            follower: None,
            next_follow: now,
            failed_follows: 0,
            log_grace: StartupGrace::default(),
            waits_since: now,
            started_at: None,
            pending_stop: None,
            next_request: now,
            next_withdrawal: now,
            sent_budget: (!launch.is_resumed).then_some(launch.budget),
            shown_status: String::new(),
        }
    }

    /// Copies the pod's output and applies the job's limits, until the pod has ended or we give up on it.
    pub fn until_over(&mut self, has_lost_its_files: impl Fn() -> bool) -> WatchResult {
        self.listed_at = clock::now().awake;
        self.waits_since = Instant::now();
        loop {
            self.copy_output();
            if has_lost_its_files() {
                // If the root still exists, another supervisor takes the job over, so the pod keeps running.
                if !self.files.root.state().is_dir()
                    && let Some(pod) = &self.pod
                    && let Err(error) = self.tell_to_end(&pod.name)
                {
                    tracing::warn!("cannot end its pod: {}", error.reason);
                }
                return WatchResult::GivenUp(ExitReason::Lost);
            }
            if let Some(result) = self.refresh_pod().or_else(|| self.check_limits()).or_else(|| self.enforce_stop()) {
                return result;
            }
            self.send_budget();
            self.show_status();
        }
    }

    fn container(&self) -> Option<&ContainerState> {
        self.pod.as_ref().map(|pod| &pod.container)
    }

    fn is_over(&self) -> bool {
        matches!(self.container(), Some(ContainerState::Over { .. }))
    }

    /// Copies the pod's output for one `POLL` period.
    fn copy_output(&mut self) {
        let has_a_log =
            matches!(self.container(), Some(ContainerState::Running { is_ready: true } | ContainerState::Over { .. }));
        let is_due =
            self.follower.is_none() && self.output.phase != ScriptPhase::Ended && Instant::now() >= self.next_follow;
        if has_a_log
            && is_due
            && self.api_error.is_none()
            && let Some(pod) = &self.pod
        {
            match LogFollower::start(
                self.kubectl,
                &pod.name,
                pod_bundle::log_marker(&self.placement.name),
                &self.output.offsets,
            ) {
                Ok(follower) => self.follower = Some(follower),
                Err(error) => self.handle_log_end(&format!("{error:#}")),
            }
        }
        let until = Instant::now() + POLL;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            match self.follower.as_mut().map(|follower| follower.next(left)) {
                Some(Ok(Some(chunk))) => {
                    self.log_grace = StartupGrace::default();
                    let phase = self.output.phase;
                    if self.output.take(chunk) {
                        self.limits.note_output(&self.output.listener);
                    }
                    if phase == ScriptPhase::Fetching {
                        self.started_at.get_or_insert_with(Instant::now);
                    }
                    if phase != self.output.phase {
                        self.waits_since = Instant::now();
                    }
                }
                Some(Ok(None)) => {}
                Some(Err(stderr)) => self.handle_log_end(&stderr),
                None => std::thread::sleep(left),
            }
        }
    }

    /// Handles the end of `kubectl logs`, and sets when to start it again. An empty `stderr` means that it did not
    /// fail.
    fn handle_log_end(&mut self, stderr: &str) {
        self.follower = None;
        // Once the log of an ended pod has been read to its end, there is no need to request it again.
        self.failed_follows = if !stderr.is_empty() {
            self.failed_follows + 1
        } else if self.is_over() {
            MAX_FINAL_READS
        } else {
            0
        };
        // Pause even after no error, since a node that is out of inotify instances ends `--follow` at once.
        self.next_follow = Instant::now() + (RETRY * self.failed_follows).clamp(RETRY, MAX_RETRY);
        // An agent whose spend cannot be seen must not run on.
        if self.log_grace.record_answer(stderr.contains("(Forbidden)")) {
            self.request_stop(kubectl::classify_error(stderr).into());
        }
    }

    /// Decides that the job must end. The first reason is kept.
    fn request_stop(&mut self, exit_reason: ExitReason) {
        self.pending_stop.get_or_insert(PendingStop { exit_reason, told_at: None });
    }

    /// Updates the pod from the shared list. Returns a result if the watch is over.
    fn refresh_pod(&mut self) -> Option<WatchResult> {
        if self.is_over() {
            // The watch goes on until the rest of the log has been read, or cannot be.
            let may_be_starting_up = self.log_grace.was_refused() && self.pending_stop.is_none();
            let is_log_read = self.output.phase == ScriptPhase::Ended
                || (self.failed_follows >= MAX_FINAL_READS && !may_be_starting_up);
            return is_log_read.then(|| WatchResult::Over(self.pending_stop.take().map(|stop| stop.exit_reason)));
        }
        if Instant::now() < self.next_lookup {
            return None;
        }
        let is_steady = self.follower.is_some() && self.output.phase != ScriptPhase::Ended;
        let has_waited_long = self.follower.is_none()
            && self.waits_since.elapsed() > MAX_RETRY
            && self.output.phase == ScriptPhase::Fetching;
        let max_age = if is_steady || has_waited_long || self.api_error.is_some() {
            MAX_AGE_WHILE_STEADY
        } else {
            MAX_AGE_WHILE_CHANGING
        };
        // Another supervisor may refresh the shared list sooner, so it is read more often than it expires.
        self.next_lookup = Instant::now() + max_age / 3;
        let lookup =
            self.pod_list.look_up(&self.placement.name, max_age).filter(|lookup| lookup.asked_at > self.listed_at)?;
        self.listed_at = lookup.asked_at;
        self.api_error =
            lookup.pod.as_ref().err().map(|error| ClusterError { fault: ClusterFault::Unreachable, ..error.clone() });
        match lookup.pod.ok()? {
            Some(pod) => self.update_pod(pod, lookup.running),
            None if self.pod.is_some() || self.launch.is_resumed => {
                self.explain_missing_pod().map(WatchResult::GivenUp)
            }
            None => None,
        }
    }

    /// Records the pod's latest status. `running` counts the project's running pods. Returns a result if its node is
    /// lost.
    fn update_pod(&mut self, pod: Pod, running: usize) -> Option<WatchResult> {
        let was_waiting = matches!(self.container(), None | Some(ContainerState::Waiting(_)));
        let has_just_started = was_waiting && !matches!(pod.container, ContainerState::Waiting(_));
        // While our other pods fill the cluster, this one is only queued, and its start timeout does not run.
        if has_just_started || (pod.node.is_none() && running > 0) {
            self.waits_since = Instant::now();
        }
        if matches!(pod.container, ContainerState::Over { .. }) {
            self.failed_follows = 0;
            self.next_follow = Instant::now();
        }
        let disruption = pod.disruption.clone();
        let is_node_down = pod.container == ContainerState::Running { is_ready: false };
        // A node that has stopped answering may never close the connection.
        if is_node_down {
            self.follower = None;
        }
        self.pod = Some(pod);
        let error = disruption?;
        if error.fault == ClusterFault::NodeLost && is_node_down {
            return Some(WatchResult::GivenUp(self.pending_stop.take().map_or(error.into(), |stop| stop.exit_reason)));
        }
        // The cluster has already told the pod to end, so we need not.
        let stop = self.pending_stop.get_or_insert(PendingStop { exit_reason: error.into(), told_at: None });
        stop.told_at.get_or_insert_with(Instant::now);
        None
    }

    /// Explains why the job has no pod. `None` while the Job exists and has not had a pod yet, or has not said what
    /// became of it.
    fn explain_missing_pod(&mut self) -> Option<ExitReason> {
        if self.pod.is_some()
            && let Some(stop) = self.pending_stop.take()
        {
            return Some(stop.exit_reason);
        }
        if !self.take_request_slot() {
            return None;
        }
        match self.kubectl.job(&self.placement.name).ok()? {
            Some(job) => status::why_pod_is_gone(&job).map(ExitReason::from),
            None if self.pod.is_none() && self.transit.withdraw(&self.placement.name).unwrap_or(false) => {
                Some(ExitReason::Lost)
            }
            None => Some(ClusterError::new(ClusterFault::Deleted, "its Job was deleted").into()),
        }
    }

    /// Allows one request to the API server in each `RETRY` period.
    fn take_request_slot(&mut self) -> bool {
        let is_allowed = Instant::now() >= self.next_request;
        if is_allowed {
            self.next_request = Instant::now() + RETRY;
        }
        is_allowed
    }

    /// Applies the job's limits, and gives up on a pod that has not started in time.
    fn check_limits(&mut self) -> Option<WatchResult> {
        let is_reachable =
            self.api_error.is_none() && self.container() == Some(&ContainerState::Running { is_ready: true });
        match self.started_at {
            // The job's time limit begins only once a pod has claimed it.
            None => self.limits.restart(),
            // Silence is no stall while we cannot hear the pod, or while it pushes.
            Some(_) if !is_reachable || self.output.phase > ScriptPhase::Working => self.limits.note_activity(),
            Some(_) => {}
        }
        let cpu = self.output.cpu;
        let is_late = self.waits_since.elapsed().as_secs_f64() >= self.placement.cluster.start_timeout_s;
        // Once the agent has ended, the job's limits no longer apply, and the push gets as long as a start does.
        let is_exempt = self.output.phase > ScriptPhase::Working && !is_late && !self.files.is_stop_requested();
        // The limits are checked even when a stop is pending, since that also updates the spend.
        if let Some(exit_reason) = self.limits.reason_to_stop(&mut self.output.listener, || cpu)
            && !is_exempt
        {
            self.request_stop(exit_reason);
        }
        let must_withdraw = self.started_at.is_none() && !self.is_over() && (is_late || self.pending_stop.is_some());
        if !must_withdraw || Instant::now() < self.next_withdrawal || !self.withdraw() {
            return None;
        }
        Some(WatchResult::GivenUp(match self.pending_stop.take() {
            Some(stop) => stop.exit_reason,
            None => self.why_it_never_started().into(),
        }))
    }

    /// Tries to withdraw the job. Returns whether it is now certain that no pod will do the job.
    fn withdraw(&mut self) -> bool {
        match self.transit.withdraw(&self.placement.name) {
            Ok(true) => return true,
            // The remote is out of reach, but the API server says that no container has started.
            Err(_)
                if self.api_error.is_none() && matches!(self.container(), None | Some(ContainerState::Waiting(_))) =>
            {
                return true;
            }
            // Until the withdrawal succeeds a pod could still claim the job, so no other job may start in its place.
            Err(_) if !self.files.is_stop_requested() => self.next_withdrawal = Instant::now() + RETRY,
            // A pod has claimed the job, or may have. It is stopped like any running pod.
            Ok(false) | Err(_) => self.started_at = Some(Instant::now()),
        }
        false
    }

    /// The best explanation for a pod that did not claim its job in time.
    fn why_it_never_started(&self) -> ClusterError {
        let from_events = |name: &str, otherwise| match self.kubectl.warning_about(name) {
            Some(warning) => status::classify_warning(&warning),
            None => ClusterError::new(ClusterFault::Unplaced, otherwise),
        };
        match (&self.api_error, &self.pod) {
            (Some(error), _) => error.clone(),
            (None, None) => from_events(&self.placement.name, "its Job made no pod"),
            (None, Some(pod)) => match &pod.container {
                ContainerState::Waiting(error) if !error.reason.is_empty() => error.clone(),
                ContainerState::Waiting(_) => {
                    from_events(&pod.name, "its container did not start within `start_timeout`")
                }
                ContainerState::Running { is_ready: false } => {
                    ClusterError::new(ClusterFault::NodeLost, "its node stopped answering")
                }
                ContainerState::Running { .. } | ContainerState::Over { .. } => {
                    ClusterError::new(ClusterFault::Remote, "its pod was still fetching after `start_timeout`")
                }
            },
        }
    }

    /// Ends the pod by shortening its deadline. Unlike a deletion, this keeps its log and termination message.
    fn tell_to_end(&self, pod: &str) -> Result<(), ClusterError> {
        self.kubectl.patch_pod(pod, &json!({"spec": {"activeDeadlineSeconds": 1}}))
    }

    /// If a stop is pending, tells the pod to end, and gives up on it once it has had enough time.
    fn enforce_stop(&mut self) -> Option<WatchResult> {
        let told_at = self.pending_stop.as_ref()?.told_at;
        let grace = manifest::grace(&self.placement.cluster) + END_CONFIRMATION;
        if told_at.is_none()
            && !self.is_over()
            && self.api_error.is_none()
            && let Some(pod) = self.pod.as_ref().map(|pod| pod.name.clone())
            && self.take_request_slot()
            && self.tell_to_end(&pod).is_ok()
        {
            self.pending_stop.as_mut()?.told_at = Some(Instant::now());
        }
        // A pod that we cannot reach may work until its time limit. We wait that long, so that no second pod overlaps
        // it.
        let ends_by = told_at.or(self.started_at.map(|at| at + Duration::from_secs_f64(self.launch.job.timeout_s)))?;
        if Instant::now() < ends_by + grace || self.is_over() {
            return None;
        }
        let exit_reason = self.pending_stop.take()?.exit_reason;
        let was_stopped_by_us = matches!(exit_reason, ExitReason::Stopped | ExitReason::OutOfBudget);
        Some(WatchResult::GivenUp(match self.api_error.take() {
            Some(error) if !was_stopped_by_us => error.into(),
            _ => exit_reason,
        }))
    }

    /// Updates the pod's budget annotation if the job's budget has changed.
    fn send_budget(&mut self) {
        let budget = self.limits.budget();
        let is_due = self.sent_budget != Some(budget)
            && self.api_error.is_none()
            && self.pending_stop.is_none()
            && !self.is_over();
        if !is_due || Instant::now() < self.next_request {
            return;
        }
        let Some(pod) = &self.pod else { return };
        let patch =
            json!({"metadata": {"annotations": {BUDGET_ANNOTATION: pod_bundle::budget_line(self.launch, budget)}}});
        match self.kubectl.patch_pod(&pod.name, &patch) {
            Ok(()) => self.sent_budget = Some(budget),
            Err(_) => self.next_request = Instant::now() + RETRY,
        }
    }

    /// Shows the pod's state in place of the agent's progress, while there is none.
    fn show_status(&mut self) {
        let text = match (&self.api_error, self.container()) {
            (Some(error), _) => format!("the API server is out of reach: {}", error.reason),
            (None, Some(ContainerState::Waiting(error))) if !error.reason.is_empty() => {
                format!("its pod is waiting: {}", error.reason)
            }
            (None, Some(ContainerState::Running { is_ready: false })) => "its node is not answering".into(),
            _ if self.output.phase == ScriptPhase::Fetching => "starting its pod".into(),
            _ => String::new(),
        };
        if text != self.shown_status {
            // Do not clear progress that the agent has reported meanwhile.
            if !text.is_empty()
                || self.files.latest_report().text.is_some_and(|said| as_stored(&self.shown_status) == said)
            {
                self.files.show_status(&text);
            }
            self.shown_status = text;
        }
    }
}

/// A status as the report file stores it, cut to that file's limit.
fn as_stored(shown_status: &str) -> String {
    crate::model::text::excerpt(shown_status, crate::job::report::MAX_TEXT_CHARS)
}
