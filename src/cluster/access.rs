//! Finds the namespaces in which we may list a kind that the cluster has refused us as a whole.
//!
//! Trying each would fill the audit log with refusals, and look like a hunt for Secrets. So we ask instead.

use std::collections::BTreeSet;

use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::rbac::v1::Subject;
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{Api, ApiError};
use crate::kubernetes::identities::service_account_user;

/// Up to here we ask about every namespace, which also finds rights that do not come from RBAC.
const FEW_NAMESPACES: usize = 20;

/// For one scan, or one look at our rights.
#[derive(Default)]
pub struct Access {
    /// The namespaces with a RoleBinding that names us. `None` if we may not list those.
    bound_in: OnceCell<Option<BTreeSet<String>>>,
}

#[derive(Deserialize)]
struct RoleBinding {
    metadata: Metadata,
    subjects: Option<Vec<Subject>>,
}

#[derive(Deserialize)]
struct Metadata {
    namespace: String,
}

impl Access {
    /// Those of `namespaces` in which we may list the resource.
    pub async fn listable<'n>(
        &self,
        api: &Api,
        (group, plural): (&str, &str),
        mut namespaces: Vec<&'n str>,
    ) -> BTreeSet<&'n str> {
        namespaces.retain(|namespace| !namespace.is_empty());
        if namespaces.len() > FEW_NAMESPACES
            && let Some(bound_in) = self.bound_in.get_or_init(|| bound_namespaces(api)).await
        {
            namespaces.retain(|namespace| bound_in.contains(*namespace));
        }
        let mut listable = BTreeSet::new();
        for namespace in namespaces {
            match is_allowed(api, "list", (group, plural), namespace).await {
                Ok(is_allowed) => listable.extend(is_allowed.then_some(namespace)),
                Err(_) => break,
            }
        }
        listable
    }

    /// The namespaces in which we may watch a core resource, or one empty name for the whole cluster. Those with
    /// a RoleBinding for us are tried, and `others`.
    pub async fn watchable(
        &self,
        api: &Api,
        plural: &str,
        others: &BTreeSet<String>,
    ) -> Result<Vec<String>, ApiError> {
        if is_allowed(api, "watch", ("", plural), "").await? {
            return Ok(vec![String::new()]);
        }
        let bound_in = self.bound_in.get_or_init(|| bound_namespaces(api)).await;
        let mut watchable = Vec::new();
        for namespace in bound_in.as_ref().unwrap_or(others).union(others) {
            if is_allowed(api, "watch", ("", plural), namespace).await? {
                watchable.push(namespace.clone());
            }
        }
        Ok(watchable)
    }
}

async fn is_allowed(
    api: &Api,
    verb: &str,
    (group, plural): (&str, &str),
    namespace: &str,
) -> Result<bool, ApiError> {
    let attributes = ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(plural.into()),
        namespace: Some(namespace.into()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = api.ask(SelfSubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

async fn bound_namespaces(api: &Api) -> Option<BTreeSet<String>> {
    let user = api.ask(SelfSubjectReview::default()).await.ok()?.status?.user_info?;
    let mut namespaces = BTreeSet::new();
    let mut note = |item: &str| {
        let RoleBinding { metadata, subjects } = serde_json::from_str(item)?;
        if subjects.iter().flatten().any(|subject| is_user(subject, &metadata.namespace, &user)) {
            namespaces.insert(metadata.namespace);
        }
        Ok(())
    };
    api.list(&Api::path("rbac.authorization.k8s.io", "v1", "", "rolebindings", ""), &mut note).await.ok()?;
    Some(namespaces)
}

/// A service account with no namespace is in the binding's.
fn is_user(subject: &Subject, bindings_namespace: &str, user: &UserInfo) -> bool {
    let username = user.username.as_deref().unwrap_or_default();
    match subject.kind.as_str() {
        "Group" => user.groups.iter().flatten().any(|group| *group == subject.name),
        "ServiceAccount" => {
            let namespace = subject.namespace.as_deref().unwrap_or(bindings_namespace);
            username == service_account_user(namespace, &subject.name)
        }
        _ => username == subject.name,
    }
}
