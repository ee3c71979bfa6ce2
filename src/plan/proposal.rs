//! The tasks in an agent's answer.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::{document, read};
use crate::model::Answer;
use crate::store::source::{Diagnostic, Source};

/// The last block of TOML that holds tasks.
pub fn proposed_text(words: &str) -> Option<String> {
    let (mut blocks, mut is_inside) = (Vec::<String>::new(), false);
    for event in Parser::new(words) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if ["toml", ""].contains(&&*language) => {
                is_inside = true;
                blocks.push(String::new());
            }
            Event::Text(text) if is_inside => blocks.last_mut()?.push_str(&text),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            _ => {}
        }
    }
    blocks.into_iter().rfind(|block| block.contains("[tasks."))
}

pub fn proposed_tasks(text: &str) -> Answer {
    let read = Source::decode("the plan", text.as_bytes()).and_then(|source| {
        let mut problems = Vec::new();
        let tasks = read::tasks_alone(document::parse(&source)?, &mut problems);
        if problems.is_empty() { Ok(tasks) } else { Err(document::report(&source, problems)) }
    });
    match read {
        Ok(tasks) => Answer::Tasks { tasks },
        Err(faults) => {
            Answer::Unusable { errors: faults.shown.iter().map(Diagnostic::one_line).collect(), words: text.into() }
        }
    }
}
