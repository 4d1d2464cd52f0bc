//! The command line.

mod adopt;
mod break_glass;
mod check;
mod completions;
mod connect;
mod dev_cert;
mod diff;
mod diff_cluster;
mod diff_owners;
mod diff_releases;
mod diff_report;
mod diff_text;
mod diff_unmanaged;
mod lint;
mod narrowing;
mod progress;
mod serve;
mod target;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

/// Annotates or rejects drift from git, as a Kubernetes admission webhook.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Args>),
    /// Compare git with a cluster, or with objects in a file. Exits 0 in sync, 1 on drift, 2 on error
    Diff(diff::Args),
    /// Open one object to hand edits for a while, close it, or list what is open
    BreakGlass(break_glass::Args),
    /// Take a hand edit into git: write it into a checkout, or print it as a patch
    Adopt(adopt::Args),
    /// Check the ignore rules against what git declares. Exits 0 clean, 1 with findings, 2 on error
    Lint(lint::Args),
    /// Prove with a dry run that the API server calls the webhook. Exits 0 if so, 1 if not, 2 on error
    Check(check::Args),
    /// Write a CA and a certificate for localhost, for development
    DevCert(dev_cert::Args),
    /// Print a shell's completion script
    #[command(alias = "completion")]
    Completions(completions::Args),
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(Clone, Copy)]
enum Exit {
    Clean = 0,
    Findings = 1,
    Error = 2,
}

impl Exit {
    /// Errors come first, so that a partial answer does not pass for a whole one.
    fn of(errors: usize, findings: usize) -> Self {
        match (errors, findings) {
            (0, 0) => Self::Clean,
            (0, _) => Self::Findings,
            _ => Self::Error,
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    // kubectl finds a plugin, and its completer, by these names.
    let program = std::env::args_os().next().unwrap_or_default();
    let outcome = match Path::new(&program).file_stem().and_then(|name| name.to_str()) {
        Some("kubectl_complete-driftgate") => {
            let words: Vec<String> =
                std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into()).collect();
            print(&completions::for_kubectl(&words)).map(|()| Exit::Clean).map_err(Into::into)
        }
        Some("kubectl-driftgate") => {
            let matches = Cli::command().bin_name("kubectl driftgate").get_matches();
            execute(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command)
        }
        _ => execute(Cli::parse().command),
    };
    let exit = outcome.unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> anyhow::Result<Exit> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(crate::STACK_SIZE)
        .enable_all()
        .build()?;
    let work = || async {
        match command {
            Command::Serve(args) => tokio::spawn(serve::run(*args)).await?,
            Command::Diff(args) => diff::run(args).await,
            Command::BreakGlass(args) => break_glass::run(args).await,
            Command::Adopt(args) => adopt::run(args).await,
            Command::Completions(args) => completions::run(&args),
            Command::Lint(args) => lint::run(args).await,
            Command::Check(args) => check::run(args).await,
            Command::DevCert(args) => dev_cert::run(&args),
        }
    };
    // The runtime's threads have the stack for the deepest tree that we take, and the main thread may not.
    let exit =
        runtime.block_on(runtime.spawn_blocking(|| tokio::runtime::Handle::current().block_on(work())))?;
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    exit
}

fn complain(error: impl std::fmt::Display) {
    remark(format_args!("error: {error}"));
}

/// For the reader, and not for whatever standard output is piped to.
fn remark(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Colours reach only a terminal. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> std::io::Result<()> {
    let written = anstream::stdout().lock().write_all(text.as_bytes());
    written.or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;
    use regex_lite::Regex;

    /// Each command's own section must have exactly its flags, so that another command's does not stand in.
    #[test]
    fn the_reference_names_every_flag() {
        let (reference, flag) = (include_str!("../../docs/cli.md"), Regex::new("`--([a-z-]+)").unwrap());
        for command in super::Cli::command().get_subcommands() {
            let heading = format!("{}\n", command.get_name());
            let section = reference.split("\n## ").find(|section| section.starts_with(&heading));
            let named =
                flag.captures_iter(section.unwrap_or_default()).map(|found| found.extract::<1>().1[0]);
            let real = command.get_arguments().filter_map(|argument| argument.get_long());
            assert_eq!(BTreeSet::from_iter(named), BTreeSet::from_iter(real), "docs/cli.md on {heading}");
        }
    }
}
