//! An HTTP/1.1 client that shows exactly what crossed the wire.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use serde_json::Value;

use super::PATIENCE;

#[derive(Clone, Debug)]
pub struct Request {
    method: String,
    target: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    pub fn new(method: &str, target: &str) -> Self {
        Self { method: method.into(), target: target.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn get(target: &str) -> Self {
        Self::new("GET", target)
    }

    pub fn post(target: &str) -> Self {
        Self::new("POST", target)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    /// Sends it to a port of 127.0.0.1 on a new connection.
    #[track_caller]
    pub fn send(&self, port: u16) -> Response {
        self.try_send((Ipv4Addr::LOCALHOST, port).into()).unwrap()
    }

    pub fn try_send(&self, address: SocketAddr) -> io::Result<Response> {
        Connection::try_open(address)?.try_send(self)
    }

    fn to_bytes(&self, host: &str) -> Vec<u8> {
        let has =
            |wanted: &str| self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let mut head = format!("{} {} HTTP/1.1\r\n", self.method, self.target);
        if !has("host") {
            head.push_str(&format!("Host: {host}\r\n"));
        }
        if !self.body.is_empty() && !has("content-length") {
            head.push_str(&format!("Content-Length: {}\r\n", self.body.len()));
        }
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    /// As spelled, in order.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.header_values(name).first().copied()
    }

    pub fn header_values(&self, name: &str) -> Vec<&str> {
        let named = self.headers.iter().filter(|(found, _)| found.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }
}

pub struct Connection<S = TcpStream> {
    pub reader: BufReader<S>,
    host: String,
}

impl Connection {
    #[track_caller]
    pub fn open(port: u16) -> Self {
        Self::try_open((Ipv4Addr::LOCALHOST, port).into()).unwrap()
    }

    pub fn try_open(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        Ok(Self::over(stream, &address.to_string()))
    }
}

impl<S: Read + Write> Connection<S> {
    pub fn over(stream: S, host: &str) -> Self {
        Self { reader: BufReader::new(stream), host: host.into() }
    }

    #[track_caller]
    pub fn send(&mut self, request: &Request) -> Response {
        self.try_send(request).unwrap()
    }

    pub fn try_send(&mut self, request: &Request) -> io::Result<Response> {
        self.reader.get_mut().write_all(&request.to_bytes(&self.host))?;
        self.try_read(request.method == "HEAD")
    }

    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.reader.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    #[track_caller]
    pub fn read(&mut self) -> Response {
        self.try_read(false).unwrap()
    }

    pub fn try_read(&mut self, is_head: bool) -> io::Result<Response> {
        let status = self.line()?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let mut response = Response {
            status: status.ok_or(io::ErrorKind::InvalidData)?,
            headers: Vec::new(),
            body: Vec::new(),
        };
        while let Some((name, value)) = self.line()?.split_once(':') {
            response.headers.push((name.into(), value.trim().into()));
        }
        if is_head || matches!(response.status, 100..200 | 204 | 304) {
            return Ok(response);
        }
        if let Some(length) = response.header("content-length") {
            response.body = self.bytes(length.parse().map_err(io::Error::other)?)?;
        } else if response.header("transfer-encoding") == Some("chunked") {
            while let chunk = self.chunk()?
                && !chunk.is_empty()
            {
                response.body.extend(chunk);
            }
        } else {
            self.reader.read_to_end(&mut response.body)?;
        }
        Ok(response)
    }

    /// One chunk of a chunked body; the last is empty.
    pub fn chunk(&mut self) -> io::Result<Vec<u8>> {
        let size = usize::from_str_radix(&self.line()?, 16).map_err(io::Error::other)?;
        let chunk = self.bytes(size)?;
        self.line()?;
        Ok(chunk)
    }

    /// One line without its ending, read as Latin-1.
    pub fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        self.reader.read_until(b'\n', &mut line)?;
        let line = line.strip_suffix(b"\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(line.iter().copied().map(char::from).collect())
    }

    pub fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.reader.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Everything up to an orderly close.
    pub fn rest(&mut self) -> io::Result<Vec<u8>> {
        let mut rest = Vec::new();
        self.reader.read_to_end(&mut rest).map(|_| rest)
    }
}
