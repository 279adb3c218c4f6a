//! Either server as a child process on loopback, and the answers it gives.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::generate::Sample;

const PATIENCE: Duration = Duration::from_secs(60);

/// Headers that differ by design, or from one moment to the next.
const UNCOMPARED: [&str; 5] =
    ["date", "connection", "keep-alive", "content-length", "transfer-encoding"];

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: String,
}

pub struct Server {
    process: Child,
    port: u16,
    _directory: TempDir,
}

impl Server {
    pub fn start(command: &Path) -> io::Result<Self> {
        let directory = TempDir::new()?;
        std::fs::write(
            directory.path().join("rows.csv"),
            "key,name,status\na,\"Ada, A\",201\nab,Bo,404\n12,Cy,200\n",
        )?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let process = Command::new(std::path::absolute(command)?)
            .args([
                "--port",
                &port.to_string(),
                "--host",
                "127.0.0.1",
                "--allowInjection",
                "--loglevel",
                "error",
                "--nologfile",
            ])
            .current_dir(&directory)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let (server, started) = (Self { process, port, _directory: directory }, Instant::now());
        while let Err(error) = server.admin("GET", "/imposters", String::new()) {
            if started.elapsed() > PATIENCE {
                return Err(io::Error::other(format!(
                    "{} did not start: {error}",
                    command.display()
                )));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(server)
    }

    /// One answer for each request, or only the refusal's status if the imposter is not accepted.
    pub fn answers(&self, imposter: &Value, requests: &[Sample]) -> io::Result<Vec<Answer>> {
        let mut imposter = imposter.clone();
        imposter["protocol"] = "http".into();
        let created = self.admin("POST", "/imposters", imposter.to_string())?;
        let Some(port) =
            serde_json::from_str::<Value>(&created.body).unwrap_or_default()["port"].as_u64()
        else {
            return Ok(vec![Answer {
                status: created.status,
                headers: Vec::new(),
                body: "refused".into(),
            }]);
        };
        let answers = requests.iter().map(|request| send(port as u16, request)).collect();
        self.admin("DELETE", "/imposters", String::new())?;
        answers
    }

    fn admin(&self, method: &'static str, path: &str, body: String) -> io::Result<Answer> {
        send(
            self.port,
            &Sample {
                method,
                target: path.into(),
                headers: "Content-Type: application/json\r\n".into(),
                body,
            },
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended by itself.
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// In HTTP/1.0, so that neither server chunks its answer and both close after it.
fn send(port: u16, request: &Sample) -> io::Result<Answer> {
    let Sample { method, target, headers, body } = request;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let length = body.len();
    stream.write_all(format!("{method} {target} HTTP/1.0\r\nHost: localhost\r\n{headers}Content-Length: {length}\r\n\r\n{body}").as_bytes())?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_default();
    let status = head.split(' ').nth(1).and_then(|status| status.parse().ok()).unwrap_or(0);
    let is_compared =
        |line: &&str| !UNCOMPARED.iter().any(|name| line.to_lowercase().starts_with(name));
    Ok(Answer {
        status,
        headers: head.lines().skip(1).filter(is_compared).map(str::to_owned).collect(),
        body: body.into(),
    })
}
