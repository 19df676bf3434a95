//! Passes objects from a deleted Kustomization to the one that a revert brings back under its name.
//!
//! The two cannot exist at once, so for a moment no inventory has the objects. That moment is
//! bridged in memory: a restart within it, or a successor that never comes, can orphan them.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use parking_lot::Mutex;
use ssa::ObjectId;
use weir_api::reason;
use weir_runtime::{Failure, Key, Notice};

use crate::{inventory::Inventory, listing::lines, reconcile::Run};

#[derive(Default)]
pub(crate) struct Estates(Mutex<HashMap<Key, Estate>>);

#[derive(Clone)]
struct Estate {
    /// Of the Kustomization that left it.
    uid: Option<String>,
    left_at: Instant,
    objects: Inventory,
}

impl Run<'_> {
    pub(crate) fn leave_for_successor(&self, ids: &BTreeSet<ObjectId>) {
        if ids.is_empty() {
            return;
        }
        let message = format!("Left for a successor of the same name:\n{}", lines(ids));
        self.pass.publish(Notice::info(reason::PROGRESSING, message));

        let mut objects = self.inventory();
        objects.retain(|id| ids.contains(id));
        let estate =
            Estate { uid: self.object.metadata.uid.clone(), left_at: Instant::now(), objects };
        let mut estates = self.cx.estates.0.lock();
        estates.retain(|_, unclaimed| unclaimed.left_at.elapsed() < crate::A_DAY);
        estates.insert(self.key.clone(), estate);
    }

    /// Stores in the inventory what a predecessor has left, so that it is pruned if never applied.
    pub(crate) async fn inherit(&mut self) -> Result<(), Failure> {
        let estate = self.cx.estates.0.lock().get(&self.key).cloned();
        let Some(estate) = estate.filter(|it| it.uid != self.object.metadata.uid) else {
            return Ok(());
        };
        let own = self.inventory();
        self.pass.status_mut().inventory = Some(estate.objects.union(&own).to_api());
        self.pass.save().await?;
        self.cx.estates.0.lock().remove(&self.key);
        Ok(())
    }
}
