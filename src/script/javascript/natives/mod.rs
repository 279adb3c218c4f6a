//! The Rust functions under the built-in JavaScript files, typed in `native.d.cts`.

mod data;
mod system;

use std::rc::Rc;

use rquickjs::function::Rest;
use rquickjs::{
    Coerced, Ctx, Exception, FromJs, Function, IntoJs, Module, Object, Result, TypedArray,
    Undefined, Value,
};
use serde_json::Value as Json;

pub use self::system::system_error;
use super::convert::{to_js, to_json};
use super::guard::copy_bytes;
use super::{Realm, evaluate, modules};
use crate::script::rift::{self, Surroundings};
use crate::script::{Failure, Host, Level};

type Native = for<'js> fn(&Call<'_, 'js>) -> Result<Value<'js>>;

const NATIVES: &[(&str, Native)] = &[
    ("finish", finish),
    ("fail", fail),
    ("failUndecided", fail_undecided),
    ("logs", |call| call.give(call.host().logs(call.level()?))),
    ("log", log),
    ("noteMissing", note_missing),
    ("builtIn", |call| call.give(modules::compile(&call.ctx, &call.text(0)?)?)),
    ("isNodeModule", |call| call.give(modules::is_node_module(&call.text(0)?))),
    ("evaluate", |call| evaluate(&call.ctx, call.text(0)?, &call.text(1)?, false)),
    ("importNow", import_now),
    ("state", state),
    ("stub", stub),
    ("process", |call| to_js(&call.ctx, &call.host().process())),
    ("file", system::file),
    ("perform", system::perform),
    ("encodeUtf8", |call| call.give_bytes(call.text(0)?.as_bytes())),
    ("decodeUtf8", data::decode_utf8),
    ("encodingName", data::encoding_name),
    ("decoder", data::decoder),
    ("digest", data::digest),
    ("hmac", data::hmac),
    ("pbkdf2", data::pbkdf2),
    ("signRsa", data::sign_rsa),
    ("randomBytes", data::random_bytes),
    ("randomUuid", |call| {
        call.give(uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string())
    }),
    ("transform", data::transform),
    ("parseUrl", data::parse_url),
    ("parseForm", data::parse_form),
    ("encodeForm", |call| {
        call.give(form_urlencoded::byte_serialize(call.text(0)?.as_bytes()).collect::<String>())
    }),
];

pub fn create<'js>(ctx: &Ctx<'js>, realm: &Rc<Realm>) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    for &(name, native) in NATIVES {
        object.set(name, function(ctx, realm, native)?)?;
    }
    Ok(object)
}

fn function<'js>(
    ctx: &Ctx<'js>,
    realm: &Rc<Realm>,
    native: impl Fn(&Call<'_, 'js>) -> Result<Value<'js>> + 'js,
) -> Result<Function<'js>> {
    let realm = realm.clone();
    Function::new(ctx.clone(), move |ctx: Ctx<'js>, Rest(arguments): Rest<Value<'js>>| {
        native(&Call { ctx, realm: &realm, arguments })
    })
}

struct Call<'a, 'js> {
    ctx: Ctx<'js>,
    realm: &'a Rc<Realm>,
    arguments: Vec<Value<'js>>,
}

impl<'js> Call<'_, 'js> {
    fn host(&self) -> &dyn Host {
        &*self.realm.guard.host
    }

    fn get<T: FromJs<'js>>(&self, index: usize) -> Result<T> {
        T::from_js(&self.ctx, self.arguments.get(index).into_js(&self.ctx)?)
    }

    fn text(&self, index: usize) -> Result<String> {
        self.get::<Coerced<rquickjs::String>>(index)?.to_string_lossy()
    }

    fn bytes(&self, index: usize) -> Result<Vec<u8>> {
        // Work on bytes is slow, and the engine's own checks count it as one step.
        self.check_time()?;
        Ok(copy_bytes(&self.get::<TypedArray<u8>>(index)?))
    }

    fn json(&self, index: usize) -> Result<Json> {
        to_json(&self.realm.guard, &self.get(index)?)
    }

    fn level(&self) -> Result<Level> {
        Ok(Level::NAMED.get(self.get::<usize>(0)?).map_or(Level::Info, |(_, level)| *level))
    }

    fn check_time(&self) -> Result<()> {
        if self.realm.guard.must_stop() { Err(self.throw("interrupted")) } else { Ok(()) }
    }

    fn give(&self, value: impl IntoJs<'js>) -> Result<Value<'js>> {
        value.into_js(&self.ctx)
    }

    fn give_bytes(&self, bytes: &[u8]) -> Result<Value<'js>> {
        self.give(TypedArray::<u8>::new_copy(self.ctx.clone(), bytes)?)
    }

    fn throw(&self, message: impl ToString) -> rquickjs::Error {
        Exception::throw_message(&self.ctx, &message.to_string())
    }
}

fn finish<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    // A script that caught the error of a limit must not pass for a success.
    call.check_time()?;
    call.host().finish(call.get(0)?, Ok(call.json(1)?));
    call.give(Undefined)
}

fn fail<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.host().finish(call.get(0)?, Err(call.realm.failure(&call.get(1)?)));
    call.give(Undefined)
}

fn fail_undecided<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.host().finish(call.get(0)?, Err(Failure::new(rift::NOT_A_DECISION)));
    call.give(Undefined)
}

fn log<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.check_time()?;
    call.host().log(call.level()?, &call.text(1)?);
    call.give(Undefined)
}

fn note_missing<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    call.realm.missing.set(Some(call.text(0)?));
    call.give(Undefined)
}

/// Evaluates an ES module and gives its namespace, as `require` does in newer Node.
fn import_now<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let path = call.text(0)?;
    let source = format!("export * as namespace from {};", Json::from(path.as_str()));
    let (module, done) =
        Module::declare(call.ctx.clone(), format!("{path}#require"), source)?.eval()?;
    done.result::<()>().ok_or_else(|| {
        call.throw(format!("{path} uses top-level await; load it with import()"))
    })??;
    module.get("namespace")
}

fn state<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let arguments: Vec<Json> =
        (2..call.arguments.len()).map(|index| call.json(index)).collect::<Result<_>>()?;
    let result = rift::call_state(call.host(), &call.text(0)?, &call.text(1)?, &arguments);
    to_js(&call.ctx, &result.map_err(|reason| call.throw(reason))?)
}

fn stub<'js>(call: &Call<'_, 'js>) -> Result<Value<'js>> {
    let surroundings = Surroundings {
        flow_id: call.text(0)?,
        path_params: serde_json::Map::new(),
        stub_id: call.get(1)?,
        scenario: call.get(2)?,
    };
    to_js(&call.ctx, &surroundings.stub(call.host()).map_err(|reason| call.throw(reason))?)
}
