//! Most jq rules are only keys, `[]` and `select(.name == "...")`. Those are followed in our own tree,
//! as converting it into jaq's values takes longer than all the rest of judging.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::Part;

use super::selection::Nodes;
use crate::json::Json;

pub struct Plain(Vec<Stage>);

enum Stage {
    Key(String),
    Each,
    Where { key: String, text: String },
}

impl Plain {
    /// `None` if the expression does anything else.
    pub fn of(expression: &Term<&str>) -> Option<Self> {
        let mut stages = Vec::new();
        gather(expression, &mut stages).map(|()| Self(stages))
    }

    /// `None` where a value has a type that the expression does not expect. jaq then has the last word.
    pub fn nodes(&self, tree: &Json<'_>) -> Option<Nodes> {
        let mut nodes = Nodes::default();
        select(&self.0, tree, &mut nodes).map(|()| nodes)
    }
}

fn gather(term: &Term<&str>, stages: &mut Vec<Stage>) -> Option<()> {
    match term {
        Term::Id => {}
        Term::BinOp(left, BinaryOp::Pipe(None), right) => {
            gather(left, stages).and_then(|()| gather(right, stages))?
        }
        Term::Path(head, path) => {
            gather(head, stages)?;
            for (part, _) in &path.0 {
                stages.push(match part {
                    Part::Range(None, None) => Stage::Each,
                    Part::Index(key) => Stage::Key(literal(key)?),
                    Part::Range(..) => return None,
                });
            }
        }
        Term::Call("select", arguments) => {
            let [Term::BinOp(field, BinaryOp::Cmp(Cmp::Eq), value)] = &arguments[..] else { return None };
            let [Stage::Key(key)] = <[Stage; 1]>::try_from(Plain::of(field)?.0).ok()? else { return None };
            stages.push(Stage::Where { key, text: literal(value)? });
        }
        _ => return None,
    }
    Some(())
}

fn literal(term: &Term<&str>) -> Option<String> {
    match term {
        Term::Str(None, pieces) if let [StrPart::Str(text)] = pieces[..] => Some(text.into()),
        _ => None,
    }
}

fn select(stages: &[Stage], node: &Json<'_>, nodes: &mut Nodes) -> Option<()> {
    let Some((stage, rest)) = stages.split_first() else {
        nodes.insert(node);
        return Some(());
    };
    match (stage, node) {
        (Stage::Key(key), Json::Map(_)) => {
            node.get(key).into_iter().try_for_each(|member| select(rest, member, nodes))
        }
        (Stage::Each, Json::List(entries)) => entries.iter().try_for_each(|entry| select(rest, entry, nodes)),
        (Stage::Where { key, text }, Json::Map(_)) if node.text_at(&[key]) == Some(text) => {
            select(rest, node, nodes)
        }
        (Stage::Where { .. }, Json::Map(_)) => Some(()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::ignore::{Jq, JqSteps};
    use crate::json::Json;

    #[test]
    fn it_selects_what_jaq_does() {
        const STAGES: &[&str] = &[
            ".",
            ".a",
            ".b?",
            ".c",
            ".[]",
            ".a[]?",
            r#".["a"]"#,
            r#"select(.n == "x")"#,
            r#"select(.b == "1")"#,
        ];
        let tree = r#"{"n":"x","a":[{"n":"x","b":1,"a":[{"b":"1"}]},{"n":"y","b":"1"},{"b":null}],"b":{"a":[null,2],"n":"x"}}"#;
        let (tree, mut random, mut found) = (Json::parse(tree).unwrap(), fastrand::Rng::with_seed(3), 0);
        for _ in 0..300 {
            let text = [(); 3].map(|()| STAGES[random.usize(..STAGES.len())]).join(" | ");
            // The last stage changes nothing, but is not plain.
            let [plain, by_jaq] = [text.clone(), format!("{text} | select(true)")]
                .map(|text| Jq::compile(&text).ok().unwrap().nodes(&tree, false, JqSteps::All));
            assert_eq!(plain, by_jaq, "{text}");
            found += usize::from(plain.0 != super::Nodes::default());
        }
        assert!(found > 50, "{found}");
    }
}
