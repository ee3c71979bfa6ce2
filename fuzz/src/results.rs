//! What a failed check printed, and then its JUnit report.

use std::collections::HashSet;
use std::path::Path;

use crate::SEPARATOR;
use crate::model::text::is_terminal_control;
use crate::model::{ExitReason, TestResults};
use crate::secrets::Secrets;
use crate::test_results::OutputReader;

const MAX_STORED_BYTES: usize = 300_000;

pub fn check(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == SEPARATOR);
    let (output, report) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let secrets = Secrets::in_folders(Vec::new(), &[]);
    let read = |piece_bytes| {
        let mut reader = OutputReader::new("make test", Path::new("/samples"));
        output.chunks(piece_bytes).for_each(|piece| reader.push(piece));
        reader.finish(report, &ExitReason::Exited { code: 1 }, &secrets)
    };
    let results = read(usize::MAX);
    assert_eq!(read(13), results, "the size of the reads makes no difference");
    let Some(results) = results else { return };

    assert!(!results.lists_every_failure() || !results.failures.is_empty(), "a failed check has a failure");
    assert!(results.failures.len() <= results.failed as usize);
    let mut names = HashSet::new();
    for failure in &results.failures {
        assert!(names.insert(&failure.name) && !failure.name.contains('\n'));
        assert!(!failure.name.contains(is_terminal_control) && !failure.message.contains(is_terminal_control));
    }
    let stored = serde_json::to_string(&results).unwrap();
    assert!(stored.len() < MAX_STORED_BYTES);
    assert_eq!(serde_json::from_str::<TestResults>(&stored).unwrap(), results);
}
