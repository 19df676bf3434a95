//! One object's trouble stops no other.

use serde_json::{Value, json};
use weir_lab::{Component, GitServer, Lab, Object, Sandbox, eventually};

use crate::{config_map, git_repository, kustomization, with};

/// Whatever fits Weir's schemas can be decoded, so this takes a CRD that somebody has loosened.
#[tokio::test]
async fn an_object_that_cannot_be_decoded_stops_no_other() {
    let (sandbox, git) = (Sandbox::on(&Lab::start().await).await, GitServer::start());
    let repo = git.repository("repo");
    repo.commit(
        ["good", "listed"].map(|it| (format!("{it}/a.yaml"), config_map(it, "").to_string())),
    );
    let crd = "CustomResourceDefinition/kustomizations.kustomize.toolkit.fluxcd.io";
    let mut versions = sandbox.get(crd).await["spec"]["versions"].take();
    for version in versions.as_array_mut().unwrap() {
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["prune"] =
            json!({"x-kubernetes-preserve-unknown-fields": true});
    }
    sandbox.patch(crd, json!({"spec": {"versions": versions}})).await;
    let app = |name| kustomization(sandbox.namespace(), "repo", name);
    let garbled = |name| with(app(name), "spec: {prune: perhaps}");

    eventually("the new schema", || async { sandbox.try_apply(garbled("listed")).await.ok() })
        .await;
    let (_, controller) =
        tokio::join!(sandbox.start(Component::Source), sandbox.start(Component::Kustomize));
    sandbox.apply(garbled("watched")).await;
    for name in ["listed", "watched"] {
        let says_so = |line: &Value| line.text("/msg").contains("cannot be decoded");
        controller.wait_for_log(|line| line["name"] == name && says_so(line)).await;
    }

    sandbox.apply(git_repository("repo", repo.url())).await;
    for name in ["good", "listed"] {
        sandbox.apply(app(name)).await;
        sandbox.wait_ready(&format!("Kustomization/{name}")).await;
    }
}
