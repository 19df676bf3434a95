//! Weir's real controller binaries, run against a sandbox.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use serde_json::Value;

use crate::process::Restartable;
use crate::scratch::serial;
use crate::{
    Filler, Metrics, Process, Sandbox, User, binary, disk, eventually, free_port, http_client,
    scratch_dir,
};

/// Which controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Source,
    Kustomize,
    Notification,
}

impl Component {
    /// In the order to start them in, so that events flow.
    pub const ALL: [Self; 3] = [Self::Notification, Self::Source, Self::Kustomize];

    /// The name of the binary.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source-controller",
            Self::Kustomize => "kustomize-controller",
            Self::Notification => "notification-controller",
        }
    }
}

/// A command with an empty environment, but for variables that keep cloud credential look-ups on loopback.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let host = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{host}");
    let mut command = Command::new(program);
    command.env_clear();
    for name in ["GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"] {
        command.env(name, &host);
    }
    for name in [
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "AWS_METADATA_ENDPOINT",
        "AZURE_POD_IDENTITY_AUTHORITY_HOST",
        "AZURE_MSI_ENDPOINT",
        "AZURE_AUTHORITY_HOST",
    ] {
        command.env(name, &url);
    }
    command
}

/// A controller that has not started yet, from [`Sandbox::controller`].
///
/// By default it watches only the sandbox's namespace, as an administrator of its own name, and posts events to
/// the sandbox's notification-controller if one has been started.
#[must_use]
pub struct ControllerBuilder<'a> {
    sandbox: &'a Sandbox,
    component: Component,
    args: Vec<String>,
    env: Vec<(OsString, OsString)>,
    user: Option<User>,
    small_disk: bool,
}

impl<'a> ControllerBuilder<'a> {
    pub(crate) fn new(sandbox: &'a Sandbox, component: Component) -> Self {
        Self {
            sandbox,
            component,
            args: Vec::new(),
            env: Vec::new(),
            user: None,
            small_disk: false,
        }
    }

    /// Adds `--flag` or `--flag=value`, in place of the lab's own value for that flag.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Runs as this user, to test under RBAC.
    pub fn user(self, user: User) -> Self {
        Self { user: Some(user), ..self }
    }

    /// Puts its [directory](Controller::dir) on a disk that [can be filled](Controller::fill_disk), and
    /// that is empty at each start. Only the controller sees it.
    pub fn on_small_disk(self) -> Self {
        Self { small_disk: true, ..self }
    }

    /// Watches every namespace. On the shared control plane, use [`sharded`](Self::sharded) instead.
    pub fn all_namespaces(self) -> Self {
        self.arg("--watch-all-namespaces=true")
    }

    /// Watches every namespace, for objects with the label `sharding.fluxcd.io/key: <the sandbox's namespace>`.
    ///
    /// Keep those objects in namespaces that no other controller watches.
    pub fn sharded(self) -> Self {
        let selector =
            format!("--watch-label-selector=sharding.fluxcd.io/key={}", self.sandbox.namespace());
        self.all_namespaces().arg(selector)
    }

    /// Starts the controller and waits for `/readyz`.
    pub async fn start(self) -> Controller {
        let controller = self.spawn();
        controller.wait_ready().await;
        controller
    }

    /// Starts the controller without waiting, for one that is expected to exit or to stand by.
    pub fn spawn(self) -> Controller {
        let (sandbox, name) = (self.sandbox, self.component.name());
        let instance = format!("{name}-{}", serial());
        let user =
            self.user.clone().unwrap_or_else(|| sandbox.lab().admin(&sandbox.unique(&instance)));
        let dir = scratch_dir(name);
        let ports = Ports {
            metrics: free_port(),
            health: free_port(),
            http: free_port(),
            receiver: free_port(),
        };

        let mut command = match self.small_disk {
            true => disk::command(&dir, &binary(name)),
            false => isolated(binary(name)),
        };
        command.current_dir(&dir).env("HOME", &dir).env("TMPDIR", &dir).env("HOSTNAME", &instance);
        command.env("KUBECONFIG", user.kubeconfig()).env("RUNTIME_NAMESPACE", sandbox.namespace());
        for (flag, value) in self.default_flags(&ports, &dir) {
            if !self.args.iter().any(|arg| arg.split('=').next() == Some(flag)) {
                command.arg(format!("{flag}={value}"));
            }
        }
        command.args(self.args).envs(self.env);

        let program = Restartable::spawn(name, command, &dir.join("log"));
        let controller =
            Controller(Arc::new(Running { component: self.component, user, ports, dir, program }));
        sandbox.controllers.lock().push(controller.clone());
        controller
    }

    fn default_flags(&self, ports: &Ports, dir: &Path) -> Vec<(&'static str, String)> {
        let address = |port| format!("127.0.0.1:{port}");
        let controllers = self.sandbox.controllers.lock();
        let notification =
            controllers.iter().find(|controller| controller.0.component == Component::Notification);
        let events = notification.map(|controller| ("--events-addr", controller.url() + "/"));

        let mut flags = vec![
            ("--watch-all-namespaces", "false".to_owned()),
            ("--metrics-addr", address(ports.metrics)),
            ("--health-addr", address(ports.health)),
        ];
        match self.component {
            Component::Source => {
                let storage = dir.join("storage");
                std::fs::create_dir(&storage).expect("create the storage directory");
                flags.push(("--storage-path", storage.display().to_string()));
                flags.extend([
                    ("--storage-addr", address(ports.http)),
                    ("--storage-adv-addr", address(ports.http)),
                ]);
                flags.extend(events);
            }
            Component::Kustomize => flags.extend(events),
            Component::Notification => {
                flags.extend([
                    ("--events-addr", address(ports.http)),
                    ("--receiverAddr", address(ports.receiver)),
                ]);
            }
        }
        flags
    }
}

/// A handle on a running controller. The sandbox keeps one too, so this may be dropped.
#[derive(Clone)]
pub struct Controller(Arc<Running>);

struct Running {
    component: Component,
    user: User,
    ports: Ports,
    dir: PathBuf,
    program: Restartable,
}

struct Ports {
    metrics: u16,
    health: u16,
    http: u16,
    receiver: u16,
}

impl Controller {
    /// Its name in the audit log.
    pub fn user(&self) -> &str {
        self.0.user.name()
    }

    /// The artifact server of source-controller, or the event server of notification-controller.
    pub fn url(&self) -> String {
        url(self.0.ports.http)
    }

    /// The webhook server of notification-controller.
    pub fn receiver_url(&self) -> String {
        url(self.0.ports.receiver)
    }

    /// The server of `/healthz` and `/readyz`.
    pub fn health_url(&self) -> String {
        url(self.0.ports.health)
    }

    /// Its home, working and temporary directory.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// The `--storage-path` of source-controller.
    pub fn storage_path(&self) -> PathBuf {
        self.0.dir.join("storage")
    }

    /// Leaves only `room` bytes on its [small disk](ControllerBuilder::on_small_disk).
    pub fn fill_disk(&self, room: u64) -> Filler {
        Filler::new(self.process().pid(), self.dir(), room)
    }

    /// The present process, for signals and exit statuses.
    pub fn process(&self) -> Arc<Process> {
        self.0.program.process()
    }

    /// Everything that it has printed, across restarts.
    pub fn logs(&self) -> String {
        self.process().logs()
    }

    /// The lines of the log that are JSON.
    pub fn log_records(&self) -> Vec<Value> {
        self.logs().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Waits for the first JSON line, past or future, that matches.
    pub async fn wait_for_log(&self, matches: impl Fn(&Value) -> bool) -> Value {
        let what = format!("a line in the log of {}", self.0.component.name());
        eventually(&what, || async { self.log_records().into_iter().find(&matches) }).await
    }

    pub async fn metrics(&self) -> Metrics {
        let scrape = async {
            http_client()
                .get(url(self.0.ports.metrics) + "/metrics")
                .send()
                .await?
                .error_for_status()?
                .text()
                .await
        };
        Metrics(scrape.await.expect("scrape the metrics"))
    }

    /// Waits for `/readyz`.
    pub async fn wait_ready(&self) {
        self.process().wait_for_url(&(self.health_url() + "/readyz")).await;
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn stop(&self) -> ExitStatus {
        self.process().stop().await
    }

    /// Sends SIGKILL and waits for the exit.
    pub async fn kill(&self) {
        self.process().kill().await;
    }

    /// Kills it if it still runs, and starts it with the same flags, ports and files.
    pub async fn restart(&self) {
        self.kill().await;
        self.respawn();
        self.wait_ready().await;
    }

    /// Starts a controller that has ended, without waiting for it.
    pub fn respawn(&self) {
        self.0.program.respawn();
    }

    /// As [`restart`](Self::restart), but source-controller loses its artifacts, as a new Pod does.
    pub async fn restart_with_empty_storage(&self) {
        self.kill().await;
        let storage = self.storage_path();
        std::fs::remove_dir_all(&storage)
            .and_then(|()| std::fs::create_dir(&storage))
            .expect("empty the storage");
        self.restart().await;
    }
}

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}
