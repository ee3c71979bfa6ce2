//! Stands over a job's pod until it is over, or until it can safely be given up.

use std::time::{Duration, Instant};

use serde_json::json;

use super::frames::Follower;
use super::kubectl::{self, Kubectl};
use super::listing::Listing;
use super::manifest::{self, TERMS_ANNOTATION};
use super::placement::Placement;
use super::pod_output::{Inbox, Phase};
use super::startup_grace::StartupGrace;
use super::status::{self, Pod, Stage};
use super::{Trouble, pod_bundle};
use crate::job::files::{JobBudget, JobFiles};
use crate::job::launch::Launch;
use crate::job::supervision::limits::Limits;
use crate::model::{ClusterFault, ExitReason, Moment};
use crate::store::clock;
use crate::workspace::Transit;

const POLL: Duration = Duration::from_millis(100);
/// How old the list of pods may be while a change is expected, and otherwise.
const EAGER: Duration = Duration::from_millis(300);
const STEADY: Duration = Duration::from_secs(3);
/// Between two tries at anything else.
const RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// For the cluster to show that a pod has ended, after its grace.
const CONFIRMATION: Duration = Duration::from_secs(15);
/// The log of a pod that is over is asked for this often, before its outcome is taken without the rest.
const LAST_READS: u32 = 3;

/// A job that must end, and why.
struct PendingStop {
    exit_reason: ExitReason,
    /// When its pod was told, or was seen to have been.
    told_at: Option<Instant>,
}

pub struct Watch<'a> {
    pub inbox: Inbox<'a>,
    pub limits: Limits<'a>,
    /// As it was last seen.
    pub pod: Option<Pod>,
    launch: &'a Launch,
    files: &'a JobFiles,
    placement: &'a Placement,
    kubectl: &'a Kubectl,
    transit: &'a Transit,
    listing: Listing,
    /// Only a list that was asked for later says anything new.
    listed_at: Moment,
    next_look: Instant,
    /// Why the latest list failed.
    darkness: Option<Trouble>,
    follower: Option<Follower>,
    next_follow: Instant,
    failed_follows: u32,
    log_doubt: StartupGrace,
    /// Since when it has waited for a node, for its first word, or for its push.
    waits_since: Instant,
    /// No later than this, a pod took its ticket.
    begun_at: Option<Instant>,
    doom: Option<PendingStop>,
    next_request: Instant,
    next_withdrawal: Instant,
    sent_terms: Option<JobBudget>,
    shown: String,
}

/// How the watch ended.
pub enum Seen {
    /// Its container has ended. With why it was made to, if it was.
    Over(Option<ExitReason>),
    /// Nothing of it may be used.
    GivenUp(ExitReason),
}

impl<'a> Watch<'a> {
    pub fn new(
        launch: &'a Launch,
        files: &'a JobFiles,
        placement: &'a Placement,
        kubectl: &'a Kubectl,
        transit: &'a Transit,
    ) -> Self {
        let now = Instant::now();
        Self {
            inbox: Inbox::new(launch, files),
            limits: Limits::new(&launch.job, files, launch.terms),
            pod: None,
            launch,
            files,
            placement,
            kubectl,
            transit,
            listing: Listing::new(&files.root, placement, kubectl.clone()),
            listed_at: Moment::default(),
            next_look: now,
            darkness: None,
            follower: None,
            next_follow: now,
            failed_follows: 0,
            log_doubt: StartupGrace::default(),
            waits_since: now,
            begun_at: None,
            doom: None,
            next_request: now,
            next_withdrawal: now,
            sent_terms: (!launch.is_resumed).then_some(launch.terms),
            shown: String::new(),
        }
    }

    pub fn until_over(&mut self, has_lost_its_files: impl Fn() -> bool) -> Seen {
        (self.listed_at, self.waits_since) = (clock::now().awake, Instant::now());
        loop {
            self.copy_output();
            if has_lost_its_files() {
                // Where the log is still there, another supervisor takes the job up.
                if let Some(pod) = self.pod.as_ref().filter(|_| !self.files.root.state().is_dir())
                    && let Err(error) = self.tell_to_end(&pod.name)
                {
                    tracing::warn!("cannot end its pod: {}", error.reason);
                }
                return Seen::GivenUp(ExitReason::Lost);
            }
            if let Some(seen) = self.look().or_else(|| self.judge()).or_else(|| self.see_to_its_end()) {
                return seen;
            }
            self.pass_on_terms();
            self.show();
        }
    }

    fn stage(&self) -> Option<&Stage> {
        self.pod.as_ref().map(|pod| &pod.stage)
    }

    fn is_over(&self) -> bool {
        matches!(self.stage(), Some(Stage::Over { .. }))
    }

    /// Takes one poll's time.
    fn copy_output(&mut self) {
        let has_a_log = matches!(self.stage(), Some(Stage::Running { is_ready: true } | Stage::Over { .. }));
        let is_due = self.follower.is_none() && self.inbox.phase != Phase::Ended && Instant::now() >= self.next_follow;
        if let Some(pod) = self.pod.as_ref().filter(|_| has_a_log && is_due && self.darkness.is_none()) {
            match Follower::start(self.kubectl, &pod.name, pod_bundle::mark(&self.placement.name), &self.inbox.progress)
            {
                Ok(follower) => self.follower = Some(follower),
                Err(error) => self.lose_the_log(&format!("{error:#}")),
            }
        }
        let until = Instant::now() + POLL;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            match self.follower.as_mut().map(|follower| follower.next(left)) {
                Some(Ok(Some(piece))) => {
                    self.log_doubt = StartupGrace::default();
                    let phase = self.inbox.phase;
                    if self.inbox.take(piece) {
                        self.limits.saw_output(&self.inbox.listener);
                    }
                    if phase == Phase::Fetching {
                        self.begun_at.get_or_insert_with(Instant::now);
                    }
                    if phase != self.inbox.phase {
                        self.waits_since = Instant::now();
                    }
                }
                Some(Ok(None)) => {}
                Some(Err(complaint)) => self.lose_the_log(&complaint),
                None => std::thread::sleep(left),
            }
        }
    }

    fn lose_the_log(&mut self, complaint: &str) {
        self.follower = None;
        // Read to its end, the log of a pod that is over has no more to give.
        self.failed_follows = match (complaint.is_empty(), self.is_over()) {
            (true, true) => LAST_READS,
            (true, false) => 0,
            (false, _) => self.failed_follows + 1,
        };
        // Never at once: a node that is out of inotify instances ends each follow as soon as it has caught up.
        self.next_follow = Instant::now() + (RETRY * self.failed_follows).clamp(RETRY, LONGEST_RETRY);
        // An agent whose spend cannot be seen must not run on.
        if self.log_doubt.believes(complaint.contains("(Forbidden)")) {
            self.condemn(kubectl::trouble_in(complaint).into());
        }
    }

    fn condemn(&mut self, exit_reason: ExitReason) {
        self.doom.get_or_insert(PendingStop { exit_reason, told_at: None });
    }

    fn look(&mut self) -> Option<Seen> {
        if self.is_over() {
            let is_in_doubt = self.log_doubt.was_refused() && self.doom.is_none();
            let is_read = self.inbox.phase == Phase::Ended || (self.failed_follows >= LAST_READS && !is_in_doubt);
            return is_read.then(|| Seen::Over(self.doom.take().map(|doom| doom.exit_reason)));
        } else if Instant::now() < self.next_look {
            return None;
        }
        let is_settled = self.follower.is_some() && self.inbox.phase != Phase::Ended;
        let has_waited = self.follower.is_none()
            && self.waits_since.elapsed() > LONGEST_RETRY
            && self.inbox.phase == Phase::Fetching;
        let age = if is_settled || has_waited || self.darkness.is_some() { STEADY } else { EAGER };
        self.next_look = Instant::now() + age / 3;
        let look = self.listing.look(&self.placement.name, age).filter(|look| look.asked_at > self.listed_at)?;
        self.listed_at = look.asked_at;
        self.darkness =
            look.pod.as_ref().err().map(|trouble| Trouble { fault: ClusterFault::Unreachable, ..trouble.clone() });
        match look.pod.ok()? {
            Some(pod) => self.take_in(pod, look.running),
            None if self.pod.is_some() || self.launch.is_resumed => self.account_for_absence().map(Seen::GivenUp),
            None => None,
        }
    }

    fn take_in(&mut self, pod: Pod, running: usize) -> Option<Seen> {
        let was_waiting = matches!(self.stage(), None | Some(Stage::Waiting(_)));
        let starts = was_waiting && !matches!(pod.stage, Stage::Waiting(_));
        // Behind our own pods in a full cluster, it is only in line.
        if starts || (pod.node.is_none() && running > 0) {
            self.waits_since = Instant::now();
        }
        if matches!(pod.stage, Stage::Over { .. }) {
            (self.failed_follows, self.next_follow) = (0, Instant::now());
        }
        let (disruption, is_silent) = (pod.disruption.clone(), pod.stage == Stage::Running { is_ready: false });
        // Its node may never close the connection.
        self.follower.take_if(|_| is_silent);
        self.pod = Some(pod);
        let trouble = disruption?;
        if trouble.fault == ClusterFault::NodeLost && is_silent {
            return Some(Seen::GivenUp(self.doom.take().map_or(trouble.into(), |doom| doom.exit_reason)));
        }
        self.doom
            .get_or_insert(PendingStop { exit_reason: trouble.into(), told_at: None })
            .told_at
            .get_or_insert_with(Instant::now);
        None
    }

    /// `None` while the Job is there, and has yet to have a pod or to say what became of it.
    fn account_for_absence(&mut self) -> Option<ExitReason> {
        if let Some(doom) = self.doom.take_if(|_| self.pod.is_some()) {
            return Some(doom.exit_reason);
        }
        self.may_request().then_some(())?;
        match self.kubectl.job(&self.placement.name).ok()? {
            Some(job) => status::fate_of_the_pod(&job).map(ExitReason::from),
            None if self.pod.is_none() && self.transit.withdraw(&self.placement.name).unwrap_or(false) => {
                Some(ExitReason::Lost)
            }
            None => Some(Trouble::new(ClusterFault::Deleted, "its Job was deleted").into()),
        }
    }

    fn may_request(&mut self) -> bool {
        let may = Instant::now() >= self.next_request;
        if may {
            self.next_request = Instant::now() + RETRY;
        }
        may
    }

    fn judge(&mut self) -> Option<Seen> {
        let can_be_heard = self.darkness.is_none() && self.stage() == Some(&Stage::Running { is_ready: true });
        match self.begun_at {
            None => self.limits.start_anew(),
            Some(_) if !can_be_heard || self.inbox.phase > Phase::Working => self.limits.saw_life(),
            Some(_) => {}
        }
        let cpu = self.inbox.cpu;
        let is_late = self.waits_since.elapsed().as_secs_f64() >= self.placement.cluster.start_timeout_s;
        // An agent that has ended is past its limits, and its push gets as long as a start does.
        let is_spared = self.inbox.phase > Phase::Working && !is_late && !self.files.stop_is_asked();
        // It is asked even when the end is decided, since it also keeps the spend.
        if let Some(exit_reason) = self.limits.verdict(&mut self.inbox.listener, || cpu).filter(|_| !is_spared) {
            self.condemn(exit_reason);
        }
        let is_unwanted = self.begun_at.is_none() && !self.is_over() && (is_late || self.doom.is_some());
        (is_unwanted && Instant::now() >= self.next_withdrawal && self.withdraw()).then(|| {
            Seen::GivenUp(self.doom.take().map_or_else(|| self.why_it_never_began().into(), |doom| doom.exit_reason))
        })
    }

    /// Returns whether no pod will do the job.
    fn withdraw(&mut self) -> bool {
        match self.transit.withdraw(&self.placement.name) {
            Ok(true) => return true,
            Err(_) if self.darkness.is_none() && matches!(self.stage(), None | Some(Stage::Waiting(_))) => return true,
            // A pod may take it at any later time, so there is no time at which it is safe to start another.
            Err(_) if !self.files.stop_is_asked() => self.next_withdrawal = Instant::now() + RETRY,
            Ok(false) | Err(_) => self.begun_at = Some(Instant::now()),
        }
        false
    }

    fn why_it_never_began(&self) -> Trouble {
        let from_events = |name: &str, otherwise| match self.kubectl.warning_about(name) {
            Some(warning) => status::trouble_in_warning(&warning),
            None => Trouble::new(ClusterFault::Unplaced, otherwise),
        };
        match (&self.darkness, &self.pod) {
            (Some(trouble), _) => trouble.clone(),
            (None, None) => from_events(&self.placement.name, "its Job made no pod"),
            (None, Some(pod)) => match &pod.stage {
                Stage::Waiting(trouble) if !trouble.reason.is_empty() => trouble.clone(),
                Stage::Waiting(_) => from_events(&pod.name, "its container did not start within `start_timeout`"),
                Stage::Running { is_ready: false } => {
                    Trouble::new(ClusterFault::NodeLost, "its node stopped answering")
                }
                Stage::Running { .. } | Stage::Over { .. } => {
                    Trouble::new(ClusterFault::Remote, "its pod was still fetching after `start_timeout`")
                }
            },
        }
    }

    /// Unlike a deletion, this keeps the pod's log and its receipt.
    fn tell_to_end(&self, pod: &str) -> Result<(), Trouble> {
        self.kubectl.patch_pod(pod, &json!({"spec": {"activeDeadlineSeconds": 1}}))
    }

    fn see_to_its_end(&mut self) -> Option<Seen> {
        let (told_at, parting) = (self.doom.as_ref()?.told_at, manifest::grace(&self.placement.cluster) + CONFIRMATION);
        let pod = self.pod.as_ref().map(|pod| pod.name.clone()).filter(|_| told_at.is_none() && !self.is_over());
        if pod.is_some_and(|pod| self.darkness.is_none() && self.may_request() && self.tell_to_end(&pod).is_ok()) {
            self.doom.as_mut()?.told_at = Some(Instant::now());
        }
        // A pod that cannot be told may work until its own time limit, and no other may be started beside it.
        let ends_by = told_at.or(self.begun_at.map(|at| at + Duration::from_secs_f64(self.launch.job.timeout_s)))?;
        (Instant::now() >= ends_by + parting && !self.is_over()).then_some(())?;
        let exit_reason = self.doom.take()?.exit_reason;
        let is_our_own_wish = matches!(exit_reason, ExitReason::Stopped | ExitReason::OutOfBudget);
        Some(Seen::GivenUp(self.darkness.take().filter(|_| !is_our_own_wish).map_or(exit_reason, ExitReason::from)))
    }

    fn pass_on_terms(&mut self) {
        let terms = self.limits.terms();
        let is_due =
            self.sent_terms != Some(terms) && self.darkness.is_none() && self.doom.is_none() && !self.is_over();
        let Some(pod) = self.pod.as_ref().filter(|_| is_due && Instant::now() >= self.next_request) else { return };
        let patch =
            json!({"metadata": {"annotations": {TERMS_ANNOTATION: pod_bundle::terms_line(self.launch, terms)}}});
        match self.kubectl.patch_pod(&pod.name, &patch) {
            Ok(()) => self.sent_terms = Some(terms),
            Err(_) => self.next_request = Instant::now() + RETRY,
        }
    }

    /// In the place of the agent's own progress, while there is none to be had.
    fn show(&mut self) {
        let text = match (&self.darkness, self.stage()) {
            (Some(trouble), _) => format!("the API server is out of reach: {}", trouble.reason),
            (None, Some(Stage::Waiting(trouble))) if !trouble.reason.is_empty() => {
                format!("its pod is waiting: {}", trouble.reason)
            }
            (None, Some(Stage::Running { is_ready: false })) => "its node is not answering".into(),
            _ if self.inbox.phase == Phase::Fetching => "starting its pod".into(),
            _ => String::new(),
        };
        if text != self.shown {
            // What the agent has said meanwhile stands.
            if !text.is_empty() || self.files.latest_report().text.is_some_and(|said| text_of(&self.shown) == said) {
                self.files.say(&text);
            }
            self.shown = text;
        }
    }
}

fn text_of(shown: &str) -> String {
    crate::model::text::excerpt(shown, crate::job::report::MAX_TEXT_CHARS)
}
