//! The server's long-running tasks, by name, so that none can end unnoticed.

use std::collections::HashMap;

use tokio::task::{Id, JoinSet};

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<()>,
    names: HashMap<Id, &'static str>,
}

#[derive(Debug, thiserror::Error)]
#[error("the task for {task} {}", if *.panicked { "panicked" } else { "ended" })]
pub struct Ended {
    pub task: &'static str,
    panicked: bool,
}

impl Tasks {
    pub fn spawn(&mut self, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name);
    }

    pub async fn next_end(&mut self) -> Ended {
        let (id, panicked) = match self.running.join_next_with_id().await {
            Some(Ok((id, ()))) => (id, false),
            Some(Err(error)) => (error.id(), error.is_panic()),
            None => std::future::pending().await,
        };
        Ended { task: self.names.remove(&id).unwrap_or_default(), panicked }
    }

    pub async fn shut_down(&mut self) {
        self.running.shutdown().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_reported_with_the_name_of_its_task() {
        let mut tasks = Tasks::default();
        tasks.spawn("waiting", std::future::pending());
        tasks.spawn("scanning", async { panic!("a bug") });
        assert_eq!(tasks.next_end().await.to_string(), "the task for scanning panicked");
    }
}
