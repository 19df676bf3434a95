//! The result of a build, in a form that is cheap to keep.

use std::hash::BuildHasher;

use serde_json::value::{RawValue, to_raw_value};
use ssa::{GroupKind, ObjectId};
use weir_render::{Origin, Rendered, Request};

use crate::live::HASHER;

pub(crate) struct Build {
    /// Sorted by id.
    pub(crate) objects: Vec<Desired>,
    /// Without its objects.
    rendered: Rendered<Desired>,
}

pub(crate) struct Desired {
    /// As the manifest has it. Only the cluster knows whether the namespace counts.
    pub(crate) id: ObjectId,
    pub(crate) version: String,
    pub(crate) origin: Origin,
    pub(crate) digest: u64,
    /// As a JSON tree it would take ten times the memory.
    pub(crate) manifest: Box<RawValue>,
}

impl Build {
    pub(super) fn render(request: &Request<'_>) -> Result<Self, weir_render::Error> {
        let mut rendered = weir_render::render_as(request, Desired::new)?;
        let mut objects = std::mem::take(&mut rendered.objects);
        objects.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { objects, rendered })
    }

    pub(super) fn is_current(&self, request: &Request<'_>) -> bool {
        self.rendered.is_current(request)
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Desired> {
        self.objects.get(self.objects.binary_search_by(|object| object.id.cmp(id)).ok()?)
    }

    /// For `status.history`.
    pub(crate) fn digest(&self) -> &str {
        &self.rendered.digest
    }

    /// Hides decrypted values and secret variables. Whatever the API server says passes through this.
    pub(crate) fn redact(&self, message: &str) -> String {
        self.rendered.redact(message)
    }
}

impl Desired {
    fn new(object: weir_render::Object) -> Self {
        let text = |pointer| {
            object.value.pointer(pointer).and_then(|value| value.as_str()).unwrap_or_default()
        };
        let api_version = text("/apiVersion");
        let GroupKind { group, kind } = GroupKind::from_api_version(api_version, text("/kind"));
        let manifest = to_raw_value(&object.value).unwrap_or_default();
        Self {
            id: ObjectId::new(group, kind, text("/metadata/namespace"), text("/metadata/name")),
            version: api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            digest: HASHER.hash_one(manifest.get()),
            origin: object.origin,
            manifest,
        }
    }

    pub(crate) fn decode<T: serde::de::DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.manifest.get())
    }
}
