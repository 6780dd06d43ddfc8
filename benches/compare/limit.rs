//! The most that any design with a ledger in MySQL could do: batched inserts, with nothing else to do.

use std::time::Instant;

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};

use crate::Plan;
use crate::backlog::CATALOGUE;
use crate::report::{LIMIT, Report, Table, median, whole};
use crate::support::block_on;
use crate::support::pool::Pool;
use crate::workload::{Event, Step, basket, customer, payment};

const ROWS_PER_COMMIT: usize = 2_000;

const CREATE_TABLE: &str = "
    DROP TABLE IF EXISTS ledger;
    CREATE TABLE ledger (
        pool_id INT NOT NULL,
        seq BIGINT NOT NULL,
        order_id VARCHAR(128) NOT NULL,
        version INT NOT NULL,
        status VARCHAR(16) NOT NULL,
        customer_id VARCHAR(128),
        payment_id VARCHAR(128),
        items MEDIUMTEXT NOT NULL,
        decided_at BIGINT NOT NULL,
        source_topic VARCHAR(249),
        source_partition INT,
        source_offset BIGINT,
        PRIMARY KEY (pool_id, seq),
        UNIQUE KEY (pool_id, order_id, version)
    ) COLLATE utf8mb4_0900_bin";

pub fn section(plan: &Plan, report: &mut Report) {
    let pool = Pool::new("limit");
    pool.database.create().unwrap();
    let rows: Vec<_> = CATALOGUE.events(0, plan.events(200_000)).into_iter().enumerate().map(row).collect();
    let rows_per_second = |rows: &[String], connections| {
        pool.database.rows(CREATE_TABLE);
        let rate = block_on(insert(&pool.database.url, rows, connections));
        assert_eq!(pool.database.rows("SELECT COUNT(*) n FROM ledger")[0]["n"], rows.len());
        rate
    };
    let best =
        [1, 2, 4].into_iter().max_by_key(|&count| rows_per_second(&rows[..rows.len() / 2], count) as u64).unwrap();
    let rate = median(&plan.repeat(|| rows_per_second(&rows, best)), |&rate| rate);

    let mut table = Table::new(["rows a second", "rows a commit", "connections"]);
    table.row([rate, ROWS_PER_COMMIT as f64, best as f64].map(whole));
    report.write("limit", "MySQL's limit: bare batched inserts, with one unique index", &table);
    report.rate(LIMIT, CATALOGUE, rate);
}

fn row((seq, Event { order, step }): (usize, Event)) -> String {
    let (version, status, payment_id, deltas) = match step {
        Step::Paid => (2, "confirmed", format!("'{}'", payment(order)), "-1,1"),
        _ => (1, "reserved", "NULL".into(), "1,0"),
    };
    let items = basket(order).map(|sku| format!(r#"["{sku}","default",1,{deltas}]"#)).join(",");
    let (customer, now) = (customer(order), crate::support::now());
    format!("(1,{seq},'{order}',{version},'{status}','{customer}',{payment_id},'[{items}]',{now},'orders',0,{seq})")
}

async fn insert(url: &str, rows: &[String], connections: usize) -> f64 {
    let statements: Vec<_> =
        rows.chunks(ROWS_PER_COMMIT).map(|batch| format!("INSERT INTO ledger VALUES {}", batch.join(","))).collect();
    let open = join_all((0..connections).map(|_| MySqlConnection::connect(url))).await;
    let started = Instant::now();
    let statements = &statements;
    let writers = open.into_iter().enumerate().map(|(index, connection)| async move {
        let mut connection = connection.unwrap();
        for statement in statements.iter().skip(index).step_by(connections) {
            sqlx::raw_sql(AssertSqlSafe(statement.as_str())).execute(&mut connection).await.unwrap();
        }
    });
    join_all(writers).await;
    rows.len() as f64 / started.elapsed().as_secs_f64()
}
