//! Input past a limit is refused by name, at a bounded cost, and other objects carry on.
//!
//! The limits of source-controller and of request bodies are tested with their subjects.

use serde_json::{Value, json};
use weir_lab::{Component, Controller, GitServer, Object, Sandbox};

use crate::{config_map, git_repository, kustomization, with};

/// For all of a test's refusals together, in a debug build. Processor time does not depend on the load.
const MOST_CPU_SECONDS: f64 = 60.0;
const MOST_MEMORY_MIB: u64 = 512;

type Files = Vec<(String, Vec<u8>)>;

struct Case {
    name: &'static str,
    /// Below the folder `name`, in a repository of its own.
    files: Files,
    spec: Value,
    reason: &'static str,
    says: &'static str,
}

impl Case {
    fn new(name: &'static str, files: Files, reason: &'static str, says: &'static str) -> Self {
        Self { name, files, spec: json!({}), reason, says }
    }

    fn build(name: &'static str, files: Files, says: &'static str) -> Self {
        Self::new(name, files, "BuildFailed", says)
    }

    fn spec(self, spec: Value) -> Self {
        Self { spec, ..self }
    }
}

fn file(content: impl ToString) -> Files {
    vec![("a.yaml".into(), content.to_string().into())]
}

fn config_maps(count: usize, name_length: usize) -> Files {
    let one = |n| format!("{}\n---\n", config_map(&format!("{n:0name_length$}"), ""));
    file((0..count).map(one).collect::<String>())
}

/// Each level includes the next through `width` folders, so there are `width.pow(depth)` ways down.
fn overlays(depth: usize, width: usize) -> Files {
    let level = |n: usize, prefix: &str| {
        let next: Vec<_> = (0..width).map(|way| format!("{prefix}{n}-{way}")).collect();
        json!({"resources": if n < depth { next } else { Vec::new() }, "namePrefix": "a"})
            .to_string()
    };
    let folders = (0..depth).flat_map(|n| (0..width).map(move |way| (n, way)));
    let inner =
        folders.map(|(n, way)| (format!("{n}-{way}/kustomization.yaml"), level(n + 1, "../")));
    let all = inner.chain([("kustomization.yaml".to_owned(), level(0, ""))]);
    all.map(|(path, content)| (path, content.into())).collect()
}

async fn assert_refused(flags: &[&str], cases: Vec<Case>) {
    let (sandbox, git) = (Sandbox::new().await, GitServer::start());
    let kustomize = sandbox.controller(Component::Kustomize).args(flags.iter().copied());
    let (controller, _) = tokio::join!(kustomize.start(), sandbox.start(Component::Source));
    let add = async |name: &str, files: &Files, spec: &Value| {
        let repo = git.repository(name);
        repo.commit(files.iter().map(|(path, content)| (format!("{name}/{path}"), content)));
        sandbox.apply(git_repository(name, repo.url())).await;
        let manifest = kustomization(sandbox.namespace(), name, name);
        sandbox.apply(with(manifest, json!({"spec": spec}))).await;
    };
    for case in &cases {
        add(case.name, &case.files, &case.spec).await;
    }
    add("modest", &file(config_map("modest", "")), &json!({})).await;
    sandbox.wait_ready("Kustomization/modest").await;

    for Case { name, reason, says, .. } in cases {
        let says_it = |it: &Value| it.ready_message().contains(says);
        let refused = sandbox.wait_for(&format!("Kustomization/{name}"), says_it).await;
        assert_eq!(refused.condition("Ready").unwrap().reason, reason, "{name}");
        assert!(refused.items("/status/inventory/entries").is_empty(), "{name}");
    }
    assert_eq!(sandbox.list("ConfigMap").await.len(), 1, "only the modest one is applied");
    assert!(sandbox.reconcile("Kustomization/modest").await.is_ready());

    let seconds = controller.metrics().await.get("process_cpu_seconds_total", &[]).unwrap();
    let memory = peak_memory_mib(&controller);
    assert!(seconds < MOST_CPU_SECONDS && memory < MOST_MEMORY_MIB, "{seconds} s, {memory} MiB");
}

fn peak_memory_mib(controller: &Controller) -> u64 {
    let status = format!("/proc/{}/status", controller.process().pid());
    let status = std::fs::read_to_string(status).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

#[tokio::test]
async fn small_input_that_explodes_meets_the_default_limits() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let laughs = "a0: &a0 [lol]\n".to_owned() + &laughs.collect::<String>();
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    // Within the limit of a build, and past that of an apply.
    let deep = (0..150).fold(json!([]), |inner, _| json!([inner]));
    let deep =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "deep": deep});
    let growing = config_map("a", &"${v//x/${v}}".repeat(1000));
    let loops =
        (0..9).fold("true".to_owned(), |body, n| format!("[0,1,2,3,4,5,6,7].all(v{n}, {body})"));
    let cases = vec![
        Case::build("aliases", file(laughs), "aliases expand to more than the limit"),
        Case::build("nesting", file(nested), "nest deeper than the limit of 200"),
        Case::new("deep", file(deep), "ReconciliationFailed", "deep/a.yaml:1: ConfigMap/"),
        Case::build("overlays", overlays(70, 1), "nest deeper than the limit of 64"),
        Case::build("growth", file(growing), "substitution exceeds its limit")
            .spec(json!({"postBuild": {"substitute": {"v": "x".repeat(1000)}}})),
        Case::new("cost", file(""), "DependencyNotReady", "takes more than the limit of")
            .spec(json!({"dependsOn": [{"name": "modest", "readyExpr": loops}]})),
        Case::new(
            "inventory",
            config_maps(3800, 250),
            "ReconciliationFailed",
            "split the Kustomization",
        ),
    ];
    assert_refused(&[], cases).await;
}

#[tokio::test]
async fn flags_set_the_limits() {
    let flags = [
        "--artifact-max-size=50000",
        "--artifact-max-unpacked-size=500000",
        "--artifact-max-files=100",
        "--yaml-max-size=20000",
        "--yaml-max-depth=20",
        "--yaml-max-alias-size=1000",
        "--build-max-objects=50",
        "--build-max-kustomizations=200",
        "--build-max-depth=12",
        "--substitution-max-growth=100",
        "--cel-max-cost=20",
    ];
    let mut rng = fastrand::Rng::with_seed(0);
    let noise = vec![("noise".into(), (0..60_000).map(|_| rng.u8(..)).collect())];
    let many = (0..101).map(|n| (n.to_string(), Vec::new())).collect();
    let aliases = format!("a: &a {}\nb: [*a, *a, *a]", "x".repeat(500));
    let cases = vec![
        Case::new("packed", noise, "ArtifactFailed", "50000 bytes"),
        Case::new("unpacked", file(" ".repeat(600_000)), "ArtifactFailed", "limit of 500000 bytes"),
        Case::new("files", many, "ArtifactFailed", "limit of 100 files"),
        Case::build("size", file(config_map("a", &"x".repeat(20_000))), "limit of 20000 bytes"),
        Case::build("nesting", file("[".repeat(21) + &"]".repeat(21)), "limit of 20"),
        Case::build("aliases", file(aliases), "limit of 1000 bytes"),
        Case::build("objects", config_maps(51, 2), "limit of 50 objects"),
        Case::build("fan-out", overlays(10, 3), "limit of 200 kustomizations"),
        Case::build("overlays", overlays(13, 1), "limit of 12"),
        Case::build("growth", file(config_map("a", "${v}")), "substitution exceeds its limit")
            .spec(json!({"postBuild": {"substitute": {"v": "x".repeat(200)}}})),
        Case::new("cost", file(""), "DependencyNotReady", "limit of 20 steps").spec(json!({
            "dependsOn": [{"name": "modest", "readyExpr": "[1,2,3,4].all(a, [1,2,3,4].all(b, true))"}],
        })),
    ];
    assert_refused(&flags, cases).await;
}
