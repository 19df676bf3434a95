//! The state of a whole wait: what to follow, what has changed, and when to stop. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::{ResourceExt, api::DynamicObject, core::SelectorExt};

use super::{
    Goal, ObjectStatus, OnSuspended, Report, Target, Verdict, WaitOptions,
    judge::Tracked,
    observe::{Batch, Feed, Interest, Sighting},
};
use crate::{GroupKind, ObjectId, State, Status, health::pod};

/// Which feed a batch comes from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// The targets of a kind in a namespace.
    Targets(GroupKind, String),
    /// The Pods in a namespace that may be holding up a target.
    Suspects(String),
}

pub(super) struct Tracker {
    goal: Goal,
    options: WaitOptions,
    entries: BTreeMap<ObjectId, Entry>,
    /// By namespace and name.
    suspects: BTreeMap<String, Suspects>,
    /// Changes of state or message that have not been taken yet.
    progress: Vec<ObjectStatus>,
}

struct Entry {
    tracked: Tracked,
    reported: ObjectStatus,
}

impl Tracker {
    pub(super) fn new(
        targets: Vec<Target>,
        goal: Goal,
        options: WaitOptions,
        now: Timestamp,
    ) -> Self {
        let (entries, suspects, progress) = Default::default();
        let mut tracker = Self { goal, options, entries, suspects, progress };
        for target in targets.into_iter().filter(|target| !target.left_out) {
            // A bare id adds nothing to an entry for the same object.
            if target.seen.is_none() && tracker.entries.contains_key(&target.id) {
                continue;
            }
            let tracked = Tracked::new(target, goal, &tracker.options, now);
            let reported = describe(&tracked, None);
            tracker.progress.extend(tracked.status.is_some().then(|| reported.clone()));
            tracker.entries.insert(reported.id.clone(), Entry { tracked, reported });
        }
        tracker
    }

    /// A feed per kind and namespace, for the objects that are not yet where they should be.
    /// Suspended ones are among them, since they may be resumed, and so are ready ones that can
    /// have a status, since it may turn while the others are awaited.
    pub(super) fn target_feeds(&self) -> Vec<(Source, Feed)> {
        let mut groups = BTreeMap::<_, Vec<&Tracked>>::new();
        for Entry { tracked, .. } in self.entries.values() {
            let may_turn = self.goal == Goal::Ready && tracked.can_have_status();
            if tracked.state() != self.goal.state() || may_turn {
                let id = &tracked.target.id;
                groups.entry((id.group_kind(), id.namespace())).or_default().push(tracked);
            }
        }
        let feed = |((kind, namespace), members): ((&GroupKind, Option<&str>), Vec<&Tracked>)| {
            let names = members.iter().map(|tracked| tracked.target.id.name().to_owned());
            // Readers are written for the version that was applied.
            let version =
                members.iter().find_map(|tracked| tracked.applied.as_ref()?.version.clone());
            let written = |tracked: &Tracked| {
                let is_recent = tracked.target.written && self.goal == Goal::Ready;
                tracked.applied.as_ref().filter(|_| is_recent)?.revision
            };
            // One that is ready and unchanged forces no list, which would lose the result of a Job
            // that its time to live has removed since it was written.
            let revisions: Option<Vec<_>> = members
                .iter()
                .filter(|tracked| tracked.target.written || tracked.state() != State::Current)
                .map(|tracked| written(tracked))
                .collect();
            let feed = Feed {
                kind: kind.clone(),
                version,
                namespace: namespace.map(str::to_owned),
                interest: Interest::Named(names.collect()),
                since: revisions
                    .and_then(|all| all.into_iter().min())
                    .map(|oldest| oldest.to_string()),
            };
            (Source::Targets(kind.clone(), namespace.unwrap_or_default().to_owned()), feed)
        };
        groups.into_iter().map(feed).collect()
    }

    /// A feed of Pods for each namespace that has a workload which is not ready.
    pub(super) fn suspect_feeds(&self) -> Vec<(Source, Feed)> {
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for (id, entry) in &self.entries {
            if let Some((namespace, pods)) = id.namespace().zip(entry.tracked.pods.as_ref()) {
                namespaces.entry(namespace).or_default().push(pods);
            }
        }
        let feeds = namespaces.into_iter().map(|(namespace, selectors)| {
            let labels =
                if let [only] = selectors.as_slice() { only.to_string() } else { String::new() };
            let feed = Feed {
                kind: GroupKind::new("", "Pod"),
                version: None,
                namespace: Some(namespace.to_owned()),
                interest: Interest::Matching(labels, pod::is_suspect),
                since: None,
            };
            (Source::Suspects(namespace.to_owned()), feed)
        });
        feeds.collect()
    }

    pub(super) fn has_listed(&self, source: &Source) -> bool {
        matches!(source, Source::Suspects(namespace) if self.suspects.contains_key(namespace))
    }

    pub(super) fn record(&mut self, source: &Source, batch: Batch, now: Timestamp) {
        match source {
            Source::Targets(kind, namespace) => {
                for (name, sighting) in batch {
                    self.see(
                        &ObjectId::new(&kind.group, &kind.kind, namespace, name),
                        sighting,
                        now,
                    );
                }
            }
            Source::Suspects(namespace) => self.record_suspects(namespace, batch),
        }
    }

    /// An unschedulable Pod fails by the clock, with no event.
    pub(super) fn tick(&mut self, now: Timestamp) {
        let pods = self
            .entries
            .iter()
            .filter(|(id, entry)| id.is("", "Pod") && entry.tracked.state() == State::InProgress);
        let pods: Vec<_> = pods
            .filter_map(|(id, e)| Some((id.clone(), e.tracked.newest.as_ref()?.object.clone())))
            .collect();
        for (id, object) in pods {
            self.see(&id, Sighting::Present(object), now);
        }
    }

    pub(super) fn take_progress(&mut self) -> Vec<ObjectStatus> {
        std::mem::take(&mut self.progress)
    }

    /// `None` while the wait should go on.
    pub(super) fn verdict(&self) -> Option<Verdict> {
        // Waiting for one answer about each object makes the report the same on every run.
        if self.entries.values().any(|entry| entry.tracked.status.is_none()) {
            return None;
        }
        let states = || self.entries.values().map(|entry| entry.reported.state);
        let is_accepted = |state| self.accepted().contains(&state);
        let has = |wanted| states().any(|state| state == wanted);
        let fails_fast = self.options.fail_fast && self.goal == Goal::Ready;
        if states().all(is_accepted) {
            Some(Verdict::Succeeded)
        } else if has(State::Failed)
            && (fails_fast || states().all(|s| s == State::Failed || is_accepted(s)))
        {
            Some(Verdict::Failed)
        } else if has(State::Suspended) && self.options.on_suspended == OnSuspended::Fail {
            Some(Verdict::Suspended)
        } else {
            None
        }
    }

    pub(super) fn into_report(self, verdict: Verdict) -> Report {
        let accepted = self.accepted();
        Report {
            verdict,
            accepted,
            objects: self.entries.into_values().map(|e| e.reported).collect(),
        }
    }

    fn accepted(&self) -> &'static [State] {
        match (self.goal, self.options.on_suspended) {
            (Goal::Gone, _) => &[State::NotFound],
            (Goal::Ready, OnSuspended::Skip) => &[State::Current, State::Suspended],
            (Goal::Ready, _) => &[State::Current],
        }
    }

    fn see(&mut self, id: &ObjectId, sighting: Sighting, now: Timestamp) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.tracked.see(sighting, self.goal, &self.options, now);
            let suspects = id.namespace().and_then(|namespace| self.suspects.get(namespace));
            self.progress.extend(entry.update(suspects));
        }
    }

    fn record_suspects(&mut self, namespace: &str, batch: Batch) {
        let suspects = self.suspects.entry(namespace.to_owned()).or_default();
        let mut touched = BTreeSet::new();
        for (name, sighting) in batch {
            touched.extend(suspects.remove(&name).map(|pod| pod.labels().clone()));
            if let Sighting::Present(pod) = sighting
                && let Ok(pod) = pod.to_dynamic()
            {
                touched.insert(pod.labels().clone());
                suspects.insert(name, pod);
            }
        }
        for (id, entry) in &mut self.entries {
            let selector =
                entry.tracked.pods.as_ref().filter(|_| id.namespace() == Some(namespace));
            if selector
                .is_some_and(|selector| touched.iter().any(|labels| selector.matches(labels)))
            {
                self.progress.extend(entry.update(Some(suspects)));
            }
        }
    }
}

type Suspects = BTreeMap<String, DynamicObject>;

impl Entry {
    /// Returns the new status if it is news.
    fn update(&mut self, suspects: Option<&Suspects>) -> Option<ObjectStatus> {
        let old = std::mem::replace(&mut self.reported, describe(&self.tracked, suspects));
        let is_news = (old.state, &old.message) != (self.reported.state, &self.reported.message);
        is_news.then(|| self.reported.clone())
    }
}

fn describe(tracked: &Tracked, suspects: Option<&Suspects>) -> ObjectStatus {
    let mut status =
        tracked.status.clone().unwrap_or_else(|| Status::new(State::Unknown, "not yet read"));
    let newest = tracked.newest.as_ref();
    if let (Some(newest), Some(selector), Some(suspects)) = (newest, &tracked.pods, suspects) {
        let mut its_own = suspects.values().filter(|pod| selector.matches(pod.labels())).peekable();
        if its_own.peek().is_some()
            && let Ok(workload) = newest.object.to_dynamic()
        {
            status = pod::explain(status, &workload, its_own);
        }
    }
    let terminating = newest.filter(|_| status.state == State::Terminating);
    ObjectStatus {
        id: tracked.target.id.clone(),
        state: status.state,
        message: status.message,
        resource_version: newest.and_then(|newest| newest.resource_version.clone()),
        finalizers: terminating.map(|newest| newest.finalizers.clone()).unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unschedulable_pod_fails_by_the_clock() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let condition =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"creationTimestamp": at(0).to_string()},
            "status": {"phase": "Pending", "conditions": [condition]},
        });
        let seen = Some(crate::packed::Packed::new(&pod));
        let target = Target { seen, ..ObjectId::new("", "Pod", "shop", "web").into() };

        let mut tracker = Tracker::new(vec![target], Goal::Ready, WaitOptions::default(), at(0));
        tracker.tick(at(15));
        assert_eq!(tracker.verdict(), None);
        tracker.tick(at(16));
        assert_eq!(tracker.verdict(), Some(Verdict::Failed));
        let states: Vec<_> = tracker.take_progress().iter().map(|status| status.state).collect();
        assert_eq!(states, [State::InProgress, State::Failed]);
    }

    #[test]
    fn a_failed_read_does_not_hide_a_deletion_for_good() {
        let (id, now) = (ObjectId::new("batch", "Job", "shop", "seed"), Timestamp::UNIX_EPOCH);
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "seed"}});
        for goal in [Goal::Gone, Goal::Ready] {
            let target = Target::from(id.clone()).with_ttl();
            let mut tracker = Tracker::new(vec![target], goal, WaitOptions::default(), now);
            tracker.see(&id, Sighting::Deleted(crate::packed::Packed::new(&job)), now);
            tracker.see(&id, Sighting::Unreadable(crate::fault::Fault::transient("busy")), now);
            tracker.see(&id, Sighting::Missing, now);
            assert_eq!(tracker.entries[&id].reported.state, State::NotFound);
        }
    }
}
