//! The steps that decide whether a pass may begin its work.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::ResourceExt;
use ssa::{ApplyOptions, TakeOver};
use weir_api::{Artifact, condition::READY, kustomize::SourceKind, reason};
use weir_runtime::{Failure, Key, Notice, OBJECT_LEVEL_WORKLOAD_IDENTITY, describe};

use crate::{
    graph::{
        Graph, Relations,
        dependencies::{Blocked, Check},
        parents::{Awaited, awaited_parent, parent_with_held_prune},
    },
    health::Expressions,
    options::{
        ADDITIVE_CEL_DEPENDENCY_CHECK, DIRECT_SOURCE_FETCH, EXTERNAL_ARTIFACT, MIGRATE_API_VERSION,
    },
    policy::Policy,
    reconcile::Run,
    retry::Persistence,
    sources::Offer,
    switches,
    wakeups::{Topic, View},
};

/// As a rollout moves down a chain, the root blocker changes at every link. To report each change
/// to everyone behind it would take a quadratic number of writes.
const BLOCKER_REFRESH: Duration = Duration::from_secs(3);

/// Time for a parent to get over a failed request. One that stays broken costs this at each revision.
const SECOND_TRY: Duration = Duration::from_secs(15);

/// A Kustomization is mostly made with its source, whose first fetch is no news until it takes this long.
const FIRST_FETCH: Duration = Duration::from_secs(10);

/// The parts of a spec that can be wrong in themselves, parsed.
pub(crate) struct Rules {
    pub(crate) policy: Policy,
    pub(crate) expressions: Arc<Expressions>,
    pub(crate) apply: ApplyOptions,
}

impl Run<'_> {
    pub(crate) fn read_rules(&self) -> Result<Rules, Failure> {
        let (spec, runtime, options) = (&self.object.spec, &self.cx.runtime, &self.cx.options);
        let names_account =
            spec.decryption.as_ref().is_some_and(|it| it.service_account_name.is_some());
        let gates = [
            (
                spec.source_ref.kind == SourceKind::ExternalArtifact,
                EXTERNAL_ARTIFACT,
                "an ExternalArtifact",
            ),
            (names_account, OBJECT_LEVEL_WORKLOAD_IDENTITY, "spec.decryption.serviceAccountName"),
        ];
        if let Some((_, gate, what)) =
            gates.into_iter().find(|(used, gate, _)| *used && !runtime.enabled(*gate))
        {
            let message =
                format!("to use {what}, enable the {} feature gate in the controller", gate.name());
            return Err(Failure::stalled(reason::FEATURE_GATE_DISABLED, message));
        }
        if !self.may_use_source() {
            let source = self.object.source();
            let message =
                format!("cannot use {source}: cross-namespace references have been blocked");
            return Err(Failure::stalled(reason::ACCESS_DENIED, message));
        }

        let invalid = |message| Failure::stalled(reason::INVALID_CONFIG, message);
        let expressions = Expressions::compile(spec)
            .map_err(|message| Failure::stalled(reason::INVALID_CEL_EXPRESSION, message))?;
        let policy = Policy::parse(self.object.annotations()).map_err(invalid)?;
        self.memory.lock().corrections.watching = policy.watch_drift;

        let apply = switches::apply_options(spec)
            .map_err(invalid)?
            .migrate_api_version(runtime.enabled(MIGRATE_API_VERSION));
        let overridden = options.override_manager.iter().filter(|name| !name.is_empty());
        let apply = overridden.map(TakeOver::prefix).fold(apply, ApplyOptions::take_over);
        let apply = options
            .custom_apply_stage_kinds
            .iter()
            .cloned()
            .fold(apply, ApplyOptions::custom_stage);
        Ok(Rules { policy, expressions: Arc::new(expressions), apply })
    }

    pub(crate) fn may_use_source(&self) -> bool {
        !self.cx.options.no_cross_namespace_refs
            || self.object.source().key.namespace == self.key.namespace
    }

    pub(crate) async fn find_artifact(&mut self) -> Result<Artifact, Failure> {
        let source = self.object.source();
        self.cx.wakeups.subscribe(&self.key, Topic::Source(source.clone()));
        // `flux reconcile --with-source` asks the moment that it sees the source's new status.
        if self.is_requested() || self.cx.runtime.enabled(DIRECT_SOURCE_FETCH) {
            self.cx.sources.refresh(&source).await.map_err(|error| {
                let message = format!("cannot read {source}: {}", describe(&error));
                self.failure(reason::ARTIFACT_FAILED, Persistence::Transient, message)
            })?;
        }
        let message = match self.cx.sources.offer(&source) {
            Offer::NoSource => format!("{source} not found"),
            Offer::NoArtifact => {
                let message = format!("{source} has no artifact yet");
                let is_new = self.pass.conditions().get(READY).is_none() && !self.is_requested();
                let left = self.memory.lock().first_fetch.left(FIRST_FETCH);
                if let Some(left) = left.filter(|_| is_new) {
                    return Err(self.pass.defer(message, left));
                }
                message
            }
            Offer::Artifact(artifact) => {
                self.pass.tag_events("revision", &artifact.revision);
                if let Some(origin) = artifact.origin_revision() {
                    self.pass.tag_events("originRevision", origin);
                }
                return Ok(artifact);
            }
        };
        Err(Failure::waiting(reason::ARTIFACT_FAILED, message, self.cx.options.requeue_dependency))
    }

    /// A spec is often applied just after the commit that it needs, and can outrun the watch on the
    /// source. Its failure would then be reported for the commit before.
    pub(crate) async fn check_that_it_is_the_latest(
        &mut self,
        artifact: &Artifact,
    ) -> Result<(), Failure> {
        let (sources, source) = (&self.cx.sources, self.object.source());
        let is_new_spec = self.object.current(READY).is_none();
        if is_new_spec
            && sources.refresh(&source).await.is_ok()
            && matches!(sources.offer(&source), Offer::Artifact(now) if now.digest != artifact.digest)
        {
            return Err(self.pass.defer("the source has moved on", Duration::ZERO));
        }
        Ok(())
    }

    pub(crate) fn let_parent_go_first(&mut self, artifact: &Artifact) -> Result<(), Failure> {
        if self.object.parent().is_none() {
            return Ok(());
        }
        let view = View::new(&self.cx.all);
        // In this order: whatever a parent that is seen to be done did to us is then seen too.
        let (revision, limit) = (&artifact.revision, self.cx.options.parent_timeout.to_std());
        let (why, limit) = match awaited_parent(&view, &self.object, artifact) {
            Some(Awaited::Working(parent)) => {
                (format!("its parent '{parent}' has yet to apply {revision}"), limit)
            }
            Some(Awaited::Stumbling(parent)) => {
                (format!("its parent '{parent}' is retrying {revision}"), limit.min(SECOND_TRY))
            }
            None if !self.is_up_to_date(&view) => {
                ("a newer version of it is on its way".to_owned(), limit)
            }
            None => {
                self.memory.lock().hold.reset();
                return Ok(());
            }
        };
        let left = self.memory.lock().hold.left_for(&why, limit);
        left.map_or(Ok(()), |left| Err(self.hold(view, why, left)))
    }

    /// A child whose folder is gone may only be in line to be pruned, which is no failure.
    pub(crate) fn await_being_pruned(&mut self, artifact: &Artifact) -> Result<(), Failure> {
        let view = View::new(&self.cx.all);
        let Some(parent) = parent_with_held_prune(&view, &self.object) else { return Ok(()) };
        let left = self
            .memory
            .lock()
            .reprieve
            .left_for(&artifact.digest, self.cx.options.deletion_order_timeout.into());
        left.map_or(Ok(()), |left| {
            Err(self.hold(view, format!("its parent '{parent}' is still pruning"), left))
        })
    }

    fn hold(&mut self, view: View<'_>, why: String, at_most: Duration) -> Failure {
        // A new parent shows in our own labels.
        view.get(&self.key);
        view.wake_on_change(&self.cx.wakeups, &self.key);
        self.pass.defer(why, at_most)
    }

    /// Whether the watch on all Kustomizations and the controller's own agree on this one.
    pub(crate) fn is_up_to_date(&self, graph: &impl Graph) -> bool {
        graph.get(&self.key).is_some_and(|seen| {
            (&seen.metadata.uid, seen.metadata.generation, seen.is_deleted())
                == (
                    &self.object.metadata.uid,
                    self.object.metadata.generation,
                    self.object.is_deleted(),
                )
        })
    }

    pub(crate) fn check_dependencies(
        &mut self,
        rules: &Rules,
        artifact: &Artifact,
    ) -> Result<(), Failure> {
        let view = View::new(&self.cx.all);
        let check = Check {
            graph: &view,
            artifact,
            ready_expr: &|source, dependant, dependency| {
                rules.expressions.ready(source, dependant, dependency)
            },
            additive: self.cx.runtime.enabled(ADDITIVE_CEL_DEPENDENCY_CHECK),
            confined: self.cx.clusters.account(&self.object).is_some(),
        };
        let Err(blocked) = check.run(&self.object) else { return Ok(()) };
        let confined = check.confined;
        view.wake_on_change(&self.cx.wakeups, &self.key);
        let (message, stuck) = match blocked {
            Blocked::Waiting { message, stuck } => (message, stuck),
            Blocked::Cycle(members) => {
                let is_told = |member: &Key| !confined || member.namespace == self.key.namespace;
                let members: Vec<_> = members
                    .iter()
                    .map(|it| if is_told(it) { it.to_string() } else { "…".into() })
                    .collect();
                let message = format!("dependency cycle: {}", members.join(" -> "));
                return Err(Failure::stalled(reason::DEPENDENCY_NOT_READY, message));
            }
        };
        let told =
            self.object.current(READY).filter(|ready| ready.reason == reason::DEPENDENCY_NOT_READY);
        if told.is_none_or(|told| told.message != message) {
            let age = told.map(|told| {
                Timestamp::now().duration_since(told.last_transition_time).unsigned_abs()
            });
            if age.is_some_and(|age| age < BLOCKER_REFRESH) && !stuck && !self.is_requested() {
                return Err(self.pass.defer(message, BLOCKER_REFRESH));
            }
            // Alerts commonly exclude this event by Flux's first words.
            let event = format!("Dependencies do not meet ready condition: {message}");
            self.pass.publish(Notice::info(reason::DEPENDENCY_NOT_READY, event));
        }
        Err(Failure::waiting(
            reason::DEPENDENCY_NOT_READY,
            message,
            self.cx.options.requeue_dependency,
        ))
    }
}
