//! What is said before agents are set to work.

use crate::cli::page::{DIM, PLAIN, Page, WARN};
use crate::view::Briefing;

pub fn page(briefing: &Briefing) -> Page {
    let mut page = Page::default();
    for (label, fact) in &briefing.facts {
        page.whole_row(&[(DIM, &format!("{}{:<10}", label[..1].to_uppercase(), &label[1..])), (PLAIN, fact)]);
    }
    for caution in &briefing.cautions {
        page.whole_row(&[(WARN, "Note       "), (PLAIN, caution)]);
    }
    page
}
