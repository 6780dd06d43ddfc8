//! `stockd order list`: orders by their current status, newest first.

use anyhow::Result;
use serde::Serialize;

use super::{
    choice::one_of,
    paging::Paging,
    terminal::{self, Table, or_dash},
    when::Period,
};
use crate::{
    domain::{Id, Status},
    mysql::{Flag, OrderFilter, OrderSummary},
    ops::Pool,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd order list
  stockd order list --status awaiting_order
  stockd order list --customer C7 --from 30d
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
    /// Only this customer's orders
    #[arg(long, value_name = "ID")]
    customer: Option<Id>,
    #[command(flatten)]
    paging: Paging,
    /// Print the page as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "By when an order last changed")]
    period: Period,
}

#[derive(Serialize)]
struct Page {
    orders: Vec<OrderSummary>,
    /// What to give `--before`, if there are more.
    next: Option<u64>,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let ((from, before), paging) = (args.period.times()?, &args.paging);
    let flags = [args.unshipped.then_some(Flag::Unshipped), args.excess.then_some(Flag::Excess)];
    let flags = flags.into_iter().flatten().collect();
    let filter = OrderFilter { status: args.status, flags, customer: args.customer, from, before };
    let pool = Pool::open(settings).await?;
    let mut orders = pool.reports().orders_before(paging.before(), &filter, paging.wanted()).await?;
    let next = paging.cut(&mut orders, |order| order.seq);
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
        None if orders.is_empty() && filter.customer.is_some() => {
            eprintln!("No orders match. A customer's id must be exactly as their orders have it.");
        }
        None if orders.is_empty() => eprintln!("No orders match."),
        None => {}
    }
    Ok(())
}
