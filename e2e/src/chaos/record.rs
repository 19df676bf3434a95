//! Every version of every object of a trial, from watches that pass no proxy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;
use weir_lab::{Object, Sandbox};

use super::echoes::Echoes;
use super::history::{Id, Kind};
use super::journal::Journal;
use super::widgets;

/// On the objects that kustomize-controller applies.
pub(super) const OWNER: &str = "kustomize.toolkit.fluxcd.io/name";

#[derive(Default)]
pub(super) struct Record {
    pub(super) present: BTreeMap<Id, Arc<Value>>,
    pub(super) versions: BTreeMap<Id, Vec<Arc<Value>>>,
    /// A watch had to start again, so versions may be missing.
    pub(super) has_gaps: bool,
    pub(super) echoes: Echoes,
}

/// Fills a [`Record`], and operates the Widgets, for as long as the returned tasks are kept.
pub(super) async fn keep(
    sandbox: &Sandbox,
    rng: &mut Rng,
    journal: &Journal,
) -> (Arc<Mutex<Record>>, JoinSet<()>) {
    let (record, mut tasks, client) = (Arc::default(), JoinSet::new(), sandbox.client().await);
    for kind in Kind::ALL {
        let gvk = GroupVersionKind::gvk(kind.group(), "v1", &format!("{kind:?}"));
        let api =
            Api::namespaced_with(client.clone(), sandbox.namespace(), &ApiResource::from_gvk(&gvk));
        tasks.spawn(follow(kind, api, Arc::clone(&record), rng.fork(), journal.clone()));
    }
    (record, tasks)
}

async fn follow(
    kind: Kind,
    api: Api<DynamicObject>,
    record: Arc<Mutex<Record>>,
    mut rng: Rng,
    journal: Journal,
) {
    let mut events = watcher(api.clone(), watcher::Config::default()).default_backoff().boxed();
    let (mut operators, mut has_listed) = (JoinSet::new(), false);
    while let Some(event) = events.next().await {
        let mut record = record.lock();
        match event {
            Ok(Event::Init) => {
                record.has_gaps |= has_listed;
                record.present.retain(|id, _| id.kind != kind);
            }
            Ok(Event::InitDone) => has_listed = true,
            Ok(Event::InitApply(mut object) | Event::Apply(mut object)) => {
                object.metadata.managed_fields = None;
                let object = serde_json::to_value(object).expect("it came from JSON");
                let id = kind.named(object.text("/metadata/name"));
                journal.note(format_args!("  {id} {}", summary(&id, &object)));
                if kind == Kind::Widget {
                    let delay = Duration::from_millis(rng.u64(10..300));
                    while operators.try_join_next().is_some() {}
                    operators.spawn(widgets::operate(api.clone(), object.clone(), delay));
                }
                record.echoes.seen(&id, object.text("/metadata/uid"));
                let object = Arc::new(object);
                record.versions.entry(id.clone()).or_default().push(object.clone());
                record.present.insert(id, object);
            }
            Ok(Event::Delete(object)) => {
                let id = kind.named(object.metadata.name.unwrap_or_default());
                journal.note(format_args!("  {id} is gone"));
                record.echoes.deleted(&id);
                record.present.remove(&id);
            }
            Err(_) => {}
        }
    }
}

/// The names in a Kustomization's inventory.
pub(super) fn inventory(kustomization: &Value) -> Vec<&str> {
    let entries = kustomization.items("/status/inventory/entries").iter();
    let mut names: Vec<_> = entries.filter_map(|it| it.text("/id").split('_').nth(1)).collect();
    names.sort_unstable();
    names
}

pub(super) fn summary(id: &Id, object: &Value) -> String {
    let metadata = &object["metadata"];
    let mut words = vec![format!("= {:?} of {}", id.value_in(object), metadata["labels"][OWNER])];
    words.extend(metadata.get("deletionTimestamp").map(|_| "terminating".to_owned()));
    if id.kind == Kind::Kustomization {
        let attempted = object.text("/status/lastAttemptedRevision");
        words.push(format!("at {attempted:.17} with {:?}", inventory(object)));
    }
    for name in ["Ready", "Healthy", "Stalled", "PruneHeld"] {
        let Some(condition) = object.condition(name) else { continue };
        let told = match (name, &*condition.status) {
            ("Ready" | "Healthy", "True") => String::new(),
            _ => format!(" {} {:?}", condition.reason, condition.message),
        };
        words.push(format!("{name}={}{told}", condition.status));
    }
    words.join(", ")
}
