//! Tells which of the kinds that are in use a stale CRD would take with it.

use std::collections::{BTreeSet, HashMap};

use ssa::{GroupKind, Manager, ObjectId};

use super::plan::{Neighbour, is_crd};

/// For each `stale` CRD, those of the kinds that neighbours claim that it may define.
pub(super) async fn defined_kinds(
    manager: &Manager,
    stale: &[ObjectId],
    neighbours: &mut [Neighbour],
) -> HashMap<ObjectId, Vec<GroupKind>> {
    let mut defined = HashMap::<_, Vec<_>>::new();
    for crd in stale.iter().filter(|id| is_crd(id)) {
        let Some((plural, group)) = crd.name().split_once('.') else { continue };
        let claimed =
            neighbours.iter().flat_map(Neighbour::claims).filter(|id| id.group() == group);
        let kinds: BTreeSet<_> = claimed.map(|id| id.group_kind().clone()).collect();
        for kind in kinds {
            match manager.resolve(&kind).await {
                Ok(Some((resource, _))) if resource.plural == plural => {}
                Ok(_) => continue,
                // In doubt, the CRD counts as this kind's.
                Err(error) => {
                    let users = neighbours.iter_mut().filter(|it| it.claims_kind(&kind));
                    users.for_each(|user| user.doubt = Some(error.to_string()));
                }
            }
            defined.entry(crd.clone()).or_default().push(kind);
        }
    }
    defined
}
