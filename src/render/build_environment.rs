//! The `$ARGOCD_APP_*` variables that Argo CD puts into a chart's parameters and value file names.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::config::SourceConfig;

static VARIABLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\$|\$ARGOCD_APP_(\w+)|\$\{ARGOCD_APP_(\w+)\}").ok());

/// What only Argo CD knows, such as the commit that it synced, is made up of `filler`.
pub fn expand(text: &str, source: &SourceConfig, filler: char) -> String {
    let Some(variable) = VARIABLE.as_ref().filter(|_| text.contains("ARGOCD_APP_")) else {
        return text.into();
    };
    let (origin, unknown) = (&source.origin, |length| filler.to_string().repeat(length));
    let value = |found: &Captures<'_>| match found.get(1).or(found.get(2)).map(|name| name.as_str()) {
        None => "$".into(),
        Some("NAME") => source.application().into(),
        Some("NAMESPACE") => origin.namespace.clone(),
        Some("SOURCE_PATH") if origin.remote.is_some() && origin.chart.is_none() && origin.path != *"" => {
            origin.path.to_string_lossy().into()
        }
        Some("REVISION") => unknown(40),
        Some("REVISION_SHORT") => unknown(7),
        Some(_) => unknown(8),
    };
    variable.replace_all(text, value).into()
}

/// `None` if `text` holds a variable that only Argo CD knows.
pub fn expand_known(text: &str, source: &SourceConfig) -> Option<String> {
    Some(expand(text, source, 'a')).filter(|one| *one == expand(text, source, 'b'))
}
