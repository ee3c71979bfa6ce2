//! Reads and writes `heartbeat.json`.

use anyhow::Result;
use serde::Deserialize;

use super::lock::Lock;
use super::source::Source;
use super::{Root, files};
use crate::model::{Beat, BeatStatus, Head, Liveness, State, records, to_json};

/// `None` if it is missing or makes no sense. It holds nothing that cannot be written again.
pub fn read_beat(root: &Root) -> Option<Beat> {
    let beat = Source::read(&root.beat(), "heartbeat.json").and_then(|source| source.json()).ok()?;
    let mut beat = records::flattened(beat);
    Beat::deserialize(&beat).ok().or_else(|| {
        // Another tool may mean something else by a field of ours. Its pause and its count of ticks still hold.
        beat.as_object_mut()?.retain(|key, _| ["seq", "ts", "interval_s", "status"].contains(&key.as_str()));
        Beat::deserialize(&beat).ok()
    })
}

/// Writes `beat`, with all that follows from the state brought up to date.
pub fn write_beat(root: &Root, mut beat: Beat, state: &State, head: Option<Head>) -> Result<()> {
    beat.status = match beat.status {
        BeatStatus::Running | BeatStatus::Paused if !state.has_ended() => {
            if state.paused {
                BeatStatus::Paused
            } else {
                BeatStatus::Running
            }
        }
        _ => BeatStatus::Stopped,
    };
    (beat.seq, beat.interval_s, beat.liveness, beat.head) =
        (state.ticks, state.config.interval_s, Liveness::Alive, head);
    write(root, &beat)
}

/// Changes the file without reading the log, for when that is what fails.
pub fn note_in_beat(root: &Root, change: impl FnOnce(&mut Beat)) -> Result<()> {
    let _lock = Lock::for_writing(root)?;
    let Some(mut beat) = read_beat(root) else { return Ok(()) };
    change(&mut beat);
    write(root, &beat)
}

fn write(root: &Root, beat: &Beat) -> Result<()> {
    files::replace(root, &root.beat(), format!("{:#}\n", records::flattened(to_json(beat))).as_bytes())
}
