//! Copies a message out of librdkafka.

use std::{ffi::CStr, ptr};

use rdkafka::{Message, bindings, message::BorrowedMessage};

use crate::domain::{Header, Record, Source, Timestamp};

pub fn record(message: &BorrowedMessage<'_>) -> Record {
    Record {
        source: Source {
            topic: message.topic().into(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis().map(Timestamp),
        },
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers(message),
    }
}

/// rdkafka's own accessor panics on a name that is not UTF-8, which any producer can send.
#[allow(unsafe_code)]
fn headers(message: &BorrowedMessage<'_>) -> Vec<Header> {
    let (mut all, mut headers) = (ptr::null_mut(), Vec::new());
    let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
    // SAFETY: the pointers are read only after a call succeeds, and point into the message, which outlives this.
    // A name ends in a zero byte, and a value that is not null has `size` bytes.
    unsafe {
        if bindings::rd_kafka_message_headers(message.ptr(), &raw mut all) as i32 != 0 {
            return headers;
        }
        while bindings::rd_kafka_header_get_all(all, headers.len(), &raw mut name, &raw mut value, &raw mut size) as i32
            == 0
        {
            headers.push(Header {
                name: CStr::from_ptr(name).to_string_lossy().into_owned(),
                value: (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast::<u8>(), size).to_vec()),
            });
        }
    }
    headers
}
