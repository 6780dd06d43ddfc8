//! Redis: the real scripts in Lua 5.1, over hashes in memory.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use mlua::{Function, IntoLua, Lua, LuaString, MultiValue, Value};

use super::{lua_msgpack, lua_struct};
use crate::{
    domain::{Hash, Timestamp},
    error::{Error, Result, Server},
    redis::{RunsLua, Script},
    simulation::{
        process::Process,
        world::{Link, State},
    },
};

type Fields = BTreeMap<Arc<[u8]>, Arc<[u8]>>;

#[derive(Clone, Default)]
pub struct RedisServer {
    pub hashes: BTreeMap<String, Fields>,
    pub clock_ahead_ms: i64,
    pub is_full: bool,
}

pub struct RedisClient(pub Process);

/// What a running script sees.
struct Call {
    fields: Fields,
    now: Timestamp,
}

thread_local! {
    static LUA: Lua = start_lua().unwrap();
    static COMPILED: RefCell<HashMap<&'static str, Function>> = RefCell::default();
}

#[async_trait]
impl RunsLua for RedisClient {
    async fn evaluate(&self, script: &'static Script, key: &str, arguments: &[&[u8]]) -> Result<redis::Value> {
        let Self(process) = self;
        let (id, key, arguments) = (process.id, key.to_owned(), Vec::from_iter(arguments.iter().map(|it| it.to_vec())));
        let run = move |world: &mut State| {
            let now = world.now();
            world.redis[usize::from(world.split_off.contains(&id))].run(script, &key, &arguments, now)
        };
        // The cluster client may send a call twice, and either copy may outlive its caller.
        if process.link(Server::Redis) == Some(Link::Late) && process.world.random(|rng| rng.bool()) {
            let (world, delay, run) = (process.world.clone(), process.world.millis(0..5_000), run.clone());
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                run(&mut world.lock()).ok();
            });
        }
        process.call(Server::Redis, run).await
    }

    async fn unlink(&self, key: &str) -> Result<()> {
        self.0.call(Server::Redis, |world| Ok(world.redis[0].hashes.remove(key))).await.map(drop)
    }
}

impl RedisServer {
    fn run(
        &mut self,
        script: &'static Script,
        key: &str,
        arguments: &[Vec<u8>],
        now: Timestamp,
    ) -> Result<redis::Value> {
        let (shebang, source) = script.source.split_at(script.source.find('\n').unwrap());
        if self.is_full && !shebang.contains("allow-oom") {
            return Err(Error::Unfit(Server::Redis, "OOM".into()));
        }
        LUA.with(|lua| {
            let function = COMPILED.with_borrow_mut(|compiled| {
                let compile = || lua.load(source).set_name("=script").into_function().unwrap();
                compiled.entry(&script.sha).or_insert_with(compile).clone()
            });
            let arguments = arguments.iter().map(|bytes| lua.create_string(bytes).unwrap());
            lua.globals().set("ARGV", lua.create_sequence_from(arguments).unwrap()).unwrap();
            lua.globals().set("KEYS", [key]).unwrap();

            let fields = self.hashes.remove(key).unwrap_or_default();
            lua.set_app_data(Call { fields, now: Timestamp(now.0 + self.clock_ahead_ms) });
            // A real pool would fall back, and hide the bug.
            let reply = function.call(()).unwrap_or_else(|error| panic!("a script failed: {error}"));
            self.hashes.insert(key.into(), lua.remove_app_data::<Call>().unwrap().fields);
            Ok(to_reply(reply))
        })
    }
}

fn start_lua() -> mlua::Result<Lua> {
    let lua = Lua::new();
    // The scripts keep no more of a digest than this gives.
    let sha1hex = |_: &Lua, text: LuaString| Ok(Hash::of([text.as_bytes()]).to_string());
    let redis = [("call", lua.create_function(command)?), ("sha1hex", lua.create_function(sha1hex)?)];
    let packing =
        [("pack", lua.create_function(lua_struct::pack)?), ("unpack", lua.create_function(lua_struct::unpack)?)];
    let msgpack =
        [("pack", lua.create_function(lua_msgpack::pack)?), ("unpack", lua.create_function(lua_msgpack::unpack)?)];
    lua.globals().set("cmsgpack", lua.create_table_from(msgpack)?)?;
    lua.globals().set("redis", lua.create_table_from(redis)?)?;
    lua.globals().set("struct", lua.create_table_from(packing)?)?;
    Ok(lua)
}

fn command(lua: &Lua, (name, words): (String, MultiValue)) -> mlua::Result<Value> {
    let Call { fields, now } = &mut *lua.app_data_mut().unwrap();
    // The first is the key, of which a script has only one.
    let words = Vec::from_iter(words.iter().skip(1).filter_map(Value::as_string).map(LuaString::as_bytes));
    let text = |bytes: &[u8]| Value::String(lua.create_string(bytes).unwrap());
    let get = |field: &[u8]| fields.get(field).map_or(Value::Boolean(false), |value| text(value));
    match name.as_str() {
        "HGET" => return Ok(get(&words[0])),
        "HMGET" => return Vec::from_iter(words.iter().map(|field| get(field))).into_lua(lua),
        "TIME" => return [now.0 / 1000, now.0 % 1000 * 1000].map(|number| number.to_string()).into_lua(lua),
        "HSCAN" => {
            let matching = fields.iter().filter(|(field, _)| field.starts_with(words[2].strip_suffix(b"*").unwrap()));
            let page = Vec::from_iter(matching.flat_map(|(field, value)| [text(field), text(value)]));
            return [text(b"0"), page.into_lua(lua)?].into_lua(lua);
        }
        "HSET" => fields.extend(words.chunks(2).map(|pair| (pair[0][..].into(), pair[1][..].into()))),
        "HDEL" => words.iter().for_each(|field| drop(fields.remove(&field[..]))),
        "UNLINK" => fields.clear(),
        // No run is as long as `redis.idle_expiry`, and to empty Redis does the same.
        "PEXPIRE" => {}
        other => panic!("the simulation's Redis has no {other}"),
    }
    Ok(Value::Nil)
}

fn to_reply(value: Value) -> redis::Value {
    match value {
        Value::Integer(number) => redis::Value::Int(number),
        Value::Number(number) => redis::Value::Int(number as i64),
        Value::String(text) => redis::Value::BulkString(text.as_bytes().to_vec()),
        Value::Table(table) => redis::Value::Array(table.sequence_values().map(|it| to_reply(it.unwrap())).collect()),
        _ => redis::Value::Nil,
    }
}
