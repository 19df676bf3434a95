//! `create`, `reconcile` and `resume`, with real controllers.

use weir_lab::{Component, GitServer, MockServer, Object, Sandbox, node};

use crate::{command_on, config_map, deployment, finish, git_repository, kustomization, weir};

async fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new().await;
    tokio::join!(sandbox.start(Component::Source), sandbox.start(Component::Kustomize));
    sandbox
}

#[tokio::test]
async fn reconcile_follows_a_commit_and_ends_on_the_cause_of_a_failure() {
    let (sandbox, git) = (sandbox().await, GitServer::start());
    let repo = git.repository("team/app");
    repo.commit([("web.yaml", deployment("web", "web:1"))]);
    let create =
        format!("create {} --interval 1h --target-namespace {}", repo.url(), sandbox.namespace());
    weir(&sandbox, &create).await.exits(0);
    weir(&sandbox, &format!("{create} --no-wait")).await.exits(0);
    weir(&sandbox, &format!("{create} elsewhere")).await.exits(1).says(&["exists and differs"]);
    let without_target = format!("create {} --interval 1h", repo.url());
    weir(&sandbox, &without_target).await.exits(1).says(&["exists and differs"]);

    let commit = repo.commit([("web.yaml", deployment("web", "web:2"))]);
    weir(&sandbox, "reconcile app --with-source").await.exits(0).says(&[&format!(
        "Kustomization/{}/app is ready at main@sha1:{}",
        sandbox.namespace(),
        &commit[..8]
    )]);
    assert_eq!(
        sandbox.get("Deployment/web").await.text("/spec/template/spec/containers/0/image"),
        "web:2"
    );

    // An hour's patience: only the failure itself can end these.
    repo.commit([("bad.yaml", "a: [")]);
    weir(&sandbox, "reconcile app --with-source --timeout 1h")
        .await
        .exits(1)
        .says(&["bad.yaml:", "What to do"]);
    sandbox
        .apply(kustomization("after", "dependsOn: [{name: app}]").replace("platform", "app"))
        .await;
    weir(&sandbox, "reconcile after --timeout 1h")
        .await
        .exits(1)
        .says(&["depends on", "bad.yaml:"]);

    weir(&sandbox, "suspend app").await.exits(0);
    repo.change([("new.yaml", config_map("new", ""))], &["bad.yaml"]);
    weir(&sandbox, "reconcile gitrepo/app").await.exits(0);
    weir(&sandbox, "resume app").await.exits(0).says(&["resumed", "is ready"]);
    assert!(sandbox.exists("ConfigMap/new").await);
}

#[tokio::test]
async fn reconcile_shows_each_object_and_why_names_the_failing_container() {
    let (sandbox, git) = (sandbox().await, GitServer::start());
    let repo = git.repository("team/platform");
    repo.commit([("web.yaml", deployment("web", node::HELD))]);
    let spec = format!("wait: true, targetNamespace: {}", sandbox.namespace());
    sandbox.apply(git_repository("platform", repo.url()) + &kustomization("apps", &spec)).await;

    let reconcile = weir_lab::Process::spawn(
        "weir",
        &mut crate::command_on(&sandbox, "reconcile apps --with-source"),
    );
    let object = format!("Deployment/{}/web", sandbox.namespace());
    reconcile.wait_until("progress", || async { reconcile.logs().contains(&object) }).await;
    sandbox.release_pods().await;
    assert!(reconcile.wait().await.success(), "{}", reconcile.logs());

    repo.commit([("web.yaml", deployment("web", node::CRASHING))]);
    sandbox.reconcile("GitRepository/platform").await;
    weir_lab::eventually("the crash is named", || async {
        weir(&sandbox, "why apps").await.data.contains("CrashLoopBackOff").then_some(())
    })
    .await;
}

#[tokio::test]
async fn create_ends_with_the_reason_that_a_source_gives() {
    let (sandbox, git) = (sandbox().await, GitServer::start());
    let repo = git.repository("team/app");
    repo.commit([("a.yaml", config_map("a", ""))]);
    let outcome =
        weir(&sandbox, &format!("create {} --branch absent --timeout 1h", repo.url())).await;
    outcome.exits(1).says(&["absent", "Check spec.url, spec.ref"]);
}

#[tokio::test]
async fn a_cluster_on_this_machine_is_reached_without_the_proxy() {
    let (sandbox, proxy) = (Sandbox::new().await, MockServer::start());
    sandbox.controller(Component::Source).env("HTTPS_PROXY", proxy.url()).start().await;
    let mut get = command_on(&sandbox, "get");
    get.env("HTTPS_PROXY", proxy.url());
    finish(get).await.exits(0);
    assert!(proxy.requests().is_empty());
}
