//! The table of a project's schedules, which `aos schedule list` and bare `aos` print.

use crate::cli::Context;
use crate::cli::page::{BOLD, COMMAND, DIM, PLAIN, Page, WARN, column_width, padded};
use crate::view::{ScheduleRow, ScheduleStatus};

pub fn table(page: &mut Page, context: &Context, indent: &str, rows: &[ScheduleRow]) {
    let name_width = column_width(rows.iter().map(|row| row.name.as_str()));
    let below = format!("{indent}{}", padded("", name_width));
    for row in rows {
        let (name, cron) = (padded(&row.name, name_width), format!("{}  ", row.cron));
        let work = row.goal.as_ref().or(row.file.as_ref()).map_or("", String::as_str);
        page.row(&[(PLAIN, indent), (BOLD, &name), (DIM, &cron), (PLAIN, work)]);
        let style = if row.status == ScheduleStatus::Active { PLAIN } else { WARN };
        page.whole_row(&[(PLAIN, &below), (style, &row.summary)]);
        if let Some(command) = &row.command {
            page.whole_row(&[(PLAIN, &below), (DIM, "→ "), (COMMAND, &context.with_root(command))]);
        }
    }
}
