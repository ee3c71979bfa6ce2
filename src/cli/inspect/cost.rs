//! `aos cost`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::page::{BOLD, DIM, PLAIN, Page, WARN, padded, print_json, warn};
use crate::cli::{Context, Exit, values};
use crate::model::text::{counted, grouped};
use crate::model::{Timestamp, Usd};
use crate::view::{Cost, CostGrouping, CostReport, CostRow};

/// Show where the money went, over all goals, ended ones too
#[derive(clap::Args)]
#[command(after_help = "A job counts on the local day on which it ended, and a running one counts now.\n\n\
    Examples:\n  aos cost\n  aos cost --since 7d --by model\n  aos cost --since 2027-03-01 --json | jq .total_usd")]
pub struct Args {
    /// Only what was spent since then: a span such as 7d, or a local date [default: ever]
    #[arg(long, value_name = "WHEN", value_parser = values::past_time)]
    since: Option<Timestamp>,
    /// What each row stands for
    #[arg(long, value_enum, default_value_t, value_name = "WHAT")]
    by: CostGrouping,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let report = if context.names_a_goal() {
            CostReport::of_goal(&context.root()?, self.since, self.by)
        } else {
            CostReport::of_project(&context.project()?, self.since, self.by)
        };
        if self.json {
            print_json(&self.as_json(&report))?;
        } else {
            self.page(&report).print()?;
        }
        for goal in &report.damaged {
            warn(&format!("some of the cost of the goal in {} may be missing: {}", goal.root, goal.error));
        }
        Ok(Exit::Success)
    }

    fn as_json(&self, report: &CostReport) -> Value {
        let row = |CostRow { key, title, cost }: &CostRow| {
            json!({
                "key": key,
                "title": title,
                "usd": cost.usd(),
                "running_usd": cost.running,
                "tokens": cost.spend.tokens,
                "estimated": cost.spend.estimated,
                "unknown_runs": cost.unknown_runs,
            })
        };
        let total = &report.total;
        json!({
            "total_usd": total.usd(),
            "running_usd": total.running,
            "tokens": total.spend.tokens,
            "estimated": total.spend.estimated,
            "unknown_runs": total.unknown_runs,
            "since": self.since,
            "by": self.by,
            "rows": report.rows.iter().map(row).collect::<Vec<_>>(),
            "damaged": report.damaged,
        })
    }

    fn page(&self, report: &CostReport) -> Page {
        let mut page = Page::fitted();
        let since = self.since.map(|since| format!(" since {}", since.local_day_and_time())).unwrap_or_default();
        if report.rows.is_empty() {
            page.line(&format!("No cost is on record{since}."));
            return page;
        }
        let total = format!("Total{since}");
        let key_width = report.rows.iter().map(|row| row.key.len()).fold(total.len(), usize::max);
        let costs = report.rows.iter().map(|row| &row.cost).chain([&report.total]);
        let cost_width = costs.map(|cost| cost.to_string().len()).max().unwrap_or(0);
        let mut add_row = |style, key: &str, cost: &Cost, title: &str| {
            let amount = format!("{:>cost_width$}", cost.to_string());
            let tokens = cost.spend.tokens.map(|tokens| format!("  {} tokens", grouped(tokens))).unwrap_or_default();
            let title = if title.is_empty() { String::new() } else { format!("  {title}") };
            page.row(&[
                (style, &padded(key, key_width)),
                (style, &amount),
                (WARN, &remarks(cost)),
                (DIM, &tokens),
                (PLAIN, &title),
            ]);
        };
        for row in &report.rows {
            add_row(PLAIN, &row.key, &row.cost, row.title.as_deref().unwrap_or_default());
        }
        add_row(BOLD, &total, &report.total, "");
        page
    }
}

fn remarks(cost: &Cost) -> String {
    let mut remarks = String::new();
    if cost.running > Usd(0) {
        remarks += &format!("  ({} by running jobs)", cost.running);
    }
    if cost.unknown_runs > 0 {
        remarks += &format!("  (no cost from {})", counted(cost.unknown_runs, "agent run"));
    }
    remarks
}
