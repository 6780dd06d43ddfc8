//! The part of Redis's `struct` library that the scripts use: little-endian integers, and strings.

use mlua::{Error, Lua, LuaString, MultiValue, Result, Value};

enum Field {
    Integer {
        bytes: usize,
        is_signed: bool,
    },
    /// Ends in a zero byte.
    Text,
    /// With no length, it is packed whole, and unpacked by the length just before it.
    Bytes(usize),
}

fn fields(mut format: &[u8]) -> impl Iterator<Item = Field> {
    std::iter::from_fn(move || {
        loop {
            let letter = *format.split_off_first()?;
            let digits = format.split_off(..format.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
            let size = digits.iter().fold(0, |size, digit| size * 10 + usize::from(digit - b'0'));
            return Some(match letter {
                b'<' | b' ' => continue,
                b'b' | b'B' => Field::Integer { bytes: 1, is_signed: letter == b'b' },
                b'i' | b'I' => Field::Integer { bytes: size, is_signed: letter == b'i' },
                b's' => Field::Text,
                b'c' => Field::Bytes(size),
                other => panic!("the simulation's struct has no option {}", char::from(other)),
            });
        }
    })
}

pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or(value.as_number().map(|number| number as i64))
}

pub fn pack(lua: &Lua, (format, values): (LuaString, MultiValue)) -> Result<LuaString> {
    let (mut packed, mut values) = (Vec::new(), values.into_iter());
    for field in fields(&format.as_bytes()) {
        let value = values.next().unwrap_or(Value::Nil);
        match (field, integer(&value), value.as_string()) {
            (Field::Integer { bytes, .. }, Some(number), _) => packed.extend(&number.to_le_bytes()[..bytes]),
            (Field::Text, _, Some(text)) => packed.extend(&*text.as_bytes_with_nul()),
            (Field::Bytes(0), _, Some(text)) => packed.extend(&*text.as_bytes()),
            (Field::Bytes(length), _, Some(text)) => packed.extend(&text.as_bytes()[..length]),
            _ => return Err(Error::runtime(format!("cannot pack {value:?}"))),
        }
    }
    lua.create_string(packed)
}

/// The last value is the position after them.
pub fn unpack(lua: &Lua, (format, packed, position): (LuaString, LuaString, Option<usize>)) -> Result<MultiValue> {
    let (packed, mut values) = (packed.as_bytes(), MultiValue::with_capacity(16));
    let mut rest = &packed[position.unwrap_or(1) - 1..];
    let too_short = || Error::runtime("data string too short");
    for field in fields(&format.as_bytes()) {
        let value = match field {
            Field::Integer { bytes, is_signed } => {
                let mut high = [0; 8];
                high[8 - bytes..].copy_from_slice(rest.split_off(..bytes).ok_or_else(too_short)?);
                let (high, shift) = (u64::from_le_bytes(high), 64 - 8 * bytes);
                Value::Number(if is_signed { (high as i64 >> shift) as f64 } else { (high >> shift) as f64 })
            }
            Field::Text => {
                let end = rest.iter().position(|byte| *byte == 0).ok_or_else(too_short)?;
                Value::String(lua.create_string(&rest.split_off(..=end).ok_or_else(too_short)?[..end])?)
            }
            Field::Bytes(length) => {
                let before = || values.pop_back().as_ref().and_then(integer).map(|length| length as usize);
                let length = Some(length).filter(|length| *length > 0).or_else(before).ok_or_else(too_short)?;
                Value::String(lua.create_string(rest.split_off(..length).ok_or_else(too_short)?)?)
            }
        };
        values.push_back(value);
    }
    values.push_back(Value::Number((packed.len() - rest.len() + 1) as f64));
    Ok(values)
}
