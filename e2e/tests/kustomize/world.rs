//! A namespace with a repository, its GitRepository `repo`, and the controllers.

use std::{fmt::Display, ops::Deref};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use serde_json::{Value, json};
use weir_e2e::chaos::Proxy;
use weir_lab::{Component, Controller, GitServer, Object, Repository, Sandbox, dedent, eventually};

use crate::manifests::{Manifest, object};

pub(crate) struct World {
    sandbox: Sandbox,
    pub(crate) controller: Controller,
    pub(crate) git: GitServer,
    pub(crate) repo: Repository,
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl World {
    pub(crate) async fn new() -> Self {
        Self::with_flags(&[]).await
    }

    pub(crate) async fn with_flags(flags: &[&str]) -> Self {
        Self::in_sandbox(Sandbox::new().await, flags).await
    }

    /// The proxy is between kustomize-controller and the API server.
    pub(crate) async fn behind_proxy() -> (Self, Proxy) {
        let sandbox = Sandbox::new().await;
        let proxy = Proxy::calm(sandbox.user()).await;
        (Self::in_sandbox(sandbox, &[&proxy.flag()]).await, proxy)
    }

    /// Every timer is an hour, so a test that passes was carried by wake-ups alone.
    pub(crate) async fn in_sandbox(sandbox: Sandbox, flags: &[&str]) -> Self {
        let git = GitServer::start();
        let repo = git.repository("team/repo");
        repo.commit([("README", "")]);
        let timers =
            ["--requeue-dependency=1h", "--parent-timeout=1h", "--deletion-order-timeout=1h"];
        let kustomize =
            sandbox.controller(Component::Kustomize).args(timers).args(flags.iter().copied());
        let (controller, _) = tokio::join!(kustomize.start(), sandbox.start(Component::Source));
        let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "repo");
        sandbox
            .apply(
                source
                    .spec(json!({"interval": "1h", "url": repo.url(), "ref": {"branch": "main"}})),
            )
            .await;
        Self { sandbox, controller, git, repo }
    }

    /// A Kustomization of the folder `name` into this namespace, with pruning.
    pub(crate) fn kustomization(&self, name: &str) -> Value {
        object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name).spec(json!({
            "interval": "1h",
            "retryInterval": "1h",
            "prune": true,
            "path": name,
            "sourceRef": {"kind": "GitRepository", "name": "repo"},
            "targetNamespace": self.namespace(),
        }))
    }

    /// Commits, and waits until the source offers the commit. Returns its hash.
    pub(crate) async fn commit<C: Display>(
        &self,
        files: impl IntoIterator<Item = (&str, C)>,
    ) -> String {
        self.change(files, &[]).await
    }

    pub(crate) async fn remove(&self, paths: &[&str]) -> String {
        self.change::<&str>([], paths).await
    }

    pub(crate) async fn change<C: Display>(
        &self,
        files: impl IntoIterator<Item = (&str, C)>,
        deletions: &[&str],
    ) -> String {
        let files = files.into_iter().map(|(path, content)| (path, dedent(&content.to_string())));
        let commit = self.repo.change(files, deletions);
        self.request_reconcile("GitRepository/repo").await;
        self.wait_revision("GitRepository/repo", &commit).await;
        commit
    }

    /// Applies a Kustomization and waits until it is ready.
    pub(crate) async fn sync(&self, kustomization: Value) -> Value {
        let name = kustomization.text("/metadata/name").to_owned();
        self.apply(kustomization).await;
        self.wait_ready(&ks(&name)).await
    }

    /// Applies a Kustomization, waits until it fails for `reason`, and returns the message.
    pub(crate) async fn refusal(&self, kustomization: Value, reason: &str) -> String {
        let name = kustomization.text("/metadata/name").to_owned();
        self.apply(kustomization).await;
        self.wait_failed(&ks(&name), reason).await.ready_message()
    }

    pub(crate) async fn applied(&self, name: &str, commit: &str) -> Value {
        self.wait_revision(&ks(name), commit).await
    }

    /// Waits until a Kustomization is waiting on the health of what it applied at `commit`.
    pub(crate) async fn checking_health(&self, name: &str, commit: &str) -> Value {
        let checking = |k: &Value| {
            k.text("/status/lastAttemptedRevision").contains(commit)
                && k.current_condition("Healthy").is_some_and(|healthy| healthy.status == "Unknown")
        };
        self.wait_for(&ks(name), checking).await
    }

    /// Waits until the controller logs that a Kustomization waits, with `text` in the reason.
    pub(crate) async fn waiting(&self, name: &str, text: &str) {
        self.controller
            .wait_for_log(|line| line["name"] == name && line.text("/msg").contains(text))
            .await;
    }

    /// Opens or closes the gate of [`behind_gate`](crate::manifests::behind_gate), which is how a
    /// test picks the order of a race.
    pub(crate) async fn open(&self, open: bool) {
        let labels =
            json!({"metadata": {"labels": {"state": if open { "open" } else { "closed" }}}});
        self.apply(self.kustomization("gate").spec("suspend: true").with(labels)).await;
    }

    /// Deletes an account's RoleBinding, and waits until the API server's authorizer knows.
    pub(crate) async fn revoke(&self, account: &str) {
        self.delete(&format!("RoleBinding/{account}")).await;
        let user =
            self.lab().user(&format!("system:serviceaccount:{}:{account}", self.namespace()));
        let config_maps = Api::<ConfigMap>::namespaced(user.client().await, self.namespace());
        eventually("the revocation", || async { config_maps.get_opt("any").await.err() }).await;
    }

    /// The `data.value` of a ConfigMap.
    pub(crate) async fn value(&self, name: &str) -> String {
        self.get(&format!("ConfigMap/{name}")).await.text("/data/value").to_owned()
    }

    pub(crate) async fn uid(&self, reference: &str) -> String {
        self.get(reference).await.text("/metadata/uid").to_owned()
    }

    /// Waits for an Event on a Kustomization whose message contains `text`.
    pub(crate) async fn event(&self, name: &str, text: &str) -> Value {
        self.wait_for_event(&ks(name), |event| event.text("/message").contains(text)).await
    }

    /// Stops the controller, which flushes its events, and checks that it never complained.
    pub(crate) async fn assert_no_errors(&self) {
        self.controller.stop().await;
        let errors: Vec<_> = self
            .controller
            .log_records()
            .into_iter()
            .filter(|line| line["level"] == "error")
            .collect();
        assert_eq!(errors, Vec::<Value>::new());
        let warnings = self.list("Event").await.into_iter().filter(|event| {
            event["type"] == "Warning" && event["involvedObject"]["kind"] == "Kustomization"
        });
        assert_eq!(warnings.collect::<Vec<_>>(), Vec::<Value>::new());
    }
}

pub(crate) fn ks(name: &str) -> String {
    format!("Kustomization/{name}")
}

/// The names in a Kustomization's inventory.
pub(crate) fn inventory(kustomization: &Value) -> Vec<&str> {
    let entries = kustomization.items("/status/inventory/entries").iter();
    entries.map(|entry| entry.text("/id").split('_').nth(1).unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
