//! The Flux sources that an owner takes its files from.

use super::{ManagingApplier, Session, Stored};
use crate::declared::{MAX_SOURCES, paths};
use crate::json::Json;
use crate::kubernetes::ObjectRef;

impl ManagingApplier {
    /// The Flux source that the owner takes its files from, then the one that that does, as far as they can be read.
    pub async fn sources(&self, session: Session<'_>) -> Vec<Stored> {
        let (Some(kind), Some(owner)) = (&self.applier.owner, &self.owner) else { return Vec::new() };
        let name = |from: &Stored, source_kind: &str, name: &str, namespace: Option<&str>| {
            let (group, _) =
                kind.source_kinds.iter().find(|(_, kinds)| kinds.iter().any(|known| known == source_kind))?;
            let namespace = namespace.or(from.name.namespace.as_deref())?;
            Some(ObjectRef { group, version: "", kind: source_kind, namespace, name }.to_name(true))
        };
        let referred = |from: &Stored, reference: &Json<'_>| {
            let text = |key| reference.text_at(&[key]);
            name(from, text("kind")?, text("name")?, text("namespace"))
        };
        let own_chart = paths::text(&owner.tree, &kind.helm_chart).and_then(|chart| {
            chart
                .split_once('/')
                .and_then(|(namespace, chart)| name(owner, "HelmChart", chart, Some(namespace)))
        });
        let mut next =
            paths::first(&owner.tree, &kind.source_ref).and_then(|reference| referred(owner, reference));
        let mut sources = Vec::new();
        if let Some(chart) = own_chart.filter(|chart| next.as_ref() != Some(chart)) {
            sources.extend(session.find(&chart).await.ok().flatten());
        }
        while let Some(name) = next.take().filter(|_| sources.len() < MAX_SOURCES)
            && let Ok(Some(source)) = session.find(&name).await
        {
            next = source.tree.at(&["spec", "sourceRef"]).and_then(|reference| referred(&source, reference));
            sources.push(source);
        }
        sources
    }
}
