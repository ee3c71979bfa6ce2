//! Finds every process of a job, and ends them: it asks first, then kills.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::files::JobFiles;
use super::launch::{JOB_VARIABLE, ROOT_VARIABLE};
use super::process::{self, Identity, Process};

const GRACE: Duration = Duration::from_secs(5);
/// What outlives this many kills is beyond us: another user's process, or one stuck in the kernel.
const LONGEST_KILLING: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

pub struct Tree {
    /// Processes known to be the job's. One stays known when its parent dies.
    known: HashSet<Identity>,
    /// The environment entries that mark a process as the job's. Not needed while orphans come to us.
    marks: Option<[Vec<u8>; 2]>,
}

impl Tree {
    pub fn new(job: &JobFiles, known: impl IntoIterator<Item = Identity>, holds_orphans: bool) -> Self {
        let entry = |name: &str, value: &[u8]| [name.as_bytes(), b"=", value].concat();
        let marks = [
            entry(JOB_VARIABLE, job.id.as_str().as_bytes()),
            entry(ROOT_VARIABLE, job.root.dir().as_os_str().as_bytes()),
        ];
        Self { known: known.into_iter().collect(), marks: (!holds_orphans).then_some(marks) }
    }

    /// The known and the marked, their process groups, and all below them.
    fn members(&mut self) -> Vec<Process> {
        let all = process::all();
        let mut below: HashMap<u32, Vec<&Process>> = HashMap::new();
        for process in &all {
            below.entry(process.parent).or_default().push(process);
            below.entry(process.group).or_default().push(process);
        }
        let is_marked = |process: &Process| {
            self.marks.as_ref().is_some_and(|marks| {
                let environment = process::environment(process.identity.pid);
                marks.iter().all(|mark| environment.contains(mark))
            })
        };
        let mut work: Vec<&Process> = all.iter().filter(|p| self.known.contains(&p.identity) || is_marked(p)).collect();
        let mut members = HashMap::new();
        while let Some(process) = work.pop() {
            if members.insert(process.identity, *process).is_none() {
                work.extend(below.get(&process.identity.pid).into_iter().flatten());
            }
        }
        self.known = members.keys().copied().collect();
        members.into_values().collect()
    }

    pub fn cpu(&mut self) -> Duration {
        self.members().iter().map(|process| process.cpu).sum()
    }

    fn living(&mut self) -> Vec<Identity> {
        let others = self.members().into_iter().filter(|process| process.identity.pid != std::process::id());
        let mut living: Vec<Identity> =
            others.filter(|process| !process.is_zombie).map(|process| process.identity).collect();
        // Parents first: a script whose child ended before it did would go on to its next, perhaps costly, line.
        living.sort_by_key(|process| (process.started, process.pid));
        living
    }

    /// `pause` waits about as long as it is told, and may do other work meanwhile.
    pub fn end(&mut self, mut pause: impl FnMut(Duration)) {
        let began = Instant::now();
        let mut asked = HashSet::new();
        // One listing can miss a process that forks, or is in mid-exec, while it is taken.
        let mut empty_listings = 0;
        while empty_listings < 2 && began.elapsed() < GRACE + LONGEST_KILLING {
            let living = self.living();
            empty_listings = if living.is_empty() { empty_listings + 1 } else { 0 };
            for process in living {
                if began.elapsed() >= GRACE {
                    process.signal(Signal::KILL);
                } else if asked.insert(process) {
                    process.signal(Signal::TERM);
                    // A stopped process would not see the request.
                    process.signal(Signal::CONT);
                }
            }
            pause(POLL);
        }
    }
}
