use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;
use tempfile::NamedTempFile;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Daemon, WEB, crypto, eventually, review};

/// A running `driftgate serve`, which must log as JSON. Its log is printed if the test fails.
pub struct Server {
    pub process: Daemon,
    pub address: SocketAddr,
    pub metrics_address: SocketAddr,
    pub agent: Agent,
    authority: Vec<u8>,
    log: NamedTempFile,
}

impl Server {
    /// Returns at once. For a command that names its ports, and may log as text.
    pub fn start_at(command: &mut Command, addresses: [SocketAddr; 2]) -> Self {
        let log = NamedTempFile::new().unwrap();
        Self::with_log(Daemon::start(command, log.path()), addresses, log)
    }

    /// For a process whose log goes elsewhere.
    pub fn of(process: Child, addresses: [SocketAddr; 2]) -> Self {
        Self::with_log(Daemon(process), addresses, NamedTempFile::new().unwrap())
    }

    fn with_log(process: Daemon, [address, metrics_address]: [SocketAddr; 2], log: NamedTempFile) -> Self {
        Self { process, address, metrics_address, agent: agent(None), authority: Vec::new(), log }
    }

    /// Returns once it listens.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut server = Self::start_at(command, [SocketAddr::from(([127, 0, 0, 1], 0)); 2]);
        eventually("the server listens", || {
            assert!(server.process.0.try_wait().unwrap().is_none(), "the server has exited");
            !server.logged("listening").is_empty()
        });
        let line = server.logged("listening").remove(0);
        [server.address, server.metrics_address] =
            ["webhook", "metrics"].map(|key| line[key].as_str().unwrap().parse().unwrap());
        server
    }

    /// Opens new connections from now on, and checks them against this CA.
    pub fn trusting(mut self, authority: &Path) -> Self {
        self.authority = std::fs::read(authority).unwrap();
        self.agent = agent(Some(&self.authority));
        self
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        eventually("the server is ready", || self.probe("/readyz").0 == 200);
        self
    }

    pub fn url(&self, route: &str) -> String {
        format!("https://{}{route}", self.address)
    }

    /// The `response` to a review.
    #[track_caller]
    pub fn post(&self, route: &str, review: &Value) -> Value {
        let (status, body) = self.post_text(route, &review.to_string());
        assert_eq!(status, 200, "{body}");
        let response = serde_json::from_str::<Value>(&body).unwrap()["response"].take();
        assert_eq!(response["uid"], review["request"]["uid"]);
        response
    }

    #[track_caller]
    pub fn post_text(&self, route: &str, body: &str) -> (u16, String) {
        let mut response =
            self.agent.post(self.url(route)).content_type("application/json").send(body).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn allows(&self, review: &Value) -> bool {
        self.post("/mutate", review)["allowed"] == true
    }

    /// For a server in reject mode that declares [`WEB`].
    #[track_caller]
    pub fn assert_guards_web(&self) {
        assert!(self.allows(&review::create(WEB)));
        assert!(!self.allows(&review::delete(WEB)));
    }

    /// The message of a review that must be rejected.
    #[track_caller]
    pub fn rejection(&self, review: &Value) -> String {
        let response = self.post("/mutate", review);
        assert_eq!(
            (&response["allowed"], &response["status"]["code"]),
            (&false.into(), &403.into()),
            "{response}"
        );
        response["status"]["message"].as_str().unwrap().into()
    }

    /// For requests that no HTTP client would send.
    pub fn connect(&self) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.authority).flatten());
        let config = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        StreamOwned::new(ClientConnection::new(Arc::new(config), self.address.ip().into()).unwrap(), socket)
    }

    #[track_caller]
    pub fn probe(&self, path: &str) -> (u16, String) {
        let mut response = self.agent.get(format!("http://{}{path}", self.metrics_address)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The sum of `driftgate_NAME` over the series with these labels, or `None` if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let is_wanted = |series: &str| {
            series.split('{').next() == Some(&format!("driftgate_{name}"))
                && labels.iter().all(|(key, value)| series.contains(&format!("{key}=\"{value}\"")))
        };
        let text = self.probe("/metrics").1;
        let samples =
            text.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(series, _)| is_wanted(series));
        samples.map(|(_, value)| value.parse::<f64>().unwrap()).reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn await_revision(&self, commit: &str) {
        eventually("the commit is loaded", || self.metric("source_info", &[("revision", commit)]).is_some());
    }

    /// With every line that the server has logged so far.
    pub fn log(&self) -> String {
        let mut patience = 0..5_000;
        while self.is_writing_its_log() && patience.next().is_some() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// The log's thread is woken for each line, and sleeps again once its queue is empty.
    fn is_writing_its_log(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.0.id())).into_iter().flatten();
        let mut states =
            threads.flatten().filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
        states.any(|stat| {
            stat.split_once("(tracing-appende) ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
        })
    }

    /// The log lines with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.log();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.process.0), Signal::TERM).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "--- driftgate's log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]
            );
        }
    }
}

/// The start of a review with a body of this length, for [`Server::connect`].
pub fn head(length: usize) -> String {
    format!(
        "POST /mutate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

pub fn status_line(stream: &mut impl Read) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start).into()
}

pub fn agent(authority: Option<&[u8]>) -> Agent {
    let certificates = CertificateDer::pem_slice_iter(authority.unwrap_or_default()).flatten();
    let roots: Vec<_> = certificates.map(|der| Certificate::from_der(&der).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&roots))
        .unversioned_rustls_crypto_provider(crypto());
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(60)));
    config.tls_config(tls.build()).build().into()
}
