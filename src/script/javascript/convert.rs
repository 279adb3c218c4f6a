//! JSON values to JavaScript and back, without going through text.

use std::borrow::Cow;

use rquickjs::object::Property;
use rquickjs::{Array, Coerced, Ctx, Exception, IntoAtom, IntoJs, Object, Result, Type, Value};
use serde_json::{Map, Number, Value as Json};

use super::guard::Guard;
use crate::limits::{MAX_SCRIPT_DATA_BYTES, MAX_SCRIPT_RESULT_DEPTH};

/// Makes an own property, where assigning would treat `__proto__` as special.
pub fn define<'js>(
    object: &Object<'js>,
    name: impl IntoAtom<'js>,
    value: Value<'js>,
) -> Result<()> {
    object.prop(name, Property::from(value).writable().enumerable().configurable())
}

pub fn to_js<'js>(ctx: &Ctx<'js>, value: &Json) -> Result<Value<'js>> {
    Ok(match value {
        Json::Null => Value::new_null(ctx.clone()),
        Json::Bool(flag) => Value::new_bool(ctx.clone(), *flag),
        Json::Number(number) => {
            Value::new_number(ctx.clone(), number.as_f64().unwrap_or(f64::INFINITY))
        }
        Json::String(text) => text.as_str().into_js(ctx)?,
        Json::Array(items) => {
            let array = Array::new(ctx.clone())?;
            for (index, item) in items.iter().enumerate() {
                array.set(index, to_js(ctx, item)?)?;
            }
            array.into_value()
        }
        Json::Object(members) => {
            let object = Object::new(ctx.clone())?;
            for (name, member) in members {
                define(&object, name.as_str(), to_js(ctx, member)?)?;
            }
            object.into_value()
        }
    })
}

/// An object in which a repeated name holds an array.
pub fn pairs_to_js<'js>(
    ctx: &Ctx<'js>,
    pairs: &mut dyn Iterator<Item = (Cow<'_, str>, Cow<'_, str>)>,
) -> Result<Value<'js>> {
    let object = Object::new(ctx.clone())?;
    for (name, value) in pairs {
        let (name, mut value) = (name.as_ref().into_atom(ctx)?, value.as_ref().into_js(ctx)?);
        // What an object inherits is never a string or an array.
        let earlier: Value = object.get(name.clone())?;
        if let Some(values) = earlier.as_array() {
            values.set(values.len(), value)?;
            continue;
        }
        if earlier.is_string() {
            value = vec![earlier, value].into_js(ctx)?;
        }
        define(&object, name, value)?;
    }
    Ok(object.into_value())
}

/// What `JSON.stringify` would write, with null where it writes nothing.
pub fn to_json(guard: &Guard, value: &Value<'_>) -> Result<Json> {
    let plain = Object::new(value.ctx().clone())?.get_prototype();
    let mut reader = Reader { guard, plain, bytes: 0, next_check: BYTES_PER_CHECK };
    Ok(reader.read(value, 0)?.unwrap_or_default())
}

/// About 100 microseconds of work.
const BYTES_PER_CHECK: usize = 64 << 10;

struct Reader<'a, 'js> {
    guard: &'a Guard,
    /// `Object.prototype`.
    plain: Option<Object<'js>>,
    /// Shared references can make a small value in the heap enormous as a tree.
    bytes: usize,
    next_check: usize,
}

impl<'js> Reader<'_, 'js> {
    fn read(&mut self, value: &Value<'js>, depth: usize) -> Result<Option<Json>> {
        let ctx = value.ctx();
        self.spend(ctx, size_of::<Json>())?;
        if let Some(text) = value.as_string() {
            let text = text.to_string_lossy()?;
            self.spend(ctx, text.len())?;
            return Ok(Some(text.into()));
        }
        let Some(object) = value.as_object() else {
            return Ok(match value.type_of() {
                Type::Null => Some(Json::Null),
                Type::Bool => value.as_bool().map(Json::from),
                Type::Int => value.as_int().map(Json::from),
                Type::Float => {
                    value.as_float().map(|float| number(ryu_js::Buffer::new().format(float)))
                }
                Type::BigInt => Some(number(&value.get::<Coerced<String>>()?)),
                _ => None,
            });
        };
        if depth > MAX_SCRIPT_RESULT_DEPTH {
            let text =
                format!("the value is circular, or nests more than {MAX_SCRIPT_RESULT_DEPTH} deep");
            return Err(Exception::throw_type(ctx, &text));
        }
        if let Some(array) = value.as_array() {
            let length: f64 = object.get("length")?;
            let items = (0..length as usize)
                .map(|index| Ok(self.read(&array.get(index)?, depth + 1)?.unwrap_or_default()));
            return items.collect::<Result<Json>>().map(Some);
        }
        if value.is_function() {
            return Ok(None);
        }
        if value.is_proxy() || object.get_prototype() != self.plain {
            return self.stringified(value);
        }
        let mut members = Map::new();
        for member in object.props::<rquickjs::String, Value>() {
            let (name, member) = member?;
            let name = name.to_string_lossy()?;
            if name == "toJSON" {
                return self.stringified(value);
            }
            self.spend(ctx, name.len())?;
            if let Some(member) = self.read(&member, depth + 1)? {
                members.insert(name, member);
            }
        }
        Ok(Some(members.into()))
    }

    /// Dates, buffers and instances of classes are left to the engine's own rules.
    fn stringified(&mut self, value: &Value<'js>) -> Result<Option<Json>> {
        let ctx = value.ctx();
        let Some(text) = ctx.json_stringify(value)? else { return Ok(None) };
        let text = text.to_string_lossy()?;
        self.spend(ctx, text.len())?;
        serde_json::from_str(&text)
            .map(Some)
            .map_err(|error| Exception::throw_type(ctx, &error.to_string()))
    }

    fn spend(&mut self, ctx: &Ctx<'js>, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes >= self.next_check {
            self.next_check = self.bytes + BYTES_PER_CHECK;
            let limit = self.guard.heap_limit_bytes.max(MAX_SCRIPT_DATA_BYTES);
            if self.bytes > limit || self.guard.must_stop() {
                return Err(Exception::throw_range(
                    ctx,
                    &format!("the value is over {} MiB", limit >> 20),
                ));
            }
        }
        Ok(())
    }
}

/// Null for `NaN` and `Infinity`.
fn number(digits: &str) -> Json {
    digits.parse::<Number>().map_or(Json::Null, Json::Number)
}
