//! Matches input records with what came of them.

use serde_json::{Value, json};

use crate::support::kafka::Record;
use crate::support::pool::Pool;

pub enum Outcome {
    Result(Value),
    DeadLetter(Record),
    Nothing,
}

impl Outcome {
    /// The result's type without `stock.`, the dead letter's code, or `repeat`.
    pub fn word(&self) -> &str {
        match self {
            Self::Result(result) => result["type"].as_str().unwrap().strip_prefix("stock.").unwrap(),
            Self::DeadLetter(letter) => letter.header("stockd.error.code").unwrap(),
            Self::Nothing => "repeat",
        }
    }
}

/// One outcome for each record in the first partition of `topic`.
pub fn outcomes(pool: &Pool, topic: &str) -> Vec<Outcome> {
    let (results, letters) = (pool.results(), pool.dead_letters());
    let outcome = |offset: i64| {
        let source = json!({"topic": topic, "partition": 0, "offset": offset});
        let result = results.iter().find(|result| result["source"] == source);
        let letter = letters.iter().find(|letter| {
            let found = ["topic", "partition", "offset"].map(|name| letter.header(&format!("stockd.error.{name}")));
            found == [topic, "0", &offset.to_string()].map(Some)
        });
        match (result, letter) {
            (Some(result), None) => Outcome::Result(result.clone()),
            (None, Some(letter)) => Outcome::DeadLetter(letter.clone()),
            (None, None) => Outcome::Nothing,
            (Some(_), Some(_)) => panic!("{source} gave both a result and a dead letter"),
        }
    };
    (0..pool.kafka.end_offsets(topic)[0]).map(outcome).collect()
}

pub fn words(pool: &Pool, topic: &str) -> Vec<String> {
    outcomes(pool, topic).iter().map(|outcome| outcome.word().to_owned()).collect()
}

/// The published results of one type, such as `stock.reserved`.
pub fn results_of_type(pool: &Pool, kind: &str) -> Vec<Value> {
    pool.results().into_iter().filter(|result| result["type"] == kind).collect()
}
