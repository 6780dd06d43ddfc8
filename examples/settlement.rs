//! A settlement consumer that books each confirmation and each refund exactly once.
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
) COLLATE utf8mb4_0900_bin";

const BOOK: &str =
    "INSERT INTO bookings (pool, order_id, type, payment) VALUES (?, ?, ?, ?) ON DUPLICATE KEY UPDATE pool = pool";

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
    sqlx::query(CREATE_BOOKS).execute(&mut books).await?;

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
        let result: StockResult = serde_json::from_slice(message.payload().unwrap_or_default())?;
        if matches!(result.kind.as_str(), "stock.confirmed" | "stock.refund_due") {
            let payment = result.payment.as_deref().map(RawValue::get);
            let booking = sqlx::query(BOOK).bind(result.pool).bind(result.order_id).bind(result.kind).bind(payment);
            booking.execute(&mut books).await?;
        }
        if let Err(cause) = consumer.store_offset_from_message(&message) {
            eprintln!("the partition's next owner will read offset {} again: {cause}", message.offset());
        }
    }
}
