//! Measures the release binary from outside. `docs/performance.md` has the method and the figures.

mod appliers;
mod cluster;
mod dense;
mod fleet;
mod flood;
mod floor;
mod forbidden;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/integration/install/support/mod.rs"]
mod install;
mod jq_owners;
mod limits;
mod load;
mod loading;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/integration/appliers/support.rs"]
mod played;
mod releases;
mod reviews;
mod soak;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/integration/sources/support/spy.rs"]
mod spy;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/integration/support/mod.rs"]
mod support;
mod unmanaged;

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
    let parts: [(&str, &dyn Fn()); _] = [
        ("reviews", &|| reviews::against_floor(&recorded)),
        ("http2", &|| reviews::over_http2(&recorded)),
        ("scaling", &|| reviews::scaling(&recorded)),
        ("record", &appliers::from_the_record),
        ("owners", &appliers::many_owners),
        ("jq-owners", &jq_owners::with_three_expressions_each),
        ("forbidden", &forbidden::in_many_namespaces),
        ("growth", &reviews::growth),
        ("memory", &loading::memory),
        ("reload", &loading::one_file_changed),
        ("first-load", &loading::first_load),
        ("half-a-million", &|| loading::half_a_million(&recorded)),
        ("fleet", &fleet::fleet),
        ("limits", &limits::under_a_cap),
        ("dense", &dense::single_writes),
        ("flood", &flood::on_all_connections),
        ("cluster", &cluster::through_the_api_server),
        ("releases", &releases::against_helm_and_kubectl),
        ("unmanaged", &unmanaged::added_to_a_scan),
        ("soak", &soak::with_every_fault),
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
