//! Helm releases and pipelines, with the real Helm 3 and Helm 4.

mod by_hand;
mod diff;
mod flux;
mod pipelines;
mod server;
pub mod support;

/// A test that takes Helm's program, run with each major version.
macro_rules! with_each_helm {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn helm_3() {
                super::$test("helm3")
            }

            #[test]
            fn helm_4() {
                super::$test("helm")
            }
        }
    )*};
}
use with_each_helm;
