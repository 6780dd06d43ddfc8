//! The same events through a jq program, and as Avro and Protobuf.

use prost::encoding::{bytes, encode_varint, int32, string};
use serde_json::{Value, json};

use crate::Plan;
use crate::backlog::CATALOGUE;
use crate::pairs::Pairs;
use crate::report::{Report, Table};
use crate::shop::{Setup, Shop};
use crate::support::pool::Pool;
use crate::support::servers::registry_url;

const PROGRAM: &str = "{type, order_id, customer_id, payment_id, items: [.items[]? | {sku, quantity}]}";
const AVRO: &str = r#"{"type":"record","name":"Event","fields":[
    {"name":"type","type":["null","string"]},{"name":"order_id","type":["null","string"]},
    {"name":"customer_id","type":["null","string"]},{"name":"payment_id","type":["null","string"]},
    {"name":"items","type":{"type":"array","items":{"type":"record","name":"Line","fields":[
        {"name":"sku","type":"string"},{"name":"quantity","type":"int"}]}}}]}"#;
const PROTOBUF: &str = r#"syntax = "proto3";
    message Event { string type = 1; string order_id = 2; string customer_id = 3; string payment_id = 4;
                    repeated Line items = 5; }
    message Line { string sku = 1; int32 quantity = 2; }"#;
/// In the order of both schemas.
const TEXTS: [&str; 4] = ["type", "order_id", "customer_id", "payment_id"];

/// How the orders come. A format has the id of its schema.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Native,
    Jq,
    Avro(i32),
    Protobuf(i32),
}

pub fn section(plan: &Plan, report: &mut Report) {
    let mut table = Table::new(["input", "native, events a second", "this", "ratio", "spread"]);
    let (avro, protobuf) = (Input::Avro(register("AVRO", AVRO)), Input::Protobuf(register("PROTOBUF", PROTOBUF)));
    for (name, input) in [("jq", Input::Jq), ("Avro", avro), ("Protobuf", protobuf)] {
        let pairs = Pairs::run(plan, |is_native| {
            let setup = if is_native { Setup::USUAL } else { Setup { input, ..Setup::USUAL } };
            Shop::open(CATALOGUE, setup).run(plan.events(200_000)).rates.events
        });
        table.row([name.to_owned()].into_iter().chain(pairs.cells()));
    }
    report.write("input", "Other inputs, on 10,000 SKUs", &table);
}

fn register(kind: &str, schema: &str) -> i32 {
    let request = ureq::post(format!("{}/subjects/bench-{kind}/versions", registry_url()));
    let request = request.config().proxy(None).build().content_type("application/json");
    let mut reply = request.send(json!({"schemaType": kind, "schema": schema}).to_string()).unwrap();
    serde_json::from_reader::<_, Value>(reply.body_mut().as_reader()).unwrap()["id"].as_i64().unwrap() as i32
}

impl Input {
    pub fn configure(self, pool: &mut Pool) {
        let format = match self {
            Self::Native => return,
            Self::Jq => return pool.set("input.jq", PROGRAM),
            Self::Avro(_) => "avro",
            Self::Protobuf(_) => "protobuf",
        };
        pool.set("input.format", format);
        pool.set("input.schema_registry", &registry_url());
    }

    /// A record's value for a native event.
    pub fn value(self, json: String) -> Vec<u8> {
        let (id, encode): (_, fn(&Value, &mut Vec<u8>)) = match self {
            Self::Native | Self::Jq => return json.into_bytes(),
            Self::Avro(id) => (id, avro),
            Self::Protobuf(id) => (id, protobuf),
        };
        let mut value = [&[0][..], &id.to_be_bytes()].concat();
        encode(&serde_json::from_str(&json).unwrap(), &mut value);
        value
    }
}

fn lines(event: &Value) -> Vec<(String, i32)> {
    let line = |line: &Value| (line["sku"].as_str().unwrap().into(), line["quantity"].as_i64().unwrap() as i32);
    event["items"].as_array().into_iter().flatten().map(line).collect()
}

fn avro(event: &Value, out: &mut Vec<u8>) {
    let number = |number: usize, out: &mut Vec<u8>| encode_varint(2 * number as u64, out);
    let text = |text: &str, out: &mut Vec<u8>| {
        number(text.len(), out);
        out.extend(text.bytes());
    };
    for field in TEXTS.map(|name| event[name].as_str()) {
        number(field.is_some().into(), out);
        field.inspect(|field| text(field, out));
    }
    for (sku, quantity) in lines(event) {
        // Each line is a block of one.
        number(1, out);
        text(&sku, out);
        number(quantity as usize, out);
    }
    number(0, out);
}

fn protobuf(event: &Value, out: &mut Vec<u8>) {
    // The schema's first message.
    out.push(0);
    for (tag, name) in (1..).zip(TEXTS) {
        event[name].as_str().inspect(|field| string::encode(tag, &field.to_string(), out));
    }
    for (sku, quantity) in lines(event) {
        let mut line = Vec::new();
        string::encode(1, &sku, &mut line);
        int32::encode(2, &quantity, &mut line);
        bytes::encode(5, &line, out);
    }
}
