//! Our own CA and leaf, and when each is renewed.
//!
//! A new CA is made well before it is needed and joins the old one in the bundle. A leaf is issued
//! by it only once the API server has had time to trust it, so no handshake ever fails.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::Pem;

/// Allows for clocks that differ.
const BACKDATE: SignedDuration = SignedDuration::from_mins(5);
const LEAF_LIVES_PER_AUTHORITY: i32 = 3;

/// What the certificate Secret holds.
#[derive(Clone, Default, PartialEq)]
pub struct Pems {
    /// The newest CA, then older ones that have not expired.
    pub authorities: String,
    pub authority_key: String,
    pub certificate: String,
    pub key: String,
}

pub struct Certificate {
    pub pem: String,
    pub not_after: Timestamp,
    issued: Timestamp,
    public_key: Vec<u8>,
    subject: String,
    issuer: String,
    names: Vec<String>,
}

impl Certificate {
    /// Those that can be read.
    pub fn all_in(bundle: &str) -> Vec<Self> {
        const END: &str = "-----END CERTIFICATE-----";
        let read = |text: &str| {
            let pem = &text[text.rfind("-----BEGIN CERTIFICATE")?..];
            let block = Pem::iter_from_buffer(pem.as_bytes()).next()?.ok()?;
            let x509 = block.parse_x509().ok()?;
            let alternatives = x509
                .subject_alternative_name()
                .ok()?
                .map_or(&[][..], |extension| &extension.value.general_names);
            let names = alternatives.iter().filter_map(|name| {
                if let GeneralName::DNSName(name) = name { Some(name.to_string()) } else { None }
            });
            Some(Self {
                pem: format!("{pem}\n"),
                not_after: Timestamp::from_second(x509.validity.not_after.timestamp())
                    .unwrap_or(Timestamp::MAX),
                issued: Timestamp::from_second(x509.validity.not_before.timestamp() + BACKDATE.as_secs())
                    .ok()?,
                public_key: x509.subject_pki.raw.into(),
                subject: x509.subject.to_string(),
                issuer: x509.issuer.to_string(),
                names: names.collect(),
            })
        };
        bundle.split_inclusive(END).filter_map(read).collect()
    }

    /// The key in `pem`, if it is this certificate's.
    fn key(&self, pem: &str) -> Option<KeyPair> {
        KeyPair::from_pem(pem).ok().filter(|key| key.subject_public_key_info() == self.public_key)
    }
}

pub struct Policy {
    /// Host names and addresses for the leaf.
    pub names: Vec<String>,
    pub lifetime: Duration,
}

impl Policy {
    /// `held` with whatever is missing, broken or due made anew. `trusted` is the bundle that the
    /// API server is known to have.
    pub fn renew(&self, held: &Pems, trusted: &str, now: Timestamp) -> anyhow::Result<Pems> {
        let lifetime = SignedDuration::try_from(self.lifetime)?;
        let left = |certificate: &Certificate| certificate.not_after.duration_since(now);
        let mut authorities = Certificate::all_in(&held.authorities);
        authorities.retain(|authority| left(authority).is_positive());

        // A CA outlives every leaf that it issues.
        let signer = authorities
            .first()
            .filter(|newest| left(newest) > lifetime * 3 / 2)
            .and_then(|authority| authority.key(&held.authority_key));
        let signer = match signer {
            Some(key) => key,
            None => {
                let key = KeyPair::generate()?;
                let made = authority(&key, now, lifetime * LEAF_LIVES_PER_AUTHORITY)?;
                authorities.splice(..0, Certificate::all_in(&made));
                key
            }
        };
        let newest = authorities.first().ok_or_else(|| anyhow::anyhow!("the new CA cannot be read"))?;
        let mut pems = Pems {
            authorities: authorities.iter().map(|authority| authority.pem.as_str()).collect(),
            authority_key: signer.serialize_pem(),
            ..held.clone()
        };

        let is_sound = |leaf: &Certificate| {
            let covers =
                |name: &String| leaf.names.contains(name) || name.parse::<std::net::IpAddr>().is_ok();
            leaf.key(&held.key).is_some()
                && self.names.iter().all(covers)
                && authorities.iter().any(|authority| authority.subject == leaf.issuer)
        };
        let leaf = Certificate::all_in(&held.certificate).into_iter().next().filter(is_sound);
        // By the leaf's own length, so that raising the lifetime does not rush in an unpublished CA.
        let is_urgent = leaf.as_ref().is_none_or(|authority| {
            left(authority) <= lifetime.min(authority.not_after.duration_since(authority.issued)) / 12
        });
        let is_due = leaf.is_some_and(|leaf| left(&leaf) < lifetime / 3);
        let is_trusted = trusted.contains(&newest.pem) && now.duration_since(newest.issued) >= lifetime / 12;
        if is_urgent || (is_due && is_trusted) {
            let key = KeyPair::generate()?;
            let mut leaf = parameters(self.names.clone(), "driftgate", now, lifetime)?;
            leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            leaf.use_authority_key_identifier_extension = true;
            pems.certificate = leaf.signed_by(&key, &Issuer::from_ca_cert_pem(&newest.pem, signer)?)?.pem();
            pems.key = key.serialize_pem();
        }
        Ok(pems)
    }
}

fn authority(key: &KeyPair, now: Timestamp, lifetime: SignedDuration) -> anyhow::Result<String> {
    // A name of its own tells which CA of a bundle issued a leaf.
    let name = format!("driftgate CA {}", now.as_nanosecond());
    let mut authority = parameters(Vec::new(), &name, now, lifetime)?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(authority.self_signed(key)?.pem())
}

fn parameters(
    names: Vec<String>,
    common_name: &str,
    now: Timestamp,
    lifetime: SignedDuration,
) -> anyhow::Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names)?;
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters.not_before = std::time::SystemTime::from(now.checked_sub(BACKDATE)?).into();
    parameters.not_after = std::time::SystemTime::from(now.checked_add(lifetime)?).into();
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: SignedDuration = SignedDuration::from_hours(24);

    fn policy() -> Policy {
        Policy { names: vec!["driftgate.driftgate.svc".into()], lifetime: Duration::from_secs(90 * 86_400) }
    }

    #[test]
    fn for_years_every_leaf_is_valid_and_trusted_before_it_is_served() {
        let start = Timestamp::from_second(1_800_000_000).unwrap();
        let mut held = policy().renew(&Pems::default(), "", start).unwrap();
        let mut issuers = std::collections::BTreeSet::new();
        for day in 1..800 {
            let (now, trusted) = (start + DAY * day, held.authorities.clone());
            held = policy().renew(&held, &trusted, now).unwrap();
            let leaf = Certificate::all_in(&held.certificate).remove(0);
            let issuer = Certificate::all_in(&trusted)
                .into_iter()
                .find(|authority| authority.subject == leaf.issuer)
                .expect("trusted yesterday");
            assert!(leaf.not_after > now + DAY * 20 && issuer.not_after >= leaf.not_after, "day {day}");
            assert!(Certificate::all_in(&held.authorities).len() <= 3);
            issuers.insert(leaf.issuer);
        }
        assert!(issuers.len() >= 4);
    }

    #[test]
    fn a_longer_lifetime_keeps_the_leaf_until_its_new_ca_is_published() {
        let start = Timestamp::from_second(1_800_000_000).unwrap();
        let held = policy().renew(&Pems::default(), "", start).unwrap();
        let longer = Policy { lifetime: policy().lifetime * 20, ..policy() };
        let prepared = longer.renew(&held, &held.authorities, start + DAY).unwrap();
        assert!(prepared.authorities != held.authorities && prepared.certificate == held.certificate);
        let renewed = longer.renew(&prepared, &prepared.authorities, start + DAY * 85).unwrap();
        assert!(renewed.authorities == prepared.authorities && renewed.certificate != held.certificate);
    }

    #[test]
    fn what_is_sound_is_kept_and_what_is_broken_is_replaced() {
        let now = Timestamp::now();
        let held = policy().renew(&Pems::default(), "", now).unwrap();
        assert!(policy().renew(&held, "", now).unwrap() == held);
        let mended = policy().renew(&Pems { key: "garbage".into(), ..held.clone() }, "", now).unwrap();
        assert!(mended.authorities == held.authorities && mended.certificate != held.certificate);
        let renamed = Policy { names: vec!["other.svc".into()], ..policy() }.renew(&held, "", now).unwrap();
        assert_eq!(Certificate::all_in(&renamed.certificate)[0].names, ["other.svc"]);
    }
}
