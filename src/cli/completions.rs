//! Completion in shells, and in kubectl when this program is its plugin.

use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit, print};

/// What kubectl's last line tells the shell: offer files, or do not.
const WITH_FILES: &str = ":0\n";
const WITHOUT_FILES: &str = ":4\n";

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "driftgate", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Clean)
}

/// The answer of `kubectl_complete-driftgate`. The last of `words` is the one being typed.
pub fn for_kubectl(words: &[String]) -> String {
    let mut root = Cli::command();
    root.build();
    let (typed, before) =
        words.split_last().map_or(("", &[][..]), |(typed, before)| (typed.as_str(), before));
    let command = before.first().and_then(|name| root.find_subcommand(name)).unwrap_or(&root);
    let awaiting = before.last().and_then(|word| {
        command
            .get_arguments()
            .filter(|argument| argument.get_action().takes_values())
            .find(|argument| spellings(argument).contains(word))
    });
    let candidates: Vec<String> = match awaiting {
        Some(flag) if flag.get_value_names().is_some_and(|names| names == ["FILE"]) => {
            return WITH_FILES.into();
        }
        Some(flag) => values(flag).collect(),
        None if typed.starts_with('-') => command.get_arguments().flat_map(spellings).collect(),
        None => {
            let names = command.get_subcommands().map(Command::get_name).map(Into::into);
            names.chain(command.get_positionals().flat_map(values)).collect()
        }
    };
    let lines = candidates
        .iter()
        .filter(|candidate| candidate.starts_with(typed))
        .map(|candidate| format!("{candidate}\n"));
    lines.collect::<String>() + WITHOUT_FILES
}

fn spellings(flag: &clap::Arg) -> Vec<String> {
    let long = flag.get_long().map(|long| format!("--{long}"));
    long.into_iter().chain(flag.get_short().map(|short| format!("-{short}"))).collect()
}

fn values(argument: &clap::Arg) -> impl Iterator<Item = String> {
    argument.get_possible_values().into_iter().map(|value| value.get_name().into())
}
