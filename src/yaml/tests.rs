use super::*;

fn read(text: &str) -> Result<Vec<Node>, Problem> {
    let mut nodes = Vec::new();
    documents(text, &"a.yaml".into(), |node| nodes.push(node)).map(|()| nodes)
}

fn json(text: &str) -> String {
    read(text).unwrap().iter().map(Node::to_json).collect::<Vec<_>>().join(" ")
}

#[test]
fn scalars_read_as_kubectl_reads_them() {
    for (yaml, expected) in [
        ("0440", "288"),
        ("0o440", "288"),
        ("0x1F", "31"),
        ("1_000", "1000"),
        ("3.0", "3"),
        ("2e9", "2000000000"),
        ("100000000000000000000000", "1e+23"),
        ("yes", "true"),
        ("Off", "false"),
        ("n", "false"),
        ("'no'", r#""no""#),
        ("~", "null"),
        ("12:30", r#""12:30""#),
        ("2024-01-02", r#""2024-01-02""#),
        ("1.2.3", r#""1.2.3""#),
        ("infinity", r#""infinity""#),
        ("nan", r#""nan""#),
        ("!!str 12", r#""12""#),
        (r#""\ud83d\ude00""#, r#""😀""#),
    ] {
        assert_eq!(json(&format!("a: {yaml}")), format!(r#"{{"a":{expected}}}"#), "{yaml}");
    }
}

#[test]
fn keys_become_strings_and_the_last_one_counts() {
    assert_eq!(json("{8080: a, on: b, k: 1, k: 2}"), r#"{"8080":"a","k":2,"true":"b"}"#);
}

#[test]
fn anchors_merges_and_several_documents_are_read() {
    let text = "---\na: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}\n---\n# nothing\n---\nc: |\r\n  one\r\n  two\r\n";
    assert_eq!(json(text), r#"{"a":{"p":1,"q":2},"b":{"p":1,"q":3}} {"c":"one\ntwo\n"}"#);
}

#[test]
fn a_merge_overrides_earlier_keys_as_in_kubectl() {
    assert_eq!(json("{q: own, <<: {q: merged}}"), r#"{"q":"merged"}"#);
    assert_eq!(json("<<: [{q: 1}, {q: 2, r: 2}]\n<<: {s: 3}"), r#"{"q":1,"r":2,"s":3}"#);
    assert_eq!(json("{q: own, '<<': {q: text}}"), r#"{"<<":{"q":"text"},"q":"own"}"#);
}

#[test]
fn aliases_are_limited_for_a_file_as_a_whole() {
    let document = format!("---\na: &a {}\nb: [{}]\n", "x".repeat(10_000), "*a,".repeat(1000));
    assert!(read(&document).is_ok());
    assert_eq!(read(&document.repeat(4)).unwrap_err().cause, errors::TOO_MANY_ALIASES);
}

#[test]
fn what_is_not_one_yaml_stream_is_refused_at_its_line_and_never_rewritten() {
    for (text, line) in [("a: 1\n---\n\u{feff}b: 2", 3), ("{\"a\": 1}\n{\"b\": 2}\n", 2)] {
        assert_eq!(read(text).unwrap_err().place.line, Some(line), "{text}");
    }
    assert_eq!(json("a: \"x\n\u{feff}y\""), "{\"a\":\"x \u{feff}y\"}");
}

/// The config is read through serde, and manifests by [`Reader`]. Both must see the same.
#[test]
fn scalars_and_lines_are_those_that_serde_reads() {
    const PIECES: &[&str] = &[
        "0",
        "1",
        "7",
        "8",
        "00",
        "_",
        ".",
        "-",
        "+",
        "e",
        "E",
        "0x",
        "0o",
        "0b",
        "f",
        "m",
        "Gi",
        "y",
        "No",
        "oN",
        "null",
        "~",
        ":",
        "9223372036854775808",
        "e999",
        "x",
    ];
    let lines = |mut node: Node| {
        let mut lines = Vec::new();
        node.visit_mut(&mut |node| lines.push(node.line));
        (node.to_json(), lines)
    };
    let mut compared = 0;
    for seed in 0..4000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let scalar: String = (0..random.usize(1..5)).map(|_| *random.choice(PIECES).unwrap()).collect();
        let tag = random
            .choice(["", "", "", "", "!!str ", "!!int ", "!!float ", "!!bool ", "!own ", "! "])
            .unwrap();
        let text =
            format!("a: {tag}{scalar}\nb: &b # note\n  - '{scalar}'\n  - {scalar}: |\n      x\n\nc: *b\n");
        let expected = serde_saphyr::from_str_with_options(&text, options(&text)).ok().map(lines);
        compared += usize::from(expected.is_some());
        assert_eq!(document(&text, &"".into()).ok().map(lines), expected, "{text}");
    }
    assert!(compared > 2000, "{compared}");
}

#[test]
fn nodes_are_limited_for_each_document() {
    let read = |text: &str| documents_up_to(5, text, &"a.yaml".into(), drop);
    assert!(read(&"--- [a, b, c]\n".repeat(3)).is_ok());
    assert!(read("[a, b, c, d, e]").unwrap_err().cause.contains("a document is larger than the limit"));
}

#[test]
fn a_member_has_the_line_of_its_key() {
    let nodes = read("a: 1\n---\nb:\n  c:\n    - x\n    - z\n").unwrap();
    assert_eq!(nodes[1].at(&["b", "c"]).unwrap().line, 4);
    assert_eq!(nodes[1].list_at(&["b", "c"])[1].line, 6);
}

#[test]
fn errors_name_the_line_and_never_a_value() {
    for value in [
        "*hunter2",
        "\"hunter2",
        "[hunter2",
        "hunter2: hunter2: x",
        "!!int hunter2",
        "!!binary hunter2",
        "@hunter2",
        "!hunter2!x y",
        "\"\\hunter2\"",
        "!!float hunter2",
        "{<<: hunter2}",
        "{[hunter2]: x}",
        "&hunter2 [*hunter2]",
    ] {
        let error = read(&format!("kind: Secret\npassword: {value}")).unwrap_err().to_string();
        assert!(error.starts_with("a.yaml:2: ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn deep_nesting_and_alias_bombs_are_refused() {
    let run = || {
        let deep = format!("{}{}", "[".repeat(101), "]".repeat(101));
        assert!(read(&deep).unwrap_err().cause.contains("limit of 100 levels"));
        assert!(read(&"[".repeat(10_000)).unwrap_err().cause.contains("limit of 100 levels"));
        for seed in ["x".to_owned(), "x".repeat(100_000)] {
            let mut bomb = format!("l0: &l0 {seed}\n");
            for level in 1..10 {
                bomb += &format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(10));
            }
            let cause = read(&bomb).unwrap_err().cause;
            assert!(cause.contains("aliases expand past the limit"), "{cause}");
        }
    };
    std::thread::Builder::new().stack_size(crate::STACK_SIZE).spawn(run).unwrap().join().unwrap();
}
