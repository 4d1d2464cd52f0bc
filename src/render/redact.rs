//! Redacts the errors of kustomize and helm. Both print the values that they choke on, quoted
//! or bare, and any may be a Secret's. So only file names, lines and known phrases are passed on.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::text::shorten;

const PLACES: &[&str] = &[
    r"(?<file>[\w./-]*[\w-]\.(?:ya?ml|json|tpl|txt|env|lock))\b(?::\d+){0,2}",
    r"\bline \d+",
    // A template's expression, unless it holds a literal.
    r"at <(?: ?[.$a-zA-Z][.$\w]*)+>",
    // kustomize's name for an object.
    r"\b[A-Z]\w+\.v\w+\.(?:\[noGrp\]|[a-z0-9.-]+)/[\w.:-]+(?:\[noNs\])?",
];

const YAML_CAUSES: &[&str] = &[
    "(?:mapping values|mapping keys|block sequence entries) are not allowed in this context",
    "(?:did|could) not find expected (?:key|node content|alphabetic or numeric character|'.'(?: or '.'| indicator)?)",
    "found (?:character that cannot start any token|unexpected end of stream|unknown escape character|a tab character)",
    "control characters are not allowed|invalid (?:leading |trailing )?UTF-8|invalid utf8 bytes",
    r"unknown anchor|invalid map key|mapping key|already defined|cannot decode !!\w+|as a !!\w+",
    "cannot unmarshal (?:string|number|bool|array|object)|excessive aliasing|exceeded max depth",
];

const HELM_CAUSES: &[&str] = &[
    r"nil pointer|can't evaluate field|range can't iterate|wrong (?:type for value|number of args)|error calling \w+",
    r"not defined|undefined variable|missing value for \w+|unexpected EOF|unclosed action|no template",
    "(?:YAML )?parse error|execution error|nested reference name|failed parsing --set",
    r"invalid release name|invalid kube version|chart requires kubeVersion|chart\.metadata\.\w+|library charts are not installable",
    "missing in charts/ directory|out of sync with the dependencies file|no repository definition",
    "not a valid chart repository|can't get a valid version|could not (?:download|find)|larger than the maximum",
];

const KUSTOMIZE_CAUSES: &[&str] = &[
    r#"invalid Kustomization|(?:json: )unknown field "[a-zA-Z]+"|is empty|unable to find one of|cycle detected"#,
    r"missing (?:metadata\.name|kind|Resource metadata)|already registered id|no such file or directory",
    "invalid literal source|illegally repeats the key|behavior must be merge or replace|cannot merge or replace",
    r"trouble configuring builtin \w+|unable to parse SM or JSON patch|no matches for Id|is not in or below",
    r"wrong node kind: expected \w+Node but got \w+Node|\w+ operation does not apply|testing value|is out of bounds",
    "nothing selected by|multiple matches for|unable to find field|is missing for replacement source",
    "no repo specified|external plugins disabled",
];

const SYSTEM_CAUSES: &[&str] = &[
    "connection refused|no such host|i/o timeout|certificate signed by unknown authority|[Cc]ould not resolve host",
    "status code [45][0-9]{2}|basic credential not found|no chart version found|no chart name found|: not found$",
    "401 Unauthorized|403 Forbidden|404 Not Found|transport '[a-z]+' not allowed|couldn't find remote ref",
    r"no space left on device|read-only file system|permission denied|too many levels of symbolic links",
    r"out of memory|^signal: \d+ \(SIG\w+\)|^exit status: \d+",
];

static SAFE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(&[PLACES, YAML_CAUSES, HELM_CAUSES, KUSTOMIZE_CAUSES, SYSTEM_CAUSES].concat().join("|")).ok()
});

/// A value may look like a file's name, so `is_file` must vouch for each. `read_template` gives the text of a chart's file, by helm's name for it.
pub fn redact(
    stderr: &str,
    is_file: impl Fn(&str) -> bool,
    read_template: impl Fn(&str) -> Option<String>,
) -> String {
    let is_warning = |line: &&str| line.starts_with("# Warning") || line.contains("symbolic link in path");
    let lines = stderr.lines().filter(|line| !is_warning(line));
    let mut parts = Vec::new();
    for line in lines {
        let safe = SAFE.iter().flat_map(|safe| safe.captures_iter(line));
        let safe = safe.filter(|found| found.name("file").is_none_or(|file| is_file(file.as_str())));
        let safe = safe.filter_map(|found| Some(found.get(0)?.as_str()));
        for part in safe.chain(literal_message(line, &read_template)) {
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
    }
    parts.push("run it by hand for the whole message, which may quote a Secret");
    shorten(parts.join("; "), 1000)
}

/// The message of a `required` or `fail`, if the template spells it out and so no value is in it.
fn literal_message(line: &str, read_template: impl Fn(&str) -> Option<String>) -> Option<&str> {
    let (place, message) = line.split_once("execution error at (")?.1.split_once("): ")?;
    read_template(place.split(':').next()?)?.contains(&format!("\"{message}\"")).then_some(message)
}
