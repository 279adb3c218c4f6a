//! The JavaScript files built into the binary, and the bridge from `import` to `require`.

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::Declared;
use rquickjs::{Ctx, Function, Module, Object, Result};

use super::evaluate;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../js/", $name, ".cjs")))),*] };
}

/// Each is compiled when an engine first needs it.
const FILES: &[(&str, &str)] = files!(
    "abort" "assert" "boot" "buffer" "clone" "console" "crypto" "ejs" "events" "fetch" "fs" "http"
    "inspect" "last_match" "loader" "locale" "net" "os" "path" "process" "querystring" "rift" "source" "stream" "string_decoder"
    "text" "timers" "url" "util" "zlib"
);

/// Node's names for the modules that we provide. `loader.cjs` maps them to the files.
pub const NODE_MODULES: [&str; 24] = [
    "assert",
    "assert/strict",
    "buffer",
    "console",
    "crypto",
    "events",
    "fs",
    "fs/promises",
    "http",
    "https",
    "net",
    "os",
    "path",
    "path/posix",
    "perf_hooks",
    "process",
    "querystring",
    "stream",
    "string_decoder",
    "timers",
    "timers/promises",
    "url",
    "util",
    "zlib",
];

/// The hidden global through which code outside `boot.cjs` reaches its exports.
const BOOT_GLOBAL: &str = "__fissure";

pub fn is_node_module(name: &str) -> bool {
    NODE_MODULES.contains(&name.strip_prefix("node:").unwrap_or(name))
}

/// A built-in file as a function of `(module, require)`.
pub fn compile<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Function<'js>> {
    let (_, source) =
        FILES.iter().find(|(known, _)| *known == name).ok_or(rquickjs::Error::new_loading(name))?;
    evaluate(
        ctx,
        format!("(function (module, require) {{ {source}\n}})"),
        &format!("node:{name}"),
        true,
    )
}

/// Sets up the globals, and returns the functions that the engine calls.
pub fn boot<'js>(ctx: &Ctx<'js>, native: Object<'js>) -> Result<Object<'js>> {
    // QuickJS seeds its own from the clock, so engines that start together would draw alike.
    let random = Function::new(ctx.clone(), rand::random::<f64>)?;
    ctx.globals().get::<_, Object>("Math")?.set("random", random)?;
    let module = Object::new(ctx.clone())?;
    compile(ctx, "boot")?.call::<_, ()>((module.clone(),))?;
    let boot: Object = module.get::<_, Function>("exports")?.call((native,))?;
    ctx.globals().prop(BOOT_GLOBAL, boot.clone())?;
    Ok(boot)
}

/// Leaves the finding and reading of ES modules to `loader.cjs`.
pub struct Imports;

fn ask_loader(ctx: &Ctx<'_>, function: &str, name: &str, base: &str) -> Result<String> {
    ctx.globals().get::<_, Object>(BOOT_GLOBAL)?.get::<_, Function>(function)?.call((name, base))
}

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        ask_loader(ctx, "resolveImport", name, base)
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js, Declared>> {
        let module =
            Module::declare(ctx.clone(), name, ask_loader(ctx, "importSource", name, "")?)?;
        module.meta()?.set("url", format!("file://{name}"))?;
        Ok(module)
    }
}
