//! Reads the config file, and says where it is wrong.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_path_to_error::{Segment, Track};
use serde_saphyr::Error;

use super::{
    Additions, BreakGlass, Config, Mode, ModeOverride, Period, Scan, SourceConfig, Trusted, Unmanaged,
    applier, or_empty, source,
};
use crate::hash::digest;
use crate::ignore::{RuleSet, Severity, import::import};
use crate::kubernetes::identities;
use crate::text::Pattern;
use crate::text::decode;
use crate::text::{Place, Problem};
use crate::yaml::{self, Node};

const MAX_MODE_OVERRIDES: usize = 1_000;
const MAX_IGNORE_ENTRIES: usize = 1_000;
const POLL_INTERVAL: Period = Period::seconds(30);
const MAX_STALENESS: Period = Period::seconds(900);

/// Who is followed when there is no config file.
#[derive(Clone, Copy)]
pub enum DefaultAppliers {
    /// Argo CD and Flux. Their accounts are known, so a webhook can tell them from people.
    Controllers,
    /// Helm too, for the commands that only read.
    WithHelm,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    mode: Option<Mode>,
    #[serde(deserialize_with = "or_empty")]
    mode_overrides: Vec<ModeOverride>,
    additions: Option<Additions>,
    trusted: Option<Trusted>,
    ignore_differences: Node,
    #[serde(deserialize_with = "or_empty")]
    ignore_differences_from: Vec<String>,
    poll_interval: Option<Period>,
    max_staleness: Option<Period>,
    break_glass: Option<BreakGlass>,
    scan: Option<Scan>,
    unmanaged: Option<Unmanaged>,
    #[serde(deserialize_with = "or_empty")]
    sources: Vec<source::Written>,
    #[serde(deserialize_with = "or_empty")]
    appliers: Vec<applier::Entry>,
}

/// Gives the bytes at a path. Errors call the file by the name that comes with it.
type ReadFile<'r> = &'r dyn Fn(&Path, &Arc<str>) -> Result<Vec<u8>, Problem>;

struct Reader<'r> {
    file: Arc<str>,
    folder: &'r Path,
    read_file: ReadFile<'r>,
    /// The file as a plain tree, to look lines up in.
    outline: Node,
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Config {
    /// Relative names start from `folder`. Rules that cannot run are left in [`Config::advice`].
    pub fn parse(path: &Path, folder: &Path, read_file: ReadFile<'_>) -> Result<Self, Problem> {
        let file: Arc<str> = path.to_string_lossy().into();
        let mut reader =
            Reader { file: file.clone(), folder, read_file, outline: Node::default(), files: Vec::new() };
        let text = reader.read(path, &file)?;
        reader.outline = yaml::document(&text, &file)?;
        let written = reader.deserialize(&text)?;
        reader.config(written)
    }

    pub fn without_file(appliers: DefaultAppliers) -> Result<Self, Problem> {
        let text = match appliers {
            DefaultAppliers::Controllers => "appliers: [argocd, flux]",
            DefaultAppliers::WithHelm => "appliers: [argocd, flux, helm]",
        };
        let config = Self::parse("the default config".as_ref(), "".as_ref(), &|_, _| Ok(text.into()))?;
        Ok(Self { files: Vec::new(), ..config })
    }

    /// Running without a rule would reject the very writes that it was meant to let through.
    pub fn refusing_broken_rules(self) -> Result<Self, Problem> {
        let broken = self.advice().find(|advice| advice.severity == Severity::Error);
        match broken.map(|advice| advice.place.problem(format_args!("{}; {}", advice.message, advice.mend))) {
            Some(problem) => Err(problem),
            None => Ok(self),
        }
    }
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, name: &Arc<str>) -> Result<String, Problem> {
        let bytes = (self.read_file)(path, name)?;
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
                yaml::cause_of(&error)
            ))
        })
    }

    fn config(mut self, written: Written) -> Result<Config, Problem> {
        if written.sources.is_empty() && written.appliers.is_empty() {
            let line = self.outline.get("sources").map_or(0, |node| node.line);
            return Err(Place::new(&self.file, line)
                .problem("sources: at least one source is needed, or `appliers: [argocd, flux]`"));
        }
        let rules =
            self.rules(&written.ignore_differences, &written.ignore_differences_from, "ignoreDifferences")?;
        let mut sources: Vec<Arc<SourceConfig>> = Vec::new();
        for (index, source) in written.sources.iter().enumerate() {
            let origin = match sources.iter().any(|other| other.name == source.name) {
                true => Err(("name", "another source has this name")),
                false => source.origin(self.folder),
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
        self.check_use_entries()?;
        let appliers = applier::rows_of(written.appliers);
        let appliers_place = Place::new(&self.file, self.outline.get("appliers").map_or(0, |node| node.line));
        trusted.users.extend(appliers.iter().flat_map(|applier| applier.users.clone()));
        trusted.groups.extend(appliers.iter().flat_map(|applier| applier.groups.clone()));
        Ok(Config {
            mode: written.mode.unwrap_or_default(),
            mode_overrides: self.placed(written.mode_overrides)?,
            appliers,
            appliers_place,
            additions: written.additions.unwrap_or_default(),
            trusted,
            rules,
            break_glass: written.break_glass.unwrap_or_default(),
            scan: written.scan.unwrap_or_default(),
            unmanaged: self.checked(written.unmanaged.unwrap_or_default())?,
            sources,
            digest: digest(self.files.iter().map(|(_, bytes)| bytes)),
            files: self.files,
        })
    }

    fn check_use_entries(&self) -> Result<(), Problem> {
        let entries = self.outline.list_at(&["appliers"]).iter().enumerate();
        for (index, entry) in entries.filter(|(_, entry)| entry.text_at(&["use"]).is_some()) {
            if let Some((key, node)) = entry.members().find(|(key, _)| !applier::KEYS_WITH_USE.contains(key))
            {
                return Err(Place::new(&self.file, node.line).problem(format_args!(
                    "appliers[{index}].{key}: `use` takes only `users`, `groups` and `namespaces`"
                )));
            }
        }
        Ok(())
    }

    fn placed(&self, mut entries: Vec<ModeOverride>) -> Result<Vec<ModeOverride>, Problem> {
        for (index, (entry, node)) in
            entries.iter_mut().zip(self.outline.list_at(&["modeOverrides"])).enumerate()
        {
            (entry.id, entry.place) = (format!("modeOverrides[{index}]"), Place::new(&self.file, node.line));
        }
        match entries.get(MAX_MODE_OVERRIDES) {
            Some(entry) => Err(entry
                .place
                .problem(format_args!("modeOverrides: more than {MAX_MODE_OVERRIDES} entries"))),
            None => Ok(entries),
        }
    }

    fn checked(&self, mut unmanaged: Unmanaged) -> Result<Unmanaged, Problem> {
        let nodes = self.outline.list_at(&["unmanaged", "ignore"]);
        for (index, (entry, node)) in unmanaged.ignore.iter_mut().zip(nodes).enumerate() {
            entry.place = Place::new(&self.file, node.line);
            if index == MAX_IGNORE_ENTRIES {
                let why = format_args!("unmanaged.ignore: more than {MAX_IGNORE_ENTRIES} entries");
                return Err(entry.place.problem(why));
            }
            if entry.matches_everything() {
                return Err(entry.place.problem(format_args!(
                    "unmanaged.ignore[{index}]: it matches every object; narrow it, or set `unmanaged.enabled: false`"
                )));
            }
        }
        Ok(unmanaged)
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
