//! What SOPS has encrypted. The applier decrypts it and we cannot, so it is not compared.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::compare::Unknowable;
use crate::yaml::Node;

const CIPHERTEXT: &str = "ENC[AES256_GCM,";
/// The characters of the hash that kustomize puts after a generated name.
const HASH_ALPHABET: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

pub fn hide(node: &mut Node) {
    if node.at(&["sops", "mac"]).is_some() {
        node.remove("sops");
    }
    let is_secret = is_secret(node);
    if let Some(data) =
        node.members_mut().filter(|_| is_secret).and_then(|members| members.get_mut("data")?.members_mut())
    {
        // An encrypted env file has SOPS's own keys among the user's.
        if data.contains_key("sops_mac") {
            data.retain(|key, _| !key.starts_with("sops_"));
        }
        for value in data.values_mut().filter(|value| encodes_ciphertext(value)) {
            value.value = Unknowable::Encrypted.marker().into();
        }
    }
    node.visit_mut(&mut |node| {
        if node.text().is_some_and(|text| text.starts_with(CIPHERTEXT)) {
            node.value = Unknowable::Encrypted.marker().into();
        }
    });
}

/// The name of a generated Secret, if it ends in a hash of ciphertext. The applier hashes the plain text.
pub fn name_from_ciphertext(node: &Node) -> Option<&str> {
    let name = node.text_at(&["metadata", "name"]).filter(|_| is_secret(node))?;
    let (_, hash) = name.rsplit_once('-')?;
    let is_hash =
        hash.len() == HASH_LENGTH && hash.chars().all(|character| HASH_ALPHABET.contains(character));
    (is_hash && node.get("data")?.members().any(|(_, value)| encodes_ciphertext(value))).then_some(name)
}

fn is_secret(node: &Node) -> bool {
    node.text_at(&["kind"]) == Some("Secret")
}

fn encodes_ciphertext(value: &Node) -> bool {
    // kustomize breaks long values into lines.
    let decoded = value.text().and_then(|text| BASE64_STANDARD.decode(text.replace('\n', "")).ok());
    decoded.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains(CIPHERTEXT))
}
