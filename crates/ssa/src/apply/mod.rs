//! Applying a set, stage by stage: check every object, then write rank by rank.

mod check;
mod clean_up;
mod desired;
mod diff;
mod drift;
mod ignore;
mod normalize;
mod options;
mod ownership;
mod pointer;
mod redact;
mod schema;
mod selector;
mod stage;
mod write;

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use tokio::time::Instant;

pub use self::{
    clean_up::TakeOver,
    diff::{Diff, DiffSet},
    ignore::IgnoreRule,
    options::ApplyOptions,
    selector::LabelSelector,
};
use self::{
    desired::{Definitions, Desired},
    stage::Run,
};
pub(crate) use self::{normalize::is_built_in, redact::redact};
use crate::{
    Change, ChangeSet, Error, Failure, Manager, State, Status, WaitOptions,
    order::{Stage, by_rank},
    pace::concurrently,
    packed::Packed,
};

impl Manager {
    /// Makes the cluster match `objects`, which may be typed, `DynamicObject`s or JSON values.
    ///
    /// The set is applied in [stages](crate#order). Every object of a stage passes a dry run
    /// before the first is written, and an object that would not change is not written at all.
    /// Dropping the future stops the apply between two requests, and it is safe to start again.
    ///
    /// # Errors
    /// With every object that failed in the first stage that had a failure, and with the
    /// [changes](Error::changes) made until then.
    pub fn apply<'a>(
        &'a self,
        objects: impl IntoIterator<Item: Serialize>,
        options: &'a ApplyOptions,
    ) -> impl Future<Output = Result<ChangeSet, Error>> + Send {
        let set = Desired::read_all(objects);
        async move { self.apply_set(set?, options).await }
    }

    async fn apply_set(
        &self,
        set: Vec<Desired<Packed>>,
        options: &ApplyOptions,
    ) -> Result<ChangeSet, Error> {
        let (set, definitions) = self.prepare(set).await;
        let mut run = Run { manager: self, options, read_only: false, fresh: HashMap::new() };
        let mut changes = Vec::new();
        for (stage, objects) in stages(set, options) {
            let (done, mut failures) = run.apply_stage(objects).await;
            if failures.is_empty() && stage.is_awaited() {
                failures = run.await_ready(&done).await;
                run.note_fresh_kinds(&done, &definitions);
            }
            changes.extend(done);
            if !failures.is_empty() {
                return Err(Error::new(failures, ChangeSet(changes)));
            }
        }
        Ok(ChangeSet(changes))
    }
}

fn stages(
    set: Vec<Desired<Packed>>,
    options: &ApplyOptions,
) -> BTreeMap<Stage, Vec<Desired<Packed>>> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for desired in set {
        stages.entry(Stage::of(&desired.id, &options.custom_stage)).or_default().push(desired);
    }
    stages
}

impl Run<'_> {
    async fn apply_stage(&self, objects: Vec<Desired<Packed>>) -> (Vec<Change>, Vec<Failure>) {
        let (mut valid, mut changes, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for result in self.check_all(objects).await {
            match result {
                Ok(checked) => valid.push(checked),
                Err(rejected) => failures.push(rejected.failure),
            }
        }
        let ranks = by_rank(valid, |checked| &checked.desired.id);
        for rank in ranks {
            if !failures.is_empty() {
                break;
            }
            let writes =
                concurrently(self.manager.concurrency, rank, |checked| self.write(checked));
            for result in writes.await {
                match result {
                    Ok(change) => changes.push(change),
                    Err(failure) => failures.push(failure),
                }
            }
        }
        (changes, failures)
    }

    async fn await_ready(&self, changes: &[Change]) -> Vec<Failure> {
        // Nothing makes a definition that is on its way out ready again.
        let options = WaitOptions::default().timeout(self.options.wait_timeout).reader(|object| {
            let status = Status::of(object);
            (status.state == State::Terminating).then(|| Status::new(State::Failed, status.message))
        });
        let report = self.manager.wait(changes, &options).await;
        report.failures().collect()
    }

    fn note_fresh_kinds(&mut self, changes: &[Change], definitions: &Definitions) {
        for (kind, definition) in definitions {
            if changes.iter().any(|change| change.id == definition.crd && change.action.is_change())
            {
                // One that was made anew may have another scope.
                self.manager.discovery.forget(kind);
                let versions = definition.versions.iter();
                self.fresh.extend(versions.map(|v| ((kind.clone(), v.clone()), Instant::now())));
            }
        }
    }
}
