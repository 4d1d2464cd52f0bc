//! Feeds text to the target that `FUZZ_TARGET` names. The targets are in `src/fuzz.rs`.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    driftgate::fuzz::TARGETS.into_iter().find(|(known, _)| *known == name).expect("a known target").1
});

libfuzzer_sys::fuzz_target!(|text: &str| TARGET(text));
