//! A settlement consumer that books each confirmation, refund and later change exactly once.
//!
//! Results arrive at least once, so the books have a unique key, and an offset is stored only after its booking.
//!
//! ```sh
//! cargo run --example settlement -- --brokers 127.0.0.1:9092 --books mysql://user@127.0.0.1/books
//! ```

use anyhow::Result;
use clap::Parser;
use rdkafka::{
    ClientConfig, Message,
    consumer::{Consumer, StreamConsumer},
    error::KafkaError,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{Connection, MySqlConnection};

const CREATE_BOOKS: &str = "CREATE TABLE IF NOT EXISTS bookings (
    pool VARCHAR(64) NOT NULL,
    order_id VARCHAR(128) NOT NULL,
    type VARCHAR(32) NOT NULL,
    payment TEXT,
    PRIMARY KEY (pool, order_id, type)
) COLLATE utf8mb4_0900_bin;
CREATE TABLE IF NOT EXISTS adjustments (
    pool VARCHAR(64) NOT NULL,
    order_id VARCHAR(128) NOT NULL,
    version INT UNSIGNED NOT NULL,
    type VARCHAR(32) NOT NULL,
    status VARCHAR(32) NOT NULL, -- in any but confirmed, it moves money only if the order is confirmed later
    revision BIGINT,
    operation MEDIUMTEXT,
    PRIMARY KEY (pool, order_id, version)
) COLLATE utf8mb4_0900_bin";

const BOOK: &str =
    "INSERT INTO bookings (pool, order_id, type, payment) VALUES (?, ?, ?, ?) ON DUPLICATE KEY UPDATE pool = pool";

const ADJUST: &str = "INSERT INTO adjustments (pool, order_id, type, version, status, revision, operation) \
    VALUES (?, ?, ?, ?, ?, ?, ?) ON DUPLICATE KEY UPDATE pool = pool";

#[derive(Parser)]
pub struct Args {
    #[arg(long, env = "STOCKD_KAFKA__BROKERS")]
    pub brokers: String,
    #[arg(long, default_value = "stock-results")]
    pub topic: String,
    #[arg(long, default_value = "settlement")]
    pub group: String,
    /// The URL of the MySQL database that holds the books
    #[arg(long)]
    pub books: String,
}

/// The fields that settlement needs. Others are ignored, as are types that it does not know.
#[derive(Deserialize)]
struct StockResult {
    #[serde(rename = "type")]
    kind: String,
    pool: String,
    order_id: Option<String>,
    version: Option<u32>,
    status: Option<String>,
    /// Which of upstream's carts the order has.
    revision: Option<i64>,
    operation: Option<Box<RawValue>>,
    /// Raw, so that an amount never passes through a float.
    payment: Option<Box<RawValue>>,
}

#[tokio::main]
async fn main() -> Result<()> {
    settle(&Args::parse()).await
}

/// Runs until it is stopped or MySQL fails. Either is safe at any moment.
pub async fn settle(args: &Args) -> Result<()> {
    let mut books = MySqlConnection::connect(&args.books).await?;
    sqlx::raw_sql(CREATE_BOOKS).execute(&mut books).await?;

    let consumer: StreamConsumer = ClientConfig::new()
        .set("bootstrap.servers", &args.brokers)
        .set("group.id", &args.group)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.offset.store", "false")
        .set("auto.commit.interval.ms", "500")
        .create()?;
    consumer.subscribe(&[&args.topic])?;

    loop {
        let message = match consumer.recv().await {
            Err(KafkaError::MessageConsumption(cause)) => {
                eprintln!("waiting for Kafka: {cause}");
                continue;
            }
            received => received?,
        };
        book(&serde_json::from_slice(message.payload().unwrap_or_default())?, &mut books).await?;
        if let Err(cause) = consumer.store_offset_from_message(&message) {
            eprintln!("the partition's next owner will read offset {} again: {cause}", message.offset());
        }
    }
}

async fn book(result: &StockResult, books: &mut MySqlConnection) -> Result<()> {
    let keyed = |statement| sqlx::query(statement).bind(&result.pool).bind(&result.order_id).bind(&result.kind);
    let booking = match (result.kind.as_str(), result.status.as_deref()) {
        ("stock.confirmed" | "stock.refund_due", _) => keyed(BOOK).bind(result.payment.as_deref().map(RawValue::get)),
        // The refund has returned all the money that was left.
        (_, Some("refund_due")) => return Ok(()),
        // An amendment before the sale is in the cart that the payment buys.
        ("stock.amended", Some("confirmed")) | ("stock.reduced", _) => keyed(ADJUST)
            .bind(result.version)
            .bind(&result.status)
            .bind(result.revision)
            .bind(result.operation.as_deref().map(RawValue::get)),
        _ => return Ok(()),
    };
    booking.execute(books).await?;
    Ok(())
}
