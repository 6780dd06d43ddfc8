//! Checks the fields of an order event and builds its action.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::{
    frame,
    picker::Found,
    shape::Unwrapped,
    value::{Value, optional, required},
};
use crate::{
    domain::{Action, Cart, Code, EventType, HashSet, Id, Invalid, Item, Line, Payment, Step},
    settings::{
        MAX_HOLD, Settings,
        input::{Field, Mapping},
    },
};

const MAX_LINES: usize = 2000;
const MAX_ITEM_BYTES: usize = 128 * 1024;

pub struct OrderReader {
    hold: Duration,
    /// In lower case.
    timeout_reasons: Vec<String>,
    untracked: HashSet<Id>,
    skip_lines_without_sku: bool,
    /// What messages call each field: its name, and where it was looked for if that is not obvious.
    labels: BTreeMap<Field, String>,
}

impl OrderReader {
    pub fn new(settings: &Settings, mapping: &Mapping) -> Result<Self, String> {
        let untracked = settings.input.untracked_skus.iter().map(|sku| {
            sku.parse().map_err(|problem| format!("setting input.untracked_skus: the SKU {sku:?} {problem}"))
        });
        let labels = mapping.fields.iter().map(|(&field, places)| {
            let places = places.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
            let is_obvious = places.is_empty() || places == format!("/{field}");
            (field, if is_obvious { field.to_string() } else { format!("{field} ({places})") })
        });
        Ok(Self {
            hold: settings.holds.duration,
            timeout_reasons: settings.holds.timeout_reasons.iter().map(|reason| reason.trim().to_lowercase()).collect(),
            untracked: untracked.collect::<Result<_, _>>()?,
            skip_lines_without_sku: mapping.skip_lines_without_sku,
            labels: labels.collect(),
        })
    }

    pub fn id(&self, event: &Unwrapped<'_>) -> Result<Id, Invalid> {
        self.required(&event.found, Field::OrderId, Value::id)
    }

    pub fn read(&self, kind: EventType, event: &Unwrapped<'_>) -> Result<Action, Invalid> {
        let id = self.id(event)?;
        let step = match kind {
            EventType::Created => self.created(event),
            EventType::Paid => self.paid(&event.found),
            EventType::Cancelled => self.cancelled(&event.found),
        };
        match step {
            Ok(step) => Ok(Action::Order(id, step)),
            Err(invalid) => Err(invalid.of_order(Some(id))),
        }
    }

    fn created(&self, event: &Unwrapped<'_>) -> Result<Step, Invalid> {
        let found = &event.found;
        let cart = Cart {
            lines: self.lines(event)?,
            customer_id: self.optional(found, Field::CustomerId, Value::id)?,
            metadata: self.optional(found, Field::Metadata, Value::opaque)?,
        };
        let seconds = self.optional(found, Field::HoldSeconds, |value| value.whole(1..=MAX_HOLD.as_secs() as i64))?;
        let hold = seconds.map_or(self.hold, |seconds| Duration::from_secs(seconds as u64));
        Ok(Step::Created { cart, hold, since: None })
    }

    fn paid(&self, found: &Found<'_>) -> Result<Step, Invalid> {
        Ok(Step::Paid(Payment {
            id: self.optional(found, Field::PaymentId, Value::id)?,
            details: self.optional(found, Field::Payment, Value::opaque)?,
        }))
    }

    fn cancelled(&self, found: &Found<'_>) -> Result<Step, Invalid> {
        let reason = self.optional(found, Field::Reason, Value::text)?;
        let restock = self.optional(found, Field::Restock, Value::flag)?.unwrap_or(true);
        let is_timeout = reason.is_some_and(|reason| self.timeout_reasons.contains(&reason.trim().to_lowercase()));
        Ok(if is_timeout { Step::Timeout } else { Step::Cancelled { restock } })
    }

    fn lines(&self, event: &Unwrapped<'_>) -> Result<Vec<Line>, Invalid> {
        let lines = match event.found.get(Field::Items) {
            Some(Value::Json(json)) if json == event.json => self.only_line(event)?,
            Some(items) => self.listed_lines(event, items)?,
            None => self.only_line(event)?,
        };
        let bytes: usize =
            lines.iter().map(|Line { item, .. }| item.sku.as_str().len() + item.location.as_str().len()).sum();
        if bytes > MAX_ITEM_BYTES {
            let problem = format_args!("has {bytes} bytes of SKUs and locations, and the limit is {MAX_ITEM_BYTES}");
            return Err(self.about_items(Code::TooLarge, problem));
        }
        Line::sum(lines).map_err(|item| {
            let problem =
                format_args!("has a total quantity of {item} that is over the limit of {}", Line::MAX_QUANTITY);
            self.about_items(Code::InvalidField, problem)
        })
    }

    /// The line of an order that has no list, but a SKU and a quantity of its own.
    fn only_line(&self, event: &Unwrapped<'_>) -> Result<Vec<Line>, Invalid> {
        let found = event.line(event.json)?;
        if found.get(Field::Sku).is_none() {
            let problem = format_args!("is missing, and the order has no {} of its own", self.labels[&Field::Sku]);
            return Err(self.about_items(Code::InvalidField, problem));
        }
        Ok(self.line(&found)?.into_iter().collect())
    }

    fn listed_lines<'a>(&self, event: &Unwrapped<'a>, items: Value<'a>) -> Result<Vec<Line>, Invalid> {
        let json = items.list().map_err(|problem| problem.about(&self.labels[&Field::Items]))?;
        let listed: Vec<&RawValue> = serde_json::from_str(json).map_err(frame::malformed)?;
        if listed.is_empty() {
            return Err(self.about_items(Code::InvalidField, "is empty"));
        }
        if listed.len() > MAX_LINES {
            let problem = format_args!("has {} lines, and the limit is {MAX_LINES}", listed.len());
            return Err(self.about_items(Code::TooLarge, problem));
        }
        let mut lines = Vec::with_capacity(listed.len());
        for (index, json) in listed.into_iter().enumerate() {
            let json = Value::Json(json.get()).object().map_err(|wrong| wrong.about(format_args!("items[{index}]")))?;
            let line = self.line(&event.line(json)?);
            lines.extend(line.map_err(|wrong| Invalid::field(format_args!("items[{index}].{}", wrong.message)))?);
        }
        Ok(lines)
    }

    /// `None` for a line that stock is not kept for. Its other fields may then be anything.
    fn line(&self, found: &Found<'_>) -> Result<Option<Line>, Invalid> {
        let is_blank = |value: Value<'_>| value.text().is_ok_and(|text| text.trim().is_empty());
        if self.skip_lines_without_sku && found.get(Field::Sku).is_none_or(is_blank) {
            return Ok(None);
        }
        let sku = self.required(found, Field::Sku, Value::id)?;
        if self.untracked.contains(&sku) {
            return Ok(None);
        }
        let location = self.optional(found, Field::Location, Value::id)?.unwrap_or(Id::DEFAULT_LOCATION);
        let units = self.required(found, Field::Quantity, |value| value.whole(1..=Line::MAX_QUANTITY))?;
        Ok(Some(Line::new(Item { sku, location }, units)))
    }

    fn about_items(&self, code: Code, problem: impl Display) -> Invalid {
        Invalid::new(code, problem).about(&self.labels[&Field::Items])
    }

    fn required<'a, T>(
        &self,
        found: &Found<'a>,
        field: Field,
        read: impl FnOnce(Value<'a>) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        required(found.get(field), read).map_err(|problem| problem.about(&self.labels[&field]))
    }

    fn optional<'a, T>(
        &self,
        found: &Found<'a>,
        field: Field,
        read: impl FnOnce(Value<'a>) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Invalid> {
        optional(found.get(field), read).map_err(|problem| problem.about(&self.labels[&field]))
    }
}

/// A field of an event as it was understood. The value is raw, so that an opaque object keeps its digits.
pub type NativeField = (&'static str, Box<RawValue>);

pub fn field(name: &'static str, value: impl Serialize) -> NativeField {
    (name, serde_json::value::to_raw_value(&value).expect("what was decoded is JSON"))
}

/// A step's own fields, under the names of the native shape.
pub fn native_fields(step: &Step) -> Vec<NativeField> {
    let line = |line: &Line| json!({"sku": line.item.sku, "location": line.item.location, "quantity": line.quantity});
    match step {
        Step::Created { cart, hold, .. } => vec![
            field("items", Vec::from_iter(cart.lines.iter().map(line))),
            field("hold_seconds", hold.as_secs()),
            field("customer_id", &cart.customer_id),
            field("metadata", &cart.metadata),
        ],
        Step::Paid(paid) => vec![field("payment_id", &paid.id), field("payment", &paid.details)],
        Step::Cancelled { restock } => vec![field("timeout", false), field("restock", restock)],
        Step::Timeout | Step::Expire(_) => vec![field("timeout", true)],
    }
}
