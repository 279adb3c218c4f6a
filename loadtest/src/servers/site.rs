//! The scratch folder and the ports of one server.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use super::Kind;
use crate::{Result, limits};

pub struct Site {
    pub kind: Kind,
    directory: TempDir,
    /// Ports that the server must have opened before it counts as started.
    pub listening: Vec<SocketAddr>,
    next_port: usize,
}

impl Site {
    pub fn new(kind: Kind) -> Result<Self> {
        Ok(Self {
            kind,
            directory: tempfile::Builder::new().prefix("loadtest-").tempdir()?,
            listening: Vec::new(),
            // Runs side by side start their search far apart.
            next_port: std::process::id() as usize * 2503,
        })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.directory().join(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// A loopback address that nothing uses, and that this site has not given out before.
    pub fn spare_address(&mut self) -> Result<SocketAddr> {
        for _ in limits::PORTS {
            self.next_port += 1;
            let port = limits::PORTS.start + (self.next_port % limits::PORTS.len()) as u16;
            // Bound without SO_REUSEADDR and never listening, it collides with any use of the port.
            let wildcard = SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
            if Socket::new(Domain::IPV4, Type::STREAM, None)?.bind(&wildcard.into()).is_ok() {
                return Ok(loopback(port));
            }
        }
        Err(format!("no port in {:?} is free", limits::PORTS).into())
    }

    pub fn listening_address(&mut self) -> Result<SocketAddr> {
        let address = self.spare_address()?;
        self.listening.push(address);
        Ok(address)
    }
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}
