//! Shows a change to a file. The lines around it are left out, as a values file may hold a password under any name.

use std::fmt;

use similar::TextDiff;

use super::checkout::shown;
use super::workbench::{FileChange, Workbench};
use crate::json::Json;
use crate::kubernetes::{HIDDEN, Sensitivity};
use crate::text::decode;
use crate::yaml;

/// A shorter value of a Secret would be found in any line.
const MIN_SECRET: usize = 4;

impl Workbench<'_> {
    /// Of all its changes.
    pub fn diff(&self) -> String {
        let mut text = String::new();
        let secrets =
            Vec::from_iter(self.secret_values.iter().filter(|value| value.len() >= MIN_SECRET).cloned());
        let _ = self.changes().iter().try_for_each(|change| change.write_diff(&mut text, secrets.clone()));
        text
    }
}

impl FileChange {
    fn write_diff(&self, out: &mut impl fmt::Write, mut hidden: Vec<String>) -> fmt::Result {
        let name = shown(&self.path).into();
        let texts = [self.before.as_deref().unwrap_or_default(), &self.after]
            .map(|bytes| decode(bytes, &name).unwrap_or_default());
        for document in texts.iter().flat_map(|text| yaml::trees(text, &name).unwrap_or_default()) {
            collect_hidden(&document, Sensitivity::Plain, &mut hidden);
        }
        hidden.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let old_name = if self.before.is_some() { format!("a/{name}") } else { "/dev/null".into() };
        writeln!(out, "--- {old_name}\n+++ b/{name}")?;
        let [before, after] = &texts;
        for hunk in TextDiff::from_lines(before, after).unified_diff().context_radius(0).iter_hunks() {
            writeln!(out, "{}", hunk.header())?;
            for change in hunk.iter_changes() {
                let line = change
                    .value()
                    .trim_end_matches(['\r', '\n'])
                    .replace(|letter: char| letter.is_control() && letter != '\t', " ");
                let line = hidden.iter().fold(line, |line, value| line.replace(value, HIDDEN));
                let is_safe = !Sensitivity::Plain.hides(&Json::from(&*line.replace(HIDDEN, "")));
                writeln!(out, "{}{}", change.tag(), if is_safe { &line } else { HIDDEN })?;
            }
        }
        Ok(())
    }
}

/// Each line of each value that is never printed.
fn collect_hidden(value: &Json<'_>, sensitivity: Sensitivity, hidden: &mut Vec<String>) {
    let is_secret = value.text_at(&["kind"]) == Some("Secret") && value.get("metadata").is_some();
    let sensitivity = sensitivity.max(Sensitivity::of_object(is_secret));
    let text = value.spelling().filter(|_| sensitivity.hides(value)).unwrap_or_default();
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && sensitivity.hides(&Json::from(*line)));
    hidden.extend(lines.map(String::from));
    for (key, member) in value.members() {
        collect_hidden(member, sensitivity.of_member(value, key), hidden);
    }
    for (index, entry) in value.entries().iter().enumerate() {
        collect_hidden(entry, sensitivity.of_entry(value.entries(), index), hidden);
    }
}
