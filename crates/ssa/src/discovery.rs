//! Which kinds the cluster serves, and where.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::future::join_all;
use kube::{api::ApiResource, core::GroupVersionKind};
use serde_json::{Map, Value};
use tokio::time::Instant;

use crate::{
    GroupKind, ObjectId,
    fault::{Fault, FaultKind},
    object::{items, text},
    transport::{Page, Transport, Url, within},
};

/// A cache of the kinds that one cluster serves. Clones share it.
///
/// Hand the same one to every [`Manager`](crate::Manager) of a cluster, whatever their identities:
/// it holds only what the server tells any authenticated user.
///
/// Each API group is fetched when it is first needed, so a broken aggregated API affects only its
/// own kinds. It is fetched again whenever a kind is missing from it or turns out to be gone.
#[derive(Clone, Default)]
pub struct Discovery {
    groups: Arc<Mutex<Groups>>,
}

/// The lock of a group is held while it is fetched, so that concurrent misses share the requests.
type Groups = HashMap<String, Arc<tokio::sync::Mutex<Group>>>;

#[derive(Default)]
struct Group {
    fetched: Option<Instant>,
    /// Those of the preferred version come first.
    resources: Vec<Arc<Served>>,
    /// Why `resources` may be incomplete, in which case a miss proves nothing.
    fault: Option<Fault>,
    /// The preferred version could not be listed, so another may be standing in for it.
    lacks_preferred: bool,
}

/// A kind in one version, as the cluster serves it.
#[derive(Debug)]
pub(crate) struct Served {
    pub api: ApiResource,
    pub namespaced: bool,
}

impl Discovery {
    /// Finds a kind in `version`, or else in the preferred one. [`FaultKind::NotServed`] is the
    /// server's own, fresh word that there is no such kind.
    pub(crate) async fn resolve(
        &self,
        transport: &Transport,
        kind: &GroupKind,
        version: Option<&str>,
    ) -> Result<Arc<Served>, Fault> {
        let asked = Instant::now();
        let slot = Arc::clone(self.groups().entry(kind.group.clone()).or_default());
        let mut group = within(transport.timeout, slot.lock()).await?;
        // A refusal is about the identity that asked, which may not be ours.
        let is_fresh = group.fetched.is_some_and(|started| started > asked)
            && !group.fault.as_ref().is_some_and(Fault::is_denied);
        let is_stand_in = version.is_none() && group.lacks_preferred;
        if !is_fresh && (is_stand_in || group.find(kind, version).is_none()) {
            group.fetch(transport, &kind.group).await;
        }
        if group.resources.is_empty() && group.fault.is_none() {
            // Misspelt groups must not make the cache grow.
            self.forget(kind);
        }
        group.find(kind, version).ok_or_else(|| {
            group.fault.clone().unwrap_or_else(|| {
                let version = version.map(|v| format!(" in version {v}")).unwrap_or_default();
                let message = format!("the cluster does not serve {kind}{version}");
                Fault::new(FaultKind::NotServed, message)
            })
        })
    }

    /// To be called when the server has nothing at a URL that came from this cache.
    pub(crate) fn forget(&self, kind: &GroupKind) {
        self.groups().remove(&kind.group);
    }

    fn groups(&self) -> MutexGuard<'_, Groups> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Discovery").field("groups", &self.groups().keys()).finish()
    }
}

impl Group {
    fn find(&self, kind: &GroupKind, version: Option<&str>) -> Option<Arc<Served>> {
        let matches = |served: &&Arc<Served>| {
            served.api.kind == kind.kind && version.is_none_or(|v| served.api.version == v)
        };
        self.resources.iter().find(matches).cloned()
    }

    async fn fetch(&mut self, transport: &Transport, group: &str) {
        let started = Instant::now();
        // There are two rounds of requests, and others are waiting for the lock.
        let transport = Transport { timeout: transport.timeout / 2, ..transport.clone() };
        match versions(&transport, group).await {
            Err(fault) => self.fault = Some(fault),
            Ok(versions) => {
                let lists = versions.iter().map(|version| resources(&transport, group, version));
                let lists = join_all(lists.collect::<Vec<_>>()).await;
                self.fault = lists.iter().find_map(|list| list.as_ref().err().cloned());
                self.lacks_preferred = lists.first().is_some_and(Result::is_err);
                self.resources = lists.into_iter().flatten().flatten().collect();
            }
        }
        self.fetched = Some(started);
    }
}

/// The versions of a group, the preferred one first.
async fn versions(transport: &Transport, group: &str) -> Result<Vec<String>, Fault> {
    if group.is_empty() {
        return Ok(vec!["v1".to_owned()]);
    }
    let document = get_if_served(transport, Url::new("/apis").join(group)?).await?;
    let mut versions: Vec<_> =
        items(&document["versions"]).iter().map(|v| text(&v["version"]).to_owned()).collect();
    versions.sort_by_key(|version| document["preferredVersion"]["version"] != **version);
    Ok(versions)
}

async fn resources(
    transport: &Transport,
    group: &str,
    version: &str,
) -> Result<Vec<Arc<Served>>, Fault> {
    let document = get_if_served(transport, root(group, version)?).await?;
    let served = items(&document["resources"])
        .iter()
        .filter(|resource| !text(&resource["name"]).contains('/'))
        .map(|resource| {
            let gvk = GroupVersionKind::gvk(group, version, text(&resource["kind"]));
            let api = ApiResource::from_gvk_with_plural(&gvk, text(&resource["name"]));
            Arc::new(Served { api, namespaced: resource["namespaced"] == true })
        });
    Ok(served.collect())
}

async fn get_if_served(transport: &Transport, url: Url) -> Result<Value, Fault> {
    match transport.get(url).await {
        Err(fault) if fault.kind == FaultKind::NotServed || fault.is_absent() => Ok(Value::Null),
        answer => answer,
    }
}

fn root(group: &str, version: &str) -> Result<Url, Fault> {
    if group.is_empty() { Url::new("/api") } else { Url::new("/apis").join(group)? }.join(version)
}

impl Served {
    /// The URL of the objects in a namespace, which a cluster-scoped kind disregards.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> Result<Url, Fault> {
        let mut url = root(&self.api.group, &self.api.version)?;
        if self.namespaced {
            let namespace = namespace.ok_or_else(|| Fault::invalid("namespace not specified"))?;
            url = url.join("namespaces")?.join(namespace)?;
        }
        url.join(&self.api.plural)
    }

    pub(crate) fn url(&self, id: &ObjectId) -> Result<Url, Fault> {
        self.collection(id.namespace())?.join(id.name())
    }

    /// The items of a list, one at a time, with the type that those of built-in kinds lack.
    pub(crate) fn unlist(&self, page: &Page) -> impl Iterator<Item = Result<Value, Fault>> {
        page.items.iter().flatten().map(|item| {
            let mut object: Map<_, _> = serde_json::from_str(item.get())
                .map_err(|_| Fault::transient("an item of the list is too deep, or no object"))?;
            object.insert("apiVersion".to_owned(), self.api.api_version.as_str().into());
            object.insert("kind".to_owned(), self.api.kind.as_str().into());
            Ok(object.into())
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    #[test]
    fn an_item_that_cannot_be_read_is_not_taken_for_absent() {
        let served = Served { api: ApiResource::erase::<ConfigMap>(&()), namespaced: true };
        let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(200), "]".repeat(200));
        let page = serde_json::from_str(&format!(r#"{{"items": [{{}}, {deep}, 1]}}"#)).unwrap();
        let read: Vec<_> = served.unlist(&page).map(|item| item.is_ok()).collect();
        assert_eq!(read, [true, false, false]);
    }
}
