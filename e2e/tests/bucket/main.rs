//! Bucket sources: the real source-controller and MinIO, with mocks of Cloud Storage, Blob Storage and STS.
#![allow(clippy::unwrap_used)]

mod credentials;
mod faults;
mod minio;
mod other_clouds;
mod s3;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use weir_artifact::{Algorithm, Limits, read_files};
use weir_e2e::cloud::MockCloud;
use weir_lab::{Component, Controller, Object, Sandbox, http_client};

const SOURCE: &str = "Bucket/app";

/// Applies the Bucket `app`: `spec`, with the fields of `changes` on top. A null removes a field.
async fn apply(sandbox: &Sandbox, mut spec: Value, changes: Value) {
    spec["interval"] = "1h".into();
    let fields = spec.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    let metadata = json!({ "name": "app" });
    sandbox.apply(json!({ "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "Bucket", "metadata": metadata, "spec": spec })).await;
}

/// The files in the artifact of `app`, once it is ready.
async fn files(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let source = sandbox.wait_ready(SOURCE).await;
    let response = http_client().get(source.text("/status/artifact/url")).send().await.unwrap();
    let archive = response.error_for_status().unwrap().bytes().await.unwrap();
    assert_eq!(
        Algorithm::Sha256.digest(&archive).to_string(),
        source.text("/status/artifact/digest")
    );
    let mut files = BTreeMap::new();
    read_files(&archive[..], Limits::default(), |file| {
        files.insert(file.path, String::from_utf8(file.bytes).unwrap());
        Ok(())
    })
    .unwrap();
    files
}

fn tree(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    files.iter().map(|&(path, contents)| (path.to_owned(), contents.to_owned())).collect()
}

/// Flux's revision for a listing with these lines.
fn revision(lines: &str) -> String {
    Algorithm::Sha256.digest(lines.as_bytes()).to_string()
}

/// Waits until `app` fails for `reason` with a message that has `problem` in it.
async fn expect_failure(sandbox: &Sandbox, reason: &str, problem: &str) -> Value {
    let has_failed = |source: &Value| {
        source.current_condition("Ready").is_some_and(|ready| {
            ready.status == "False" && ready.reason == reason && ready.message.contains(problem)
        })
    };
    sandbox.wait_for(SOURCE, has_failed).await
}

/// A controller whose clouds are `mock`, with per-object identities allowed.
async fn start_in_cloud(sandbox: &Sandbox, mock: &MockCloud, args: &[&str]) -> Controller {
    let controller = sandbox
        .controller(Component::Source)
        .arg("--feature-gates=ObjectLevelWorkloadIdentity=true");
    let controller = mock
        .variables()
        .into_iter()
        .fold(controller, |controller, (name, value)| controller.env(name, value));
    controller.args(args.iter().copied()).start().await
}

/// Makes the ServiceAccount `tenant`, with an identity in every cloud, and returns its user name.
async fn tenant(sandbox: &Sandbox) -> String {
    sandbox
        .apply(
            "
            apiVersion: v1
            kind: ServiceAccount
            metadata:
              name: tenant
              annotations:
                eks.amazonaws.com/role-arn: arn:aws:iam::1:role/tenant
                azure.workload.identity/tenant-id: directory
                azure.workload.identity/client-id: client",
        )
        .await;
    format!("system:serviceaccount:{}:tenant", sandbox.namespace())
}
