//! Receivers and the webhook server.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use futures::future::join_all;
use serde_json::{Value, json};
use weir_e2e::chaos::Proxy;
use weir_lab::{Component, Controller, MockServer, Object, Reply, Sandbox, http_client};

use crate::world::extended;

const TOKEN: &str = "hook-token";
const REQUESTED_AT: &str = "/metadata/annotations/reconcile.fluxcd.io~1requestedAt";

struct Hooks {
    sandbox: Sandbox,
    controller: Controller,
}

impl Hooks {
    async fn start(flags: &[&str]) -> Self {
        Self::in_sandbox(Sandbox::new().await, flags).await
    }

    async fn in_sandbox(sandbox: Sandbox, flags: &[&str]) -> Self {
        sandbox.secret("hook", [("token", TOKEN)]).await;
        let controller =
            sandbox.controller(Component::Notification).args(flags.iter().copied()).start().await;
        Self { sandbox, controller }
    }

    async fn source(&self, name: &str, labels: Value) {
        let spec = json!({ "interval": "1h", "url": "https://git.test/a" });
        let metadata = json!({ "name": name, "labels": labels });
        let source = json!({ "apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata, "spec": spec });
        self.sandbox.apply(source).await;
    }

    /// Applies a `generic` Receiver for the GitRepository of the same name, with `fields` on top.
    async fn apply(&self, name: &str, fields: Value) {
        let spec = json!({ "type": "generic", "secretRef": { "name": "hook" }, "resources": [{ "kind": "GitRepository", "name": name }] });
        let mut spec = extended(spec, fields);
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let api_version = "notification.toolkit.fluxcd.io/v1";
        self.sandbox.apply(json!({ "apiVersion": api_version, "kind": "Receiver", "metadata": { "name": name }, "spec": spec })).await;
    }

    /// As [`apply`](Self::apply), with the GitRepository. Returns the path once it is served.
    async fn ready(&self, name: &str, fields: Value) -> String {
        self.source(name, json!({})).await;
        self.apply(name, fields).await;
        let path = self
            .sandbox
            .wait_ready(&format!("Receiver/{name}"))
            .await
            .text("/status/webhookPath")
            .to_owned();
        let finished = |line: &Value| {
            line["name"] == name && line.text("/msg").starts_with("Reconciliation finished")
        };
        self.controller.wait_for_log(finished).await;
        path
    }

    async fn call(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> u16 {
        let request = http_client().post(self.controller.receiver_url() + path).json(body);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.send().await.unwrap().status().as_u16()
    }

    async fn was_woken(&self, name: &str) -> bool {
        !self.sandbox.get(&format!("GitRepository/{name}")).await.text(REQUESTED_AT).is_empty()
    }
}

#[tokio::test]
async fn each_type_wakes_its_source_only_for_a_good_call() {
    let hooks = Hooks::start(&[]).await;
    let body = json!({
        "context": {
            "version": "0.4.1", "id": "1", "source": "/ci", "timestamp": "2026-01-02T03:04:05Z",
            "type": "dev.cdevents.change.merged.0.2.0",
        },
        "subject": { "id": "2", "content": {} },
    });
    let sign = |algorithm| {
        hex::encode(hmac::sign(
            &hmac::Key::new(algorithm, TOKEN.as_bytes()),
            body.to_string().as_bytes(),
        ))
    };
    let (sha1, sha256) =
        (sign(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY), format!("sha256={}", sign(hmac::HMAC_SHA256)));
    let types: [(&str, &[(&str, &str)]); 10] = [
        ("generic-hmac", &[("x-signature", &sha256)]),
        ("github", &[("x-hub-signature-256", &sha256), ("x-github-event", "push")]),
        ("bitbucket", &[("x-hub-signature", &sha256), ("x-event-key", "push")]),
        ("gitlab", &[("x-gitlab-token", TOKEN), ("x-gitlab-event", "Push")]),
        ("harbor", &[("authorization", TOKEN)]),
        ("nexus", &[("x-nexus-webhook-signature", &sha1)]),
        ("cdevents", &[("ce-type", "push")]),
        ("dockerhub", &[]),
        ("quay", &[]),
        ("acr", &[]),
    ];
    for (kind, headers) in types {
        let path = hooks.ready(kind, json!({ "type": kind, "events": ["push"] })).await;
        for wrong in 0..headers.len() {
            let mut headers = headers.to_vec();
            headers[wrong].1 = "sha256=00";
            assert_eq!(hooks.call(&path, &headers, &body).await, 400, "{kind}");
        }
        assert_eq!(hooks.call(&path, &[], &json!("not an object")).await, 400, "{kind}");
        assert!(!hooks.was_woken(kind).await, "{kind}");
        assert_eq!(hooks.call(&path, headers, &body).await, 200, "{kind}");
        assert!(hooks.was_woken(kind).await, "{kind}");
    }
    assert_eq!(
        hooks.call(&hooks.ready("gcr", json!({ "type": "gcr" })).await, &[], &body).await,
        400
    );
}

#[tokio::test]
async fn the_path_follows_the_token_and_stays_out_of_logs() {
    let hooks = Hooks::start(&["--log-level=trace"]).await;
    let sandbox = &hooks.sandbox;
    let expected = |token: &str| {
        let text = format!("{token}app{}", sandbox.namespace());
        format!("/hook/{}", hex::encode(digest::digest(&digest::SHA256, text.as_bytes())))
    };
    sandbox.patch("Secret/hook", "metadata: {labels: {reconcile.fluxcd.io/watch: Enabled}}").await;
    let path = hooks.ready("app", json!({})).await;
    assert_eq!(path, expected(TOKEN));
    assert_eq!(
        sandbox.get("Receiver/app").await.ready_message(),
        format!("Receiver initialized for path: {path}")
    );
    for (path, status) in [
        (path.clone(), 200),
        (format!("{path}?x"), 404),
        (expected("other"), 404),
        ("/".into(), 404),
    ] {
        assert_eq!(hooks.call(&path, &[], &json!({})).await, status);
    }

    sandbox.secret("hook", [("token", "rotated\n")]).await;
    sandbox
        .wait_for("Receiver/app", |receiver| {
            receiver.text("/status/webhookPath") == expected("rotated\n")
        })
        .await;
    sandbox.patch("Receiver/app", "spec: {suspend: true}").await;
    sandbox
        .wait_for("Receiver/app", |receiver| receiver["status"]["observedGeneration"] == 2)
        .await;
    assert_eq!(hooks.call(&expected("rotated\n"), &[], &json!({})).await, 503);

    sandbox.secret("hook", [("other", "key")]).await;
    sandbox.patch("Receiver/app", "spec: {suspend: false}").await;
    assert_eq!(
        sandbox.wait_failed("Receiver/app", "TokenNotFound").await.text("/status/webhookPath"),
        ""
    );
    sandbox.delete("Receiver/app").await;
    sandbox.wait_gone("Receiver/app").await;
    assert!(!hooks.controller.logs().contains(&path[6..]));
}

#[tokio::test]
async fn labels_and_filters_choose_the_objects() {
    let hooks = Hooks::start(&[]).await;
    for (name, team) in [("one", "a"), ("two", "a"), ("skipped", "a"), ("other-team", "b")] {
        hooks.source(name, json!({ "team": team })).await;
    }
    let resources = json!([
        { "kind": "GitRepository", "name": "*", "matchLabels": { "team": "a" }, "filter": "res.metadata.name != 'skipped'" },
        { "kind": "GitRepository", "name": "*", "matchLabels": { "team": "nobody" } },
    ]);
    let path = hooks
        .ready(
            "app",
            json!({ "resources": resources, "resourceFilter": "res.metadata.name in req.names" }),
        )
        .await;
    assert_eq!(
        hooks.call(&path, &[], &json!({ "names": ["one", "skipped", "other-team"] })).await,
        200
    );
    let woken =
        join_all(["one", "two", "skipped", "other-team"].map(|name| hooks.was_woken(name))).await;
    assert_eq!(woken, [true, false, false, false]);
    assert_eq!(hooks.call(&path, &[], &json!({})).await, 500);

    hooks.apply("app", json!({ "resourceFilter": "claims.sub == 'x'" })).await;
    let stalled = hooks
        .sandbox
        .wait_condition("Receiver/app", "Stalled", "True", "InvalidCELExpression")
        .await;
    assert!(stalled.ready_message().starts_with("spec.resourceFilter: "));
}

#[tokio::test]
async fn one_bad_resource_does_not_stop_the_others() {
    let hooks = Hooks::start(&["--no-cross-namespace-refs"]).await;
    let other = hooks.sandbox.extra_namespace("other").await;
    other.apply("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: app}, spec: {interval: 1h, url: 'https://git.test/a'}}").await;
    let bad = [
        json!({ "kind": "GitRepository", "name": "absent" }),
        json!({ "kind": "GitRepository", "name": "*" }),
        json!({ "kind": "GitRepository", "name": "app", "namespace": other.namespace() }),
        json!({ "kind": "GitRepository", "name": format!("../../{}/gitrepositories/app", other.namespace()) }),
    ];
    for (index, bad) in bad.into_iter().enumerate() {
        let name = format!("app-{index}");
        let path = hooks
            .ready(&name, json!({ "resources": [bad, { "kind": "GitRepository", "name": name }] }))
            .await;
        assert_eq!(hooks.call(&path, &[], &json!({})).await, 500);
        assert!(hooks.was_woken(&name).await);
    }
    assert_eq!(other.get("GitRepository/app").await.text(REQUESTED_AT), "");
}

#[tokio::test]
async fn a_burst_becomes_few_requests_and_the_last_call_is_not_lost() {
    let hooks = Hooks::start(&[]).await;
    let (path, body) = (hooks.ready("app", json!({})).await, json!({}));
    let audit = hooks.sandbox.audit();
    assert!(
        join_all((0..100).map(|_| hooks.call(&path, &[], &body)))
            .await
            .iter()
            .all(|&status| status == 200)
    );
    hooks.call(&path, &[], &body).await;
    hooks.controller.stop().await;

    let requests = audit.requests().user(hooks.controller.user()).resource("gitrepositories");
    assert!((2..=20).contains(&requests.verb("patch").len()), "{:?}", requests.verb("patch"));
    assert_eq!(requests.last().unwrap().verb, "patch");
}

#[tokio::test]
async fn a_lone_call_is_not_lost_to_a_failed_request() {
    let sandbox = Sandbox::new().await;
    let proxy = Proxy::calm(sandbox.user()).await;
    let hooks = Hooks::in_sandbox(sandbox, &[&proxy.flag()]).await;
    let path = hooks.ready("app", json!({})).await;

    proxy.refuse(1, |call| call.is_write() && call.is_about("gitrepositories"));
    assert_eq!(hooks.call(&path, &[], &json!({})).await, 500);
    hooks.sandbox.wait_for("GitRepository/app", |it| !it.text(REQUESTED_AT).is_empty()).await;
}

#[tokio::test]
async fn an_id_token_is_verified_and_its_claims_are_put_to_use() {
    let [key, stranger] =
        [(); 2].map(|()| EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap());
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let keys = json!({ "keys": [{ "kty": "EC", "crv": "P-256", "kid": "1", "x": BASE64.encode(x), "y": BASE64.encode(y) }] });
    let issuer = MockServer::with(move |request| {
        let own = format!("http://{}", request.header("host").unwrap());
        let discovery = json!({ "issuer": own, "jwks_uri": format!("{own}/keys") });
        Reply::ok().json(if request.path == "/keys" { keys.clone() } else { discovery })
    });
    let unlisted = MockServer::start();
    let bearer = |key: &EcdsaKeyPair, changes: Value| {
        let claims = json!({ "iss": issuer.url(), "aud": "notification-controller", "exp": 4_000_000_000_u64, "repository": "org/app" });
        let parts = [json!({ "alg": "ES256", "kid": "1" }), extended(claims, changes)];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        format!(
            "Bearer {signed}.{}",
            BASE64.encode(key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap())
        )
    };

    let hooks = Hooks::start(&[]).await;
    let provider = json!({
        "issuerURL": issuer.url(),
        "variables": [{ "name": "parts", "expression": "claims.repository.split('/')" }, { "name": "org", "expression": "vars.parts[0]" }],
        "validations": [{ "expression": "vars.org == 'org'", "message": "wrong organisation" }],
    });
    let filter = "claims.repository.endsWith('/' + res.metadata.name)";
    let fields = json!({ "type": "generic-oidc", "secretRef": null, "oidcProviders": [provider], "resourceFilter": filter });
    let path = hooks.ready("app", fields).await;
    let call =
        async |bearer: String| hooks.call(&path, &[("authorization", &bearer)], &json!({})).await;

    assert_eq!(call(bearer(&stranger, json!({}))).await, 400);
    for wrong in [
        json!({ "aud": "x" }),
        json!({ "exp": 1 }),
        json!({ "iss": unlisted.url() }),
        json!({ "repository": "evil/app" }),
    ] {
        assert_eq!(call(bearer(&key, wrong.clone())).await, 400, "{wrong}");
    }
    hooks.controller.wait_for_log(|line| line.text("/error").ends_with("wrong organisation")).await;
    assert_eq!(call(bearer(&key, json!({ "repository": "org/another" }))).await, 200);
    assert!(!hooks.was_woken("app").await && unlisted.requests().is_empty());
    assert_eq!(call(bearer(&key, json!({}))).await, 200);
    assert!(hooks.was_woken("app").await);
}

#[tokio::test]
async fn a_flag_bounds_the_cost_of_a_filter() {
    let hooks = Hooks::start(&["--cel-max-cost=500"]).await;
    let path = hooks.ready("app", json!({ "resourceFilter": "req.items.all(n, n == 1)" })).await;
    assert_eq!(hooks.call(&path, &[], &json!({ "items": [1] })).await, 200);
    assert_eq!(hooks.call(&path, &[], &json!({ "items": vec![1; 1000] })).await, 500);
}
