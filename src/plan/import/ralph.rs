//! Imports the `prd.json` of Ralph, a loop that runs an agent on one user story after another.

use super::outline::{Item, ItemStatus, Outline, paragraphs};
use super::record::{Reader, Record};
use crate::model::text::excerpt;
use crate::store::source::{BadInput, Source};

/// What orders a story. It has the same position as the story's item in the outline.
struct Story {
    /// The story's `priority`. The lowest number runs first.
    rank: Option<f64>,
    /// Ralph's own files have no dependencies, but some models add them.
    dependencies: Option<Vec<String>>,
}

pub fn read(source: &Source) -> Result<Outline, BadInput> {
    source.json()?;
    let reader = Reader::new(source);
    let mut outline = Outline::default();
    let Some(mut document) = reader.record(&source.text) else { return reader.finish(outline) };
    // A project's prd.json is rewritten for each feature, and only the branch tells those apart.
    let names = [document.text("project"), document.text("name")];
    let branch = document.text("branchName");
    let project = names.into_iter().find(|name| !name.is_empty()).unwrap_or("Ralph stories".into());
    outline.title = if branch.is_empty() { project } else { format!("{project}: {branch}") };
    outline.description = document.text("description");
    if !branch.is_empty() {
        outline.remark("aos does not switch to the file's branch", branch);
    }
    let mut cancelled = Vec::new();
    let records = document.records("userStories").into_iter();
    let stories: Vec<Story> = records.filter_map(|record| add_story(&mut outline, record, &mut cancelled)).collect();
    outline.description = paragraphs([("", outline.description.as_str()), ("", &document.other_text(&[]))]);

    // A story with no priority gets one below all others.
    let last = outline.items.iter().map(|item| item.priority).min().unwrap_or(0).saturating_sub(1);
    for (item, _) in outline.items.iter_mut().zip(&stories).filter(|(_, story)| story.rank.is_none()) {
        item.priority = last;
    }
    // With no dependencies in the file, the stories run one at a time, by priority.
    if stories.iter().all(|story| story.dependencies.is_none()) {
        let rank = |n: &usize| stories[*n].rank.unwrap_or(f64::INFINITY);
        let mut order: Vec<usize> = (0..stories.len()).collect();
        order.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
        outline.stages = order.into_iter().map(|n| vec![n]).collect();
        return reader.finish(outline);
    }
    let positions = outline.positions();
    for (position, story) in stories.iter().enumerate() {
        if story.dependencies.is_none() {
            let name = outline.items[position].name.clone();
            outline.remark("Other stories have `dependsOn`, so those with none wait for nothing", name);
        }
        for name in story.dependencies.iter().flatten().filter(|name| !cancelled.contains(name)) {
            match positions.get(name) {
                Some(other) => outline.add_dependencies(position, &[*other]),
                None => outline.hold_for_missing(position, name),
            }
        }
    }
    reader.finish(outline)
}

/// Adds the story to `outline`, or its name to `cancelled`.
fn add_story(outline: &mut Outline, mut record: Record, cancelled: &mut Vec<String>) -> Option<Story> {
    let name = record.id("id")?;
    let is_blocked = record.raw("blocked").is_some_and(|json| !["false", "\"\"", "[]"].contains(&json));
    let status_text = if is_blocked { "blocked".into() } else { record.text("status") };
    let passes = record.flag("passes");
    // `None` means that the story was cancelled.
    let mut status = if passes == Some(true) {
        Some(ItemStatus::Done)
    } else {
        outline.read_status_or_optional(&name, &status_text, record.says_optional())
    };
    // Ralph itself reads only `passes`.
    if passes == Some(false) && status == Some(ItemStatus::Done) {
        outline.remark("`status` says done and `passes` does not, so these run", &name);
        status = Some(ItemStatus::Open);
    }
    let Some(status) = status else {
        cancelled.push(name);
        return None;
    };
    let priority = record.text("priority");
    let rank = priority.trim_start_matches(['P', 'p']).parse().ok().filter(|rank: &f64| rank.is_finite());
    if priority.is_empty() {
        outline.remark("No priority, so these go last", &name);
    } else if rank.is_none() {
        outline.remark(format!("The priority \"{}\" is no number, so these go last", excerpt(&priority, 40)), &name);
    }
    let dependencies = record.dependencies();
    let mut item = Item {
        name,
        title: record.text("title"),
        brief: paragraphs([("", record.text("description").as_str()), ("Notes:", &record.text("notes"))]),
        acceptance: record.list("acceptanceCriteria"),
        // Ralph runs the lowest number first, and aos the highest.
        priority: rank.map_or(0, |rank| -rank as i32),
        status,
        offset: record.offset(),
        done_edits: vec![record.splice_to_set("passes", "true")],
        ..Item::default()
    };
    item.brief = paragraphs([("", item.brief.as_str()), ("", &record.other_text(&["status"]))]);
    outline.items.push(item);
    Some(Story { rank, dependencies })
}
