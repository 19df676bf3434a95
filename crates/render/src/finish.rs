//! The last steps: what may be applied, and the metadata that every object gets.

use std::collections::hash_map::{Entry, HashMap};

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use weir_api::kustomize::{CommonMetadata, DECRYPT, NAME_LABEL, NAMESPACE_LABEL};

use crate::{Object, Origin, Problem};

/// The checksum in a Kustomization's history: that of the objects as one YAML stream.
#[derive(Default)]
pub(crate) struct Checksum {
    hasher: Sha256,
    separator: &'static str,
}

impl Checksum {
    pub(crate) fn add(&mut self, object: &Object) {
        self.hasher.update(std::mem::replace(&mut self.separator, "---\n"));
        self.hasher.update(weir_yaml::emit_json(&object.value));
    }

    pub(crate) fn finish(self) -> String {
        format!("sha256:{}", hex::encode(self.hasher.finalize()))
    }
}

/// A kustomization file that was listed as a resource, which no cluster knows.
pub(crate) fn is_kustomization_file(object: &Object) -> bool {
    object.value["kind"] == "Kustomization"
        && object.text("/apiVersion").starts_with("kustomize.config.k8s.io/")
}

/// Finds the objects that substitution or decryption has given the identity of an earlier one.
#[derive(Default)]
pub(crate) struct Identities(HashMap<(Option<String>, String), Origin>);

impl Identities {
    pub(crate) fn claim(&mut self, object: &Object) -> Result<(), Problem> {
        let group = object.text("/apiVersion").split_once('/').map(|(group, _)| group.to_owned());
        match self.0.entry((group, object.title())) {
            Entry::Occupied(earlier) => {
                Err(Problem::of(object, format_args!("is also defined at {}", earlier.get())))
            }
            Entry::Vacant(entry) => {
                entry.insert(object.origin.clone());
                Ok(())
            }
        }
    }
}

pub(crate) fn decryption_disabled(object: &Object) -> bool {
    object.metadata("annotations", DECRYPT).eq_ignore_ascii_case("disabled")
}

pub(crate) fn still_encrypted(object: &Object) -> Option<Problem> {
    // What a generator makes of an encrypted `envs` file: `ENC[AES256_GCM,` in base64.
    const ENCODED_CIPHERTEXT: &str = "RU5DW0FFUzI1Nl9HQ00s";
    let mut data = object.value["data"].as_object().into_iter().flat_map(Map::values);
    let generated = object.is_secret()
        && data
            .any(|value| value.as_str().is_some_and(|text| text.starts_with(ENCODED_CIPHERTEXT)));
    let encrypted = (generated || weir_sops::is_encrypted_secret(&object.value))
        && !decryption_disabled(object);
    encrypted
        .then(|| Problem::of(object, "is still SOPS-encrypted; spec.decryption must name its key"))
}

/// Adds `common`, then the owner's labels, which nothing may override: pruning goes by them.
pub(crate) fn label(object: &mut Object, common: Option<&CommonMetadata>, owner: (&str, &str)) {
    let mut set = |section: &str, key: &str, value: &str| {
        let Some(metadata) = object.value.get_mut("metadata").and_then(Value::as_object_mut) else {
            return;
        };
        // Anything but a map is left for the API server to refuse.
        let section = metadata.entry(section).or_insert(Value::Null);
        if section.is_null() || section.is_object() {
            section[key] = value.into();
        }
    };
    if let Some(CommonMetadata { labels, annotations }) = common {
        labels.iter().for_each(|(key, value)| set("labels", key, value));
        annotations.iter().for_each(|(key, value)| set("annotations", key, value));
    }
    let (namespace, name) = owner;
    set("labels", NAMESPACE_LABEL, namespace);
    set("labels", NAME_LABEL, name);
}
