//! The floor: hyper and rustls, reading the body and allowing it unseen.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};

use crate::load::{await_port, free_addresses};
use crate::support::client::{HTTP1, HTTP2};
use crate::support::{Project, Server, server_config};

/// The same as driftgate's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn start(project: &Project) -> Server {
    let addresses = free_addresses();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let server = Server::start_at(
        command.arg("floor").arg(addresses[0].to_string()).arg(project.path("tls")),
        addresses,
    );
    await_port(server.address);
    server.trusting(&project.path("tls/ca.crt"))
}

#[tokio::main]
pub async fn serve(address: &str, certificates: &Path) {
    let mut config = server_config(certificates);
    config.alpn_protocols = vec![HTTP2.into(), HTTP1.into()];
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let handshake = tls.accept(stream);
        tokio::spawn(async move {
            let Ok(stream) = handshake.await else { return };
            let service = hyper::service::service_fn(allow);
            let _ = if stream.get_ref().1.alpn_protocol() == Some(HTTP2.as_bytes()) {
                http2::Builder::new(TokioExecutor::new())
                    .serve_connection(TokioIo::new(stream), service)
                    .await
            } else {
                http1::Builder::new().serve_connection(TokioIo::new(stream), service).await
            };
        });
    }
}

async fn allow(request: Request<Incoming>) -> hyper::Result<Response<String>> {
    let body = request.collect().await?.to_bytes();
    // The API server wants its uid back, and writes it first.
    let start = String::from_utf8_lossy(&body[..body.len().min(160)]);
    let uid = start.split(r#""uid":""#).nth(1).and_then(|rest| rest.split('"').next()).unwrap_or_default();
    let review = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":"{uid}","allowed":true}}}}"#
    );
    Ok(Response::builder().header("Content-Type", "application/json").body(review).unwrap())
}
