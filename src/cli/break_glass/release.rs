//! A Helm release is opened by opening each of its objects. The webhook can read those, but perhaps no Secret.

use anyhow::{Context, bail, ensure};

use crate::applier::Session;
use crate::cluster::WantedReleases;
use crate::kubernetes::ObjectName;

/// Those that exist.
pub async fn objects(session: Session<'_>, name: &ObjectName) -> anyhow::Result<Vec<ObjectName>> {
    let (id, api) = (name.id(), session.api);
    let appliers: Vec<_> = session.config.known_appliers().filter(|row| row.uses_helm()).cloned().collect();
    let wanted = WantedReleases {
        namespaces: Some([id.namespace.into()].into()),
        name: Some(id.name.into()),
        counts_hand_revisions: true,
    };
    let owners = api.read_owners(&appliers, session.catalog, name.namespace.as_slice()).await;
    let releases = api.read_releases(&appliers, &owners, &wanted).await;
    let installed_here = || releases.all().find(|release| release.namespace == id.namespace);
    let release = releases.named(id.name, id.namespace).or_else(installed_here).with_context(|| {
        releases
            .problem()
            .map_or_else(|| format!("there is no {name}"), |why| format!("cannot read {name}: {why}"))
    })?;
    if let Some(why) = &release.problem {
        bail!("cannot tell the objects of {name}: {why}");
    }
    let mut existing = Vec::new();
    for id in release.objects() {
        let Some(resource) = session.catalog.get(id.group, id.kind) else { continue };
        let object = id.to_name(resource.namespaced);
        if session.find(&object).await?.is_some() {
            existing.push(object);
        }
    }
    ensure!(!existing.is_empty(), "none of the objects of {name} exists");
    Ok(existing)
}
