//! Reads a review in one pass. The API server writes what a request is about before the objects, so
//! by then we can tell whether to build their trees or only to skim them.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::{API_VERSION, LazyObject, Operation, Request};
use crate::json::{ObjectReader, Skimmed, Text};

/// Given a request as far as it has been read. Only a hint: a skimmed object can still be read later.
type NeedsTrees<'p> = &'p dyn Fn(&Request<'_>) -> bool;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

struct ReviewReader<'p, 'a>(RequestReader<'p, 'a>);

#[derive(Clone, Copy)]
struct RequestReader<'p, 'a> {
    body: &'a str,
    needs_trees: NeedsTrees<'p>,
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a str, needs_trees: NeedsTrees<'_>) -> serde_json::Result<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(body);
        let request = deserializer.deserialize_map(ReviewReader(RequestReader { body, needs_trees }))?;
        deserializer.end().map(|()| request)
    }
}

impl<'a> Visitor<'a> for ReviewReader<'_, 'a> {
    type Value = Request<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an AdmissionReview")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut access: A) -> Result<Request<'a>, A::Error> {
        let (mut is_our_version, mut request) = (false, None);
        while let Some(Text(key)) = access.next_key()? {
            match key.as_ref() {
                "apiVersion" => is_our_version = access.next_value::<Text<'_>>()?.0 == API_VERSION,
                "request" => request = Some(access.next_value_seed(self.0)?),
                _ => access.next_value().map(|IgnoredAny| ())?,
            }
        }
        request.filter(|_| is_our_version).ok_or_else(|| A::Error::custom("no request of our version"))
    }
}

impl<'a> DeserializeSeed<'a> for RequestReader<'_, 'a> {
    type Value = Request<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Request<'a>, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for RequestReader<'_, 'a> {
    type Value = Request<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an AdmissionRequest")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut access: A) -> Result<Request<'a>, A::Error> {
        let (mut request, mut has_operation, mut needs_trees) = (Request::default(), false, None);
        let text = |access: &mut A| {
            access.next_value().map(|text: Option<Text<'a>>| text.map(|Text(text)| text).unwrap_or_default())
        };
        let mut object_start = None;
        request.object_bytes = self.body.len();
        while let Some(Text(key)) = access.next_key()? {
            // Keys are slices of the body, so the key after `object` shows where that ends.
            if let Some(start) =
                std::mem::replace(&mut object_start, (key == "object").then(|| key.as_ptr().addr()))
            {
                request.object_bytes = key.as_ptr().addr().wrapping_sub(start).min(self.body.len());
            }
            match key.as_ref() {
                "uid" => request.uid = text(&mut access)?,
                "kind" => request.kind = access.next_value()?,
                "resource" => request.resource = access.next_value()?,
                "subResource" => request.sub_resource = text(&mut access)?,
                "name" => request.name = text(&mut access)?,
                "namespace" => request.namespace = text(&mut access)?,
                "operation" => (request.operation, has_operation) = (access.next_value()?, true),
                "userInfo" => request.user_info = access.next_value()?,
                "dryRun" => request.dry_run = access.next_value::<Option<bool>>()? == Some(true),
                "options" => {
                    request.field_manager =
                        access.next_value::<Option<Options>>()?.and_then(|options| options.field_manager)
                }
                "object" | "oldObject" => {
                    let object = match needs_trees.get_or_insert_with(|| (self.needs_trees)(&request)) {
                        true => access.next_value_seed(ObjectReader(self.body))?.map(LazyObject::Read),
                        false => Skimmed::value_of(&key, self.body, &mut access)?.map(LazyObject::skimmed),
                    };
                    *if key == "object" { &mut request.object } else { &mut request.old_object } = object;
                }
                _ => access.next_value().map(|IgnoredAny| ())?,
            }
        }
        let has_objects = match request.operation {
            Operation::Create => request.object.is_some(),
            Operation::Update => request.object.is_some() && request.old_object.is_some(),
            Operation::Delete | Operation::Connect => true,
        };
        let is_whole =
            has_operation && has_objects && !request.uid.is_empty() && !request.kind.name.is_empty();
        is_whole.then_some(request).ok_or_else(|| A::Error::custom("the request is incomplete"))
    }
}
