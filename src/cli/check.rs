//! `driftgate check`, which `helm test` runs.

use anyhow::Context;

use super::connect::ClusterArgs;
use super::{Exit, print};
use crate::controllers::{Check, CheckError, WebhookNames};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace that driftgate runs in [default: the pod's or kubeconfig's]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    #[command(flatten)]
    webhooks: WebhookArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
pub struct WebhookArgs {
    /// The MutatingWebhookConfiguration that guards writes
    #[arg(long, value_name = "NAME")]
    mutating_webhook: Option<String>,
    /// The ValidatingWebhookConfiguration that guards writes
    #[arg(long, value_name = "NAME")]
    validating_webhook: Option<String>,
    /// The ValidatingWebhookConfiguration by which to check that the API server calls driftgate
    #[arg(long, value_name = "NAME", requires = "validating_webhook")]
    check_webhook: Option<String>,
}

impl From<WebhookArgs> for WebhookNames {
    fn from(args: WebhookArgs) -> Self {
        Self {
            mutating: args.mutating_webhook,
            validating: args.validating_webhook,
            check: args.check_webhook,
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let api = args.cluster.connect().await?;
    let namespace = args.namespace.unwrap_or_else(|| api.default_namespace().into());
    let check = Check::new(api, namespace, &args.webhooks.into()).context("--check-webhook is required")?;
    let (verdict, exit) = match check.run_patiently().await {
        Ok(()) => ("the API server calls driftgate".into(), Exit::Clean),
        Err(error @ CheckError::Unknown(_)) => return Err(error.into()),
        Err(error) => (error.to_string(), Exit::Findings),
    };
    print(&format!("{verdict}\n"))?;
    Ok(exit)
}
