//! `stockd order list`: orders by their current status, newest first.

use anyhow::Result;
use serde::Serialize;

use super::{
    choice::one_of,
    terminal::{self, Table, or_dash},
};
use crate::{
    domain::Status,
    mysql::{Flag, OrderFilter, OrderSummary},
    ops::Pool,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd order list
  stockd order list --status awaiting_order
  stockd order list --unshipped --status accepted
  stockd order list --status refund_due --limit 1000 --before 52110 --json")]
pub struct Args {
    /// Only orders that have this status now
    #[arg(long, value_parser = one_of::<Status>())]
    status: Option<Status>,
    /// Only sold orders with units still to ship, of those sold while shipping.tracked was on
    #[arg(long)]
    unshipped: bool,
    /// Only orders that have shipped units that they did not order
    #[arg(long)]
    excess: bool,
    /// The most orders on a page
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
    /// Show the page that follows this seq
    #[arg(long, value_name = "SEQ")]
    before: Option<u64>,
    /// Print the page as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Page {
    orders: Vec<OrderSummary>,
    /// What to give `--before`, if there are more.
    next: Option<u64>,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let limit = usize::from(args.limit);
    let flags = [args.unshipped.then_some(Flag::Unshipped), args.excess.then_some(Flag::Excess)];
    let filter = OrderFilter { status: args.status, flags: flags.into_iter().flatten().collect() };
    let mut orders = pool.reports().orders_before(args.before.unwrap_or(u64::MAX), &filter, limit + 1).await?;
    let next = (orders.len() > limit).then(|| orders[limit - 1].seq);
    orders.truncate(limit);
    if args.json {
        return terminal::json(&Page { orders, next });
    }

    // A sold order has no deadline, so that column is free.
    let last = if args.unshipped { "sold" } else { "expires" };
    let mut table = Table::new(&[">seq", "order", "status", "reason", "customer", "decided", last]);
    for order in &orders {
        let (reason, customer) = (or_dash(order.reason.as_ref()), or_dash(order.customer_id.as_ref()));
        let time = or_dash(if args.unshipped { order.unshipped_since } else { order.expires_at });
        table.row(&[&order.seq, &order.order_id, &order.status, &reason, &customer, &order.decided_at, &time]);
    }
    table.print()?;
    match next {
        Some(seq) => eprintln!("For the next page, add --before {seq}"),
        None if orders.is_empty() && args.unshipped && !settings.shipping.tracked => {
            eprintln!(
                "No orders match. Only those sold while shipping.tracked is on count as unshipped, and it is off."
            );
        }
        None if orders.is_empty() => eprintln!("No orders match."),
        None => {}
    }
    Ok(())
}
