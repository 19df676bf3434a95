//! Finds the stale ids that are only another name for a wanted object.
//!
//! Two API groups can serve one stored object, as with Events, or OpenShift's roles. When a manifest
//! moves from one to the other, its old id is stale, but to delete that would delete the object.

use std::collections::{BTreeSet, HashMap};

use ssa::{DeleteOptions, Manager, ObjectId};

use crate::inventory::Inventory;

/// `stale`, less those ids.
pub(super) async fn without_aliases(
    manager: &Manager,
    mut stale: Vec<ObjectId>,
    desired: &Inventory,
) -> Result<Vec<ObjectId>, ssa::Error> {
    let names: BTreeSet<_> = stale.iter().map(but_for_group).collect();
    let twins: Vec<_> = desired.ids().filter(|id| names.contains(&but_for_group(id))).collect();
    let names: BTreeSet<_> = twins.iter().copied().map(but_for_group).collect();
    let suspects = stale.iter().filter(|id| names.contains(&but_for_group(id)));

    // A dry run reads the UIDs.
    let ids: Vec<_> = suspects.chain(twins.iter().copied()).cloned().collect();
    let read = manager.delete(ids, &DeleteOptions::default().dry_run(true)).await;
    read.check()?;
    let uids: HashMap<_, _> =
        read.iter().filter_map(|it| Some((&it.id, it.uid.as_ref()?))).collect();
    let wanted: BTreeSet<_> = twins.iter().filter_map(|id| uids.get(id)).collect();
    stale.retain(|id| uids.get(id).is_none_or(|uid| !wanted.contains(uid)));
    Ok(stale)
}

fn but_for_group(id: &ObjectId) -> (&str, Option<&str>, &str) {
    (id.kind(), id.namespace(), id.name())
}
