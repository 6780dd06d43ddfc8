//! A replay's tally, for people.

use anyhow::Result;

use crate::{
    cli::terminal::{Table, or_dash, say},
    ops::replay::{Example, Tally},
};

pub fn print(tally: &Tally) -> Result<()> {
    if tally.total() == 0 {
        return say!("There are no such events.");
    }
    let mut examples = Table::new(&["example", "source", "event", "detail"]);
    for Example { outcome, source, event, detail } in &tally.examples {
        examples.row(&[outcome, source, &or_dash(event.as_ref()), &or_dash(detail.as_ref())]);
    }
    examples.print()?;
    say!("")?;

    let mut counts = Table::new(&["outcome", ">events", "detail"]);
    tally.results.iter().for_each(|(result, count)| counts.row(&[&"new", count, result]));
    for group in tally.causes.groups() {
        counts.row(&[&"invalid", &group.count, &format!("{}: {}", group.code, group.message)]);
    }
    counts.print()?;
    if !tally.results.is_empty() || tally.invalid > 0 {
        say!("")?;
    }
    print_summary(tally)
}

fn print_summary(tally: &Tally) -> Result<()> {
    let Tally { new, repeat, invalid, withheld, skipped, dead_letters_closed: closed, .. } = tally;
    let counts = format!("{new} new, {repeat} repeated, {invalid} invalid, {withheld} withheld, {skipped} skipped");
    if tally.executed {
        say!("Done: {counts}. Dead letters closed: {closed}.")?;
    } else {
        say!("Preview: {counts}. Dead letters to close: {closed}.")?;
        say!("Nothing was changed; add --execute to do it.")?;
    }
    if tally.executed && *new > 0 {
        say!("The new results are in the ledger, and a running worker publishes them.")?;
    }
    if *withheld > 0 {
        say!("A stock.set with no expected_on_hand would bring back units sold since. --allow-stock-set applies it.")?;
        say!("The same goes for a stock.counted with no as_of, and the units shipped since.")?;
    }
    if tally.approximate {
        say!("These counts are approximate: there were too many new events to judge each by all those before it.")?;
    }
    Ok(())
}
