//! The shape of the code: each top-level module uses only those before it, so there is no cycle.

use std::collections::BTreeMap;
use std::path::Path;

use regex_lite::Regex;
use walkdir::WalkDir;

/// No I/O, clock, async or metrics.
const PURE: &str = "text hash json yaml kubernetes compare ignore config pause declared verdict lint adopt";
const IMPURE: &str = "bucket file os telemetry tls fetch render cluster sync scan applier write_back admission controllers server app cli";
/// For tests and fuzzing only.
const OUTSIDE: &str = "lib main fixture fuzz";

/// Each file of the program, with its top-level module and its text without tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let program = files.filter_map(|path| {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".rs")?.to_owned();
        let module = name.split('/').next().unwrap().to_owned();
        let is_test = OUTSIDE.split(' ').any(|it| it == module) || name.split('/').any(|it| it == "tests");
        let text = std::fs::read_to_string(&path).unwrap();
        (!is_test).then(|| (name, module, text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned()))
    });
    program.collect()
}

#[test]
fn a_module_uses_only_those_below_it() {
    let order: Vec<_> = PURE.split(' ').chain(IMPURE.split(' ')).collect();
    let rank = |module: &str| {
        order.iter().position(|it| *it == module).unwrap_or_else(|| panic!("`{module}` has no layer"))
    };
    let (reference, mut checked) = (Regex::new(r"\bcrate::([a-z_]+|\{)").unwrap(), 0);
    for (name, module, text) in sources() {
        for used in reference.captures_iter(&text) {
            assert!(rank(&used[1]) <= rank(&module), "src/{name}.rs uses `{}`, which is above it", &used[1]);
            checked += 1;
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn the_files_of_fetch_import_each_other_in_no_circle() {
    let sibling = Regex::new(r"\bsuper::([a-z_]+)").unwrap();
    let files = sources().into_iter().filter_map(|(name, _, text)| {
        let used: Vec<_> = sibling.captures_iter(&text).map(|used| used[1].to_owned()).collect();
        Some((name.strip_prefix("fetch/")?.to_owned(), used))
    });
    let mut left: BTreeMap<_, _> = files.collect();
    assert!(left.values().flatten().any(|used| left.contains_key(used)));
    while let Some(leaf) = left.keys().find(|file| left[*file].iter().all(|used| !left.contains_key(used))) {
        left.remove(&leaf.clone());
    }
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn the_core_is_pure() {
    let effect =
        Regex::new(r"std::fs|std::process|std::env|tokio|tracing|prometheus|async |::now\(|\.elapsed\(")
            .unwrap();
    for (name, _, text) in
        sources().into_iter().filter(|(_, module, _)| PURE.split(' ').any(|it| it == module))
    {
        assert_eq!(effect.find(&text).map(|found| found.as_str()), None, "src/{name}.rs");
    }
}
