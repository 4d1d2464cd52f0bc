//! The chart in `reject`, failing closed, in front of the real Argo CD.

mod application_sets;
mod applications;
mod incidents;
mod own_writes;
pub mod rig;
