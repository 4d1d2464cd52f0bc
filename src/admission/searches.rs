//! What the cluster has lately said about which namespaces hold a guarded object.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::cluster::{Api, ApiError};
use crate::declared::baseline::World;

/// The apply of a folder asks the same many times over. Git comes to a namespace more often than it leaves one.
const REMEMBERED_YES: Duration = Duration::from_secs(30);
const REMEMBERED_NO: Duration = Duration::from_secs(2);

/// Each answer, with when it expires. One search runs at a time, so that a flood of reviews is not one of lists too.
#[derive(Default)]
pub struct Searches(Mutex<HashMap<String, (bool, Instant)>>);

impl Searches {
    pub async fn finds_guarded(
        &self,
        api: &Api,
        world: World<'_>,
        namespace: &str,
    ) -> Result<bool, ApiError> {
        let mut answers = self.0.lock().await;
        let now = Instant::now();
        answers.retain(|_, (_, expires)| *expires > now);
        if let Some((is_found, _)) = answers.get(namespace) {
            return Ok(*is_found);
        }
        let is_found = api.finds_guarded(world, namespace).await?;
        let remembered = if is_found { REMEMBERED_YES } else { REMEMBERED_NO };
        answers.insert(namespace.into(), (is_found, Instant::now() + remembered));
        Ok(is_found)
    }
}
