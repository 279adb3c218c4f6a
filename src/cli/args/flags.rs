//! The flags that describe a server. Every command accepts them, before or after its name.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint::{DirPath, FilePath};

use super::values::{self, AllowList, DialectName, LogFormat, RuntimeChoice};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub listening: Listening,
    #[command(flatten)]
    pub config: Config,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    pub behavior: Behavior,
    #[command(flatten)]
    pub tls: Tls,
    #[command(flatten)]
    pub resources: Resources,
    #[command(flatten)]
    pub process: Process,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Listening")]
pub struct Listening {
    /// Port of the admin API; 0 picks a free one
    #[arg(short, long, env = "MB_PORT", default_value_t = 2525)]
    pub port: u16,
    /// Address of the admin API, and of imposters without a `host` [default: all interfaces]
    #[arg(short, long, env = "MB_HOST", value_parser = values::host)]
    pub host: Option<String>,
    /// Serve every imposter on one port, chosen by the config's routes
    #[arg(long, env = "RIFT_FRONT_DOOR", value_name = "[HOST:]PORT", value_parser = values::listener)]
    pub front_door: Option<(Option<String>, u16)>,
    /// Serve /metrics on a port of its own, with no key
    #[arg(long, env = "RIFT_METRICS_PORT", value_name = "PORT")]
    pub metrics_port: Option<u16>,
    /// Speak HTTP/1 only
    #[arg(long, env = "RIFT_DISABLE_HTTP2")]
    pub disable_http2: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub struct Config {
    /// Load imposters and routes from a JSON or YAML file, which may hold EJS tags
    #[arg(long, env = "MB_CONFIGFILE", value_name = "FILE", value_hint = FilePath)]
    pub configfile: Option<PathBuf>,
    /// Load several files or URLs, separated by commas
    #[arg(long, env = "RIFT_IMPOSTERS", value_name = "SOURCES", value_delimiter = ',', value_hint = FilePath)]
    pub imposters: Vec<String>,
    /// Do not render EJS tags in config files
    #[arg(long)]
    pub no_parse: bool,
    /// A CommonJS module that loads and saves the config; it receives any unknown flags
    #[arg(long, value_name = "MODULE", value_hint = FilePath)]
    pub formatter: Option<PathBuf>,
    /// Keep imposters and their state in this directory across restarts
    #[arg(long, env = "MB_DATADIR", value_name = "DIR", value_hint = DirPath)]
    pub datadir: Option<PathBuf>,
    /// A JSON object of defaults, keyed by flag name
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    pub rcfile: Option<PathBuf>,
    #[arg(long, hide = true, default_value = "protocols.json")]
    pub protofile: PathBuf,
}

impl Config {
    /// The module to run, unless it is Mountebank's default one, whose work is built in.
    pub fn formatter(&self) -> Option<&Path> {
        let is_default = |module: &Path| {
            matches!(
                module.to_str(),
                Some("mountebank-formatters" | "@mbtest/mountebank-formatters")
            )
        };
        self.formatter.as_deref().filter(|module| !is_default(module))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access")]
pub struct Access {
    /// Require this key on the admin API, in `x-api-key` or `Authorization`
    #[arg(long, env = "MB_APIKEY", hide_env_values = true, value_name = "KEY")]
    pub api_key: Option<String>,
    /// Refuse to start if other machines can reach the admin port and there is no key
    #[arg(long, env = "RIFT_REQUIRE_ADMIN_AUTH")]
    pub require_admin_auth: bool,
    /// Accept connections from this machine only
    #[arg(short, long, env = "MB_LOCAL_ONLY")]
    pub local_only: bool,
    /// Addresses or CIDR ranges that may connect, separated by | or commas; * is everyone
    #[arg(short = 'w', long, value_name = "LIST", value_parser = values::allow_list)]
    pub ip_whitelist: Vec<AllowList>,
    /// A web origin that may call the admin API; repeat it for several
    #[arg(long, value_name = "ORIGIN")]
    pub origin: Vec<String>,
    /// Let configs run scripts and shell commands
    #[arg(short = 'i', long, env = "MB_ALLOW_INJECTION")]
    pub allow_injection: bool,
    /// Where script and lookup files named through the API may lie
    #[arg(long, env = "RIFT_SCRIPTS_DIR", value_name = "DIR", value_hint = DirPath)]
    pub scripts_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Behavior")]
pub struct Behavior {
    /// Whose meaning wins where Mountebank and Rift differ [default: mountebank]
    #[arg(long, env = "FISSURE_DIALECT", value_name = "NAME", ignore_case = true)]
    pub dialect: Option<DialectName>,
    /// Record requests on every imposter
    #[arg(short, long)]
    pub mock: bool,
    /// Record `matches` on stubs, and fail requests whose templates or state ops fail
    #[arg(short, long, env = "RIFT_DEBUG")]
    pub debug: bool,
    /// Act as if every imposter had `strictBehaviors: true`
    #[arg(long, env = "RIFT_STRICT_BEHAVIORS")]
    pub strict_behaviors: bool,
    /// Make random delays and faults repeat from run to run
    #[arg(long, env = "FISSURE_SEED", value_name = "NUMBER")]
    pub seed: Option<u64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS")]
pub struct Tls {
    /// PEM certificate chain for listeners that bring none
    #[arg(long, env = "RIFT_DEFAULT_TLS_CERT", value_name = "FILE", value_hint = FilePath)]
    pub default_tls_cert: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, env = "RIFT_DEFAULT_TLS_KEY", value_name = "FILE", value_hint = FilePath)]
    pub default_tls_key: Option<PathBuf>,
    /// Never generate a certificate
    #[arg(long, env = "RIFT_NO_SELF_SIGNED_TLS")]
    pub no_self_signed_tls: bool,
    /// Serve the admin API over TLS
    #[arg(long, env = "FISSURE_ADMIN_TLS")]
    pub admin_tls: bool,
    /// Serve the front door over TLS
    #[arg(long, env = "FISSURE_FRONT_DOOR_TLS")]
    pub front_door_tls: bool,
    /// PEM roots to trust besides the system's, for proxies and URLs
    #[arg(long, env = "RIFT_UPSTREAM_CA_FILE", value_name = "FILE", value_hint = FilePath)]
    pub upstream_ca_file: Option<PathBuf>,
    /// Accept any certificate from proxied servers and URLs
    #[arg(long, env = "RIFT_UPSTREAM_TLS_SKIP_VERIFY")]
    pub upstream_tls_skip_verify: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct Resources {
    /// Threads that serve requests [default: the cores this process may use]
    #[arg(long, env = "FISSURE_SHARDS", value_name = "COUNT")]
    pub shards: Option<NonZeroUsize>,
    /// `glommio` or `portable` [default: glommio where io_uring is allowed]
    #[arg(long, env = "RIFT_RUNTIME", value_name = "NAME", value_parser = values::runtime)]
    pub runtime: Option<RuntimeChoice>,
    /// Largest request body, such as 1048576 or 64MiB
    #[arg(long, env = "RIFT_MAX_BODY_SIZE", value_name = "SIZE", value_parser = values::byte_size)]
    pub max_body_size: Option<usize>,
    /// Recorded requests kept for each imposter; the oldest go first
    #[arg(long, env = "RIFT_JOURNAL_MAX_BYTES", value_name = "SIZE", value_parser = values::byte_size)]
    pub journal_max_bytes: Option<usize>,
    /// Memory for all request bodies being read at once; 0 is unlimited
    #[arg(long, env = "RIFT_BODY_MEMORY_BUDGET", value_name = "SIZE", value_parser = values::byte_size_or_zero)]
    pub body_memory_budget: Option<usize>,
    /// Memory for scenario and flow state on this node
    #[arg(long, env = "FISSURE_FLOW_MAX_BYTES", value_name = "SIZE", value_parser = values::byte_size)]
    pub flow_max_bytes: Option<usize>,
    /// How long a client may take over a request's head
    #[arg(long, env = "RIFT_HTTP_HEADER_TIMEOUT", value_name = "SECONDS", value_parser = values::seconds)]
    pub header_timeout: Option<Duration>,
    /// How long a connection may sit between requests
    #[arg(long, env = "FISSURE_IDLE_TIMEOUT", value_name = "SECONDS", value_parser = values::seconds)]
    pub idle_timeout: Option<Duration>,
    /// Connections that may wait to be accepted, for each listener
    #[arg(long, env = "RIFT_TCP_BACKLOG", value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..))]
    pub backlog: Option<i32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Process and log")]
pub struct Process {
    /// Written once the server is ready, and read by `stop` [default: mb.pid]
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    pub pidfile: Option<PathBuf>,
    /// error, warn, info, debug or trace [default: RUST_LOG, else info]
    #[arg(long, env = "MB_LOGLEVEL", value_name = "LEVEL", value_parser = values::level)]
    pub loglevel: Option<tracing::Level>,
    /// The console's format: text, json, or a template of %level, %message and %timestamp
    #[arg(long, env = "FISSURE_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// Also log to this file, as one JSON object a line
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    pub logfile: Option<PathBuf>,
    /// Write no log file, whatever other flags say
    #[arg(long)]
    pub nologfile: bool,
    /// Mountebank's JSON description of the log, or the path of a log file
    #[arg(long, value_name = "JSON|FILE")]
    pub log: Option<String>,
}
