//! The steps with which every path of a jq expression begins. `.items[] | select(.on) | .size` can
//! only select `items`, any entry, `size`, so it need not run for a difference elsewhere.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;

use crate::json::Step;

#[derive(Default)]
pub struct Stem {
    /// `None` is any key or index.
    keys: Vec<Option<String>>,
    fit: Fit,
    /// How many of the steps come before the first `select`, which may look at any key of its input.
    before_select: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fit {
    /// The expression is no more than these steps.
    #[default]
    Plain,
    /// It picks among the paths that have these steps.
    Narrower,
    /// It may go on anywhere below them.
    Open,
}

impl Stem {
    pub fn of(expression: &Term<&str>) -> Self {
        let mut stem = Self::default();
        stem.follow(expression);
        stem
    }

    fn follow(&mut self, term: &Term<&str>) {
        match term {
            _ if self.fit == Fit::Open => {}
            Term::Id => {}
            Term::Call("select", _) => {
                self.fit = Fit::Narrower;
                self.before_select.get_or_insert(self.keys.len());
            }
            Term::TryCatch(body, None) => self.follow(body),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => {
                self.follow(left);
                self.follow(right);
            }
            Term::Path(head, path) => {
                self.follow(head);
                path.0.iter().for_each(|(part, _)| self.step(part));
            }
            _ => self.fit = Fit::Open,
        }
    }

    fn step(&mut self, part: &Part<Term<&str>>) {
        match part {
            _ if self.fit == Fit::Open => {}
            Part::Range(None, None) | Part::Index(Term::Num(_)) => self.keys.push(None),
            Part::Index(Term::Str(None, pieces)) if let [StrPart::Str(key)] = pieces[..] => {
                self.keys.push(Some(key.into()))
            }
            _ => self.fit = Fit::Open,
        }
    }

    /// Whether it takes another key than `steps` do. One that takes a list for a map does not part
    /// from them: it should run and fail, so that the failure is counted.
    pub fn parts_from(&self, steps: &[Step<'_>]) -> bool {
        let mut named =
            self.keys.iter().zip(steps).filter_map(|(key, step)| Some((key.as_deref()?, step.key())));
        named.find(|(key, taken)| Some(*key) != *taken).is_some_and(|(_, taken)| taken.is_some())
    }

    /// The map keys that lead to all that the expression can read.
    pub fn reads_below(&self) -> Vec<&str> {
        let steps = if self.fit == Fit::Open { 0 } else { self.before_select.unwrap_or(self.keys.len()) };
        self.keys[..steps].iter().map_while(Option::as_deref).collect()
    }

    /// The keys, with `*` for any index, if the expression is no more than them.
    pub fn plain_keys(&self) -> Option<Vec<String>> {
        let keys = self.keys.iter().map(|key| key.as_deref().unwrap_or("*").to_owned());
        (self.fit == Fit::Plain).then(|| keys.collect())
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::select_within_stem;
    use crate::ignore::Jq;
    use crate::json::{Item, Json, Step};

    const ENTRY: Step<'_> = Step::Item(Item::ANY);

    #[test]
    fn only_another_key_keeps_an_expression_from_running() {
        let image = [Step::Key("containers"), ENTRY, Step::Key("image")];
        for (text, parts) in [
            (".replicas", true),
            (r#".containers[] | select(.name == "a") | .env"#, true),
            (r#".containers[] | select(.name == "a")"#, false),
            (".containers.env", false),
            (".containers[].image[]", false),
            (".replicas, .containers", false),
            (".. | .image?", false),
        ] {
            assert_eq!(Jq::compile(text).ok().unwrap().stem.parts_from(&image), parts, "{text}");
        }
    }

    #[test]
    fn plain_keys_are_given_only_for_a_plain_path() {
        let keys = |text| Jq::compile(text).ok().unwrap().stem.plain_keys().map(|keys| keys.join(" "));
        assert_eq!(keys(r#".a[]?."b.c" | .["d"][0]"#).as_deref(), Some("a * b.c d *"));
        assert_eq!((keys(".a[] | select(.b)"), keys(".a, .b")), (None, None));
    }

    #[test]
    fn no_expression_selects_a_path_that_its_stem_parts_from() {
        const STAGES: &[&str] = &[
            ".",
            ".a",
            ".b?",
            ".[]",
            ".[0]",
            ".[-1]",
            "..",
            ".a[]",
            "(.a)?",
            "(.a, .b)",
            "(.c // .b)",
            "first(.[])",
            "select(.a?)",
            r#".["a", "b"]"#,
            r#".["\u0061"]"#,
            r#"getpath(["b"]).a"#,
            ".a as $x | .b",
            "try .a catch .b",
        ];
        let tree =
            Json::parse(r#"{"a":{"a":[{"b":1},{"a":2}],"b":{"a":3}},"b":[{"a":{"b":4}},[5]]}"#).unwrap();
        let (mut random, mut checked) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..300 {
            let text = [(); 3].map(|()| STAGES[random.usize(..STAGES.len())]).join(" | ");
            checked += select_within_stem(&text, &tree);
        }
        assert!(checked > 200, "{checked}");
    }
}
