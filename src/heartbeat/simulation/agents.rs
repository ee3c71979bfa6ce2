//! How pretend agent CLIs, reviewers and planners end.

use fastrand::Rng;

use super::plans::{self, chance};
use crate::model::{Answer, Ending, Hindrance, Job, Obstacle, Step, TaskSpec, Timestamp};
use crate::store::clock;

/// An ending that only an agent CLI has.
pub fn mishap(rng: &mut Rng) -> Ending {
    use Hindrance::{Credit, Login, Outage, Program, RateLimit};
    let reset = Timestamp::from_millis(clock::now().wall.millis() + rng.i64(-1000..900_000));
    let cause = rng.choice([RateLimit, RateLimit, Outage, Login, Credit, Program]).unwrap();
    match rng.u8(..6) {
        0 | 1 => Ending::Capped,
        2 => Ending::SessionGone,
        _ => {
            Ending::Hindered { obstacle: Obstacle { until: rng.bool().then_some(reset), ..Obstacle::new(cause, "no") } }
        }
    }
}

/// With no `rng`, the best answer.
pub fn answer(job: &Job, may_delegate: bool, mut rng: Option<&mut Rng>) -> Option<Answer> {
    let mut by_chance = |percent| rng.as_mut().is_some_and(|rng| chance(rng, percent));
    let id = format!("proposed-{}", job.id);
    let plain = TaskSpec { id: id.as_str().into(), title: id.clone(), max_attempts: 1, ..TaskSpec::default() };
    Some(match job.step {
        Step::Command | Step::Check | Step::Merge | Step::Open | Step::Tidy => return None,
        Step::Agent if !may_delegate || !by_chance(50) => return None,
        _ if by_chance(20) => Answer::Unusable { errors: vec!["nonsense".into()], words: "…".into() },
        Step::Review => Answer::Verdict { approves: !by_chance(40), findings: Vec::new() },
        Step::Agent | Step::Plan if by_chance(20) => {
            Answer::Tasks { tasks: vec![TaskSpec { depends_on: vec!["none".into()], ..plain }] }
        }
        Step::Agent | Step::Plan => {
            let task = rng.map_or(plain, |rng| plans::task(rng, &id, &[]));
            Answer::Tasks {
                tasks: vec![TaskSpec { planned_for: (job.step == Step::Plan).then(|| "c".into()), ..task }],
            }
        }
    })
}
