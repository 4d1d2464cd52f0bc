//! Watches that go on after any error, with a growing pause.

use std::borrow::Cow;
use std::fmt::Debug;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::core::{
    ApiResource, DynamicResourceScope, GroupVersionKind, NamespaceResourceScope, ObjectMeta,
    PartialObjectMeta,
};
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::api::TIMEOUT;
use super::releases::{RECORD_LABEL, parse_record};
use super::{Api, ApiError, Collection};
use crate::declared::release::{Driver, Record};

pub type Watch<K> = BoxStream<'static, Result<watcher::Event<K>, ApiError>>;

/// Annotations can be large, and a page is in memory whole.
const PAGE_OBJECTS: u32 = 100;
/// The client library starts a watch anew, without a word, once it has been silent for five seconds more than
/// this. Our own time limit must come first, so that a dead watch is an error.
const WATCH_SECONDS: u32 = TIMEOUT.as_secs() as u32 - 4;

/// An object of any kind, kept as text. A tree of an owner's inventory would take ten times the memory.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Document {
    /// Only its name, namespace and version.
    pub metadata: ObjectMeta,
    pub json: Box<RawValue>,
}

impl Api {
    pub fn watch_documents(
        &self,
        Collection { group, version, kind, plural, fields }: &Collection,
    ) -> Watch<Document> {
        let resource =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
        follow(
            kube::Api::all_with(self.0.clone(), &resource),
            watcher::Config { field_selector: fields.clone(), ..Default::default() },
        )
    }

    pub fn watch_one<K>(&self, namespace: &str, name: &str) -> Watch<K>
    where
        K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let by_name = watcher::Config::default().fields(&format!("metadata.name={name}"));
        follow(kube::Api::namespaced(self.0.clone(), namespace), by_name)
    }

    /// The metadata of Helm's release records. An empty `namespace` is the whole cluster.
    pub fn watch_records(&self, driver: Driver, namespace: &str) -> Watch<Option<Record>> {
        match driver {
            Driver::Secret => self.watch_records_in::<Secret>(driver, namespace),
            Driver::ConfigMap => self.watch_records_in::<ConfigMap>(driver, namespace),
        }
    }

    fn watch_records_in<K>(&self, driver: Driver, namespace: &str) -> Watch<Option<Record>>
    where
        K: kube::Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let api = match namespace {
            "" => kube::Api::<PartialObjectMeta<K>>::all(self.0.clone()),
            _ => kube::Api::namespaced(self.0.clone(), namespace),
        };
        let read = move |object: PartialObjectMeta<K>| {
            parse_record(driver, &serde_json::json!({"metadata": object.metadata}).to_string())
        };
        let events =
            follow(api, watcher::Config::default().labels(RECORD_LABEL)).map_ok(move |event| match event {
                watcher::Event::Init => watcher::Event::Init,
                watcher::Event::InitApply(object) => watcher::Event::InitApply(read(object)),
                watcher::Event::InitDone => watcher::Event::InitDone,
                watcher::Event::Apply(object) => watcher::Event::Apply(read(object)),
                watcher::Event::Delete(object) => watcher::Event::Delete(read(object)),
            });
        events.boxed()
    }

    pub fn watch_metadata<K>(&self) -> Watch<PartialObjectMeta<K>>
    where
        K: kube::Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        follow(kube::Api::all(self.0.clone()), watcher::Config::default())
    }
}

fn follow<K>(api: kube::Api<K>, config: watcher::Config) -> Watch<K>
where
    K: kube::Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let events = watcher(api, config.page_size(PAGE_OBJECTS).timeout(WATCH_SECONDS)).default_backoff();
    events
        .map_err(|error| match error {
            watcher::Error::InitialListFailed(cause)
            | watcher::Error::WatchStartFailed(cause)
            | watcher::Error::WatchFailed(cause) => cause.into(),
            watcher::Error::WatchError(status) => kube::Error::Api(status).into(),
            other => ApiError::unanswered(other),
        })
        .boxed()
}

impl TryFrom<Box<RawValue>> for Document {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Names,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Names {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let Names { name, namespace, resource_version } = serde_json::from_str::<Head>(json.get())?.metadata;
        Ok(Self { metadata: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() }, json })
    }
}

impl kube::Resource for Document {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
