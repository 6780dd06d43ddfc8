use crate::domain::Source;

/// A Kafka record, as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub source: Source,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: String,
    pub value: Option<Vec<u8>>,
}

impl Record {
    /// The value of the last header with this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name.eq_ignore_ascii_case(name))?.value.as_deref()
    }

    pub fn bytes(&self) -> usize {
        length(&self.key) + length(&self.value) + self.headers.iter().map(Header::bytes).sum::<usize>()
    }
}

impl Header {
    /// With the two lengths that Kafka stores, so that even empty headers add up.
    pub fn bytes(&self) -> usize {
        2 + self.name.len() + length(&self.value)
    }
}

fn length(bytes: &Option<Vec<u8>>) -> usize {
    bytes.as_ref().map_or(0, Vec::len)
}
