//! Turns what the caller passes into normalised manifests with their final ids.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{normalize::normalize, pointer::Pointer, redact::redact, schema::name_fields};
use crate::{
    Error, Failure, GroupKind, Manager, ObjectId, Step,
    fault::{Fault, FaultKind},
    id::split_api_version,
    object::{items, text},
    pace::concurrently,
    packed::Packed,
};

/// One object as it should be. It is [`Packed`] between its turns.
pub(super) struct Desired<Body = Value> {
    pub id: ObjectId,
    pub version: String,
    pub body: Body,
    pub warnings: Vec<String>,
}

/// What names an object whose whole cannot be read.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: Name,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Name {
    namespace: String,
    name: String,
}

/// A kind that a CRD in the set defines.
pub(super) struct Definition {
    pub crd: ObjectId,
    pub versions: Vec<String>,
    namespaced: bool,
}

pub(super) type Definitions = HashMap<GroupKind, Definition>;

impl Desired<Packed> {
    /// Reads every object, and reports all that are not Kubernetes objects.
    pub(super) fn read_all(
        objects: impl IntoIterator<Item: Serialize>,
    ) -> Result<Vec<Self>, Error> {
        let (mut set, mut failures) = (Vec::new(), Vec::new());
        for (index, object) in objects.into_iter().enumerate() {
            match Desired::read(&object, index + 1) {
                Ok(desired) => set.push(desired.pack()),
                Err(failure) => failures.push(*failure),
            }
        }
        Error::unless_empty(failures).map(|()| set)
    }

    pub(super) fn unpack(self) -> Desired {
        let Self { id, version, body, warnings } = self;
        Desired { id, version, body: body.unpack(), warnings }
    }

    /// Tools such as kustomize put a namespace on every kind that they do not know.
    pub(super) fn set_scope(&mut self, namespaced: bool) {
        if !namespaced && self.id.namespace().is_some() {
            self.id.clear_namespace();
            let mut body = self.body.unpack();
            Pointer::new(["metadata", "namespace"]).remove(&mut body);
            self.body = Packed::new(&body);
        }
    }

    fn definition(&self) -> Option<(GroupKind, Definition)> {
        let spec = &self.id.is_crd().then(|| self.body.unpack())?["spec"];
        let served = items(&spec["versions"]).iter().filter(|version| version["served"] == true);
        let definition = Definition {
            crd: ObjectId::new(self.id.group(), self.id.kind(), "", self.id.name()),
            versions: served.map(|version| text(&version["name"]).to_owned()).collect(),
            namespaced: spec["scope"] != "Cluster",
        };
        Some((GroupKind::new(text(&spec["group"]), text(&spec["names"]["kind"])), definition))
    }
}

impl Desired {
    /// `number` is the object's place in its set, for want of a name.
    fn read(object: &impl Serialize, number: usize) -> Result<Self, Box<Failure>> {
        let json = serde_json::to_string(object).unwrap_or_default();
        let parsed = serde_json::from_str::<Value>(&json);
        let is_too_deep = parsed.is_err();
        let body = parsed.unwrap_or_else(|_| json!(serde_json::from_str::<Head>(&json).ok()));
        let (group, version) = split_api_version(text(&body["apiVersion"]));
        let (kind, meta) = (text(&body["kind"]), &body["metadata"]);
        let id = ObjectId::new(group, kind, text(&meta["namespace"]), text(&meta["name"]));

        let parts = [("apiVersion", version), ("kind", kind), ("metadata.name", id.name())];
        let missing = parts.iter().find(|(_, value)| value.is_empty()).map(|(field, _)| *field);
        let fault = match missing {
            Some(field) => {
                let message = format!("{field} of object {number} must be a string");
                Fault { fields: vec![field.to_owned()], ..Fault::invalid(message) }
            }
            None if is_too_deep => Fault::invalid("it nests deeper than the limit of 127"),
            None => {
                return Ok(Self { id, version: version.to_owned(), warnings: Vec::new(), body });
            }
        };
        Err(fault.at(&id, Step::Validate).into())
    }

    pub(super) fn pack(self) -> Desired<Packed> {
        let Self { id, version, body, warnings } = self;
        Desired { id, version, body: Packed::new(&body), warnings }
    }

    pub(super) fn warn(&mut self, warnings: Vec<String>, live: Option<&Value>) {
        for mut warning in warnings {
            self.redact(&mut warning, live);
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// The one way from a fault about a manifest to the caller, so that none escapes redaction.
    pub(super) fn failure(&self, mut fault: Fault, step: Step, live: Option<&Value>) -> Failure {
        fault = name_fields(fault, &self.body);
        self.redact(&mut fault.message, live);
        fault.at(&self.id, step)
    }

    fn redact(&self, message: &mut String, live: Option<&Value>) {
        if self.id.is_secret() {
            redact(message, &[&self.body, live.unwrap_or(&Value::Null)]);
        }
    }
}

impl Manager {
    /// The ids that [`apply`](Self::apply) would give these objects, in the same order as the
    /// objects. It writes nothing, so an inventory can be saved before the first write.
    ///
    /// A cluster-scoped object loses a stray namespace, also if its CRD is only in this set. An
    /// object of a kind that is unknown keeps the namespace of its manifest.
    ///
    /// # Errors
    /// For objects that lack an API version, a kind or a name, or that nest more than 127 deep. Also
    /// for those that have a namespace if their group cannot be discovered, since it may be a stray one.
    pub fn identify(
        &self,
        objects: impl IntoIterator<Item: Serialize>,
    ) -> impl Future<Output = Result<Vec<ObjectId>, Error>> + Send {
        let set = Desired::read_all(objects);
        async move {
            let mut set = set?;
            let (_, failures) = self.settle_scopes(&mut set).await;
            Error::unless_empty(failures)?;
            Ok(set.into_iter().map(|desired| desired.id).collect())
        }
    }

    /// Makes a set ready to apply: identified, normalised, labelled, sorted and free of repeats.
    pub(super) async fn prepare(
        &self,
        mut set: Vec<Desired<Packed>>,
    ) -> (Vec<Desired<Packed>>, Definitions) {
        // The check of each object resolves its kind again, and knows whether it is excluded.
        let (definitions, _) = self.settle_scopes(&mut set).await;
        let mut sorted = BTreeMap::<ObjectId, Desired<Packed>>::new();
        for mut desired in set.into_iter().map(Desired::unpack) {
            normalize(&desired.id, &mut desired.body);
            for (key, value) in &self.owner_labels {
                Pointer::new(["metadata", "labels", key])
                    .set(&mut desired.body, value.as_str().into());
            }
            if let Some(earlier) = sorted.remove(&desired.id) {
                desired.warnings = earlier.warnings;
                if earlier.body.unpack() != desired.body {
                    let warning = "it is in the set more than once; the last copy was used";
                    desired.warn(vec![warning.to_owned()], None);
                }
            }
            sorted.insert(desired.id.clone(), desired.pack());
        }
        (sorted.into_values().collect(), definitions)
    }

    /// The failures are the objects whose id depends on a group that cannot be discovered.
    async fn settle_scopes(&self, set: &mut [Desired<Packed>]) -> (Definitions, Vec<Failure>) {
        let definitions: Definitions = set.iter().filter_map(Desired::definition).collect();
        let kinds: BTreeSet<_> =
            set.iter().map(|desired| desired.id.group_kind().clone()).collect();
        let defined = &definitions;
        let scopes = concurrently(self.concurrency, Vec::from_iter(kinds), |kind| async move {
            let namespaced = match defined.get(&kind) {
                Some(definition) => Ok(definition.namespaced),
                None => self.served(&kind, None).await.map(|served| served.namespaced),
            };
            (kind, namespaced)
        });
        let scopes: HashMap<_, _> = scopes.await.into_iter().collect();

        let mut failures = Vec::new();
        for desired in set {
            match scopes.get(desired.id.group_kind()) {
                Some(Ok(namespaced)) => desired.set_scope(*namespaced),
                // Without a namespace, the id is the same in either scope.
                Some(Err(_)) if desired.id.namespace().is_none() => {}
                Some(Err(fault)) if fault.kind != FaultKind::NotServed => {
                    failures.push(fault.clone().at(&desired.id, Step::Discover));
                }
                // An earlier stage may yet bring the kind.
                _ => {}
            }
        }
        (definitions, failures)
    }
}
