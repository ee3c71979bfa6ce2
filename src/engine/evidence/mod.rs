//! What the results of checks show about the work: whether it is no worse than before, whether a test is flaky, and
//! whether any check tests the change at all.

pub mod baseline;
pub mod checks;
pub mod flakes;
pub mod goal_checks;
pub mod proof;
pub mod proof_jobs;
pub mod runs;
pub mod test_names;
