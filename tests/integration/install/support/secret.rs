use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use x509_parser::pem::parse_x509_pem;

fn pem(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

/// The issuer and expiry of the certificate in a Secret.
pub fn leaf(secret: &Value) -> (String, i64) {
    let (_, block) = parse_x509_pem(pem(secret, "tls.crt").as_bytes()).unwrap();
    let leaf = block.parse_x509().unwrap();
    (leaf.issuer.to_string(), leaf.validity.not_after.timestamp())
}
