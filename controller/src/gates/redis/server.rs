//! The real Redis server's address, and connections that speak its protocol, RESP.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use redis_protocol::resp2::decode;
use redis_protocol::resp2::types::OwnedFrame as Frame;
use serde::{Deserialize, Serialize};

use crate::text;

const TIMEOUT: Duration = Duration::from_secs(5);

/// A command and its arguments.
pub type Words = Vec<Vec<u8>>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Server {
    /// `host:port`
    pub address: String,
    pub database: u32,
    /// The arguments of `AUTH`, if it takes any.
    credentials: Words,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        const FORM: &str =
            "write it as redis://[user:password@]host[:port][/database]; TLS and Unix sockets are not supported";
        let rest = url.trim().strip_prefix("redis://").ok_or(FORM)?;
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (host, database) = rest.split_once('/').unwrap_or((rest, ""));
        let database = match database.trim_end_matches('/') {
            "" => 0,
            digits => digits.parse().or(Err(FORM))?,
        };
        let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let address = if has_port { host.to_owned() } else { format!("{host}:6379") };
        if address.starts_with(':') || crate::rules::address::Address::parse(&address).is_err() {
            return Err(FORM);
        }
        let words = login.splitn(2, ':').filter(|word| !word.is_empty());
        let credentials = words.map(|word| percent_decode_str(word).collect()).collect();
        Ok(Self { address, database, credentials })
    }

    /// Connects, logs in and selects the database.
    pub fn connect(&self) -> io::Result<Connection> {
        let mut stream = Err(io::Error::other("the host has no address"));
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        let port: u16 = port.parse().map_err(io::Error::other)?;
        for ip in crate::os::addresses_of(host.trim_matches(['[', ']']))? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&(ip, port).into(), TIMEOUT));
        }
        let mut connection = Connection::new(stream?);
        connection.stream.set_nodelay(true)?;
        connection.stream.set_read_timeout(Some(TIMEOUT))?;
        for command in self.login() {
            connection.run(&command)?;
        }
        Ok(connection)
    }

    /// The commands that log a new connection in, and select the database.
    pub fn login(&self) -> Vec<Words> {
        let mut commands = Vec::new();
        if !self.credentials.is_empty() {
            commands.push([&[b"AUTH".to_vec()], &self.credentials[..]].concat());
        }
        if self.database != 0 {
            commands.push(vec![b"SELECT".to_vec(), self.database.to_string().into_bytes()]);
        }
        commands
    }
}

pub struct Connection<S = TcpStream> {
    pub stream: S,
    received: Vec<u8>,
    /// How many bytes of `received` have been decoded.
    decoded_len: usize,
}

impl<S: Read + Write> Connection<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, received: Vec::new(), decoded_len: 0 }
    }

    /// The next `len` bytes, which stay to be read.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        self.read_next(|bytes| Ok((bytes.len() >= len).then_some(((), 0))))?;
        Ok(&self.received[self.decoded_len..][..len])
    }

    /// Encodes the command itself, because redis-protocol's encoder would make testfence load libm at every start.
    pub fn send(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
        for word in words.iter().map(AsRef::as_ref) {
            bytes.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
        }
        self.stream.write_all(&bytes)
    }

    /// Reads until `decode` returns a value and the number of bytes that it used.
    fn read_next<T>(&mut self, decode: impl Fn(&[u8]) -> io::Result<Option<(T, usize)>>) -> io::Result<T> {
        loop {
            if let Some((found, len)) = decode(&self.received[self.decoded_len..])? {
                self.decoded_len += len;
                return Ok(found);
            }
            self.received.drain(..std::mem::take(&mut self.decoded_len));
            let mut chunk = [0; 16 * 1024];
            match self.stream.read(&mut chunk)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                len => self.received.extend(&chunk[..len]),
            }
        }
    }

    /// The next command from a client: an array, or a line as typed into telnet.
    pub fn next_command(&mut self) -> io::Result<Words> {
        self.read_next(|bytes| match bytes.first() {
            Some(b'*') => Ok(decode::decode(bytes).map_err(protocol_error)?.map(|(frame, len)| (strings(frame), len))),
            _ => Ok(bytes
                .iter()
                .position(|&byte| byte == b'\n')
                .map(|end| (shlex::bytes::split(bytes[..end].trim_ascii()).unwrap_or_default(), end + 1))),
        })
    }

    /// Sends a command and returns the server's reply, which may be an error reply.
    pub fn request(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<Frame> {
        self.send(words)?;
        self.read_next(|bytes| decode::decode(bytes).map_err(protocol_error))
    }

    /// Like [`Self::request`], but turns an error reply into an `Err`.
    pub fn run(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<Frame> {
        match self.request(words)? {
            Frame::Error(message) => {
                Err(io::Error::other(format!("{} failed: {message}", text::of_bytes(words[0].as_ref()))))
            }
            reply => Ok(reply),
        }
    }
}

fn protocol_error(_: impl std::error::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "what answers there does not speak Redis's protocol")
}

/// Every string in a reply, in order.
pub fn strings(frame: Frame) -> Words {
    match frame {
        Frame::Array(frames) => frames.into_iter().flat_map(strings).collect(),
        Frame::BulkString(bytes) | Frame::SimpleString(bytes) => vec![bytes],
        _ => Vec::new(),
    }
}
