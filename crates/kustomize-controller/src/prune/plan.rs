//! Decides which stale objects may be deleted now, and in what order.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fmt,
};

use ssa::ObjectId;
use weir_runtime::Key;

/// Another Kustomization on the same cluster, or the pruning one itself.
#[derive(Default)]
pub(crate) struct Neighbour {
    pub(crate) key: Key,
    /// What it has applied, or will apply at this revision, as far as the [`Stake`] goes.
    pub(crate) wants: BTreeSet<ObjectId>,
    /// A guess, if it cannot be built.
    pub(crate) may_want: BTreeSet<ObjectId>,
    pub(crate) fate: Fate,
    /// The ServiceAccount that it acts as, and the Secret or ConfigMap that it connects with.
    pub(crate) credentials: Vec<ObjectId>,
    /// A failure that may have made it seem to want more than it does.
    pub(crate) doubt: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Fate {
    #[default]
    Stays,
    /// Its parent is about to delete it, or only its remains are left.
    Doomed,
    /// Its finalizer is at work.
    Leaving,
}

/// Why a stale object is not deleted yet. It stays in the inventory meanwhile.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hold {
    /// Another Kustomization has it, or is about to take it over.
    WantedBy(Key),
    /// That Kustomization cannot be built, and the artifact seems to have the object.
    MaybeWantedBy(Key),
    /// Deleting this Namespace or CRD would delete objects of that Kustomization.
    Contains(Key),
    /// That Kustomization needs it to clean up after itself.
    NeededBy(Key),
    /// Pods of the previous revision may still have to restart.
    UntilHealthy,
    /// It was deleted, but lingers for this reason.
    Terminating(String),
    /// Something that must go first is still terminating.
    InLine,
}

impl Hold {
    pub(crate) fn neighbour(&self) -> Option<&Key> {
        match self {
            Self::WantedBy(key)
            | Self::MaybeWantedBy(key)
            | Self::Contains(key)
            | Self::NeededBy(key) => Some(key),
            _ => None,
        }
    }

    /// In words, for a reader in `namespace`, who is not told the names of other tenants.
    pub(crate) fn explain(&self, namespace: &str) -> impl fmt::Display {
        let who = match self.neighbour() {
            Some(key) if key.namespace == namespace => format!("Kustomization/{key}"),
            _ => "a Kustomization in another namespace".to_owned(),
        };
        match self {
            Self::WantedBy(_) => format!("is wanted by {who}"),
            Self::MaybeWantedBy(_) => format!("may be wanted by {who}, which cannot be built"),
            Self::Contains(_) => format!("holds objects of {who}"),
            Self::NeededBy(_) => format!("is needed until {who} is gone"),
            Self::UntilHealthy => "stays until the rollout is healthy".to_owned(),
            Self::Terminating(why) => format!("is {why}"),
            Self::InLine => "goes once the objects before it are gone".to_owned(),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Plan {
    /// To delete. A wave starts when the one before it is gone.
    pub(crate) waves: [Vec<ObjectId>; 3],
    pub(crate) held: Vec<(ObjectId, Hold)>,
    /// Never deleted, and so dropped from the inventory.
    pub(crate) protected: Vec<ObjectId>,
}

pub(crate) struct Facts<'a> {
    pub(crate) neighbours: &'a [Neighbour],
    /// Where Weir runs, if this is its cluster.
    pub(crate) own_namespace: Option<&'a str>,
    /// The kind that each stale CRD defines or, in doubt, those that it may.
    pub(crate) defined_kinds: &'a HashMap<ObjectId, Vec<ssa::GroupKind>>,
    /// Health checks have yet to pass.
    pub(crate) rolling_out: bool,
    /// There is still time to wait for Kustomizations that are on their way out.
    pub(crate) patient: bool,
}

/// Tells which objects of others can bear on the stale ones. Most have no bearing at all.
pub(crate) struct Stake<'a> {
    names: HashSet<&'a str>,
    entries: HashSet<String>,
    /// Stale Namespaces, and those with stale roles.
    namespaces: HashSet<&'a str>,
    /// Of stale CRDs.
    groups: Vec<&'a str>,
}

impl<'a> Stake<'a> {
    pub(crate) fn new(stale: &'a [ObjectId]) -> Self {
        let namespace = |id: &'a ObjectId| {
            if is_namespace(id) { Some(id.name()) } else { id.namespace().filter(|_| is_rbac(id)) }
        };
        Self {
            names: stale.iter().map(ObjectId::name).collect(),
            entries: stale.iter().map(ObjectId::to_inventory).collect(),
            namespaces: stale.iter().filter_map(namespace).collect(),
            groups: stale
                .iter()
                .filter(|id| is_crd(id))
                .filter_map(|id| Some(id.name().split_once('.')?.1))
                .collect(),
        }
    }

    pub(crate) fn covers(&self, id: &ObjectId) -> bool {
        self.names.contains(id.name())
            || id.namespace().is_some_and(|namespace| self.namespaces.contains(namespace))
            || self.groups.contains(&id.group())
    }

    /// The same for an inventory entry that has not been parsed.
    pub(crate) fn may_cover(&self, entry: &str) -> bool {
        self.entries.contains(entry)
            || entry
                .split_once('_')
                .is_some_and(|(namespace, _)| self.namespaces.contains(namespace))
            || self.groups.iter().any(|group| entry.contains(group))
    }
}

pub(crate) fn plan(stale: &[ObjectId], facts: &Facts<'_>) -> Plan {
    let mut plan = Plan::default();
    for id in stale {
        if is_protected(id, facts.own_namespace) {
            plan.protected.push(id.clone());
        } else if let Some(hold) = hold(id, facts) {
            plan.held.push((id.clone(), hold));
        } else {
            plan.waves[wave(id)].push(id.clone());
        }
    }
    plan
}

fn hold(id: &ObjectId, facts: &Facts<'_>) -> Option<Hold> {
    let remaining = || facts.neighbours.iter().filter(|neighbour| neighbour.fate != Fate::Leaving);
    let mut going =
        facts.neighbours.iter().filter(|neighbour| neighbour.fate != Fate::Stays && facts.patient);
    let contains = |neighbour: &&Neighbour| match facts.defined_kinds.get(id) {
        Some(kinds) => kinds.iter().any(|kind| neighbour.claims_kind(kind)),
        None => {
            is_namespace(id)
                && neighbour.claims().any(|claimed| claimed.namespace() == Some(id.name()))
        }
    };
    if let Some(neighbour) = remaining().find(|neighbour| neighbour.wants_object(id)) {
        Some(Hold::WantedBy(neighbour.key.clone()))
    } else if let Some(neighbour) = remaining().find(|neighbour| neighbour.may_want.contains(id)) {
        Some(Hold::MaybeWantedBy(neighbour.key.clone()))
    } else if let Some(neighbour) = remaining().find(contains) {
        Some(Hold::Contains(neighbour.key.clone()))
    } else if let Some(neighbour) =
        going.find(|neighbour| contains(neighbour) || neighbour.needs(id))
    {
        Some(Hold::NeededBy(neighbour.key.clone()))
    } else {
        let is_config = id.is("", "ConfigMap") || id.is("", "Secret");
        (facts.rolling_out && is_config).then_some(Hold::UntilHealthy)
    }
}

impl Neighbour {
    /// What it wants or may want.
    pub(super) fn claims(&self) -> impl Iterator<Item = &ObjectId> {
        self.wants.iter().chain(&self.may_want)
    }

    pub(super) fn claims_kind(&self, kind: &ssa::GroupKind) -> bool {
        self.claims().any(|claimed| claimed.group_kind() == kind)
    }

    fn wants_object(&self, id: &ObjectId) -> bool {
        // A forecast is not checked against the cluster, so a cluster-scoped object may have a
        // stray namespace in it.
        let same_but_for_namespace = |wanted: &ObjectId| {
            wanted.name() == id.name() && wanted.group_kind() == id.group_kind()
        };
        self.wants.contains(id)
            || (id.namespace().is_none() && self.wants.iter().any(same_but_for_namespace))
    }

    /// Whether its finalizer may depend on the object. Which roles bind its account is not known
    /// without reading them, so all count that could.
    fn needs(&self, id: &ObjectId) -> bool {
        let impersonates =
            self.credentials.iter().any(|credential| credential.is("", "ServiceAccount"));
        let works_in =
            |namespace| self.wants.iter().any(|wanted| wanted.namespace() == Some(namespace));
        let may_grant = is_rbac(id) && id.namespace().is_none_or(works_in);
        self.credentials.contains(id)
            || (impersonates && may_grant)
            || (is_namespace(id) && id.name() == self.key.namespace)
    }
}

fn is_protected(id: &ObjectId, own_namespace: Option<&str>) -> bool {
    let is_ours = |name: &str| {
        let group = name.split_once('.').map_or("", |(_, group)| group);
        matches!(
            group.strip_suffix(".toolkit.fluxcd.io"),
            Some("source" | "kustomize" | "notification")
        )
    };
    own_namespace.is_some_and(|own| {
        (is_namespace(id) && id.name() == own) || (is_crd(id) && is_ours(id.name()))
    })
}

/// Custom resources go before the operators that run their finalizers, which an applier may have
/// installed. Appliers go before the accounts and sources that they clean up with.
fn wave(id: &ObjectId) -> usize {
    const BUILT_IN: [&str; 16] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    match (id.group(), id.kind()) {
        ("kustomize.toolkit.fluxcd.io", "Kustomization")
        | ("helm.toolkit.fluxcd.io", "HelmRelease") => 1,
        (group, _) if group.ends_with(".toolkit.fluxcd.io") => 2,
        (group, _)
            if group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN.contains(&name)) =>
        {
            2
        }
        (group, _) if group.contains('.') => 0,
        _ => 2,
    }
}

fn is_rbac(id: &ObjectId) -> bool {
    id.group() == "rbac.authorization.k8s.io"
}

pub(super) fn is_namespace(id: &ObjectId) -> bool {
    id.is("", "Namespace")
}

pub(crate) fn is_crd(id: &ObjectId) -> bool {
    id.is("apiextensions.k8s.io", "CustomResourceDefinition")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> ObjectId {
        ObjectId::from_inventory(text).unwrap()
    }

    fn neighbour(fate: Fate, wants: &[&str]) -> Neighbour {
        let wants = wants.iter().map(|text| id(text)).collect();
        Neighbour {
            key: other(),
            wants,
            fate,
            credentials: vec![id("team_deployer__ServiceAccount")],
            ..Neighbour::default()
        }
    }

    fn other() -> Key {
        Key::new("team", "other")
    }

    const WIDGETS: &str = "_widgets.a.test_apiextensions.k8s.io_CustomResourceDefinition";

    fn decide(stale: &[&str], neighbours: &[Neighbour], patient: bool) -> Plan {
        let stale: Vec<_> = stale.iter().map(|text| id(text)).collect();
        let kinds = ["Widget", "Undiscovered"].map(|kind| ssa::GroupKind::new("a.test", kind));
        let defined_kinds = &HashMap::from([(id(WIDGETS), kinds.to_vec())]);
        plan(
            &stale,
            &Facts {
                neighbours,
                own_namespace: Some("flux-system"),
                defined_kinds,
                rolling_out: true,
                patient,
            },
        )
    }

    fn held(stale: &str, neighbour: Neighbour, patient: bool) -> Option<Hold> {
        decide(&[stale], &[neighbour], patient).held.pop().map(|(_, hold)| hold)
    }

    #[test]
    fn custom_resources_go_first_and_appliers_before_the_rest() {
        let stale = [
            "shop_web_gateway.networking.k8s.io_HTTPRoute",
            "shop_app_helm.toolkit.fluxcd.io_HelmRelease",
            "shop_web_networking.k8s.io_Ingress",
        ];
        assert_eq!(decide(&stale, &[], true).waves, stale.map(|text| vec![id(text)]));
    }

    #[test]
    fn weir_never_prunes_itself() {
        let stale = [
            "_flux-system__Namespace",
            "_buckets.source.toolkit.fluxcd.io_apiextensions.k8s.io_CustomResourceDefinition",
        ];
        assert_eq!(decide(&stale, &[], true).protected.len(), 2);
    }

    #[test]
    fn what_is_wanted_is_held_without_a_time_limit() {
        for fate in [Fate::Stays, Fate::Doomed] {
            let wanting =
                || neighbour(fate, &["shop_w_a.test_Widget", "stray_c_a.test_ClusterWidget"]);
            assert_eq!(
                held("shop_w_a.test_Widget", wanting(), false),
                Some(Hold::WantedBy(other()))
            );
            assert_eq!(
                held("_c_a.test_ClusterWidget", wanting(), false),
                Some(Hold::WantedBy(other()))
            );
            assert_eq!(held("_shop__Namespace", wanting(), false), Some(Hold::Contains(other())));
            assert_eq!(held(WIDGETS, wanting(), false), Some(Hold::Contains(other())));
            assert_eq!(held("_elsewhere__Namespace", wanting(), false), None);
        }
    }

    #[test]
    fn what_may_be_wanted_keeps_its_namespace_and_crd() {
        let may_want = BTreeSet::from([id("shop_w_a.test_Widget")]);
        let broken = || Neighbour { may_want: may_want.clone(), ..neighbour(Fate::Stays, &[]) };
        for stale in ["_shop__Namespace", WIDGETS] {
            assert_eq!(held(stale, broken(), false), Some(Hold::Contains(other())));
        }
    }

    #[test]
    fn a_kind_in_doubt_does_not_hide_the_one_that_a_crd_defines() {
        let neighbours = [
            neighbour(Fate::Leaving, &["shop_u_a.test_Undiscovered"]),
            neighbour(Fate::Stays, &["shop_w_a.test_Widget"]),
        ];
        let held = decide(&[WIDGETS], &neighbours, false).held;
        assert_eq!(held, [(id(WIDGETS), Hold::Contains(other()))]);
    }

    #[test]
    fn an_account_outlives_its_user_for_a_while_but_can_be_revoked_from_one_that_stays() {
        let user = |fate| neighbour(fate, &["shop_web__Service"]);
        for stale in [
            "team_deployer__ServiceAccount",
            "shop_edit_rbac.authorization.k8s.io_RoleBinding",
            "_team__Namespace",
        ] {
            assert_eq!(held(stale, user(Fate::Leaving), true), Some(Hold::NeededBy(other())));
            assert_eq!(held(stale, user(Fate::Leaving), false), None);
            assert_eq!(held(stale, user(Fate::Stays), true), None);
        }
    }

    #[test]
    fn configuration_outlives_a_rollout() {
        assert_eq!(
            held("shop_old__ConfigMap", Neighbour::default(), true),
            Some(Hold::UntilHealthy)
        );
    }

    #[test]
    fn another_tenant_is_not_named() {
        assert_eq!(
            Hold::WantedBy(other()).explain("team").to_string(),
            "is wanted by Kustomization/team/other"
        );
        assert!(!Hold::WantedBy(other()).explain("shop").to_string().contains("team"));
    }
}
