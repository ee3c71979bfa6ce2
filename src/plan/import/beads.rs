//! beads' `issues.jsonl`. An epic is no task: it passes its blockers down, and stands for its children.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use walkdir::WalkDir;

use super::outline::{Item, ItemStatus, Outline, paragraphs};
use super::record::{self, Reader, Record};
use crate::model::Timestamp;
use crate::model::text::{excerpt, shell_word, span};
use crate::store::json;
use crate::store::source::{BadInput, Source};

const GROUPS: [&str; 4] = ["epic", "milestone", "molecule", "convoy"];
/// What `bd ready` never offers.
const NOT_WORK: [&str; 8] = ["gate", "message", "event", "merge-request", "agent", "role", "rig", "slot"];
const BOOKKEEPING: [&str; 14] = [
    "owner",
    "assignee",
    "created_at",
    "created_by",
    "updated_at",
    "started_at",
    "closed_at",
    "close_reason",
    "closed_by_session",
    "content_hash",
    "source_repo",
    "dependency_count",
    "dependent_count",
    "comment_count",
];

enum Kind {
    /// With its position among the items.
    Work(usize),
    /// With its type.
    Group(String),
    /// Whether it still blocks others is its `standing`.
    Other,
}

struct Issue {
    kind: Kind,
    standing: ItemStatus,
    /// What its children are told of it.
    summary: String,
    /// The type and target of each, as written.
    dependencies: Vec<(String, String)>,
    parents: Vec<usize>,
    children: Vec<usize>,
}

#[derive(Default)]
struct Issues {
    outline: Outline,
    all: IndexMap<String, Issue>,
}

pub fn read(source: &Source, now: Timestamp) -> Result<Outline, BadInput> {
    let (reader, mut issues) = (Reader::new(source), Issues::default());
    issues.outline.title = "beads issues".into();
    // `bd list --json` prints a list in place of lines.
    let is_list = source.text.trim_start().starts_with('[');
    let is_whole = is_list || json::parse(&source.text).is_ok();
    let entries =
        if is_whole { source.json().map(|_| record::items(source.text.trim()))? } else { lines(source, &reader) };
    for mut record in entries.into_iter().filter_map(|json| reader.record(json)) {
        let (kind, offset) = (record.text("_type"), record.offset());
        if !["", "issue"].contains(&kind.as_str()) {
            let key = Some(record.text("key")).filter(|key| !key.is_empty());
            let what = format!("Left out, as a record of the type {}", excerpt(&kind, 40));
            issues.outline.remark(what, key.unwrap_or_else(|| format!("line {}", source.place(offset).0)));
        } else if let Some(name) = record.id("id") {
            if issues.all.contains_key(&name) {
                reader.fault_at(offset, format!("another issue already has the id \"{name}\""), "keep one of the two");
                continue;
            }
            let issue = issues.issue(&name, record, now);
            issues.all.insert(name, issue);
        }
    }
    issues.find_families();
    issues.list_groups();
    (0..issues.all.len()).for_each(|issue| issues.link(issue));
    reader.finish(issues.outline)
}

fn lines<'a>(source: &'a Source, reader: &Reader) -> Vec<&'a str> {
    let is_sound = |line: &&str| {
        let Some(error) = json::parse(line).map_or_else(Some, |parsed| parsed.repeated) else { return true };
        let (message, hint) = json::explain(line, &error);
        reader.fault_at(reader.offset_of(line) + error.column().saturating_sub(1), message, hint);
        false
    };
    source.text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).filter(is_sound).collect()
}

fn remaining_text(mut record: Record) -> String {
    let comments: Vec<String> = record.records("comments").iter_mut().map(|comment| comment.text("text")).collect();
    let notes = record.text("notes");
    paragraphs([
        ("Notes:", notes.as_str()),
        ("Comments:", &comments.join("\n\n")),
        ("", &record.other_text(&BOOKKEEPING)),
    ])
}

/// beads works on a database, and writes the export beside it only when it is asked or set up to.
pub fn note_newer_database(export: &Path, outline: &mut Outline) {
    const DATABASES: [&str; 4] = ["beads.db", "beads.db-wal", "dolt", "embeddeddolt"];
    // An export is also noted in the database, just after it is written.
    const TOLERANCE: Duration = Duration::from_secs(2);
    let Ok(exported) = export.metadata().and_then(|file| file.modified()) else { return };
    for database in DATABASES.map(|name| export.with_file_name(name)) {
        let files = WalkDir::new(&database).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        let changed =
            files.filter(|file| file.is_file() && file.len() > 0).filter_map(|file| file.modified().ok()).max();
        if let Some(lead) = changed.and_then(|time| time.duration_since(exported).ok()).filter(|lead| *lead > TOLERANCE)
        {
            let what = format!(
                "This export is older than the database, so its tasks may be out of date (`bd export -o {}` renews it)",
                shell_word(&export.to_string_lossy())
            );
            return outline.remark(what, format!("{} changed {} later", database.display(), span(lead)));
        }
    }
}

impl Issues {
    fn issue(&mut self, name: &str, mut record: Record, now: Timestamp) -> Issue {
        let (status, kind) = (record.text("status"), record.text("issue_type").to_lowercase());
        let (title, description) = (record.text("title"), record.text("description"));
        let dependency = |mut edge: Record| {
            // `bd show --json` has the whole issue in place of the edge.
            let keys = if edge.raw("dependency_type").is_some() {
                ["dependency_type", "id"]
            } else {
                ["type", "depends_on_id"]
            };
            Some((edge.text(keys[0]).to_lowercase().replace('_', "-"), edge.id(keys[1])?))
        };
        let mut issue = Issue {
            kind: Kind::Other,
            standing: ItemStatus::Done,
            summary: paragraphs([
                ("", title.as_str()),
                ("", &description),
                ("Design:", &record.text("design")),
                ("The whole is accepted when:", &record.text("acceptance_criteria")),
            ]),
            dependencies: record.records("dependencies").into_iter().filter_map(dependency).collect(),
            parents: Vec::new(),
            children: Vec::new(),
        };
        let flag = ["pinned", "is_template", "ephemeral"].into_iter().find(|flag| record.flag(flag) == Some(true));
        let lasting = ["tombstone", "pinned"].into_iter().find(|word| status.eq_ignore_ascii_case(word));
        if let Some(why) = lasting.or(flag) {
            self.outline.remark(format!("Left out as not work ({why})"), name);
            // A template or an ephemeral issue still blocks while it is open.
            if lasting.is_none() && why != "pinned" && status != "closed" {
                issue.standing = ItemStatus::Open;
            }
            return issue;
        }
        let Some(standing) = self.outline.standing_of(name, &status, record.is_optional()) else { return issue };
        let until = record.text("defer_until");
        let is_deferred = !until.is_empty() && Timestamp::parse(&until).is_none_or(|until| until > now);
        issue.standing = match standing {
            ItemStatus::Open if is_deferred => {
                ItemStatus::Held(format!("the file defers {name} until {}", excerpt(&until, 40)))
            }
            other => other,
        };
        if NOT_WORK.contains(&kind.as_str()) {
            self.outline.remark(format!("Left out as not work ({kind})"), name);
        } else if GROUPS.contains(&kind.as_str()) {
            issue.kind = Kind::Group(kind);
            record.raw("priority");
            issue.summary = paragraphs([("", issue.summary.as_str()), ("", &remaining_text(record))]);
        } else {
            issue.kind = Kind::Work(self.outline.items.len());
            let item = Item { name: name.into(), title, standing: issue.standing.clone(), ..Item::default() };
            self.add_work(item, &description, record, now);
        }
        issue
    }

    fn add_work(&mut self, item: Item, description: &str, mut record: Record, now: Timestamp) {
        let priority = record.text("priority");
        let level = if priority.is_empty() { Ok(0) } else { priority.trim_start_matches(['P', 'p']).parse::<u8>() };
        if priority.is_empty() {
            self.outline.remark("No priority, which beads reads as 0, the highest", &item.name);
        } else if level.is_err() {
            self.outline.remark(format!("The priority \"{}\" is taken as 2", excerpt(&priority, 40)), &item.name);
        }
        let (design, stamp) = (record.text("design"), format!("\"{now}\""));
        let mut item = Item {
            acceptance: record.list("acceptance_criteria"),
            // Its usual priority, 2, becomes our 0.
            priority: 2 - i32::from(level.unwrap_or(2)),
            offset: record.offset(),
            // beads refuses a closed issue with no `closed_at`, and imports only what is newer than its own copy.
            tick: vec![
                record.set("status", "\"closed\""),
                record.set("closed_at", &stamp),
                record.set("updated_at", &stamp),
            ],
            ..item
        };
        item.brief = paragraphs([("", description), ("Design:", &design), ("", &remaining_text(record))]);
        self.outline.items.push(item);
    }

    fn name(&self, issue: usize) -> String {
        self.all.get_index(issue).map(|(name, _)| name.clone()).unwrap_or_default()
    }

    fn find_families(&mut self) {
        for child in 0..self.all.len() {
            for (kind, target) in self.all[child].dependencies.clone() {
                let edge = format!("{} -> {target}", self.name(child));
                match (kind.as_str(), self.all.get_index_of(&target)) {
                    ("parent-child", Some(parent)) => {
                        self.all[child].parents.push(parent);
                        self.all[parent].children.push(child);
                    }
                    ("parent-child", None) => self.outline.remark("Parents that are not in the file", edge),
                    ("" | "blocks", _) => {}
                    ("conditional-blocks", _) => self.outline.remark("`conditional-blocks` is taken as a hold", edge),
                    ("waits-for", _) => self.outline.remark("`waits-for` is taken as waiting for every child", edge),
                    _ => self.outline.remark(format!("Links that order nothing ({})", excerpt(&kind, 40)), edge),
                }
            }
        }
    }

    fn list_groups(&mut self) {
        for (name, issue) in &self.all {
            let Kind::Group(kind) = &issue.kind else { continue };
            let what = match issue.children.is_empty() && issue.standing != ItemStatus::Done {
                true => "Not a task and has no children, so nothing will do it",
                false => "Not a task, but context for its children",
            };
            self.outline.remark(format!("{what} ({kind})"), name);
        }
    }

    /// An issue and its ancestors, the nearest first.
    fn lineage(&self, issue: usize) -> Vec<usize> {
        let (mut lineage, mut seen, mut next) = (vec![issue], HashSet::from([issue]), 0);
        while let Some(member) = lineage.get(next).copied() {
            lineage.extend(self.all[member].parents.iter().filter(|parent| seen.insert(**parent)));
            next += 1;
        }
        lineage
    }

    fn required_children(&self, issue: usize) -> Vec<usize> {
        self.all[issue].children.iter().copied().filter(|child| !self.all[*child].standing.is_optional()).collect()
    }

    fn link(&mut self, issue: usize) {
        let Kind::Work(item) = self.all[issue].kind else { return };
        if self.outline.has_too_many_edges() || self.outline.repeats_too_much() {
            return;
        }
        let lineage = self.lineage(issue);
        let mut brief = std::mem::take(&mut self.outline.items[item].brief);
        for (n, above) in lineage.iter().enumerate().skip(1) {
            // An issue that is work has a brief of its own.
            let is_told = n == 1 || matches!(self.all[*above].kind, Kind::Group(_));
            if is_told && self.outline.may_repeat(self.all[*above].summary.len() + self.name(*above).len()) {
                let context =
                    format!("This is one part of {}, whose other parts are tasks of their own:", self.name(*above));
                brief += if brief.is_empty() { "" } else { "\n\n" };
                brief += &paragraphs([(context.as_str(), self.all[*above].summary.as_str())]);
            }
        }
        self.outline.items[item].brief = brief;
        let mut awaited = self.required_children(issue);
        for member in &lineage {
            if let Some(reason) = self.all[*member].standing.hold() {
                self.outline.items[item].hold(reason.to_owned());
            }
            awaited.extend(self.blockers(*member, item));
        }
        self.wait_for(item, awaited);
    }

    /// The issues that `issue` waits for. What we cannot wait for holds `item`.
    fn blockers(&mut self, issue: usize, item: usize) -> Vec<usize> {
        let mut blockers = Vec::new();
        for (kind, target) in self.all[issue].dependencies.clone() {
            match (kind.as_str(), self.all.get_index_of(&target)) {
                ("" | "blocks" | "waits-for", None) => self.outline.dangle(item, &target),
                ("waits-for", Some(other)) => {
                    blockers.extend(self.all[other].children.iter().filter(|child| **child != issue))
                }
                ("" | "blocks", Some(other)) if other != issue && self.lineage(issue).contains(&other) => {
                    let edge = format!("{} -> {target}", self.name(issue));
                    self.outline.remark("Left out, since a child cannot wait for its parent", edge);
                }
                // A parent waits for its children anyway, and they must not inherit that.
                ("" | "blocks", Some(other)) if other != issue && self.lineage(other).contains(&issue) => {}
                ("" | "blocks", Some(other)) => blockers.push(other),
                ("conditional-blocks", _) => {
                    self.outline.items[item].hold(format!("it is to run only if {} fails", excerpt(&target, 80)));
                }
                _ => {}
            }
        }
        blockers
    }

    /// To wait for a group is to wait for its children and its own blockers. A closed one holds nothing up.
    fn wait_for(&mut self, item: usize, awaited: Vec<usize>) {
        let mut awaited: Vec<(usize, bool)> = awaited.into_iter().rev().map(|issue| (issue, false)).collect();
        let mut seen = HashSet::new();
        while let Some((other, is_settled)) = awaited.pop().filter(|_| !self.outline.has_too_many_edges()) {
            if !seen.insert((other, is_settled)) {
                continue;
            }
            let is_closed = self.all[other].standing == ItemStatus::Done;
            let mut members = self.required_children(other);
            match self.all[other].kind {
                Kind::Work(position) if is_closed || !is_settled => self.outline.link(item, &[position]),
                Kind::Work(_) => {}
                Kind::Group(_) if is_closed || is_settled => {
                    awaited.extend(members.into_iter().rev().map(|issue| (issue, true)))
                }
                Kind::Group(_) => {
                    members.extend(self.blockers(other, item));
                    if members.is_empty() && self.all[other].children.is_empty() {
                        self.await_a_person(item, other);
                    }
                    awaited.extend(members.into_iter().rev().map(|issue| (issue, false)));
                }
                Kind::Other if is_closed || is_settled => {}
                Kind::Other => self.await_a_person(item, other),
            }
        }
    }

    fn await_a_person(&mut self, item: usize, other: usize) {
        let reason = format!("it depends on {}, which is open and is no work for an agent", self.name(other));
        self.outline.items[item].hold(reason);
    }
}
