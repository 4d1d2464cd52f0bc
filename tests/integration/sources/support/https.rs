use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::charts::oci_digest;
use crate::support::{Project, crypto};

pub const PASSWORD: &str = "first t0ken$'\"\\%s";

/// `git http-backend` behind TLS and basic auth, with the project's private CA. The project's
/// `charts/` is served to anyone, as a chart repository. `private/` is one that needs the password,
/// and so does `v2/`, as an OCI registry. A path with `echo/` is answered with the credential.
pub struct GitServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Behaviour {
    Answer,
    Hang,
    /// Sends half of a pack, then hangs.
    StallInPack,
    HangUp,
}

struct Shared {
    home: PathBuf,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    behaviour: Behaviour,
    password: String,
    fetches: usize,
    hanging: usize,
    is_closed: bool,
}

impl GitServer {
    /// Also writes the password to the project's `token`.
    pub fn start(project: &Project) -> Self {
        project.write("token", &format!("{PASSWORD}\n"));
        let chain = CertificateDer::pem_file_iter(project.path("tls/tls.crt")).unwrap().flatten().collect();
        let tls = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(project.path("tls/tls.key")).unwrap());
        let (tls, listener) = (Arc::new(tls.unwrap()), TcpListener::bind("127.0.0.1:0").unwrap());
        let state = State {
            behaviour: Behaviour::Answer,
            password: PASSWORD.into(),
            fetches: 0,
            hanging: 0,
            is_closed: false,
        };
        let shared =
            Arc::new(Shared { home: project.path(""), state: state.into(), changed: Condvar::new() });
        let server = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        std::thread::spawn(move || {
            for socket in
                listener.incoming().flatten().take_while(|_| !shared.state.lock().unwrap().is_closed)
            {
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(BufReader::new(stream)));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}/{path}", self.address)
    }

    /// A source's keys for the project's repository.
    pub fn keys(&self) -> String {
        format!(
            "repoURL: '{}', auth: {{username: ci, passwordFile: token, caFile: tls/ca.crt}}",
            self.url("repo")
        )
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.shared.state.lock().unwrap().behaviour = behaviour;
        self.shared.changed.notify_all();
    }

    pub fn set_password(&self, password: &str) {
        self.shared.state.lock().unwrap().password = password.into();
    }

    pub fn fetches(&self) -> usize {
        self.shared.state.lock().unwrap().fetches
    }

    /// How many requests have been left hanging so far.
    pub fn hanging(&self) -> usize {
        self.shared.state.lock().unwrap().hanging
    }
}

impl Drop for GitServer {
    fn drop(&mut self) {
        self.shared.state.lock().unwrap().is_closed = true;
        self.behave(Behaviour::HangUp);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: BufReader<impl Read + Write>) -> io::Result<()> {
        loop {
            let lines = (&mut stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let headers = head.iter().filter_map(|line| line.split_once(": "));
            let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value)).collect();
            let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body)?;

            let mut response = self.respond(target, &headers, &body)?;
            if head[0].starts_with("HEAD ") {
                response.truncate(response.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
            }
            let has_pack = response.windows(8).any(|window| window == b"packfile");
            let (start, end) = response.split_at(response.len() / 2);
            stream.get_mut().write_all(start)?;
            if has_pack {
                stream.get_mut().flush()?;
                self.hang_while(Behaviour::StallInPack)?;
            }
            stream.get_mut().write_all(end)?;
            stream.get_mut().flush()?;
        }
    }

    fn hang_while(&self, behaviour: Behaviour) -> io::Result<()> {
        let mut state = self.state.lock().unwrap();
        state.hanging += usize::from(state.behaviour == behaviour);
        match self.changed.wait_while(state, |state| state.behaviour == behaviour).unwrap().behaviour {
            Behaviour::HangUp => Err(io::ErrorKind::ConnectionAborted.into()),
            _ => Ok(()),
        }
    }

    fn file(&self, path: &str) -> Vec<u8> {
        let Ok(file) = std::fs::read(self.home.join(&path[1..])) else {
            return response("404 Not Found", "Content-Type: text/plain", b"");
        };
        let kind =
            if path.contains("/manifests/") { "vnd.oci.image.manifest.v1+json" } else { "octet-stream" };
        response(
            "200 OK",
            &format!("Content-Type: application/{kind}\r\nDocker-Content-Digest: {}", oci_digest(&file)),
            &file,
        )
    }

    fn respond(&self, target: &str, headers: &HashMap<String, &str>, body: &[u8]) -> io::Result<Vec<u8>> {
        if target.starts_with("/charts/") {
            return Ok(self.file(target));
        }
        let header = |name: &str| headers.get(name).copied().unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if let Some((basic, (_, how))) =
            header("authorization").strip_prefix("Basic ").zip(path.split_once("/echo/"))
        {
            return Ok(echo(basic, how));
        }
        {
            let mut state = self.state.lock().unwrap();
            if header("authorization")
                != format!("Basic {}", BASE64_STANDARD.encode(format!("ci:{}", state.password)))
            {
                return Ok(response("401 Unauthorized", "WWW-Authenticate: Basic realm=\"git\"", b""));
            }
            state.fetches += usize::from(path.ends_with("/info/refs"));
        }
        if path.starts_with("/private/") || path.starts_with("/v2/") {
            return Ok(self.file(path));
        }
        self.hang_while(Behaviour::Hang)?;
        let mut backend = Command::new("git");
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &self.home).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REQUEST_METHOD", if body.is_empty() { "GET" } else { "POST" }),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        let mut backend =
            backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        backend.stdin.take().unwrap().write_all(body)?;
        let output = backend.wait_with_output()?.stdout;
        let end =
            output.windows(4).position(|window| window == b"\r\n\r\n").ok_or(io::ErrorKind::InvalidData)?;
        let head = String::from_utf8_lossy(&output[..end]);
        let status = head.lines().find_map(|line| line.strip_prefix("Status: ")).unwrap_or("200 OK");
        Ok(response(status, &head, &output[end + 4..]))
    }
}

/// Says the credential back, in several encodings, where a client would print it.
fn echo(basic: &str, how: &str) -> Vec<u8> {
    let plain = String::from_utf8(BASE64_STANDARD.decode(basic).unwrap()).unwrap();
    let hex: String = plain.bytes().map(|byte| format!("{byte:02x}")).collect();
    let said = format!("{basic}.{hex}.{}.{}.txt", plain.to_uppercase(), plain.replace(':', "."));
    match how.split('/').next().unwrap() {
        "packet" => {
            let packet = format!("{:04x}ERR {said}", said.len() + 8);
            response("200 OK", "Content-Type: application/x-git-upload-pack-advertisement", packet.as_bytes())
        }
        "redirect" => response("302 Found", &format!("Location: /charts/{said}"), b""),
        "json" => {
            let errors = format!(r#"{{"errors": [{{"code": "DENIED", "message": "{said}"}}]}}"#);
            response("403 Forbidden", "Content-Type: application/json", errors.as_bytes())
        }
        _ => response(&format!("500 {said}"), "Content-Type: text/plain", said.as_bytes()),
    }
}

fn response(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}
