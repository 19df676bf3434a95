//! The invariants under faults, input past the limits, and secrets on every failure path.
#![allow(clippy::unwrap_used)]

mod faults;
mod isolation;
mod limits;
mod runtime;
mod secrets;

use serde_json::{Value, json};

/// A Kustomization of the folder `name` of a GitRepository, into the namespace that it is applied to.
fn kustomization(namespace: &str, source: &str, name: &str) -> Value {
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name},
        "spec": {
            "interval": "1h",
            "retryInterval": "1h",
            "prune": true,
            "path": name,
            "sourceRef": {"kind": "GitRepository", "name": source},
            "targetNamespace": namespace,
        },
    })
}

fn git_repository(name: &str, url: &str) -> Value {
    json!({
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "GitRepository",
        "metadata": {"name": name},
        "spec": {"interval": "1h", "url": url, "ref": {"branch": "main"}},
    })
}

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

/// `manifest`, with YAML merged into it.
fn with(mut manifest: Value, patch: impl std::fmt::Display) -> Value {
    json_patch::merge(&mut manifest, &weir_lab::yaml(patch));
    manifest
}
