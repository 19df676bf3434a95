//! Finds the stale ids that are only another name for a wanted object.
//!
//! Two API groups can serve one stored object, as with Events, or OpenShift's roles. When a manifest
//! moves from one to the other, its old id is stale, but to delete that would delete the object.

use std::collections::HashMap;

use ssa::{DeleteOptions, Failure, Manager, ObjectId};

use crate::inventory::Inventory;

/// Takes those ids out of `waves`, and also any that cannot be checked, whose failures it returns.
pub(super) async fn spare(
    manager: &Manager,
    waves: &mut [Vec<ObjectId>],
    desired: &Inventory,
) -> Vec<Failure> {
    let mut namesakes = HashMap::<_, Vec<_>>::new();
    desired.ids().for_each(|id| namesakes.entry(but_for_group(id)).or_default().push(id));

    let mut failures = Vec::new();
    for wave in waves {
        for id in std::mem::take(wave) {
            let wanted = namesakes.get(&but_for_group(&id)).cloned().unwrap_or_default();
            match is_alias(manager, &id, &wanted).await {
                Ok(true) => {}
                Ok(false) => wave.push(id),
                Err(mut failure) => {
                    failure.id = id;
                    failures.push(*failure);
                }
            }
        }
    }
    failures
}

async fn is_alias(
    manager: &Manager,
    id: &ObjectId,
    wanted: &[&ObjectId],
) -> Result<bool, Box<Failure>> {
    if wanted.is_empty() {
        return Ok(false);
    }
    // A dry run reads the UIDs.
    let ids: Vec<_> = wanted.iter().copied().chain([id]).cloned().collect();
    let read = manager.delete(ids, &DeleteOptions::default().dry_run(true)).await;
    if let Some(failure) = read.failures().next() {
        return Err(failure.clone().into());
    }
    let uid = |id: &ObjectId| read.iter().find(|it| it.id == *id)?.uid.as_ref();
    Ok(uid(id).is_some_and(|own| wanted.iter().any(|other| uid(other) == Some(own))))
}

fn but_for_group(id: &ObjectId) -> (&str, Option<&str>, &str) {
    (id.kind(), id.namespace(), id.name())
}
