//! The passes under a name that has an estate and no Kustomization.

use weir_api::reason;
use weir_runtime::{Failure, describe};

use crate::{
    graph::{Graph, Relations},
    reconcile::Run,
    wakeups::{Topic, View},
};

impl Run<'_> {
    /// Nothing waits for remains, so they touch nothing until it is certain that no successor comes.
    pub(crate) async fn finalize_remains(mut self) -> Result<(), Failure> {
        let (cx, source) = (self.cx, self.object.source());
        let waiting =
            |why| Failure::waiting(reason::PROGRESSING, why, cx.options.requeue_dependency);
        let view = View::new(&cx.all);
        let is_taken = view.get(&self.key).is_some();
        view.wake_on_change(&cx.wakeups, &self.key);
        if is_taken {
            return Err(waiting("its name is in use".to_owned()));
        }
        if !cx.estates.is_open(&self.object).await? {
            return Ok(());
        }

        cx.wakeups.subscribe(&self.key, Topic::Source(source.clone()));
        // A new leader's watch may still show the commit that the revert took back.
        let refreshed = cx.sources.refresh(&source).await;
        refreshed
            .map_err(|error| self.blocked(format!("cannot read {source}: {}", describe(&error))))?;
        let is_expected = self.may_have_successor().await;
        let is_expected = is_expected
            .map_err(|error| self.blocked(format!("cannot tell whether it returns: {error}")))?;
        if !is_expected && self.clean_up().await?.is_empty() {
            return cx.estates.settle(&self.object).await;
        }
        self.memory.lock().finalizing.reset();
        Err(waiting(format!("{} awaits a successor", cx.estates.place(&self.object))))
    }
}
