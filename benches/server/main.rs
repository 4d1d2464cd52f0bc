//! Measures the release binary from outside. `docs/performance.md` has the method and the figures.

mod cluster;
mod floor;
mod limits;
mod load;
mod loading;
mod reviews;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/integration/support/mod.rs"]
mod support;

use std::sync::LazyLock;

/// A Deployment of the usual size, with two containers.
const WEB: &str = include_str!("../../examples/manifests/web.yaml");

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [command, address, folder] = args.as_slice()
        && command == "floor"
    {
        return floor::serve(address, folder.as_ref());
    }
    let recorded = LazyLock::new(reviews::Recorded::new);
    let parts: [(&str, &dyn Fn()); 7] = [
        ("reviews", &|| reviews::against_floor(&recorded)),
        ("scaling", &|| reviews::scaling(&recorded)),
        ("growth", &reviews::growth),
        ("memory", &loading::memory),
        ("reload", &loading::one_file_changed),
        ("limits", &limits::under_a_cap),
        ("cluster", &cluster::through_the_api_server),
    ];
    for (name, part) in
        parts.into_iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name))
    {
        println!("\n## {name}");
        part();
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}

fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}
