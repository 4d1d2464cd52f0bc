//! The manual as a reader meets it.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;

use crate::support::run;

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|letter| letter.is_alphanumeric() || *letter == '-').collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = run(Command::new("git").args(["ls-files", "*.md"]).current_dir(root), "").ok();
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let (mut broken, mut checked) = (Vec::new(), 0);
    for name in pages.lines() {
        let page = root.join(name);
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target: PathBuf =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading =
                || found.get(2).is_none_or(|anchor| anchors(&target).contains(&anchor.as_str().into()));
            if !(target.exists() && has_heading()) {
                broken.push(format!("{name}: {}", &found[0]));
            }
            checked += 1;
        }
    }
    assert!(broken.is_empty() && checked > 100, "of {checked}: {broken:#?}");
}
