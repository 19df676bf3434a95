//! Checks that a tenant has the right to what it claims.
//!
//! Anyone can name any object in a manifest. Unchecked, a tenant could pin whatever it liked,
//! including the binding that grants its own rights.

use std::collections::HashMap;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams, discovery::Scope};
use ssa::{Manager, ObjectId};
use weir_runtime::{describe, within_deadline};

use super::plan::{Neighbour, is_namespace};

/// Drops the objects that `tenant` may not write from what the neighbour wants. `stale` ones are
/// asked about by name; the others, which can only fill a Namespace or a CRD, by kind.
pub(super) async fn drop_unfounded(
    neighbour: &mut Neighbour,
    tenant: &Manager,
    stale: &[ObjectId],
) {
    let mut answers = HashMap::new();
    for id in neighbour.wants.clone() {
        let name = if stale.contains(&id) { id.name() } else { "" };
        let question =
            ObjectId::new(id.group(), id.kind(), id.namespace().unwrap_or_default(), name);
        let allowed = match answers.get(&question) {
            Some(allowed) => *allowed,
            // In doubt, nothing is deleted.
            None => may_write(tenant, &question).await.unwrap_or_else(|cause| {
                neighbour.doubt = Some(cause);
                true
            }),
        };
        answers.insert(question, allowed);
        if !allowed {
            neighbour.wants.remove(&id);
        }
    }
}

pub(super) async fn may_write(tenant: &Manager, id: &ObjectId) -> Result<bool, String> {
    let resolved = tenant.resolve(id.group_kind()).await.map_err(|error| error.to_string())?;
    let Some((resource, scope)) = resolved else { return Ok(false) };
    let namespace = match scope {
        Scope::Namespaced => id.namespace(),
        // A request for a Namespace is authorised within it.
        Scope::Cluster => is_namespace(id).then(|| id.name()),
    };
    let attributes = ResourceAttributes {
        verb: Some("patch".into()),
        group: Some(resource.group),
        resource: Some(resource.plural),
        namespace: namespace.map(str::to_owned),
        name: Some(id.name().to_owned()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec {
        resource_attributes: Some(attributes),
        non_resource_attributes: None,
    };
    let review = SelfSubjectAccessReview { spec, ..SelfSubjectAccessReview::default() };
    let reviews = Api::all(tenant.client().clone());
    let review = within_deadline(reviews.create(&PostParams::default(), &review)).await;
    let status = review.map_err(|error| describe(&error))?.status;
    Ok(status.ok_or("an access review got no answer")?.allowed)
}
