//! The part of Redis's `cmsgpack` library that the scripts use: one value, with whole numbers, and no maps to pack.

use mlua::{Error, Lua, LuaString, Result, Value};
use rmp::{Marker, decode, encode};

use super::lua_struct::integer;

pub fn pack(lua: &Lua, value: Value) -> Result<LuaString> {
    let mut packed = Vec::new();
    write(&mut packed, &value).ok_or_else(|| Error::runtime(format!("cannot pack {value:?}")))?;
    lua.create_string(packed)
}

/// No bytes are no value.
pub fn unpack(lua: &Lua, packed: LuaString) -> Result<Option<Value>> {
    let packed = packed.as_bytes();
    (!packed.is_empty()).then(|| read(lua, &mut &packed[..]).ok_or_else(|| Error::runtime("bad data"))).transpose()
}

fn write(out: &mut Vec<u8>, value: &Value) -> Option<()> {
    match value {
        Value::String(text) => {
            encode::write_str_len(out, text.as_bytes().len() as u32).ok()?;
            out.extend(&*text.as_bytes());
        }
        Value::Table(list) => {
            encode::write_array_len(out, list.raw_len() as u32).ok()?;
            list.sequence_values().try_for_each(|value| write(out, &value.ok()?))?;
        }
        number => drop(encode::write_sint(out, integer(number)?).ok()?),
    }
    Some(())
}

fn read(lua: &Lua, input: &mut &[u8]) -> Option<Value> {
    Some(match Marker::from_u8(*input.first()?) {
        Marker::False => Value::Boolean(decode::read_bool(input).ok()?),
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let length = decode::read_str_len(input).ok()? as usize;
            Value::String(lua.create_string(input.split_off(..length)?).ok()?)
        }
        // Values go in one by one, as Rust may hold only some thousands at once.
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            let list = lua.create_table().ok()?;
            (0..decode::read_array_len(input).ok()?).try_for_each(|_| list.raw_push(read(lua, input)?).ok())?;
            Value::Table(list)
        }
        Marker::Map32 => {
            let map = lua.create_table().ok()?;
            for _ in 0..decode::read_map_len(input).ok()? {
                map.raw_set(read(lua, input)?, read(lua, input)?).ok()?;
            }
            Value::Table(map)
        }
        _ => Value::Number(decode::read_int::<i64, _>(input).ok()? as f64),
    })
}
