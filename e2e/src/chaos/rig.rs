//! A namespace with a repository, a forge and the three controllers, each behind a proxy.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::sleep;
use weir_lab::{Component, Controller, Lab, Object, Sandbox};

use super::checks::Evidence;
use super::faults::Dice;
use super::history::{Commit, ROOT, Tree, kustomization};
use super::journal::Journal;
use super::proxy::Proxy;
use super::record::{self, Record};
use super::widgets;
use crate::gitlab;
use crate::pipeline::{PASSWORD, Pipeline, USER};

const RETRIES: [&str; 2] = ["--min-retry-delay=50ms", "--max-retry-delay=2s"];

/// The safety nets are out of reach, so a lost wake-up shows.
const TIMERS: [&str; 3] =
    ["--requeue-dependency=1h", "--parent-timeout=1h", "--deletion-order-timeout=1h"];

const ELECTION: [&str; 4] = [
    "--enable-leader-election",
    "--leader-election-lease-duration=10s",
    "--leader-election-renew-deadline=9s",
    "--leader-election-retry-period=1s",
];

#[derive(Default)]
pub(super) struct Needs {
    pub(super) root_waits: bool,
    /// A second kustomize-controller.
    pub(super) standby: bool,
    /// For source-controller.
    pub(super) small_disk: bool,
}

pub(super) struct Member {
    pub(super) component: Component,
    pub(super) controller: Controller,
    pub(super) proxy: Proxy,
}

pub(super) struct Rig {
    pub(super) pipeline: Pipeline,
    pub(super) members: Vec<Member>,
    pub(super) journal: Journal,
    pub(super) record: Arc<Mutex<Record>>,
    pushed: Vec<(String, Tree)>,
    root_waits: bool,
    tasks: JoinSet<()>,
}

impl Rig {
    pub(super) async fn start(lab: &Lab, mut rng: Rng, needs: Needs) -> Self {
        let Needs { root_waits, standby, small_disk } = needs;
        let (pipeline, journal) = (Pipeline::new(Sandbox::on(lab).await), Journal::default());
        let sandbox = &pipeline.sandbox;
        widgets::install(sandbox).await;
        let (record, tasks) = record::keep(sandbox, &mut rng, &journal).await;

        let mut members = Vec::new();
        for component in Component::ALL.into_iter().chain(standby.then_some(Component::Kustomize)) {
            let dice = Dice { rng: rng.fork(), rate: 0.0 };
            let proxy = Proxy::start(component.name(), sandbox.user(), dice, journal.clone()).await;
            let mut controller =
                sandbox.controller(component).env("KUBECONFIG", &proxy.kubeconfig).args(RETRIES);
            if component == Component::Kustomize {
                controller = controller.args(TIMERS).args(ELECTION.into_iter().filter(|_| standby));
            }
            if component == Component::Source && small_disk {
                controller = controller.on_small_disk();
            }
            members.push(Member { component, controller: controller.spawn(), proxy });
        }
        let mut rig =
            Self { pipeline, members, journal, record, pushed: Vec::new(), root_waits, tasks };
        for Member { controller, .. } in &rig.members {
            rig.tasks.spawn(supervise(controller.clone(), rig.journal.clone()));
        }
        rig
    }

    /// Creates what a user would, once there is a commit.
    async fn connect(&self) {
        let Pipeline { sandbox, repo, gitlab: forge, .. } = &self.pipeline;
        sandbox.secret("git", [("username", USER), ("password", PASSWORD)]).await;
        sandbox.secret("gitlab", [("token", gitlab::TOKEN)]).await;
        let (url, forge) = (repo.url(), forge.address());
        let objects = format!(
            "
            apiVersion: notification.toolkit.fluxcd.io/v1beta3
            kind: Provider
            metadata: {{name: gitlab}}
            spec: {{type: gitlab, address: '{forge}', secretRef: {{name: gitlab}}}}
            ---
            apiVersion: notification.toolkit.fluxcd.io/v1beta3
            kind: Alert
            metadata: {{name: gitlab}}
            spec: {{providerRef: {{name: gitlab}}, eventSources: [{{kind: Kustomization, name: '*'}}]}}
            ---
            apiVersion: source.toolkit.fluxcd.io/v1
            kind: GitRepository
            metadata: {{name: repo}}
            spec: {{interval: 1h, url: '{url}', ref: {{branch: main}}, secretRef: {{name: git}}}}
            "
        );
        sandbox.apply(objects).await;
        let mut root = kustomization(ROOT, self.root_waits);
        root["metadata"] = json!({"name": ROOT});
        sandbox.apply(root).await;
    }

    /// Returns the commit's SHA.
    pub(super) async fn push(&mut self, Commit { message, tree }: &Commit) -> String {
        let (repo, files) = (self.pipeline.repo.clone(), tree.files(self.sandbox().namespace()));
        let folders: &[&str] = if self.pushed.is_empty() { &[] } else { &[ROOT, "apps"] };
        let sha = tokio::task::spawn_blocking(move || repo.change(files, folders)).await;
        let sha = sha.expect("commit");
        self.journal.note(format_args!("COMMIT {sha:.7}: {message}"));
        self.record.lock().echoes.pushed(tree.wanted().into_keys().collect());
        self.pushed.push((sha.clone(), tree.clone()));
        if self.pushed.len() == 1 {
            self.connect().await;
        } else {
            self.sandbox().request_reconcile("GitRepository/repo").await;
        }
        sha
    }

    pub(super) fn sandbox(&self) -> &Sandbox {
        &self.pipeline.sandbox
    }

    pub(super) fn judge<T>(&self, judge: impl FnOnce(&Evidence<'_>) -> T) -> T {
        let (statuses, record) = (self.pipeline.gitlab.statuses(), self.record.lock());
        let (pushed, root_waits) = (&self.pushed, self.root_waits);
        judge(&Evidence { pushed, root_waits, record: &record, statuses: &statuses })
    }

    pub(super) fn all(&self, component: Component) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.component == component)
    }

    pub(super) fn writes(&self, component: Component) -> usize {
        self.all(component).map(|member| member.proxy.state().writes.len()).sum()
    }

    pub(super) fn reads(&self, component: Component) -> usize {
        self.all(component).map(|member| member.proxy.state().reads).sum()
    }

    pub(super) fn set_fault_rate(&self, rate: f64) {
        self.members.iter().for_each(|member| member.proxy.state().dice.rate = rate);
    }

    /// Kills source-controller and takes its artifacts away, as the loss of its Pod does.
    pub(super) fn wipe_storage(&self) {
        for Member { controller, .. } in self.all(Component::Source) {
            controller.process().signal(weir_lab::Signal::KILL);
            for entry in controller.storage_path().read_dir().into_iter().flatten().flatten() {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// Puts a file in place of the artifact volume, or the volume back. Unlike a full disk, that needs no mount.
    pub(super) fn block_storage(&self, blocked: bool) {
        for Member { controller, .. } in self.all(Component::Source) {
            let (storage, aside) = (controller.storage_path(), controller.dir().join("aside"));
            // The controller may make the directory anew in between, which is as good as a wipe.
            let _ = match blocked {
                true => fs::rename(&storage, aside).and_then(|()| fs::write(&storage, "")),
                false => fs::remove_file(&storage).and_then(|()| fs::rename(aside, &storage)),
            };
        }
    }

    /// The replica of kustomize-controller that took the lease last.
    pub(super) fn leader(&self) -> Option<&Member> {
        let terms = self.all(Component::Kustomize).filter_map(|member| {
            let log = member.controller.log_records();
            let line = log.iter().rfind(|line| line["msg"] == "acquired the leader lease")?;
            Some((line.text("/ts").to_owned(), member))
        });
        terms.max_by_key(|(since, _)| since.clone()).map(|(_, member)| member)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.tasks.abort_all();
        self.members.iter().for_each(|member| member.proxy.state().crash = None);
    }
}

/// Starts a controller again whenever it ends, as the kubelet would.
async fn supervise(controller: Controller, journal: Journal) {
    loop {
        sleep(Duration::from_millis(100)).await;
        if let Some(status) = controller.process().exit_status() {
            journal.note(format_args!("RESTART {} after {status}", controller.user()));
            controller.respawn();
        }
    }
}
