//! The objects that people make beside git's, or in their place.

mod admission;
mod adopt;
mod diff;
mod noise;
mod recreated;
pub mod support;
