//! The servers under test, and how each is started.

pub mod bare;
pub mod fleet;
pub mod process;
pub mod site;

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::Result;
use crate::workloads::{Config, Plan};
use process::{Cores, Process};
use site::Site;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Fissure,
    Rift,
    Mountebank,
    Nginx,
    Bare,
}

impl Kind {
    pub fn is_mock(self) -> bool {
        !matches!(self, Self::Nginx | Self::Bare)
    }
}

#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub kind: Kind,
    pub program: PathBuf,
}

/// A server with its plan loaded. The fields drop in order, so the folder goes last.
pub struct Running {
    pub process: Process,
    _upstream: Option<Process>,
    pub site: Site,
    pub admin: SocketAddr,
}

impl Server {
    pub fn bare() -> Result<Self> {
        Ok(Self { name: "bare".into(), kind: Kind::Bare, program: std::env::current_exe()? })
    }

    pub fn version(&self) -> Result<String> {
        let flag = if self.kind == Kind::Nginx { "-v" } else { "--version" };
        let output = Command::new(&self.program)
            .arg(flag)
            .output()
            .map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }

    /// Returns once every port of the site accepts connections.
    pub fn start(&self, site: Site, plan: &Plan, cores: &Cores) -> Result<Running> {
        let mut running = self.spawn(site, plan, cores)?;
        for address in &running.site.listening {
            running.process.wait_for(|| Ok(TcpStream::connect(address)?))?;
        }
        Ok(running)
    }

    pub fn spawn(&self, mut site: Site, plan: &Plan, cores: &Cores) -> Result<Running> {
        // Otherwise the load would go to whatever holds the port.
        if let Some(taken) = site.listening.iter().find(|address| is_taken(**address)) {
            return Err(format!("{taken} is already in use; stop what listens there").into());
        }
        let body = plan.only_body.as_deref().unwrap_or_default();
        let upstream = plan.upstream.map(|address| -> Result<Process> {
            let command = bare_command(&site, address, body)?;
            let mut process = Process::spawn(command, site.directory(), &[cores.generator])?;
            process.wait_for(|| Ok(TcpStream::connect(address)?))?;
            Ok(process)
        });
        let upstream = upstream.transpose()?;
        let address = plan.traffic.lanes[0].address;
        let admin = if self.kind.is_mock() { site.listening_address()? } else { address };
        let command = match self.kind {
            Kind::Bare => bare_command(&site, address, body)?,
            Kind::Nginx => self.nginx_command(&site, address, body, plan.upstream)?,
            _ => {
                let mut command = self.mock_command(&mut site, admin, cores.server.len())?;
                command.arg("--configfile");
                match &plan.config {
                    // It may name files relative to where the user stands.
                    Config::File(path) => command.arg(path).current_dir("."),
                    Config::Document(document) => {
                        command.arg(site.write("config.json", document.to_string())?)
                    }
                };
                if let Some(front_door) = plan.front_door {
                    command.args(["--front-door", &front_door.to_string()]);
                }
                command
            }
        };
        let process = Process::spawn(command, site.directory(), &cores.server)?;
        Ok(Running { process, _upstream: upstream, site, admin })
    }

    fn mock_command(&self, site: &mut Site, admin: SocketAddr, shards: usize) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(["--host", &admin.ip().to_string(), "--port", &admin.port().to_string()]);
        command.args(["--allowInjection", "--nologfile"]);
        match self.kind {
            Kind::Fissure => command.args(["--shards", &shards.to_string()]),
            // The peers would spend their time logging each request.
            _ => command.args(["--loglevel", "warn"]),
        };
        if self.kind == Kind::Mountebank {
            command.arg("--pidfile").arg(site.directory().join("mb.pid"));
        }
        if self.kind == Kind::Rift {
            let metrics = site.spare_address()?.port().to_string();
            command.args(["--local-only", "--metrics-port", &metrics]);
        }
        Ok(command)
    }

    /// One process with no master, so that its CPU and memory are read like any other server's.
    fn nginx_command(
        &self,
        site: &Site,
        address: SocketAddr,
        body: &str,
        upstream: Option<SocketAddr>,
    ) -> Result<Command> {
        /// nginx refuses a longer string in its config.
        const INLINE_BYTES: usize = 4000;
        let pool = upstream.map(|to| {
            format!(
                "upstream pool {{ server {to}; keepalive 128; keepalive_requests 1000000000; }}"
            )
        });
        let location = if pool.is_some() {
            r#"proxy_pass http://pool; proxy_http_version 1.1; proxy_set_header Connection "";"#
                .into()
        } else if body.len() < INLINE_BYTES {
            format!("return 200 {};", json!(body))
        } else {
            site.write("body", body)?;
            "root .; sendfile on; open_file_cache max=1; try_files /body =404;".into()
        };
        let pool = pool.unwrap_or_default();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|module| format!("{module}_temp_path {module};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid;
             events {{ worker_connections 16384; }}
             http {{
               access_log off; keepalive_requests 1000000000; client_max_body_size 0;
               {temporary} {pool}
               server {{ listen {address} backlog=4096; location / {{ {location} }} }}
             }}"
        );
        let mut command = Command::new(&self.program);
        command.args(["-e", "stderr", "-p"]).arg(site.directory());
        command.arg("-c").arg(site.write("nginx.conf", config)?);
        Ok(command)
    }
}

fn is_taken(address: SocketAddr) -> bool {
    std::net::TcpListener::bind(address).is_err()
}

fn bare_command(site: &Site, address: SocketAddr, body: &str) -> Result<Command> {
    let mut command = Command::new(Server::bare()?.program);
    command.args(["bare", "--port", &address.port().to_string(), "--body-file"]);
    command.arg(site.write("body", body)?);
    Ok(command)
}
