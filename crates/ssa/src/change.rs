//! What an apply did.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use kube::api::DynamicObject;

use crate::{ObjectId, packed::Packed};

/// What an apply did to one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Action {
    /// The object is new, or was deleted and made again.
    Created,
    /// The object existed and was changed.
    Configured,
    /// The object was already as wanted.
    Unchanged,
    /// The object is excluded, or is only to be created and exists.
    Skipped,
}

impl Action {
    /// Whether the cluster was changed.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Created | Self::Configured)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Skipped => "skipped",
        })
    }
}

/// A field in which the live object differed from the manifest. It never holds a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drift {
    /// The field as a JSON pointer, ready for use in an [`IgnoreRule`](crate::IgnoreRule).
    pub path: String,
    /// The other field managers that had set it. Empty if it was the manifest that changed, and
    /// if the field was removed, because the server does not record who removes a field.
    pub managers: Vec<String>,
}

/// Prints `/spec/replicas (kubectl-edit)`.
impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if !self.managers.is_empty() {
            write!(f, " ({})", self.managers.join(", "))?;
        }
        Ok(())
    }
}

/// One entry of a [`ChangeSet`]. It prints as `Deployment/shop/web configured`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// The object.
    pub id: ObjectId,
    /// The API version of the manifest, without the group.
    pub version: String,
    /// What was done.
    pub action: Action,
    pub(crate) object: Option<Packed>,
    /// The labels of the live object before the apply, if there was one that could be read.
    /// They show whether it had another owner.
    pub previous_labels: Option<BTreeMap<String, String>>,
    /// The fields that were changed in an existing object.
    pub drift: Vec<Drift>,
    /// Warnings from the server, and the unknown fields that were dropped.
    pub warnings: Vec<String>,
}

impl Change {
    /// The newest copy that the server gave: its answer to the write, or else the live object.
    /// `None` only for a skipped object that does not exist or cannot be read. The copy of a
    /// Secret holds its values; `Debug` leaves it out.
    ///
    /// It is kept as text, to keep large sets small, and decoded by each call.
    pub fn object(&self) -> Option<Arc<DynamicObject>> {
        self.object.as_ref()?.to_dynamic().ok().map(Arc::new)
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change")
            .field("id", &self.id)
            .field("version", &self.version)
            .field("action", &self.action)
            .field("previous_labels", &self.previous_labels)
            .field("drift", &self.drift)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id, self.action)
    }
}

/// The result of an apply: a [`Change`] per object, in the order of application.
///
/// It dereferences to a slice and prints one entry per line.
#[derive(Clone, Debug, Default)]
pub struct ChangeSet(pub(crate) Vec<Change>);

impl ChangeSet {
    /// The ids of all entries, skipped ones too: the inventory to keep for the next apply.
    pub fn ids(&self) -> BTreeSet<ObjectId> {
        self.iter().map(|change| change.id.clone()).collect()
    }

    /// The ids of an earlier inventory that this set no longer has: what there is to prune.
    pub fn stale<'a>(&self, inventory: impl IntoIterator<Item = &'a ObjectId>) -> Vec<ObjectId> {
        let mut wanted = self.ids();
        // An excluded object keeps a stray namespace while its kind cannot be discovered.
        for change in self.iter().filter(|change| change.object.is_none()) {
            let mut id = change.id.clone();
            id.clear_namespace();
            wanted.insert(id);
        }
        inventory.into_iter().filter(|id| !wanted.contains(*id)).cloned().collect()
    }

    /// The entries that were created or configured.
    pub fn changed(&self) -> impl Iterator<Item = &Change> {
        self.iter().filter(|change| change.action.is_change())
    }
}

impl std::ops::Deref for ChangeSet {
    type Target = [Change];

    fn deref(&self) -> &[Change] {
        &self.0
    }
}

impl IntoIterator for ChangeSet {
    type Item = Change;
    type IntoIter = std::vec::IntoIter<Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a ChangeSet {
    type Item = &'a Change;
    type IntoIter = std::slice::Iter<'a, Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for ChangeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, self, "\n")
    }
}

pub(crate) fn write_joined(
    f: &mut fmt::Formatter<'_>,
    items: impl IntoIterator<Item: fmt::Display>,
    separator: &str,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        write!(f, "{}{item}", if index == 0 { "" } else { separator })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excluded_object_of_unknown_scope_is_not_stale_under_its_real_id() {
        let id = |namespace: &str, name: &str| ObjectId::new("a.io", "Policy", namespace, name);
        let skipped = Change {
            id: id("stray", "a"),
            version: "v1".to_owned(),
            action: Action::Skipped,
            object: None,
            previous_labels: None,
            drift: Vec::new(),
            warnings: Vec::new(),
        };
        let inventory = [id("", "a"), id("", "b"), id("other", "a")];
        assert_eq!(ChangeSet(vec![skipped]).stale(&inventory), [id("", "b"), id("other", "a")]);
    }
}
