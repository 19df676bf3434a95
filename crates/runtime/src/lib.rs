//! What the three controllers share.
//!
//! A binary hands [`main`] its `run` function. That starts a [`Runtime`], which owns the client,
//! metrics, probes, events and the lease, and gives each [`Controller`] a [`Reconciler`]:
//!
//! ```text
//! watch ─▶ Store ─▶ Queue ─▶ Reconciler ─▶ Outcome ─▶ conditions, events, metrics, next wake-up
//! ```
//!
//! A reconciler only does the work and says how it went. Finalizers, `suspend`, the reconcile
//! request, `Ready`, `Reconciling`, `Stalled` and retries are handled here, alike for every kind.

mod backoff;
mod client;
mod configs;
mod controller;
mod error;
mod events;
mod flags;
mod gates;
mod key;
mod kubeconfig;
mod lease;
mod listen;
mod logs;
mod metrics;
mod probes;
mod process;
mod runtime;
mod store;
mod watch;

pub use backoff::Backoff;
pub use client::{describe, within_deadline};
pub use configs::ReadError;
pub use controller::{Controller, Failure, Outcome, Pass, Queue, Reconciler, Retry, Success};
pub use error::Error;
pub use events::{Events, Notice};
pub use flags::{Options, Switch};
pub use gates::{Gate, OBJECT_LEVEL_WORKLOAD_IDENTITY};
pub use key::Key;
pub use kubeconfig::find_cluster;
pub use listen::ListenAddr;
pub use logs::LogOptions;
pub use process::{Host, main};
pub use runtime::{Component, Runtime};
pub use store::{Change, Store};
