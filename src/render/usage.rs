//! What a chart's templates ask of the world beside their values: the clock, and the cluster's APIs.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;

use super::Cluster;
use super::chart::walk;
use crate::MIB;
use crate::hash::hash;
use crate::kubernetes::{Catalog, join_api_version};

/// helm refuses a chart that unpacks to more.
const MAX_UNPACKED: u64 = 100 * MIB as u64;
const MAX_ARCHIVE_DEPTH: usize = 4;

#[derive(Debug, Default)]
pub struct Usage {
    pub reads_clock: bool,
    /// The APIs that templates ask about by name.
    named_apis: BTreeSet<String>,
    /// A template computes a name, or hands the capabilities on.
    asks_any_api: bool,
}

impl Usage {
    /// `values` count too, because a chart may run them as templates.
    pub fn of<'v>(charts: &[impl AsRef<Path>], values: impl Iterator<Item = &'v [u8]>) -> Self {
        let mut usage = Self::default();
        values.for_each(|text| usage.scan(text));
        let entries = charts.iter().flat_map(|chart| walk(chart.as_ref())).flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let read = std::fs::File::open(entry.path())
                .and_then(|mut file| usage.scan_file(entry.path(), &mut file, 0));
            if read.is_err() {
                (usage.reads_clock, usage.asks_any_api) = (true, true);
            }
        }
        usage
    }

    /// Differs between two clusters only if the chart could tell them apart.
    pub fn view_of(&self, cluster: &Cluster) -> Option<u64> {
        let catalog = cluster.catalog()?;
        let asks_none = !self.asks_any_api && self.named_apis.is_empty();
        let mut served = if asks_none { BTreeSet::new() } else { api_versions(catalog) };
        served.retain(|api| self.asks_any_api || self.named_apis.contains(api));
        Some(hash((&catalog.server_version, served)))
    }

    fn scan_file(&mut self, path: &Path, file: &mut dyn Read, depth: usize) -> io::Result<()> {
        if path.extension().is_none_or(|extension| extension != "tgz") {
            let mut text = Vec::new();
            file.take(MAX_UNPACKED).read_to_end(&mut text)?;
            self.scan(&text);
            return Ok(());
        }
        if depth == MAX_ARCHIVE_DEPTH {
            return Err(io::ErrorKind::InvalidData.into());
        }
        for entry in tar::Archive::new(GzDecoder::new(file).take(MAX_UNPACKED)).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            self.scan_file(&path, &mut entry, depth + 1)?;
        }
        Ok(())
    }

    fn scan(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        let actions = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
        for action in actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*")) {
            let mut words =
                action.split(|character: char| character.is_whitespace() || "()|".contains(character));
            self.reads_clock |= words.any(|word| word == "now");
            let uses = action.split(".Capabilities").skip(1);
            for rest in
                uses.filter(|rest| !rest.starts_with(".KubeVersion") && !rest.starts_with(".HelmVersion"))
            {
                let argument = rest.strip_prefix(".APIVersions.Has").map(str::trim_start);
                match argument.and_then(|argument| argument.strip_prefix('"')?.split_once('"')) {
                    Some((name, _)) => drop(self.named_apis.insert(name.into())),
                    None => self.asks_any_api = true,
                }
            }
            // As in `index . "Capabilities"`.
            self.asks_any_api |= action.contains("\"Capabilities\"");
        }
    }
}

/// The API versions and kinds that a chart may ask about.
pub fn api_versions(catalog: &Catalog) -> BTreeSet<String> {
    let served = catalog.resources.values().flat_map(|resource| {
        resource.versions.iter().flat_map(|version| {
            let api_version = join_api_version(&resource.group, &version.name);
            [format!("{api_version}/{}", resource.kind), api_version]
        })
    });
    served.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_is_spelled_out_narrows_what_a_chart_depends_on() {
        for (template, named, asks_any) in [
            ("Capabilities in prose {{ .Values.a }}", &[][..], false),
            ("{{ .Capabilities.KubeVersion.Minor }} {{/* .Capabilities */}}", &[], false),
            (r#"{{ if and ($.Capabilities.APIVersions.Has "a.io/v1") .Values.a }}"#, &["a.io/v1"], false),
            ("{{ .Capabilities.APIVersions.Has .Values.api }}", &[], true),
            (r#"{{ "a.io/v1" | .Capabilities.APIVersions.Has }}"#, &[], true),
            ("{{ range .Capabilities.APIVersions }}", &[], true),
            ("{{ $all := .Capabilities }}", &[], true),
            (r#"{{ index . "Capabilities" }}"#, &[], true),
        ] {
            let mut usage = Usage::default();
            usage.scan(template.as_bytes());
            assert_eq!(Vec::from_iter(&usage.named_apis), named, "{template}");
            assert_eq!(usage.asks_any_api, asks_any, "{template}");
        }
    }
}
