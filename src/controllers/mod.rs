//! The loops that keep the cluster and this process in step.

mod alarm;
mod background_scan;
mod ca_bundle;
mod catalog;
mod cel;
mod certificate_secret;
mod check;
mod config_map;
mod destinations;
mod excluded_resources;
mod match_conditions;
mod owners;
mod registered_rules;
mod registration;
mod releases;
mod report_contents;
mod reports;
mod unmanaged_conditions;
mod webhook_configuration;
mod webhook_rules;

pub use alarm::Alarm;
pub use background_scan::BackgroundScan;
pub use catalog::CatalogController;
pub use certificate_secret::CertificateSecret;
pub use check::{Check, CheckError};
pub use config_map::ConfigMapController;
pub use destinations::find_local_destinations;
pub use owners::OwnerController;
pub use registration::Registration;
pub use releases::ReleaseController;
pub use webhook_configuration::WebhookNames;
