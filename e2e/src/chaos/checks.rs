//! The four checks, as functions of what was pushed and what was seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use weir_lab::Object;

use super::history::{Id, Kind, ROOT, Tree};
use super::record::{OWNER, Record, inventory, summary};
use crate::gitlab::Status;

/// On the record of what a deleted Kustomization has left for its successor.
const ESTATE: &str = "weir.gitops/estate";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The cluster is as the last commit says, which is how an undisturbed run leaves it.
    Converges,
    /// Nothing is deleted while it is wanted, and nothing is orphaned.
    KeepsObjects,
    /// No unhealthy revision was ever green, and the last commit's statuses are right.
    TellsTheTruth,
    /// Once settled, no managed object is written.
    ComesToRest,
    /// No controller panicked, and the trial itself got to its end.
    Runs,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub check: Check,
    pub detail: String,
}

impl Check {
    pub(super) fn failed(self, detail: impl Into<String>) -> Violation {
        Violation { check: self, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.check, self.detail)
    }
}

/// What a Kustomization must say of a commit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Green,
    Red(&'static str),
    /// Anything but green, because of another that it waits for.
    Blocked,
}

pub(super) struct Evidence<'a> {
    /// Each commit's SHA and content, oldest first.
    pub(super) pushed: &'a [(String, Tree)],
    pub(super) root_waits: bool,
    pub(super) record: &'a Record,
    pub(super) statuses: &'a [Status],
}

impl Evidence<'_> {
    /// What is not yet as it must be in the end.
    pub(super) fn unsettled(&self) -> Vec<Violation> {
        [self.objects(), self.conditions(), self.last_statuses()].concat()
    }

    /// What must not have happened at any time.
    pub(super) fn misdeeds(&self) -> Vec<Violation> {
        [self.identities(), self.green_conditions(), self.green_statuses()].concat()
    }

    /// For each Kustomization of the last commit.
    pub(super) fn verdicts(&self) -> BTreeMap<&str, Verdict> {
        let (_, tree) = self.last();
        let names = tree.apps.keys().map(String::as_str).chain([ROOT]);
        names.map(|name| (name, self.verdict(tree, name))).collect()
    }

    /// Whether a Kustomization says that it has applied the last commit, rightly or not.
    pub(super) fn has_applied(&self, name: &str) -> bool {
        let live = self.record.present.get(&Kind::Kustomization.named(name));
        live.is_some_and(|it| it.text("/status/lastAppliedRevision").ends_with(&self.last().0))
    }

    fn last(&self) -> &(String, Tree) {
        self.pushed.last().expect("a commit was pushed")
    }

    fn verdict(&self, tree: &Tree, name: &str) -> Verdict {
        let Some(app) = tree.apps.get(name) else {
            let is_green = name == ROOT && (!self.root_waits || tree.is_sound());
            return if is_green { Verdict::Green } else { Verdict::Blocked };
        };
        match &app.depends_on {
            Some(other) if self.verdict(tree, other) != Verdict::Green => Verdict::Blocked,
            _ => app.failure().map_or(Verdict::Green, Verdict::Red),
        }
    }

    fn objects(&self) -> Vec<Violation> {
        let (wanted, mut found) = (self.last().1.wanted(), Vec::new());
        for (id, (owner, value)) in &wanted {
            let Some(live) = self.record.present.get(id) else {
                found.push(Check::Converges.failed(format!("{id} is missing")));
                continue;
            };
            if id.value_in(live) != *value
                || live["metadata"]["labels"][OWNER] != *owner
                || !live["metadata"]["deletionTimestamp"].is_null()
            {
                let detail = format!("{id} {}, not {value:?} of {owner}", summary(id, live));
                found.push(Check::Converges.failed(detail));
            }
        }
        for (id, live) in &self.record.present {
            let labels = &live["metadata"]["labels"];
            if !wanted.contains_key(id) && [OWNER, ESTATE].iter().any(|it| labels[it].is_string()) {
                found.push(Check::KeepsObjects.failed(format!("left: {id} {}", summary(id, live))));
            }
        }
        found
    }

    fn conditions(&self) -> Vec<Violation> {
        let ((sha, tree), mut found) = (self.last(), Vec::new());
        let wanted = tree.wanted();
        for (name, verdict) in self.verdicts() {
            let id = Kind::Kustomization.named(name);
            let Some(live) = self.record.present.get(&id) else {
                found.push(Check::Converges.failed(format!("{id} has no status")));
                continue;
            };
            let ready = live.current_condition("Ready").unwrap_or_default();
            let is_at =
                |field: &str| live["status"][field].as_str().is_some_and(|it| it.ends_with(sha));
            let own = wanted.iter().filter(|(_, (owner, _))| *owner == name);
            let mut own: Vec<_> = own.map(|(id, _)| id.name.as_str()).collect();
            own.sort_unstable();
            let is_right = match verdict {
                Verdict::Green => {
                    live.is_ready() && is_at("lastAppliedRevision") && inventory(live) == own
                }
                Verdict::Red(reason) => ready.reason == reason && is_at("lastAttemptedRevision"),
                Verdict::Blocked => !live.is_ready(),
            };
            if !is_right {
                let detail =
                    format!("{id} should be {verdict:?} at {sha:.7}: {}", summary(&id, live));
                found.push(Check::TellsTheTruth.failed(detail));
            }
        }
        found
    }

    fn last_statuses(&self) -> Vec<Violation> {
        let (sha, _) = self.last();
        let on_last = self.statuses.iter().filter(|status| status.sha == *sha);
        let shown: BTreeMap<_, _> = on_last.map(|status| (subject(status), status)).collect();
        let verdicts = self.verdicts();
        let names: BTreeSet<_> = verdicts.keys().chain(shown.keys()).collect();
        let wrong = names.into_iter().filter(|name| {
            let state = shown.get(*name).map(|status| status.state.as_str());
            match verdicts.get(*name) {
                Some(Verdict::Green) => state != Some("success"),
                Some(Verdict::Red(_)) => state != Some("failed"),
                Some(Verdict::Blocked) => state == Some("success"),
                // Nothing would ever take it back.
                None => state == Some("failed"),
            }
        });
        let tell = |name: &&str| {
            let (verdict, status) = (verdicts.get(name), shown.get(name));
            format!("{name} should be {verdict:?} on the last commit, which has {status:?}")
        };
        wrong.map(|name| Check::TellsTheTruth.failed(tell(name))).collect()
    }

    /// An object may be created once for each stretch of commits that have it.
    fn identities(&self) -> Vec<Violation> {
        let mut stretches = BTreeMap::<Id, usize>::new();
        let mut before = BTreeMap::new();
        for (_, tree) in self.pushed {
            let now = tree.wanted();
            for id in now.keys().filter(|id| !before.contains_key(*id)) {
                *stretches.entry(id.clone()).or_default() += 1;
            }
            before = now;
        }
        let recreated = stretches.into_iter().filter_map(|(id, allowed)| {
            let versions = self.record.versions.get(&id)?.iter();
            let uids = versions.map(|it| it.text("/metadata/uid"));
            let uids = uids.filter(|uid| !self.record.echoes.contains(uid));
            let uids = uids.collect::<BTreeSet<_>>().len();
            (uids > allowed).then(|| format!("{id} was added {allowed} times, and had {uids} UIDs"))
        });
        recreated.map(|detail| Check::KeepsObjects.failed(detail)).collect()
    }

    fn green_conditions(&self) -> Vec<Violation> {
        let mut found = BTreeSet::new();
        for (id, versions) in &self.record.versions {
            for version in versions {
                let revision = version.text("/status/lastAppliedRevision");
                let Some((sha, tree)) = self.pushed.iter().find(|it| revision.ends_with(&it.0))
                else {
                    continue;
                };
                if self.is_broken(tree, &id.name) {
                    found.insert(format!("{id} was green at {sha:.7}, where it is broken"));
                }
                let items = tree.apps.get(&id.name).into_iter().flat_map(|app| &app.items);
                for (item, value) in items {
                    if !self.record.has_gaps && !self.was_healthy(item, value, order(version)) {
                        found.insert(format!("{id} was green at {sha:.7} before {item} was"));
                    }
                }
            }
        }
        found.into_iter().map(|detail| Check::TellsTheTruth.failed(detail)).collect()
    }

    fn green_statuses(&self) -> Vec<Violation> {
        let is_wrong = |status: &&Status| {
            let commit = self.pushed.iter().find(|(sha, _)| *sha == status.sha);
            status.state == "success"
                && commit.is_none_or(|(_, tree)| self.is_broken(tree, subject(status)))
        };
        let wrong = self.statuses.iter().filter(is_wrong);
        wrong.map(|it| Check::TellsTheTruth.failed(format!("a broken commit got {it:?}"))).collect()
    }

    /// Dependencies do not count, since an earlier commit's `dependsOn` may have been in force.
    fn is_broken(&self, tree: &Tree, name: &str) -> bool {
        match tree.apps.get(name) {
            Some(app) => app.failure().is_some(),
            None => self.verdict(tree, name) != Verdict::Green,
        }
    }

    fn was_healthy(&self, id: &Id, value: &str, before: u64) -> bool {
        let is_healthy = |object: &Value| {
            let status = &object["status"];
            let is_current = status["observedGeneration"] == object["metadata"]["generation"];
            match id.kind {
                Kind::Widget => is_current && object.is_ready(),
                Kind::Deployment => {
                    is_current && status["replicas"] == 1 && status["availableReplicas"] == 1
                }
                _ => true,
            }
        };
        let mut versions = self.record.versions.get(id).into_iter().flatten();
        versions.any(|it| order(it) < before && id.value_in(it) == value && is_healthy(it))
    }
}

/// The Kustomization in a context such as `kustomization/shop/1a2b3c4d`.
fn subject(status: &Status) -> &str {
    status.name.split('/').nth(1).unwrap_or_default()
}

/// The lab's resource versions are revisions of one etcd, so they are ordered across kinds.
fn order(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap_or_default()
}
