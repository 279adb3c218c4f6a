//! From flags to a node's `Settings`.

use std::net::ToSocketAddrs;
use std::num::NonZeroUsize;
use std::path::Path;

use serde_json::{Map, Value};

use super::args::values::{DialectName, RuntimeChoice};
use super::args::{Flags, Invocation, Persona, Tls};
use super::files;
use crate::codec::tls;
use crate::model::settings::PemIdentity;
use crate::model::{Dialect, Problem, Settings};

/// What every command needs. It reads no file that only a server would use.
pub(super) fn shared(invocation: &Invocation) -> Result<Settings, Problem> {
    let Flags { listening, config, access, behavior, tls, resources, .. } = &invocation.flags;
    if access.api_key.as_ref().is_some_and(|key| key.trim().is_empty()) {
        return Err(Problem::bad_data(
            "--api-key (MB_APIKEY) is blank; give a key or leave it out",
        ));
    }
    let defaults = Settings::default();
    let (runtime, per_core) = match resources.runtime {
        Some(RuntimeChoice::Named(kind)) => (Some(kind), None),
        Some(RuntimeChoice::PerCore(count)) => (None, count),
        Some(RuntimeChoice::WorkStealing) | None => (None, None),
    };
    let allowed = access.ip_whitelist.iter().flat_map(|list| list.networks.iter().copied());
    Ok(Settings {
        port: listening.port,
        host: listening.host.clone(),
        front_door: listening.front_door.clone(),
        metrics_port: listening.metrics_port,
        http2: !listening.disable_http2,
        shards: resources.shards.or(per_core).map(NonZeroUsize::get),
        runtime,
        max_body_bytes: resources.max_body_size.unwrap_or(defaults.max_body_bytes),
        journal_max_bytes: resources.journal_max_bytes.unwrap_or(defaults.journal_max_bytes),
        body_memory_budget: resources.body_memory_budget.unwrap_or(defaults.body_memory_budget),
        flow_max_bytes: resources.flow_max_bytes.unwrap_or(defaults.flow_max_bytes),
        header_timeout: resources.header_timeout.unwrap_or(defaults.header_timeout),
        idle_timeout: resources.idle_timeout.unwrap_or(defaults.idle_timeout),
        backlog: resources.backlog.unwrap_or(defaults.backlog),
        dialect: match (behavior.dialect, invocation.persona) {
            (Some(DialectName::Rift), _) | (None, Persona::Rift) => Dialect::RIFT,
            _ => Dialect::MOUNTEBANK,
        },
        mock: behavior.mock,
        debug: behavior.debug,
        strict_behaviors: behavior.strict_behaviors,
        seed: behavior.seed,
        api_key: access.api_key.clone(),
        local_only: access.local_only,
        ip_whitelist: (!access.ip_whitelist.is_empty()).then(|| allowed.collect()),
        origins: access.origin.clone(),
        allow_injection: access.allow_injection,
        scripts_dir: access.scripts_dir.clone(),
        datadir: config.datadir.clone(),
        self_signed_tls: !tls.no_self_signed_tls,
        admin_tls: tls.admin_tls,
        front_door_tls: tls.front_door_tls,
        upstream_ca: tls.upstream_ca_file.as_deref().map(certificates).transpose()?,
        upstream_tls_skip_verify: tls.upstream_tls_skip_verify,
        ..defaults
    })
}

/// The settings of a server, or the reason that it must not start.
pub(super) fn for_server(invocation: &Invocation) -> Result<Settings, Problem> {
    let flags = &invocation.flags;
    let mut settings = shared(invocation)?;
    settings.default_tls = default_identity(&flags.tls)?;
    settings.cluster = invocation.cluster.clone().into_settings(settings.datadir.as_deref())?;
    settings.shown_options = shown_options(flags);

    let protofile = &flags.config.protofile;
    let refusal = if protofile.exists() {
        format!(
            "custom protocols are not supported, and {} defines some; remove it, or give \
             --protofile a path that does not exist",
            protofile.display()
        )
    } else if flags.access.require_admin_auth && settings.api_key.is_none() && is_exposed(&settings)
    {
        "--require-admin-auth: other machines could reach the admin port; give --api-key, \
         --local-only or --host 127.0.0.1"
            .to_owned()
    } else if settings.front_door_tls && settings.front_door.is_none() {
        "--front-door-tls needs --front-door".to_owned()
    } else if let Some(missing) = settings.scripts_dir.as_ref().filter(|path| !path.is_dir()) {
        format!("--scripts-dir {} is not a directory", missing.display())
    } else {
        return Ok(settings);
    };
    Err(Problem::bad_data(refusal))
}

fn is_exposed(settings: &Settings) -> bool {
    let addresses = settings.host.as_deref().and_then(|host| (host, 0).to_socket_addrs().ok());
    !settings.local_only && !addresses.is_some_and(|mut all| all.all(|one| one.ip().is_loopback()))
}

fn certificates(path: &Path) -> Result<String, Problem> {
    let pem = files::read_text(path)?;
    tls::certificates(&path.to_string_lossy(), &pem)?;
    Ok(pem)
}

fn default_identity(flags: &Tls) -> Result<Option<PemIdentity>, Problem> {
    let (cert, key) = match (&flags.default_tls_cert, &flags.default_tls_key) {
        (None, None) => return Ok(None),
        (Some(cert), Some(key)) => (cert, key),
        _ => return Err(Problem::bad_data("give both --default-tls-cert and --default-tls-key")),
    };
    let identity = PemIdentity { cert: certificates(cert)?, key: files::read_text(key)? };
    tls::identity(&identity.cert, &identity.key, None)
        .map_err(|problem| files::failure("use", key, problem))?;
    Ok(Some(identity))
}

/// The flags of `GET /config` that a node itself never looks at, or not as they were written.
pub(super) fn shown_options(flags: &Flags) -> Map<String, Value> {
    let config = &flags.config;
    let paths = [
        ("configfile", config.configfile.as_ref()),
        ("formatter", config.formatter.as_ref()),
        ("rcfile", config.rcfile.as_ref()),
        ("protofile", Some(&config.protofile)),
    ];
    let mut options: Map<String, Value> = paths
        .into_iter()
        .filter_map(|(name, path)| Some((name.to_owned(), path?.to_string_lossy().into())))
        .collect();
    options.insert("noParse".into(), config.no_parse.into());
    if !flags.access.ip_whitelist.is_empty() {
        let written = flags.access.ip_whitelist.iter().flat_map(|list| list.written.clone());
        options.insert("ipWhitelist".into(), written.collect());
    }
    options
}
