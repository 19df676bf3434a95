//! The shared runtime, with reconcilers that do what no real one can be made to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Parser;
use kube::{Config, ResourceExt};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use weir_api::{FINALIZER, kustomize::Kustomization};
use weir_e2e::chaos::Proxy;
use weir_lab::{Object, Sandbox, eventually};
use weir_runtime::{
    Controller, Failure, Host, Notice, Outcome, Pass, Reconciler, Runtime, Success,
};

use crate::{kustomization, with};

#[derive(Default)]
struct Fragile {
    passes: AtomicUsize,
    clean_ups: AtomicUsize,
}

impl Reconciler for Fragile {
    type Object = Kustomization;

    async fn reconcile(&self, pass: &mut Pass<Kustomization>) -> Outcome {
        assert!(!pass.object().annotations().contains_key("panic"), "as the test asks");
        let is_first = self.passes.fetch_add(1, Ordering::SeqCst) == 0;
        let notice = match is_first != pass.object().annotations().contains_key("late") {
            true => Notice::info("News", "done"),
            false => Notice::trace("NoNews", "done"),
        };
        Ok(Success::new("Succeeded", "done").announcing(notice))
    }

    async fn finalize(&self, _: &mut Pass<Kustomization>) -> Result<(), Failure> {
        self.clean_ups.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    runtime: weir_runtime::Options,
}

/// Runs a [`Fragile`] on one worker for as long as `scenario` takes.
async fn run(
    sandbox: &Sandbox,
    config: Config,
    scenario: impl Future<Output = ()>,
) -> Arc<Fragile> {
    static ONE_WORKER: weir_runtime::Component = weir_runtime::Component {
        name: "fragile",
        field_manager: "fragile",
        workers: 1,
        gates: &[],
    };
    let Flags { runtime: options } = Flags::parse_from([
        "fragile",
        "--metrics-addr=0",
        "--health-addr=0",
        "--watch-all-namespaces=false",
        &format!("--runtime-namespace={}", sandbox.namespace()),
    ]);
    let (shutdown, reconciler) = (CancellationToken::new(), Arc::<Fragile>::default());
    let host = Host::new(config, shutdown.clone());
    let runtime = Runtime::start(&ONE_WORKER, &options, None, host).await.unwrap();
    Controller::<Kustomization>::new(&runtime).start::<Fragile>(reconciler.clone());
    let scenario = async {
        scenario.await;
        shutdown.cancel();
    };
    tokio::join!(runtime.run(), scenario).0.unwrap();
    reconciler
}

#[tokio::test]
async fn a_panic_fails_one_object_and_frees_its_worker() {
    let sandbox = Sandbox::new().await;
    run(&sandbox, sandbox.user().config().await, async {
        let app = |name| kustomization(sandbox.namespace(), "repo", name);
        sandbox.apply(with(app("first"), "metadata: {annotations: {panic: ''}}")).await;
        sandbox.wait_for("Kustomization/first", |it| it.ready_message().contains("panicked")).await;
        sandbox.apply(app("second")).await;
        sandbox.wait_ready("Kustomization/second").await;
        sandbox.apply(app("first")).await;
        sandbox.wait_ready("Kustomization/first").await;
    })
    .await;
}

/// A finalizer that may not be removed brings more passes, as a watch that is late does.
#[tokio::test]
async fn a_deleted_object_is_cleaned_up_after_once() {
    let sandbox = Sandbox::new().await;
    let user = sandbox.lab().user(&sandbox.unique("reader"));
    let allow = |verbs: &str| {
        format!(
            "
            apiVersion: rbac.authorization.k8s.io/v1
            kind: Role
            metadata: {{name: reader}}
            rules: [{{apiGroups: ['*'], resources: [kustomizations], verbs: [{verbs}]}}]
            ---
            apiVersion: rbac.authorization.k8s.io/v1
            kind: RoleBinding
            metadata: {{name: reader}}
            roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}}
            subjects: [{{kind: User, name: {}}}]
            ",
            user.name()
        )
    };
    sandbox.apply(allow("list, watch")).await;
    let app = kustomization(sandbox.namespace(), "repo", "app");
    sandbox.apply(with(app, json!({"metadata": {"finalizers": [FINALIZER]}}))).await;
    sandbox.delete("Kustomization/app").await;

    let audit = sandbox.audit();
    let reconciler = run(&sandbox, user.config().await, async {
        eventually("a refused removal of the finalizer", || async {
            let patches =
                audit.requests().filter(|it| it.user == user.name() && it.verb == "patch");
            (!patches.is_empty()).then_some(())
        })
        .await;
        sandbox.apply(allow("list, watch, patch")).await;
        sandbox.wait_gone("Kustomization/app").await;
    });
    assert_eq!(reconciler.await.clean_ups.load(Ordering::SeqCst), 1);
}

/// A write whose reply is lost leaves a source nothing new to find in its next pass.
#[tokio::test]
async fn news_is_told_whether_it_comes_before_a_failed_status_write_or_after() {
    for patch in ["{}", "metadata: {annotations: {late: ''}}"] {
        let sandbox = Sandbox::new().await;
        let proxy = Proxy::calm(sandbox.user()).await;
        proxy.refuse(1, |call| call.is_about("status"));
        let config = weir_runtime::find_cluster(Some(&proxy.kubeconfig), None).await.unwrap();
        run(&sandbox, config, async {
            sandbox.apply(with(kustomization(sandbox.namespace(), "repo", "app"), patch)).await;
            sandbox.wait_for_event("Kustomization/app", |event| event["reason"] == "News").await;
        })
        .await;
        assert!(proxy.has_refused());
    }
}
