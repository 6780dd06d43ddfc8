//! Asks the broker for a topic's id, and what the user may do. Nothing else can show the right to write without writing.
//!
//! rdkafka does not wrap these two calls of librdkafka.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char},
    time::Duration,
};

use rdkafka::{
    bindings::{self as c, rd_kafka_AclOperation_t as Operation},
    client::{Client, ClientContext},
    error::RDKafkaErrorCode as Code,
};

use crate::domain::Hash;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
}

/// `None` from a broker that does not tell.
type Answer<T = Rights> = Result<Option<T>, Code>;

/// Blocks.
pub(super) fn topic_rights(client: &Client<impl ClientContext>, topic: &str, timeout: Duration) -> Answer {
    Ok(describe_topic(client, topic, timeout)?.and_then(|(_, rights)| rights))
}

/// Blocks.
pub(super) fn topic_id(client: &Client<impl ClientContext>, topic: &str, timeout: Duration) -> Answer<Hash> {
    Ok(describe_topic(client, topic, timeout)?.map(|(id, _)| id).filter(|id| id.0 != 0))
}

fn describe_topic(
    client: &Client<impl ClientContext>,
    topic: &str,
    timeout: Duration,
) -> Answer<(Hash, Option<Rights>)> {
    // SAFETY: the request copies the collection. The description belongs to the event, which outlives the reading.
    unsafe {
        let send = |names, options, queue| {
            let topics =
                Owned(c::rd_kafka_TopicCollection_of_topic_names(names, 1), c::rd_kafka_TopicCollection_destroy);
            c::rd_kafka_DescribeTopics(client.native_ptr(), topics.0, options, queue);
        };
        ask(client, topic, timeout, send, |event| {
            let (result, mut count) = (c::rd_kafka_event_DescribeTopics_result(event), 0);
            let topics = c::rd_kafka_DescribeTopics_result_topics(result, &mut count);
            let topic = *slice(topics, count).first().ok_or(Code::UnknownTopicOrPartition)?;
            let operations = c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
            let rights = answer(c::rd_kafka_TopicDescription_error(topic), operations, count)?;
            let id = c::rd_kafka_TopicDescription_topic_id(topic);
            let halves = [c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id)];
            Ok(Some((Hash(halves.iter().fold(0, |id, half| id << 64 | u128::from(half.cast_unsigned()))), rights)))
        })
    }
}

/// Blocks.
pub(super) fn group_rights(client: &Client<impl ClientContext>, group: &str, timeout: Duration) -> Answer {
    // SAFETY: the request copies the name. The description belongs to the event, which outlives the reading.
    unsafe {
        let send =
            |names, options, queue| c::rd_kafka_DescribeConsumerGroups(client.native_ptr(), names, 1, options, queue);
        ask(client, group, timeout, send, |event| {
            let (result, mut count) = (c::rd_kafka_event_DescribeConsumerGroups_result(event), 0);
            let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
            let group = *slice(groups, count).first().ok_or(Code::GroupIdNotFound)?;
            let operations = c::rd_kafka_ConsumerGroupDescription_authorized_operations(group, &mut count);
            answer(c::rd_kafka_ConsumerGroupDescription_error(group), operations, count)
        })
    }
}

/// Sends a request about one name, and has `read` look at the reply if it succeeded.
fn ask<T>(
    client: &Client<impl ClientContext>,
    name: &str,
    timeout: Duration,
    send: impl FnOnce(*mut *const c_char, *const c::rd_kafka_AdminOptions_t, *mut c::rd_kafka_queue_t),
    read: impl FnOnce(*mut c::rd_kafka_event_t) -> Answer<T>,
) -> Answer<T> {
    let name = CString::new(name).map_err(|_| Code::InvalidArgument)?;
    let (handle, timeout_ms) = (client.native_ptr(), timeout.as_millis().try_into().unwrap_or(i32::MAX));
    // SAFETY: the client is borrowed throughout, and each object is destroyed once, after its last use. The queue is
    // this request's alone, so an event on it is the reply.
    unsafe {
        let queue = Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy);
        let any = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
        let options = Owned(c::rd_kafka_AdminOptions_new(handle, any), c::rd_kafka_AdminOptions_destroy);
        let mut complaint = [0; 256];
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, timeout_ms, complaint.as_mut_ptr(), complaint.len());
        drop(Owned(
            c::rd_kafka_AdminOptions_set_include_authorized_operations(options.0, 1),
            c::rd_kafka_error_destroy,
        ));

        send([name.as_ptr()].as_mut_ptr(), options.0, queue.0);
        let event = Owned(c::rd_kafka_queue_poll(queue.0, timeout_ms.saturating_mul(2)), c::rd_kafka_event_destroy);
        if event.0.is_null() {
            return Err(Code::OperationTimedOut);
        }
        match c::rd_kafka_event_error(event.0).into() {
            Code::NoError => read(event.0),
            code => Err(code),
        }
    }
}

/// # Safety
/// Each pointer is null or valid, `operations` for `count` values.
unsafe fn answer(error: *const c::rd_kafka_error_t, operations: *const Operation, count: usize) -> Answer {
    // SAFETY: the caller's promise. Operations are read as numbers, as a later library may know more of them.
    let (code, allowed) = unsafe { (c::rd_kafka_error_code(error).into(), slice(operations.cast::<u32>(), count)) };
    let may = |operation: Operation| allowed.contains(&(operation as u32));
    let (read, write) = (may(Operation::RD_KAFKA_ACL_OPERATION_READ), may(Operation::RD_KAFKA_ACL_OPERATION_WRITE));
    match code {
        Code::NoError => Ok((!operations.is_null()).then_some(Rights { read, write })),
        code => Err(code),
    }
}

/// # Safety
/// `first` is null, or valid for `count` values while the slice is used.
unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// An object of librdkafka, or null, and the function that destroys it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: this is the object's only owner.
            unsafe { self.1(self.0) }
        }
    }
}
