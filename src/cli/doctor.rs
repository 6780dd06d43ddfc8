//! `stockd doctor`: whether the servers are set up safely.

use anyhow::Result;

use super::terminal::{self, Table, say};
use crate::{
    ops::doctor::{self, Check, Verdict},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Changes nothing, and works before `stockd init`. Exits 1 on any warning or error.\n\n\
    Examples:\n  stockd doctor\n  stockd doctor --json | jq '.[] | select(.verdict == \"error\")'")]
pub struct Args {
    /// Print the checks as a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let checks = {
        let _spinner = terminal::progress("examining", None);
        doctor::examine(settings).await?
    };
    terminal::show(args.json, &checks, || print(&checks))?;
    terminal::succeed_if(checks.iter().all(|check| check.verdict == Verdict::Ok))
}

fn print(checks: &[Check]) -> Result<()> {
    let mut table = Table::new(&["server", "check", "verdict", "found"]);
    for Check { server, name, verdict, found, fix } in checks {
        table.row(&[server, name, verdict, found]);
        if let Some(fix) = fix {
            table.row(&[&"", &"", &"", &format!("fix: {fix}")]);
        }
    }
    table.print()?;
    let count = |verdict| checks.iter().filter(|check| check.verdict == verdict).count();
    say!("\nerrors: {}, warnings: {}", count(Verdict::Error), count(Verdict::Warning))
}
