//! Finds an order event's fields wherever the mapping says that they are.

use super::{
    frame,
    picker::{Found, Picker, Target},
    value::{Value, unquote},
};
use crate::{
    domain::{Invalid, Record},
    settings::input::{Field, Mapping, Place, Pointer},
};

/// Kafka Connect's schema wrapper, Debezium's envelope in that, and the event in a string in that.
const MAX_WRAPPINGS: u8 = 3;

#[derive(Default)]
pub struct Shape {
    headers: Vec<(String, Target)>,
    key: Vec<Target>,
    /// `None` unless the preset has envelopes.
    envelope: Option<Picker>,
    needs_marker: bool,
    event: Picker,
    line: Picker,
}

/// An order event, out of its envelopes.
pub struct Unwrapped<'a> {
    pub json: &'a str,
    pub found: Found<'a>,
    line: &'a Picker,
}

impl Shape {
    pub fn new(mapping: &Mapping) -> Self {
        let (mut shape, mut envelope) = (Self::default(), Picker::default());
        let body = mapping.envelope.as_ref().map(|envelope| &envelope.body);
        for (&field, places) in &mapping.fields {
            for (rank, place) in (0..=u16::MAX).zip(&places.0) {
                let target = Target { field, rank };
                if let (Place::Here(Pointer(path)), true) = (place, field.may_be_in_line()) {
                    shape.line.add(path, target);
                }
                match place {
                    Place::Here(Pointer(path)) if field.is_in_line() => shape.line.add(path, target),
                    Place::Here(Pointer(path)) | Place::Order(Pointer(path)) => {
                        shape.event.add(path, target);
                        // People write pointers from the record that they see, envelopes included.
                        let wrappings = path.iter().take_while(|key| Some(*key) == body).count();
                        (1..=wrappings).for_each(|skipped| shape.event.add(&path[skipped..], target));
                    }
                    Place::Envelope(Pointer(path)) => envelope.add(path, target),
                    Place::Header(name) => shape.headers.push((name.clone(), target)),
                    Place::Key => shape.key.push(target),
                }
            }
        }
        if let Some(keys) = mapping.envelope.clone() {
            envelope.add(&[keys.body], Target { field: Field::EnvelopeBody, rank: 0 });
            if let Some(marker) = keys.marker {
                envelope.add(&[marker], Target { field: Field::EnvelopeMarker, rank: 0 });
                shape.needs_marker = true;
            }
            shape.envelope = Some(envelope);
        }
        shape
    }

    /// The fields that come from a record's headers and key.
    pub fn outside<'a>(&self, record: &'a Record) -> Found<'a> {
        let headers = self.headers.iter().map(|(name, target)| (target, record.header(name)));
        let key = self.key.iter().map(|target| (target, record.key.as_deref()));
        let mut found = Found::default();
        for (target, bytes) in headers.chain(key) {
            if let Some(value) = bytes.and_then(Value::outside) {
                found.offer(*target, value);
            }
        }
        found
    }

    /// Gives the event in `json` to `read`. It cannot be returned, as it may live in a string that was unescaped here.
    pub fn read<T>(
        &self,
        json: &str,
        outside: Found<'_>,
        read: impl FnOnce(&Unwrapped<'_>) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        self.unwrap(json, outside, MAX_WRAPPINGS, read)
    }

    fn unwrap<T>(
        &self,
        json: &str,
        found: Found<'_>,
        wrappings: u8,
        read: impl FnOnce(&Unwrapped<'_>) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        let envelope = self.envelope.as_ref().filter(|_| wrappings > 0);
        if let Some(inner) = envelope.and_then(|_| unquote(json)) {
            return self.unwrap(frame::checked(&inner)?, found, wrappings - 1, read);
        }
        frame::expect_object(json)?;
        if let Some(envelope) = envelope {
            let mut around = found;
            envelope.pick(json, &mut around).map_err(frame::malformed)?;
            let body = around.take(Field::EnvelopeBody).filter(|body| body.may_hold_object());
            let is_marked = around.take(Field::EnvelopeMarker).is_some();
            match body {
                Some(Value::Json(body)) if is_marked || !self.needs_marker => {
                    return self.unwrap(body, around, wrappings - 1, read);
                }
                // An envelope with no event in it may still say enough, such as a type that is ignored.
                _ if is_marked => return self.unwrap("{}", around, 0, read),
                _ => {}
            }
        }
        let mut event = Unwrapped { json, found, line: &self.line };
        self.event.pick(json, &mut event.found).map_err(frame::malformed)?;
        read(&event)
    }
}

impl<'a> Unwrapped<'a> {
    /// Its items, unless it has none, or is itself its only line.
    pub fn list(&self) -> Option<Value<'a>> {
        self.found.get(Field::Items).filter(|items| !matches!(items, Value::Json(json) if *json == self.json))
    }

    /// The fields of one line of this event.
    pub fn line(&self, json: &'a str) -> Result<Found<'a>, Invalid> {
        let mut found = self.found;
        self.line.pick(json, &mut found).map_err(frame::malformed)?;
        Ok(found)
    }
}
