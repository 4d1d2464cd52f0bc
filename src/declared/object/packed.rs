//! A tree and its lines, packed into one string. It takes under half the memory of compact JSON,
//! and unpacks without parsing, into a tree that borrows its text.
//!
//! Each value is a tagged number, followed by what it holds. Numbers are written in ASCII, six bits
//! to a byte, so that the whole stays a `str`. The lines follow, each as its distance from the last.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::json::Json;
use crate::yaml::{Node, Value};

const TAG_BITS: u32 = 3;
const NULL_OR_BOOL: u64 = 0;
const SMALL_NUMBER: u64 = 1;
/// With the length of its spelling, which follows.
const OTHER_NUMBER: u64 = 2;
/// With its length. The text follows.
const NEW_TEXT: u64 = 3;
/// With the offset of a [`NEW_TEXT`] that is the same.
const REPEATED_TEXT: u64 = 4;
/// With an index into [`WORDS`].
const WORD: u64 = 5;
const LIST: u64 = 6;
const MAP: u64 = 7;

/// Set in each byte of a number but its last.
const MORE: u8 = 0x40;

/// Keys and values that most manifests have. The first eight take one byte, the others two.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "name", "metadata", "spec", "labels", "value", "kind", "apiVersion", "namespace",
    "v1", "apps/v1", "Deployment", "Service", "ConfigMap", "Secret", "ServiceAccount", "StatefulSet",
    "annotations", "data", "type", "key", "path", "port", "ports", "protocol", "TCP", "http", "targetPort",
    "replicas", "selector", "matchLabels", "template", "containers", "initContainers", "image",
    "imagePullPolicy", "IfNotPresent", "command", "args", "env", "valueFrom", "secretKeyRef",
    "configMapKeyRef", "fieldRef", "fieldPath", "containerPort", "resources", "requests", "limits", "cpu",
    "memory", "volumes", "volumeMounts", "mountPath", "readOnly", "configMap", "secretName", "emptyDir",
    "livenessProbe", "readinessProbe", "httpGet", "initialDelaySeconds", "periodSeconds", "timeoutSeconds",
    "failureThreshold", "securityContext", "runAsNonRoot", "runAsUser", "allowPrivilegeEscalation",
    "readOnlyRootFilesystem", "capabilities", "serviceAccountName", "app", "app.kubernetes.io/name",
    "app.kubernetes.io/instance", "app.kubernetes.io/version", "app.kubernetes.io/component",
    "app.kubernetes.io/part-of", "app.kubernetes.io/managed-by", "helm.sh/chart",
    "rbac.authorization.k8s.io", "rbac.authorization.k8s.io/v1", "rules", "apiGroups", "verbs", "roleRef",
    "subjects", "description", "properties", "items", "required", "string", "object",
];

static WORD_INDEXES: LazyLock<HashMap<&str, u64>> =
    LazyLock::new(|| WORDS.iter().copied().zip(0..).collect());

#[derive(Debug, PartialEq)]
pub struct Packed(Box<str>);

impl Packed {
    pub fn new(node: &Node) -> Self {
        let mut writer = Writer::default();
        writer.value(node);
        let mut packed = String::with_capacity(writer.values.len() + writer.lines.len() + 4);
        write_number(&mut packed, writer.values.len() as u64);
        packed.extend([writer.values, writer.lines]);
        Self(packed.as_str().into())
    }

    /// The same for equal trees, wherever they stand in their files.
    pub fn values(&self) -> &str {
        self.parts().unwrap_or_default().0
    }

    pub fn tree(&self) -> Json<'_> {
        Reader { text: self.values(), at: 0 }.value().unwrap_or_default()
    }

    /// The line of each node, parents first and keys in order.
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        let (mut reader, mut line) = (Reader { text: self.parts().unwrap_or_default().1, at: 0 }, 0);
        std::iter::from_fn(move || {
            let step = reader.number()?;
            line = if step % 2 == 0 { line + step / 2 } else { line - step / 2 };
            line.try_into().ok()
        })
    }

    fn parts(&self) -> Option<(&str, &str)> {
        let mut reader = Reader { text: &self.0, at: 0 };
        let length = reader.number()?;
        Some((reader.take(length)?, self.0.get(reader.at..)?))
    }
}

fn write_number(out: &mut String, mut number: u64) {
    while number >= MORE.into() {
        out.push((MORE | (number % u64::from(MORE)) as u8).into());
        number /= u64::from(MORE);
    }
    out.push((number as u8).into());
}

#[derive(Default)]
struct Writer<'n> {
    values: String,
    lines: String,
    last_line: u32,
    offsets: HashMap<&'n str, u64>,
}

impl<'n> Writer<'n> {
    fn value(&mut self, node: &'n Node) {
        let distance = u64::from(node.line.abs_diff(self.last_line));
        write_number(&mut self.lines, 2 * distance + u64::from(node.line < self.last_line));
        self.last_line = node.line;
        match &node.value {
            Value::Scalar(Json::Text(text)) => self.text(text),
            Value::Scalar(Json::Bool(flag)) => self.tagged(NULL_OR_BOOL, 1 + u64::from(*flag)),
            Value::Scalar(Json::Number(number)) => {
                match number.as_u64().filter(|number| *number <= u32::MAX.into()) {
                    Some(small) => self.tagged(SMALL_NUMBER, small),
                    None => self.spell(OTHER_NUMBER, &number.to_string()),
                }
            }
            Value::Scalar(_) => self.tagged(NULL_OR_BOOL, 0),
            Value::List(entries) => {
                self.tagged(LIST, entries.len() as u64);
                entries.iter().for_each(|entry| self.value(entry));
            }
            Value::Map(members) => {
                self.tagged(MAP, members.len() as u64);
                for (key, member) in members {
                    self.text(key);
                    self.value(member);
                }
            }
        }
    }

    fn text(&mut self, text: &'n str) {
        if let Some(index) = WORD_INDEXES.get(text) {
            return self.tagged(WORD, *index);
        }
        let here = self.values.len() as u64;
        match *self.offsets.entry(text).or_insert(here) {
            offset if offset == here => self.spell(NEW_TEXT, text),
            offset => self.tagged(REPEATED_TEXT, offset),
        }
    }

    fn spell(&mut self, tag: u64, text: &str) {
        self.tagged(tag, text.len() as u64);
        self.values.push_str(text);
    }

    fn tagged(&mut self, tag: u64, number: u64) {
        write_number(&mut self.values, number << TAG_BITS | tag);
    }
}

/// Gives `None` only for text that [`Writer`] did not write.
struct Reader<'p> {
    text: &'p str,
    at: usize,
}

impl<'p> Reader<'p> {
    fn value(&mut self) -> Option<Json<'p>> {
        let (tag, number) = self.tagged()?;
        Some(match tag {
            NULL_OR_BOOL if number == 0 => Json::Null,
            NULL_OR_BOOL => Json::Bool(number == 2),
            SMALL_NUMBER => Json::Number(number.into()),
            OTHER_NUMBER => Json::Number(self.take(number)?.parse().ok()?),
            LIST => {
                let mut entries = Vec::with_capacity(number as usize);
                for _ in 0..number {
                    entries.push(self.value()?);
                }
                Json::List(entries)
            }
            MAP => {
                let mut members = Vec::with_capacity(number as usize);
                for _ in 0..number {
                    let key = self.tagged()?;
                    members.push((self.text(key)?.into(), self.value()?));
                }
                Json::Map(members)
            }
            _ => self.text((tag, number))?.into(),
        })
    }

    fn text(&mut self, (tag, number): (u64, u64)) -> Option<&'p str> {
        match tag {
            WORD => WORDS.get(number as usize).copied(),
            NEW_TEXT => self.take(number),
            _ => {
                let mut earlier = Self { text: self.text, at: number as usize };
                let (_, length) = earlier.tagged()?;
                earlier.take(length)
            }
        }
    }

    fn take(&mut self, length: u64) -> Option<&'p str> {
        let start = self.at;
        self.at += length as usize;
        self.text.get(start..self.at)
    }

    fn tagged(&mut self) -> Option<(u64, u64)> {
        self.number().map(|number| (number % (1 << TAG_BITS), number >> TAG_BITS))
    }

    fn number(&mut self) -> Option<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            self.at += 1;
            number |= u64::from(byte & !MORE) << shift;
            if byte & MORE == 0 {
                return Some(number);
            }
            shift += MORE.ilog2();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(random: &mut fastrand::Rng) -> String {
        match random.u8(..4) {
            0 => random.choice(WORDS).unwrap().to_string(),
            1 => "é\0\"😀".repeat(random.usize(..200)),
            _ => random.u8(..10).to_string(),
        }
    }

    fn random_node(random: &mut fastrand::Rng, depth: u8) -> Node {
        let size = random.usize(..12);
        let value = match random.u8(..if depth == 0 { 6 } else { 9 }) {
            0 => Value::Scalar(random.choice([Json::Null, Json::Bool(true), Json::Bool(false)]).unwrap()),
            1 => Value::Scalar((random.i64(..) >> random.u8(..64)).into()),
            2 => Value::Scalar(
                Json::parse(random.choice(["0.1", "-2.5e300", "18446744073709551615"]).unwrap()).unwrap(),
            ),
            3..6 => random_text(random).into(),
            6 => Value::List((0..size).map(|_| random_node(random, depth - 1)).collect()),
            _ => {
                Value::Map((0..size).map(|_| (random_text(random), random_node(random, depth - 1))).collect())
            }
        };
        Node { line: random.u32(..) >> random.u8(..32), value }
    }

    #[test]
    fn a_tree_and_its_lines_come_back_as_they_were() {
        for seed in 0..300 {
            let mut node = random_node(&mut fastrand::Rng::with_seed(seed), 3);
            let (packed, json, mut lines) = (Packed::new(&node), node.to_json(), Vec::new());
            node.visit_mut(&mut |node| lines.push(std::mem::take(&mut node.line)));
            assert_eq!(packed.tree(), Json::parse(&json).unwrap(), "seed {seed}");
            assert_eq!(Vec::from_iter(packed.lines()), lines, "seed {seed}");
            assert_eq!(Packed::new(&node).values(), packed.values(), "seed {seed}");
        }
    }
}
