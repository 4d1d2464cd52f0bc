//! Says where an applied object comes from, and how to apply it again.

use super::Applied;
use crate::declared::{AppliedFrom, OwnerPresence, Provenance, release};
use crate::text::shell_word;

impl Applied<'_> {
    pub fn provenance(&self) -> Provenance {
        let locations = self.owner.map(|owner| owner.locations(self.owners)).unwrap_or_default();
        let release = self.describe_release();
        let (source, owner) = self.titles().unzip();
        let revision = match &release {
            Some(release) if self.owner.is_none() => release.revision.map(|number| number.to_string()),
            _ => locations.iter().find_map(|location| location.revision.clone()),
        };
        let behind = self.owner.and_then(|owner| owner.behind(self.owners));
        Provenance {
            source: source.unwrap_or_else(|| self.applier.name.clone()),
            revision: revision.unwrap_or_default(),
            place: None,
            applied: Some(AppliedFrom {
                applier: self.applier.name.clone(),
                owner,
                locations,
                release,
                restore: self.restore_command(),
                behind: behind.or_else(|| self.release?.unsettled.clone()),
                owner_presence: self.owner_presence(),
                is_from_git: self.applier.owner.is_some(),
            }),
        }
    }

    /// The owner, or else the Helm release: as `Kind/namespace/name`, and in words.
    fn titles(&self) -> Option<(String, String)> {
        let owner = self.owner_name().filter(|_| !self.is_plain_release());
        let Some(parts @ [kind, ..]) = owner else {
            let (name, namespace) = self.release_name?;
            return Some((
                format!("{}/{namespace}/{name}", release::KIND),
                format!("Helm release {namespace}/{name}"),
            ));
        };
        let path = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
        let words =
            kind.map_or_else(|| format!("{} {path}", self.applier.name), |_| path.replacen('/', " ", 1));
        Some((path, words))
    }

    fn owner_presence(&self) -> OwnerPresence {
        match self.owner {
            None if self.is_owner_unread() => OwnerPresence::Unread,
            None if self.named.is_some() && self.applier.owner.is_some() => OwnerPresence::Elsewhere,
            Some(owner) if !self.owners.is_local(owner) => OwnerPresence::Elsewhere,
            Some(owner) if owner.is_source_unread(self.owners) => OwnerPresence::SourceUnread,
            _ => OwnerPresence::Known,
        }
    }

    fn restore_command(&self) -> Option<String> {
        let [_, namespace, name] = self.owner_name()?;
        let qualified = namespace.into_iter().chain(name).collect::<Vec<_>>().join("/");
        let words = self.applier.restore.as_ref()?.split(' ').map(|word| match word {
            "{name}" => name.map(shell_word),
            "{namespace}" => namespace.map(shell_word),
            "{namespace/name}" => Some(shell_word(&qualified)),
            _ => Some(word.into()),
        });
        Some(words.collect::<Option<Vec<_>>>()?.join(" "))
    }
}
