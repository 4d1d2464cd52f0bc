//! Certificates: making our own, holding the one that we serve, and checking those of clients.

mod clients;
mod issue;
mod serving;

pub use clients::{ClientCa, HTTP2, TlsConfig};
pub use issue::{Certificate, Pems, Policy};
pub use serving::{ServingCertificate, TlsFiles};
