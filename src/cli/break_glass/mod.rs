//! Opens one object, or one Helm release, to hand edits for a while. It writes as the caller, so the webhook decides who may.

mod close;
mod list;
mod managing_applier;
mod open;
mod pausing;
mod release;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

use super::connect::ClusterArgs;
use super::target::{Target, check_namespace};
use super::{Exit, Output};
use crate::cluster::{Api, ApiError, Discovery};
use crate::config::{Config, Period};
use crate::declared::release::is_release;
use crate::kubernetes::{Catalog, ObjectName};
use crate::sync::read_config;
use crate::text::one_line;
use crate::verdict::break_glass::{MAX_REASON, USUAL_LENGTH};

#[derive(clap::Args)]
pub struct Args {
    /// The object, as kubectl takes it, or release/NAME for a Helm release [default: list what is open]
    #[arg(value_name = "KIND/NAME")]
    object: Option<String>,
    /// Why; it is recorded with each edit
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long it stays open [default: 30m]
    #[arg(long = "for", value_name = "DURATION")]
    length: Option<String>,
    /// Also keep Argo CD or Flux from reverting an edit
    #[arg(long)]
    pause: bool,
    /// Close it, and undo what --pause did
    #[arg(long)]
    close: bool,
    /// The object's namespace [default: the context's; for the list, all]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// The config file, for appliers of your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The form of the list
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// A cluster, and what we know of its kinds and appliers.
struct Session {
    api: Api,
    catalog: Catalog,
    config: Config,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let opens = args.reason.is_some() || args.length.is_some() || args.pause;
    ensure!(!(opens && args.close), "--close takes no --reason, --for or --pause");
    let Some(object) = &args.object else {
        ensure!(!opens && !args.close, "name the object, such as deploy/web");
        check_namespace(args.namespace.as_deref())?;
        return list::run(&Session::start(&args).await?, args.namespace.as_deref(), args.output).await;
    };
    let target = Target::parse(object, args.namespace.clone())?;
    let opening = (!args.close).then(|| opening(&args)).transpose()?;
    let session = Session::start(&args).await?;
    let object = target.resolve(&session.api).await?;
    let parts =
        if is_release(&object) { release::objects(&session, &object).await? } else { vec![object.clone()] };
    match opening {
        Some(opening) => open::run(&session, &object, &parts, &opening).await,
        None => close::run(&session, &object, &parts).await,
    }
}

fn opening(args: &Args) -> anyhow::Result<open::Opening> {
    let reason = match args.reason.as_deref().map(str::trim) {
        None | Some("") => bail!("say why with --reason TEXT, or close it with --close"),
        Some(reason) if reason.len() > MAX_REASON => {
            bail!("--reason is longer than the limit of {MAX_REASON} bytes")
        }
        Some(reason) => one_line(reason).into_owned(),
    };
    let length = args.length.as_deref().map(str::parse::<Period>).transpose();
    let length = length.map_err(|why| anyhow!("--for: {why}"))?.map_or(USUAL_LENGTH, |period| period.0);
    ensure!(length >= Duration::from_secs(1), "--for must be at least 1s");
    Ok(open::Opening { reason, length, pauses: args.pause })
}

impl Session {
    async fn start(args: &Args) -> anyhow::Result<Self> {
        let (config, api) = (read_config(args.config.as_deref())?, args.cluster.connect().await?);
        let catalog = Discovery::new(api.clone()).catalog(&|_, _| false).await?;
        Ok(Self { api, catalog, config })
    }

    fn path(&self, object: &ObjectName) -> anyhow::Result<String> {
        Api::path_of(object, &self.catalog).with_context(|| format!("the cluster no longer serves {object}"))
    }

    /// `None` if there is no such object.
    async fn read(&self, object: &ObjectName) -> anyhow::Result<Option<String>> {
        self.api.find_text(&self.path(object)?).await.map_err(|error| failure("read", object, &error))
    }

    /// Returns the object as it then is. `verb` says what for, should it fail.
    async fn patch(
        &self,
        verb: &str,
        object: &ObjectName,
        patch: &Value,
        is_dry_run: bool,
    ) -> anyhow::Result<String> {
        self.api
            .merge(&self.path(object)?, patch, is_dry_run)
            .await
            .map_err(|error| failure(verb, object, &error))
    }
}

/// On one line, and without the API server's preamble to a webhook's words.
fn failure(verb: &str, object: &ObjectName, error: &ApiError) -> anyhow::Error {
    let message = error.to_string();
    let why = message.split_once("denied the request: ").map_or(message.as_str(), |(_, why)| why);
    anyhow!("cannot {verb} {object}: {}", one_line(why.lines().next().unwrap_or_default()))
}
