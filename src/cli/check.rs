//! `stockd check`: how sample events are understood, with no servers.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::value::RawValue;

use super::terminal::{self, printable, say};
use crate::{
    domain::{Action, Header, Invalid, Record},
    input::{Decoder, NativeField, field, native_fields},
    ops::replay::open_text,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd check events.jsonl
  stockd check order.json --topic order-created
  stockd check webhook.json --header X-Shopify-Topic=orders/create")]
pub struct Args {
    /// JSON Lines, one JSON document, or a list of events; - is standard input
    file: PathBuf,
    /// Read the events as if from this topic; without it, each names its own type
    #[arg(long)]
    topic: Option<String>,
    /// Give every event this Kafka header; may be repeated
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<Header>,
    /// Give every event this Kafka key
    #[arg(long)]
    key: Option<String>,
    /// Print one JSON object for each event
    #[arg(long)]
    json: bool,
}

fn header(text: &str) -> Result<Header, &'static str> {
    let (name, value) = text.split_once(['=', ':']).ok_or("write it as NAME=VALUE")?;
    Ok(Header { name: name.trim().into(), value: Some(value.trim().into()) })
}

pub fn run(args: Args, settings: &Settings) -> Result<()> {
    let decoder = Decoder::new(settings)?;
    args.topic.iter().try_for_each(|topic| settings.topics.require_input(topic))?;
    let mut text = Vec::new();
    let read = open_text(&args.file).and_then(|mut file| file.read_to_end(&mut text));
    read.with_context(|| format!("cannot read {}", args.file.display()))?;
    let samples = samples(&text);
    ensure!(!samples.is_empty(), "{} holds no events", args.file.display());

    let (mut line, mut counted, mut invalid) = (1, 0, 0);
    for sample in &samples {
        let start = sample.as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].iter().filter(|byte| **byte == b'\n').count();
        counted = start;
        let decoded = args.decode(&decoder, sample);
        invalid += usize::from(decoded.is_err());
        let reading = Reading::of(line, &decoded);
        terminal::show(args.json, &reading, || say!("{reading}"))?;
    }
    if !args.json {
        eprintln!("{} read, {invalid} invalid", samples.len());
    }
    terminal::succeed_if(invalid == 0)
}

impl Args {
    fn decode(&self, decoder: &Decoder, sample: &[u8]) -> Result<Option<Action>, Invalid> {
        if self.topic.is_none() && self.headers.is_empty() && self.key.is_none() {
            return decoder.decode_line(sample);
        }
        // No topic has an empty name, so the decoder takes that for a mixed one.
        let record = Record::as_if_from(self.topic.as_deref().unwrap_or_default(), sample);
        decoder.decode(&Record {
            key: self.key.clone().map(String::into_bytes),
            headers: self.headers.clone(),
            ..record
        })
    }
}

/// The events in a file, each a slice of it.
fn samples(text: &[u8]) -> Vec<&[u8]> {
    let documents = serde_json::from_slice::<Vec<&RawValue>>(text)
        .or_else(|_| serde_json::Deserializer::from_slice(text).into_iter().collect());
    if let Ok(documents) = documents {
        return documents.into_iter().map(|document| document.get().as_bytes()).collect();
    }
    let lines: Vec<&[u8]> =
        text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect();
    // A broken document, or a record with Confluent's prefix, is one event however many lines it has.
    if matches!(lines.first(), Some([b'{' | b'['] | [0, ..])) { vec![text] } else { lines }
}

/// What one sample means, under the names of the native shape.
struct Reading {
    line: usize,
    outcome: &'static str,
    fields: Vec<NativeField>,
}

impl Reading {
    fn of(line: usize, decoded: &Result<Option<Action>, Invalid>) -> Self {
        let (outcome, fields) = match decoded {
            Ok(None) => ("skipped", Vec::new()),
            Ok(Some(action)) => ("valid", native_fields(action)),
            Err(Invalid { code, message, order_id }) => {
                let code = field("code", code.to_string());
                ("invalid", vec![code, field("message", message), field("order_id", order_id)])
            }
        };
        Self { line, outcome, fields }
    }
}

impl Serialize for Reading {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let start = [field("line", self.line), field("outcome", self.outcome)];
        serializer.collect_map(start.iter().chain(&self.fields).map(|(name, value)| (name, value)))
    }
}

impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.outcome)?;
        for (name, value) in self.fields.iter().filter(|(_, value)| value.get() != "null") {
            let text = serde_json::from_str::<String>(value.get());
            write!(f, "\n  {name:<16} {}", printable(text.as_deref().unwrap_or(value.get())))?;
        }
        Ok(())
    }
}
