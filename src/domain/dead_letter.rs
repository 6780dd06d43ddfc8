use super::{Invalid, Record};

/// The largest allowed value, with room for its key and headers.
const MAX_BYTES: usize = (1 << 20) + (64 << 10);

/// A record that cannot be decided, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct DeadLetter {
    pub record: Record,
    pub cause: Invalid,
    pub truncated: bool,
    /// It also has undecided events of other orders than its cause's.
    pub is_shared: bool,
}

impl DeadLetter {
    pub fn new(record: Record, cause: Invalid) -> Self {
        let mut letter = Self { record, cause, truncated: false, is_shared: false };
        letter.cut_to(MAX_BYTES);
        letter
    }

    /// Cuts the record, if it is larger. The key and the headers each keep at most a quarter of the room.
    pub fn cut_to(&mut self, bytes: usize) {
        let record = &mut self.record;
        if record.bytes() <= bytes {
            return;
        }
        self.truncated = true;
        record.key.iter_mut().for_each(|key| key.truncate(bytes / 4));
        let mut room = bytes / 4;
        record.headers.retain(|header| room.checked_sub(header.bytes()).map(|left| room = left).is_some());
        let excess = record.bytes().saturating_sub(bytes);
        record.value.iter_mut().for_each(|value| value.truncate(value.len().saturating_sub(excess)));
    }

    /// The headers that are added to the record's own.
    pub fn error_headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let (cause, source) = (&self.cause, &self.record.source);
        [
            ("stockd.error.code", cause.code.to_string()),
            ("stockd.error.message", cause.message.clone()),
            ("stockd.error.topic", source.topic.to_string()),
            ("stockd.error.partition", source.partition.to_string()),
            ("stockd.error.offset", source.offset.to_string()),
        ]
        .into_iter()
        .chain(cause.order_id.as_ref().map(|id| ("stockd.error.order_id", id.to_string())))
        .chain(self.truncated.then(|| ("stockd.error.truncated", "true".into())))
    }
}
