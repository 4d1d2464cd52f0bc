//! Opens one object, or one Helm release, to hand edits for a while. It writes as the caller, so the webhook decides who may.

mod close;
mod list;
mod open;
mod pause_plan;
mod pausing;
mod record_update;
mod release;
mod revert_warning;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};

use super::connect::ClusterArgs;
use super::target::{Target, check_namespace};
use super::{Exit, Output, remark};
use crate::applier::Session;
use crate::cluster::Discovery;
use crate::config::Period;
use crate::declared::release::is_release;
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
    /// Close it, undo what --pause did, and have the applier reconcile
    #[arg(long)]
    close: bool,
    /// How long --close waits for the applier
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: String,
    /// The object's namespace [default: the context's; for the list, all]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// The config file, for listed sources or appliers of your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The form of the list
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let opens = args.reason.is_some() || args.length.is_some() || args.pause;
    ensure!(!(opens && args.close), "--close takes no --reason, --for or --pause");
    ensure!(args.object.is_some() || !(opens || args.close), "name the object, such as deploy/web");
    check_namespace(args.namespace.as_deref())?;
    let target =
        args.object.as_ref().map(|object| Target::parse(object, args.namespace.clone())).transpose()?;
    let opening = (target.is_some() && !args.close).then(|| opening(&args)).transpose()?;
    let timeout = duration("--timeout", &args.timeout)?;
    let (config, api) = (read_config(args.config.as_deref())?, args.cluster.connect().await?);
    let catalog = Discovery::new(api.clone()).catalog(&|_, _| false).await?;
    let session = Session { api: &api, catalog: &catalog, config: &config };
    let Some(target) = target else {
        return list::run(session, args.namespace.as_deref(), args.output).await;
    };
    let object = target.resolve(&api).await?;
    let parts =
        if is_release(&object) { release::objects(session, &object).await? } else { vec![object.clone()] };
    match opening {
        Some(opening) => open::run(session, &object, &parts, &opening).await,
        None => {
            close::run(session, &object, &parts, &close::Closing { config_file: args.config, timeout }).await
        }
    }
}

fn duration(flag: &str, text: &str) -> anyhow::Result<Duration> {
    Ok(text.parse::<Period>().map_err(|why| anyhow!("{flag}: {why}"))?.0)
}

fn opening(args: &Args) -> anyhow::Result<open::Opening> {
    let reason = match args.reason.as_deref().map(str::trim) {
        None | Some("") => bail!("say why with --reason TEXT, or close it with --close"),
        Some(reason) if reason.len() > MAX_REASON => {
            bail!("--reason is longer than the limit of {MAX_REASON} bytes")
        }
        Some(reason) => one_line(reason).into_owned(),
    };
    let length = args.length.as_deref().map_or(Ok(USUAL_LENGTH), |length| duration("--for", length))?;
    ensure!(length >= Duration::from_secs(1), "--for must be at least 1s");
    Ok(open::Opening { reason, length, pauses: args.pause })
}

fn warn(warning: impl std::fmt::Display) {
    remark(format_args!("warning: {}", one_line(&warning.to_string())));
}
