use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Project, server_config};

/// Somebody else's mutating webhook, with the project's certificate.
pub struct MockWebhook {
    pub url: String,
    /// Each review, as it was sent.
    pub received: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl MockWebhook {
    /// `patch` takes a review's `request` and gives the JSON patch to answer with.
    pub fn start(project: &Project, patch: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self::answering(project, move |body| {
            let review: Value = serde_json::from_str(body).unwrap();
            let patch = BASE64_STANDARD.encode(patch(&review["request"]).to_string());
            let response = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
            json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
        })
    }

    /// Any other HTTPS server that answers each request's body with JSON.
    pub fn answering(project: &Project, answer: impl Fn(&str) -> Value + Send + Sync + 'static) -> Self {
        let config = server_config(&project.path("tls"));
        let (tls, answer) = (tokio_rustls::TlsAcceptor::from(Arc::new(config)), Arc::new(answer));
        let received = Arc::new(Mutex::new(Vec::new()));
        let record = received.clone();
        let service = hyper::service::service_fn(move |request: Request<Incoming>| {
            let (answer, record) = (answer.clone(), record.clone());
            async move {
                let body = request.collect().await.unwrap().to_bytes();
                let body = String::from_utf8_lossy(&body);
                record.lock().unwrap().push(body.to_string());
                let body = answer(&body);
                Ok::<_, Infallible>(
                    Response::builder()
                        .header("Content-Type", "application/json")
                        .body(body.to_string())
                        .unwrap(),
                )
            }
        });

        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                if let Ok(stream) = tls.accept(stream).await {
                    tokio::spawn(
                        hyper::server::conn::http1::Builder::new()
                            .serve_connection(TokioIo::new(stream), service.clone()),
                    );
                }
            }
        });
        Self { url, received, _runtime: runtime }
    }
}
