//! The loops that keep the cluster and this process in step.

mod background_scan;
mod catalog;
mod certificate_secret;
mod destinations;
mod match_conditions;
mod owners;
mod registration;
mod report_contents;
mod reports;
mod webhook_rules;

pub use background_scan::BackgroundScan;
pub use catalog::CatalogController;
pub use certificate_secret::CertificateSecret;
pub use destinations::find_local_destinations;
pub use owners::OwnerController;
pub use registration::Registration;
