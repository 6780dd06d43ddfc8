//! Checks the fields of an order event and builds its action.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use compact_str::CompactString;
use serde_json::value::RawValue;

use super::{
    frame,
    picker::Found,
    shape::Unwrapped,
    value::{Value, optional, required},
};
use crate::{
    domain::{
        Action, Cart, Code, EventType, HashSet, Id, Invalid, Item, Line, Operation, OperationLine, Order, Payment,
        Reduction, Step,
    },
    settings::{
        MAX_HOLD, Settings,
        input::{Field, Mapping},
    },
};

/// Lua's numbers are exact up to this.
const MAX_REVISION: i64 = 1 << 53;
/// A longer reason is cut, not refused: the cancellation matters more than its reason.
const MAX_REASON_BYTES: usize = 500;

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
            EventType::Amended => self.amended(event),
            EventType::Accepted => Ok(Step::Accepted),
            EventType::Paid => self.paid(&event.found),
            EventType::Shipped => self.shipped(event),
            EventType::Reduced => self.reduced(event),
            EventType::Cancelled => self.cancelled(&event.found),
        };
        match step {
            Ok(step) => Ok(Action::Order(id, step)),
            Err(invalid) => Err(invalid.of_order(Some(id))),
        }
    }

    fn created(&self, event: &Unwrapped<'_>) -> Result<Step, Invalid> {
        Ok(Step::Created { cart: self.cart(event)?, hold: self.own_hold(event)?.unwrap_or(self.hold), since: None })
    }

    fn amended(&self, event: &Unwrapped<'_>) -> Result<Step, Invalid> {
        let revision = self.required(&event.found, Field::Revision, |value| value.whole(1..=MAX_REVISION))?;
        let (cart, hold) = (self.cart(event)?, self.own_hold(event)?);
        Ok(Step::Amended { cart, revision, hold: hold.unwrap_or(self.hold), restarts_hold: hold.is_some() })
    }

    fn cart(&self, event: &Unwrapped<'_>) -> Result<Cart, Invalid> {
        let found = &event.found;
        let lines = self.lines(event, |_, OperationLine { sku, location, quantity, .. }| {
            Ok(Line::new(Item { sku, location: location.unwrap_or(Id::DEFAULT_LOCATION) }, quantity))
        })?;
        self.check_bytes(lines.iter().flat_map(|line| [&line.item.sku, &line.item.location]))?;
        Ok(Cart {
            lines: Line::sum(lines).map_err(|item| self.too_many_of(item))?,
            customer_id: self.optional(found, Field::CustomerId, Value::id)?,
            metadata: self.optional(found, Field::Metadata, Value::opaque)?,
            pay_later: self.optional(found, Field::PayLater, Value::flag)?.unwrap_or(false),
        })
    }

    fn own_hold(&self, event: &Unwrapped<'_>) -> Result<Option<Duration>, Invalid> {
        let seconds = |value: Value<'_>| value.whole(1..=MAX_HOLD.as_secs() as i64);
        Ok(self.optional(&event.found, Field::HoldSeconds, seconds)?.map(|seconds| Duration::from_secs(seconds as u64)))
    }

    fn paid(&self, found: &Found<'_>) -> Result<Step, Invalid> {
        Ok(Step::Paid(Payment {
            id: self.optional(found, Field::PaymentId, Value::id)?,
            details: self.optional(found, Field::Payment, Value::opaque)?,
        }))
    }

    fn shipped(&self, event: &Unwrapped<'_>) -> Result<Step, Invalid> {
        let own = event.line(event.json)?;
        if event.list().is_none() && own.get(Field::Sku).is_none() && own.get(Field::Quantity).is_none() {
            let id = self.optional(&event.found, Field::Id, Value::id)?;
            return Ok(Step::Shipped(Operation { id, items: None }));
        }
        self.operation(event, |_| Ok(None)).map(Step::Shipped)
    }

    fn reduced(&self, event: &Unwrapped<'_>) -> Result<Step, Invalid> {
        let reduction = |found: &Found<'_>| {
            let flag = |field| self.optional(found, field, Value::flag);
            let (returned, restock) = (flag(Field::Returned)?, flag(Field::Restock)?);
            Ok(Some(Reduction { returned: returned.unwrap_or(false), restock: restock.unwrap_or(true) }))
        };
        // What is wrong with the event's own must not pass for a line's.
        reduction(&event.found)?;
        self.operation(event, reduction).map(Step::Reduced)
    }

    fn operation(
        &self,
        event: &Unwrapped<'_>,
        reduction: impl Fn(&Found<'_>) -> Result<Option<Reduction>, Invalid>,
    ) -> Result<Operation, Invalid> {
        let id = self.required(&event.found, Field::Id, Value::id)?;
        let lines = self.lines(event, |found, line| Ok(OperationLine { reduction: reduction(found)?, ..line }))?;
        self.check_bytes(lines.iter().flat_map(|line| line.location.iter().chain([&line.sku])))?;
        let operation = Operation { id: Some(id), items: Some(lines) };
        match operation.facts().into_iter().find(|fact| fact.sums.0.iter().any(|sum| *sum > Line::MAX_QUANTITY)) {
            Some(fact) => Err(self.too_many_of(fact.sku)),
            None => Ok(operation),
        }
    }

    fn cancelled(&self, found: &Found<'_>) -> Result<Step, Invalid> {
        let reason = self.optional(found, Field::Reason, Value::text)?;
        let restock = self.optional(found, Field::Restock, Value::flag)?.unwrap_or(true);
        let cut = |reason: &str| CompactString::from(&reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]);
        Ok(match reason.as_deref() {
            Some(reason) if self.timeout_reasons.contains(&reason.trim().to_lowercase()) => {
                Step::Timeout { reason: cut(reason) }
            }
            reason => Step::Cancelled { restock, reason: reason.map(cut) },
        })
    }

    /// What `finish` makes of each line that stock is kept for. An event with no list may be its own only line.
    fn lines<T>(
        &self,
        event: &Unwrapped<'_>,
        finish: impl Fn(&Found<'_>, OperationLine) -> Result<T, Invalid>,
    ) -> Result<Vec<T>, Invalid> {
        let read = |found: Found<'_>| self.line(&found)?.map(|line| finish(&found, line)).transpose();
        let Some(items) = event.list() else {
            let found = event.line(event.json)?;
            if found.get(Field::Sku).is_none() {
                let problem = format_args!("is missing, and the order has no {} of its own", self.labels[&Field::Sku]);
                return Err(self.about_items(Code::InvalidField, problem));
            }
            return Ok(read(found)?.into_iter().collect());
        };
        let json = items.list().map_err(|problem| problem.about(&self.labels[&Field::Items]))?;
        let listed: Vec<&RawValue> = serde_json::from_str(json).map_err(frame::malformed)?;
        if listed.is_empty() {
            return Err(self.about_items(Code::InvalidField, "is empty"));
        }
        if listed.len() > Order::MAX_ITEMS {
            let problem = format_args!("has {} lines, and the limit is {}", listed.len(), Order::MAX_ITEMS);
            return Err(self.about_items(Code::TooLarge, problem));
        }
        let mut lines = Vec::with_capacity(listed.len());
        for (index, json) in listed.into_iter().enumerate() {
            let json = Value::Json(json.get()).object().map_err(|wrong| wrong.about(format_args!("items[{index}]")))?;
            let line = read(event.line(json)?);
            lines.extend(line.map_err(|wrong| Invalid::field(format_args!("items[{index}].{}", wrong.message)))?);
        }
        Ok(lines)
    }

    /// `None` for a line that stock is not kept for. Its other fields may then be anything.
    fn line(&self, found: &Found<'_>) -> Result<Option<OperationLine>, Invalid> {
        let is_blank = |value: Value<'_>| value.text().is_ok_and(|text| text.trim().is_empty());
        if self.skip_lines_without_sku && found.get(Field::Sku).is_none_or(is_blank) {
            return Ok(None);
        }
        let sku = self.required(found, Field::Sku, Value::id)?;
        if self.untracked.contains(&sku) {
            return Ok(None);
        }
        let location = self.optional(found, Field::Location, Value::id)?;
        let quantity = self.required(found, Field::Quantity, |value| value.whole(1..=Line::MAX_QUANTITY))?;
        Ok(Some(OperationLine { sku, location, quantity, reduction: None }))
    }

    fn check_bytes<'a>(&self, names: impl Iterator<Item = &'a Id>) -> Result<(), Invalid> {
        let (bytes, limit) = (names.map(|name| name.as_str().len()).sum::<usize>(), Order::MAX_ITEM_BYTES);
        let problem = format_args!("has {bytes} bytes of SKUs and locations, and the limit is {limit}");
        if bytes > limit { Err(self.about_items(Code::TooLarge, problem)) } else { Ok(()) }
    }

    fn too_many_of(&self, item: impl Display) -> Invalid {
        let problem = format_args!("has a total quantity of {item} that is over the limit of {}", Line::MAX_QUANTITY);
        self.about_items(Code::InvalidField, problem)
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
