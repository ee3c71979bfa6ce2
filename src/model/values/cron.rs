//! A cron line, and the times at which it is due.

use std::fmt;

use chrono::{DateTime, Local, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone};
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use serde::{Deserialize, Serialize};

use super::time::Timestamp;

const MAX_BYTES: usize = 500;

/// Five fields, or a shorthand such as `@daily`. Its times are on this machine's clock.
///
/// When the clocks change, a line that names its hours and minutes is due once for each: right after the change for a
/// time that is skipped, and the first time round for one that is repeated. A line with `*` or `/` in those fields
/// keeps its interval.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cron(String);

impl Cron {
    /// The error completes the sentence "it must be …".
    pub fn parse(text: &str) -> Result<Self, String> {
        const FORM: &str = "a cron line of five fields (minute, hour, day, month, weekday), such as \"0 3 * * 1-5\"";
        let cron = Self(text.split_whitespace().collect::<Vec<_>>().join(" "));
        let has_five_fields = cron.0.split(' ').count() == 5;
        if cron.0.len() > MAX_BYTES || !cron.0.is_ascii() || !(has_five_fields || cron.0.starts_with('@')) {
            return Err(FORM.into());
        }
        let pattern = cron.pattern().map_err(|_| cron.faulty_field().unwrap_or(FORM.into()))?;
        match pattern.find_next_occurrence(&DateTime::UNIX_EPOCH, /* inclusive */ true) {
            Ok(_) => Ok(cron),
            Err(_) => Err("a cron line whose day exists, and this one would never be due".into()),
        }
    }

    /// Says which field is wrong, by trying each alone.
    fn faulty_field(&self) -> Option<String> {
        const NAMES: [&str; 5] = [
            "minute is from 0 to 59",
            "hour is from 0 to 23",
            "day is from 1 to 31",
            "month is from 1 to 12 or jan to dec",
            "weekday is from 0 to 7 or sun to sat",
        ];
        if self.0.starts_with('@') {
            return None;
        }
        self.0.split(' ').zip(NAMES).enumerate().find_map(|(position, (field, name))| {
            let mut alone = ["*"; 5];
            alone[position] = field;
            let wanted =
                format!("a cron line whose {name}, or `*` or a list, range or step of those, and not \"{field}\"");
            Self(alone.join(" ")).pattern().is_err().then_some(wanted)
        })
    }

    fn pattern(&self) -> Result<croner::Cron, croner::errors::CronError> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        parser.sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&self.0)
    }

    /// The first due time after `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.next_in_zone(time, &Local)
    }

    /// The latest due time after `since`, and not after `now`.
    pub fn last_between(&self, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        self.last_in_zone(since, now, &Local)
    }

    fn next_in_zone(&self, time: Timestamp, zone: &impl TimeZone) -> Option<Timestamp> {
        let start = InOrder(zone.clone()).timestamp_opt(time.millis().div_euclid(1000), 0).single()?;
        let next = self.pattern().ok()?.find_next_occurrence(&start, /* inclusive */ false).ok()?;
        Some(Timestamp::from_millis(next.timestamp_millis()))
    }

    /// It halves the span and only ever searches forward, so that it always agrees with `next_after`.
    fn last_in_zone(&self, since: Timestamp, now: Timestamp, zone: &impl TimeZone) -> Option<Timestamp> {
        let due_after = |millis| self.next_in_zone(Timestamp::from_millis(millis), zone).filter(|due| *due <= now);
        let (mut last, mut none_after) = (due_after(since.millis())?, now.millis());
        // Nothing is due between `none_after` and `now`. Due times are whole seconds, so a smaller gap hides none.
        while none_after - last.millis() >= 1000 {
            let middle = last.millis().midpoint(none_after);
            match due_after(middle) {
                Some(later) => last = later,
                None => none_after = middle,
            }
        }
        Some(last)
    }
}

/// A time zone that gives the two instants of a repeated time in the order in which they come. croner relies on that
/// order, and chrono's `Local` gives the later one first.
#[derive(Clone)]
struct InOrder<Zone>(Zone);

impl<Zone: TimeZone> TimeZone for InOrder<Zone> {
    type Offset = Zone::Offset;

    fn from_offset(offset: &Self::Offset) -> Self {
        Self(Zone::from_offset(offset))
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> Self::Offset {
        self.0.offset_from_utc_datetime(utc)
    }

    /// Tries the offsets of the day before and of the day after.
    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<Self::Offset> {
        let [before, after] = [-1, 1].map(|days| {
            let offset = self.offset_from_utc_datetime(&local.checked_add_signed(TimeDelta::days(days))?);
            let actual = self.offset_from_utc_datetime(&local.checked_sub_offset(offset.fix())?);
            (actual.fix() == offset.fix()).then_some(actual)
        });
        match (before, after) {
            (Some(first), Some(second)) if first.fix() != second.fix() => MappedLocalTime::Ambiguous(first, second),
            (Some(only), _) | (None, Some(only)) => MappedLocalTime::Single(only),
            (None, None) => MappedLocalTime::None,
        }
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> Self::Offset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<Self::Offset> {
        self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use chrono::FixedOffset;

    use super::*;

    /// Central European time in 2026. The clocks go forward on 29 March and back on 25 October, both at 01:00 UTC.
    #[derive(Clone)]
    struct Berlin;

    impl TimeZone for Berlin {
        type Offset = FixedOffset;

        fn from_offset(_: &FixedOffset) -> Self {
            Self
        }

        fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> FixedOffset {
            let summer = at("2026-03-29T01:00Z").millis()..at("2026-10-25T01:00Z").millis();
            hours(if summer.contains(&utc.and_utc().timestamp_millis()) { 2 } else { 1 })
        }

        fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<FixedOffset> {
            match [2, 1].map(|n| self.offset_from_utc_datetime(&(*local - hours(n))) == hours(n)) {
                // This is the order that `Local` has.
                [true, true] => MappedLocalTime::Ambiguous(hours(1), hours(2)),
                [true, false] => MappedLocalTime::Single(hours(2)),
                [false, true] => MappedLocalTime::Single(hours(1)),
                [false, false] => MappedLocalTime::None,
            }
        }

        fn offset_from_utc_date(&self, utc: &NaiveDate) -> FixedOffset {
            self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
        }

        fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<FixedOffset> {
            self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
        }
    }

    fn hours(count: i32) -> FixedOffset {
        FixedOffset::east_opt(count * 3600).unwrap()
    }

    fn at(time: &str) -> Timestamp {
        Timestamp::parse(time).unwrap()
    }

    /// Asserts the due times that follow `start`, and that each stays the last one until the next has come.
    #[track_caller]
    fn assert_due(line: &str, start: &str, expected: &[&str]) {
        let (cron, mut last) = (Cron::parse(line).unwrap(), None);
        for due in expected.iter().map(|time| at(time)) {
            let just_before = Timestamp::from_millis(due.millis() - 1);
            assert_eq!(cron.next_in_zone(last.unwrap_or(at(start)), &Berlin), Some(due));
            assert_eq!(cron.next_in_zone(just_before, &Berlin), Some(due));
            assert_eq!(cron.last_in_zone(at(start), just_before, &Berlin), last);
            assert_eq!(cron.last_in_zone(at(start), due, &Berlin), Some(due));
            last = Some(due);
        }
    }

    #[test]
    fn a_time_that_the_clocks_skip_is_due_right_after_the_change() {
        let due = ["2026-03-28T02:30+01", "2026-03-29T03:00+02", "2026-03-30T02:30+02"];
        assert_due("30 2 * * *", "2026-03-28T00:00+01", &due);
        assert_due("30 2,14 * * *", "2026-03-29T00:00+01", &["2026-03-29T03:00+02", "2026-03-29T14:30+02"]);
        assert_due("0 2,3 * * *", "2026-03-29T00:00+01", &["2026-03-29T03:00+02", "2026-03-30T02:00+02"]);
    }

    #[test]
    fn a_time_that_the_clocks_repeat_is_due_once() {
        assert_due("30 2 * * *", "2026-10-25T00:00+02", &["2026-10-25T02:30+02", "2026-10-26T02:30+01"]);
        assert_due("30 2 * * *", "2026-10-25T02:10+01", &["2026-10-26T02:30+01"]);
    }

    #[test]
    fn an_hourly_line_keeps_its_interval_across_both_changes() {
        assert_due("15 * * * *", "2026-03-29T01:00+01", &["2026-03-29T01:15+01", "2026-03-29T03:15+02"]);
        let due = ["2026-10-25T02:15+02", "2026-10-25T02:15+01", "2026-10-25T03:15+01"];
        assert_due("15 * * * *", "2026-10-25T02:00+02", &due);
    }

    #[test]
    fn days_are_read_as_cron_reads_them() {
        // 1 June 2026 is a Monday.
        assert_due("0 9 * * 0", "2026-06-01T00:00+02", &["2026-06-07T09:00+02"]);
        assert_due("0  9 * * 7", "2026-06-01T00:00+02", &["2026-06-07T09:00+02"]);
        assert_due("0 9 * jun mon-fri", "2026-06-05T10:00+02", &["2026-06-08T09:00+02"]);
        assert_due("0 9 3 * 5", "2026-06-01T00:00+02", &["2026-06-03T09:00+02", "2026-06-05T09:00+02"]);
        assert_due("@daily", "2026-06-01T00:00+02", &["2026-06-02T00:00+02"]);
        assert_due("0 0 29 2 *", "2026-06-01T00:00+02", &["2028-02-29T00:00+01"]);
    }

    #[test]
    fn after_years_the_last_due_time_is_found() {
        let last =
            Cron::parse("* * * * *").unwrap().last_in_zone(at("2001-01-01"), at("2026-06-01T10:00:59Z"), &Berlin);
        assert_eq!(last, Some(at("2026-06-01T10:00Z")));
    }

    #[test]
    fn a_wrong_line_is_refused() {
        let long = format!("{}0 * * * *", "0,".repeat(MAX_BYTES));
        let shapes = ["", "daily", "@reboot", "@daily x", "* * * *", "* * * * * *", "é * * * *", &long];
        let values = ["60 * * * *", "0 24 * * *", "0 0 0 * *", "0 0 * 13 *", "0 0 * * 8", "*/0 * * * *", "0 0 30 2 *"];
        for line in shapes.into_iter().chain(values).chain(["5-1 * * * *", "1,,2 * * * *", "-1 * * * *"]) {
            assert!(Cron::parse(line).is_err(), "{line}");
        }
    }
}
