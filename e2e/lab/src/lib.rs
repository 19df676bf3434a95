//! A real control plane and real servers on loopback, for tests and demos. It needs neither Docker nor root.
//!
//! The lab knows Weir only from outside: it speaks YAML and JSON, and runs the built binaries. What goes wrong
//! is a panic that says why, so tests need no error handling.
//!
//! ```text
//! use weir_lab::{Component, GitServer, Object, Sandbox};
//!
//! #[tokio::test]
//! async fn a_commit_becomes_an_artifact() {
//!     let sandbox = Sandbox::new().await;
//!     sandbox.start(Component::Source).await;
//!     let git = GitServer::start();
//!     let repo = git.repository("team/app");
//!     let sha = repo.commit([("app.yaml", "kind: ConfigMap")]);
//!
//!     sandbox.apply(format!("
//!         apiVersion: source.toolkit.fluxcd.io/v1
//!         kind: GitRepository
//!         metadata: {{name: app}}
//!         spec: {{interval: 1h, url: '{}', ref: {{branch: main}}}}", repo.url())).await;
//!
//!     let source = sandbox.wait_ready("GitRepository/app").await;
//!     assert_eq!(source.text("/status/artifact/revision"), format!("main@sha1:{sha}"));
//! }
//! ```
//!
//! | For | See |
//! |---|---|
//! | A namespace, its objects and waits on them | [`Sandbox`], [`Objects`], [`Object`], [`Recorder`] |
//! | Weir's binaries | [`Sandbox::controller`], [`Controller`], [`binary`], [`isolated`] |
//! | Users, request counts, a second cluster | [`Lab`], [`User`], [`Audit`] |
//! | Pods that fail or wait | [`node`] |
//! | Git, mocks and TLS | [`GitServer`], [`MockServer`], [`Server`], [`Ca`] |
//! | Any other program | [`program`], [`Process`], [`run`], [`free_port`], [`scratch_dir`], [`eventually`] |

mod background;
mod cluster;
mod controller;
mod disk;
mod metrics;
mod ports;
mod process;
mod programs;
mod scratch;
mod servers;
mod text;
mod tls;
mod wait;

use std::path::Path;

pub use rustix::process::Signal;

pub use self::cluster::{
    ApiError, ApiRequest, ApiRequests, Audit, Condition, Lab, Object, Objects, Recorder, Sandbox,
    User, node,
};
pub use self::controller::{Component, Controller, ControllerBuilder, isolated};
pub use self::disk::Filler;
pub use self::metrics::Metrics;
pub use self::ports::free_port;
pub use self::process::{Process, run};
pub use self::programs::{architecture, binary, program, programs, try_program};
pub use self::scratch::scratch_dir;
pub use self::servers::{GitServer, MockServer, Reply, Repository, Request, Server, Transport};
pub use self::text::{dedent, documents, yaml};
pub use self::tls::{Ca, Identity, http_client};
pub use self::wait::{eventually, patience};

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the lab is in e2e/lab")
}
