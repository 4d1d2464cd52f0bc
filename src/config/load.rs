//! Reads the config file, and says where it is wrong.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_path_to_error::{Segment, Track};
use serde_saphyr::Error;

use super::{Additions, BreakGlass, Config, Mode, Period, Scan, SourceConfig, Trusted, or_empty, source};
use crate::MIB;
use crate::file::{decode, read_bytes};
use crate::ignore::{RuleSet, Severity, import::import};
use crate::kubernetes::identities;
use crate::pattern::Pattern;
use crate::problem::{Place, Problem};
use crate::text::near_miss;
use crate::yaml::{self, Node};

const MAX_FILE_SIZE: usize = 4 * MIB;
const POLL_INTERVAL: Period = Period::seconds(30);
const MAX_STALENESS: Period = Period::seconds(900);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    mode: Option<Mode>,
    additions: Option<Additions>,
    trusted: Option<Trusted>,
    ignore_differences: Node,
    #[serde(deserialize_with = "or_empty")]
    ignore_differences_from: Vec<String>,
    poll_interval: Option<Period>,
    max_staleness: Option<Period>,
    break_glass: Option<BreakGlass>,
    scan: Option<Scan>,
    #[serde(deserialize_with = "or_empty")]
    sources: Vec<source::Written>,
}

struct Reader {
    file: Arc<str>,
    folder: PathBuf,
    /// The file as a plain tree, to look lines up in.
    outline: Node,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Problem> {
        let config = Self::load_for_lint(path)?;
        // Running without a rule would reject the very writes that it was meant to let through.
        let broken = config.advice().find(|advice| advice.severity == Severity::Error);
        match broken.map(|advice| advice.place.problem(format_args!("{}; {}", advice.message, advice.mend))) {
            Some(problem) => Err(problem),
            None => Ok(config),
        }
    }

    /// Accepts rules that cannot run, leaving them in [`Config::advice`].
    pub fn load_for_lint(path: &Path) -> Result<Self, Problem> {
        let file: Arc<str> = path.to_string_lossy().into();
        let absolute = std::path::absolute(path).map_err(|error| Place::new(&file, 0).problem(error))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        let mut reader = Reader { file: file.clone(), folder, outline: Node::default(), files: Vec::new() };
        let text = reader.read(path, &file)?;
        reader.outline = yaml::document(&text, &file)?;
        let written = reader.deserialize(&text)?;
        reader.config(written)
    }

    /// Whether any file that this was read from now holds something else.
    pub fn is_outdated(&self) -> bool {
        let current = |path: &Path| read_bytes(path, &"".into(), MAX_FILE_SIZE).ok();
        self.files.iter().any(|(path, bytes)| current(path).as_ref() != Some(bytes))
    }
}

impl Reader {
    fn read(&mut self, path: &Path, name: &Arc<str>) -> Result<String, Problem> {
        let bytes = read_bytes(path, name, MAX_FILE_SIZE)?;
        let text = decode(&bytes, name);
        self.files.push((path.into(), bytes));
        text
    }

    fn deserialize(&self, text: &str) -> Result<Written, Problem> {
        let mut track = Track::new();
        let result = serde_saphyr::with_deserializer_from_str_with_options(
            text,
            yaml::options(text),
            |deserializer| {
                Written::deserialize(serde_path_to_error::Deserializer::new(deserializer, &mut track))
            },
        );
        result.map_err(|error| {
            let path = track.path();
            let mut line = 0;
            path.iter().try_fold(&self.outline, |node, segment| {
                let child = match segment {
                    Segment::Seq { index } => node.entries().get(*index),
                    Segment::Map { key } => node.get(key),
                    _ => None,
                };
                child.inspect(|child| line = child.line)
            });
            let is_syntax = line == 0 || matches!(error, Error::DuplicateMappingKey { .. });
            let place = Place::new(&self.file, if is_syntax { yaml::line_of(&error) } else { line });
            let key = path.to_string();
            let key = key.trim_end_matches(['.', '?']);
            place.problem(format_args!(
                "{key}{}{}",
                if key.is_empty() { "" } else { ": " },
                complaint(&error)
            ))
        })
    }

    fn config(mut self, written: Written) -> Result<Config, Problem> {
        if written.sources.is_empty() {
            let line = self.outline.get("sources").map_or(0, |node| node.line);
            return Err(Place::new(&self.file, line).problem("sources: at least one source is needed"));
        }
        let rules =
            self.rules(&written.ignore_differences, &written.ignore_differences_from, "ignoreDifferences")?;
        let mut sources: Vec<Arc<SourceConfig>> = Vec::new();
        for (index, source) in written.sources.iter().enumerate() {
            let origin = match sources.iter().any(|other| other.name == source.name) {
                true => Err(("name", "another source has this name")),
                false => source.origin(&self.folder),
            };
            let origin = origin.map_err(|objection| self.source_problem(index, objection))?;
            let key = format!("sources[{}].ignoreDifferences", source.name);
            sources.push(Arc::new(SourceConfig {
                name: source.name.clone(),
                mode: source.mode.or(written.mode).unwrap_or_default(),
                rules: self.rules(&source.ignore_differences, &source.ignore_differences_from, &key)?,
                poll_interval: source.poll_interval.or(written.poll_interval).unwrap_or(POLL_INTERVAL).0,
                max_staleness: source.max_staleness.or(written.max_staleness).unwrap_or(MAX_STALENESS).0,
                origin,
            }));
        }
        let mut trusted = written.trusted.unwrap_or_default();
        trusted.users.extend(identities::trusted_users().map(Pattern::Exact));
        trusted.groups.extend(identities::TRUSTED_GROUPS.iter().map(|group| Pattern::Exact((*group).into())));
        Ok(Config {
            additions: written.additions.unwrap_or_default(),
            trusted,
            rules,
            break_glass: written.break_glass.unwrap_or_default(),
            scan: written.scan.unwrap_or_default(),
            sources,
            files: self.files,
        })
    }

    fn source_problem(&self, index: usize, (key, why): source::Objection) -> Problem {
        let node = self.outline.list_at(&["sources"]).get(index).and_then(|source| source.get(key));
        let place = Place::new(&self.file, node.map_or(0, |node| node.line));
        place.problem(format_args!("sources[{index}].{key}: {why}"))
    }

    fn rules(&mut self, inline: &Node, imports: &[String], key: &str) -> Result<RuleSet, Problem> {
        let mut set = RuleSet::from_config(inline, &self.file, key)?;
        for name in imports {
            let (path, name) = (self.folder.join(name), Arc::from(name.as_str()));
            set.append(import(&self.read(&path, &name)?, &name)?);
        }
        Ok(set)
    }
}

fn complaint(error: &Error) -> String {
    let unknown = |what: &str, word: &str, known: &[&str]| match near_miss(word, known.iter().copied()) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{word}`; expected one of {}", known.join(", ")),
    };
    match error.original_error() {
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::DuplicateMappingKey { key, .. } => {
            format!("the key `{}` is given twice", key.as_deref().unwrap_or_default())
        }
        Error::MultipleDocuments { .. } => "expected one YAML document".into(),
        Error::Unexpected { expected, .. } => {
            format!(
                "expected {}",
                expected
                    .replace("sequence start", "a list")
                    .replace("mapping start", "a map")
                    .replace("string scalar", "a string")
            )
        }
        _ => yaml::cause_of(error),
    }
}
