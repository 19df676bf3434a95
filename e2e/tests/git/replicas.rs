//! Two replicas behind one Service.

use serde_json::Value;
use weir_e2e::chaos::Proxy;
use weir_lab::{Component, Controller, GitServer, Object, Sandbox, eventually, free_port};

use crate::fixtures::{Relay, download, files, files_below, git_repository, reference};

async fn has_copy(replica: &Controller, object: &Value) {
    let file = replica.storage_path().join(object.text("/status/artifact/path"));
    eventually("the standby's copy", || async { file.exists().then_some(()) }).await;
}

#[tokio::test]
async fn both_replicas_serve_and_downloads_outlive_the_leader() {
    let (sandbox, git) = (Sandbox::new().await, GitServer::start());
    let ports = [free_port(), free_port()];
    let service = Relay::service(&ports).await;
    let start = |port: u16| {
        let flags = [
            "--enable-leader-election".to_owned(),
            "--leader-election-retry-period=500ms".to_owned(),
            format!("--storage-addr=127.0.0.1:{port}"),
            format!("--storage-adv-addr={}", service.address()),
        ];
        sandbox.controller(Component::Source).args(flags).start()
    };
    let (repo, app, doomed) = (git.repository("app"), reference("app"), reference("doomed"));
    repo.commit([("a", "0")]);
    let leader = start(ports[0]).await;
    for name in ["app", "doomed"] {
        sandbox.apply(git_repository(name, repo.url(), "")).await;
    }
    sandbox.wait_ready(&app).await;
    let before_standby = sandbox.wait_ready(&doomed).await;

    git.take_requests();
    let standby = start(ports[1]).await;
    assert!(
        download(&format!("http://127.0.0.1:{}/", ports[1])).await.is_some(),
        "the standby is ready"
    );
    has_copy(&standby, &before_standby).await;
    assert!(git.requests().is_empty(), "a standby does not ask upstream");
    sandbox.delete(&doomed).await;
    let is_swept = || async {
        (!files_below(&standby.storage_path()).concat().contains("doomed")).then_some(())
    };
    eventually("the standby to delete its copy", is_swept).await;

    // Whichever replica the Service picks has each artifact from the moment that it is listed.
    let mut object = Value::Null;
    for round in 1..4 {
        repo.commit([("a", round.to_string())]);
        object = sandbox.reconcile(&app).await;
        for _ in 0..4 {
            assert_eq!(files(&object).await["a"], round.to_string().as_bytes());
        }
    }
    has_copy(&standby, &object).await;
    let path = object.text("/status/artifact/path");
    std::fs::remove_file(standby.storage_path().join(path)).unwrap();
    assert!(download(&format!("http://127.0.0.1:{}/{path}", ports[1])).await.is_some(), "relayed");
    has_copy(&standby, &object).await;

    git.stop();
    leader.stop().await;
    assert_eq!(files(&object).await["a"], b"3");
    git.resume();
    repo.commit([("a", "4")]);
    assert_eq!(files(&sandbox.reconcile(&app).await).await["a"], b"4");
}

#[tokio::test]
async fn a_file_rebuilt_under_its_name_is_served_from_the_moment_that_it_is_listed() {
    let (sandbox, git) = (Sandbox::new().await, GitServer::start());
    let proxy = Proxy::calm(sandbox.user()).await;
    let ports = [free_port(), free_port()];
    let start = |port: u16| {
        let flags = [
            proxy.flag(),
            "--enable-leader-election".to_owned(),
            format!("--storage-addr=127.0.0.1:{port}"),
            format!("--storage-adv-addr=127.0.0.1:{}", ports[0]),
        ];
        sandbox.controller(Component::Source).args(flags).start()
    };
    let (repo, app) = (git.repository("app"), reference("app"));
    repo.commit([("a", "1"), ("b", "1"), ("c", "more")]);
    let leader = start(ports[0]).await;
    sandbox.apply(git_repository("app", repo.url(), "ignore: a")).await;
    sandbox.wait_ready(&app).await;
    let standby = start(ports[1]).await;

    // The first keeps the size, as a rule, and the second does not.
    for (ignore, expected) in [("b", vec!["a", "c"]), ("none", vec!["a", "b", "c"])] {
        let before = sandbox.wait_ready(&app).await;
        let path = before.text("/status/artifact/path");
        let stored = |replica: &Controller| std::fs::read(replica.storage_path().join(path)).ok();
        let is_copied = || async { (stored(&standby) == stored(&leader)).then_some(()) };
        eventually("the standby's copy", is_copied).await;

        proxy.hold_news_of(format!(r#""observedIgnore":"{ignore}""#));
        sandbox.patch(&app, format!("spec: {{ignore: {ignore}}}")).await;
        let mut object = sandbox.wait_ready(&app).await;
        for port in ports {
            object["status"]["artifact"]["url"] = format!("http://127.0.0.1:{port}/{path}").into();
            assert_eq!(Vec::from_iter(files(&object).await.into_keys()), expected);
        }
        proxy.release();
    }
}
