//! What the incident commands ask of an object's applier, as the user who runs them: which owner it has, and which
//! that has in turn, and a reconciliation.

mod managing;
mod reconcile;
mod sources;

use anyhow::{Context, anyhow};
use serde_json::Value;

use crate::cluster::{Api, ApiError};
use crate::config::Config;
use crate::json::{Json, Object};
use crate::kubernetes::{Catalog, ObjectName};
use crate::text::one_line;
pub use managing::{MAX_OWNERS, ManagingApplier};
pub use reconcile::{Reconciler, is_synced};

/// A cluster, and what we know of its kinds and appliers.
#[derive(Clone, Copy)]
pub struct Session<'s> {
    pub api: &'s Api,
    pub catalog: &'s Catalog,
    pub config: &'s Config,
}

/// An object as it was read, with its status.
#[derive(Clone)]
pub struct Stored {
    pub name: ObjectName,
    pub tree: Json<'static>,
    text: String,
}

impl Stored {
    /// With its managed fields.
    pub fn object(&self) -> Object<'_> {
        Object::parse(&self.text).unwrap_or_default()
    }
}

impl Session<'_> {
    pub fn path(&self, object: &ObjectName) -> anyhow::Result<String> {
        Api::path_of(object, self.catalog).with_context(|| format!("the cluster no longer serves {object}"))
    }

    /// `None` if there is no such object.
    pub async fn find(&self, object: &ObjectName) -> anyhow::Result<Option<Stored>> {
        let text = self.api.find_text(&self.path(object)?).await;
        let Some(text) = text.map_err(|error| failure("read", object, &error))? else { return Ok(None) };
        let tree = Json::parse(&text).ok().with_context(|| format!("{object} is too large or too deep"))?;
        Ok(Some(Stored { name: object.clone(), tree: tree.to_static(), text }))
    }

    pub async fn read(&self, object: &ObjectName) -> anyhow::Result<Stored> {
        self.find(object).await?.with_context(|| format!("there is no {object}"))
    }

    /// Returns the object as it then is. `verb` says what for, should it fail.
    pub async fn patch(
        &self,
        verb: &str,
        object: &ObjectName,
        patch: &Value,
        is_dry_run: bool,
    ) -> anyhow::Result<String> {
        let patched = self.api.merge(&self.path(object)?, patch, is_dry_run).await;
        patched.map_err(|error| failure(verb, object, &error))
    }

    /// Writes the patch that `decide` makes of the object, unless that has changed meanwhile.
    pub async fn update<T>(
        &self,
        verb: &str,
        target: &ObjectName,
        is_dry_run: bool,
        decide: impl Fn(&Stored) -> anyhow::Result<(Option<Value>, T)>,
    ) -> anyhow::Result<T> {
        // An owner's controller writes its status all the time.
        const ATTEMPTS: usize = 8;
        for _ in 0..ATTEMPTS {
            let stored = self.read(target).await?;
            let (mut patch, outcome) = match decide(&stored)? {
                (Some(patch), outcome) => (patch, outcome),
                (None, outcome) => return Ok(outcome),
            };
            patch["metadata"]["resourceVersion"] =
                stored.tree.text_at(&["metadata", "resourceVersion"]).into();
            match self.api.merge(&self.path(target)?, &patch, is_dry_run).await {
                Ok(_) => return Ok(outcome),
                Err(error) if error.code == Some(409) => {}
                Err(error) => return Err(failure(verb, target, &error)),
            }
        }
        anyhow::bail!("cannot {verb} {target}: it keeps changing; try again")
    }
}

/// On one line, and without the API server's preamble to a webhook's words.
fn failure(verb: &str, object: &ObjectName, error: &ApiError) -> anyhow::Error {
    let message = error.to_string();
    let why = message.split_once("denied the request: ").map_or(message.as_str(), |(_, why)| why);
    anyhow!("cannot {verb} {object}: {}", one_line(why.lines().next().unwrap_or_default()))
}
