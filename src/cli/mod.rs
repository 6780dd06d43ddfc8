//! The command line. Each command has a file; this one chooses among them, and turns errors into exit codes.

mod changes;
mod check;
mod choice;
mod dlq;
mod doctor;
mod erase;
mod expiry;
mod export;
mod import;
mod init;
mod limit;
mod logs;
mod mode;
mod order;
mod order_list;
mod order_show;
mod paging;
mod rebuild;
mod reconcile;
mod recover;
mod replay;
mod report;
mod run;
mod status;
mod stock;
mod stock_history;
mod terminal;
mod when;

use std::{io, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{error::Error, input::jq, settings::Settings};

/// Stops an online shop from overselling: Redis decides, MySQL makes it true.
#[derive(Parser)]
#[command(
    name = "stockd",
    version,
    after_help = "Examples:
  stockd init
  stockd stock set TEA 100
  stockd run

Variables such as STOCKD_MYSQL__URL override the settings file.
Exit codes: 0 success, 1 failure or findings, 2 wrong usage, settings or access."
)]
struct Cli {
    /// The settings file, in TOML
    #[arg(long, global = true, env = "STOCKD_CONFIG", value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create or upgrade the tables, create the topics, and register the pool; safe to repeat
    Init(init::Args),
    /// Run a worker
    Run(run::Args),
    /// Show or change stock
    #[command(subcommand)]
    Stock(stock::Command),
    /// Show or change how many units each customer may have
    #[command(subcommand)]
    Limit(limit::Command),
    /// Show orders
    #[command(subcommand)]
    Order(order::Command),
    /// Add up the ledger
    #[command(subcommand)]
    Report(report::Command),
    /// Remove a customer's data from their orders
    Erase(erase::Args),
    /// Show how the pool is doing
    Status(status::Args),
    /// Check that the servers are set up safely
    Doctor(doctor::Args),
    /// Show how sample events are understood; needs no servers
    Check(check::Args),
    /// Decide events again, or send results again
    #[command(subcommand)]
    Replay(replay::Command),
    /// Show, export, redrive, acknowledge or purge dead letters
    #[command(subcommand)]
    Dlq(dlq::Command),
    /// Discard Redis's state, and warm it from MySQL
    Rebuild(rebuild::Args),
    /// Compare Redis with MySQL, and the derived tables with the ledger
    Reconcile(reconcile::Args),
    /// After a stop: restore entries from the result topic, and go on
    Recover(recover::Args),
    /// Show or pin where decisions are made
    Mode(mode::Args),
    /// Pause or resume the timer that ends holds
    Expiry(expiry::Args),
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  stockd completions bash > /etc/bash_completion.d/stockd")]
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == jq::ARGUMENT) {
        return jq::serve();
    }
    let Err(error) = execute(Cli::parse()) else { return ExitCode::SUCCESS };
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        // Whoever read the output has seen enough.
        return ExitCode::SUCCESS;
    }
    if !error.is::<terminal::Explained>() {
        logs::last_words(&terminal::printable(format_args!("{error:#}")));
    }
    match error.downcast_ref() {
        Some(Error::Setup(_) | Error::Denied(..) | Error::Uninitialised(..)) => ExitCode::from(2),
        _ => ExitCode::FAILURE,
    }
}

fn execute(Cli { config, command }: Cli) -> anyhow::Result<()> {
    if let Command::Completions { shell } = command {
        return completions(shell);
    }
    let variables =
        std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    let settings = Settings::load(config.as_deref(), variables)?;
    logs::start(&settings.log);

    let runtime = tokio::runtime::Runtime::new()?;
    let done = runtime.block_on(dispatch(command, &settings));
    // A call to a broker that is away may still be waiting for its timeout.
    runtime.shutdown_background();
    done
}

async fn dispatch(command: Command, settings: &Settings) -> anyhow::Result<()> {
    match command {
        Command::Init(args) => init::run(args, settings).await,
        Command::Run(args) => run::run(args, settings).await,
        Command::Stock(command) => stock::run(command, settings).await,
        Command::Limit(command) => limit::run(command, settings).await,
        Command::Order(command) => order::run(command, settings).await,
        Command::Report(command) => report::run(command, settings).await,
        Command::Erase(args) => erase::run(args, settings).await,
        Command::Status(args) => status::run(args, settings).await,
        Command::Doctor(args) => doctor::run(args, settings).await,
        Command::Check(args) => check::run(args, settings).await,
        Command::Replay(command) => replay::run(command, settings).await,
        Command::Dlq(command) => dlq::run(command, settings).await,
        Command::Rebuild(args) => rebuild::run(args, settings).await,
        Command::Reconcile(args) => reconcile::run(args, settings).await,
        Command::Recover(args) => recover::run(args, settings).await,
        Command::Mode(args) => mode::run(args, settings).await,
        Command::Expiry(args) => expiry::run(args, settings).await,
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stockd", &mut script);
    Ok(io::Write::write_all(&mut io::stdout(), &script)?)
}
