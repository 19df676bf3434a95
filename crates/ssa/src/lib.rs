//! Server-side apply, ordering, pruning and waiting for Kubernetes objects.
//!
#![cfg_attr(doc, doc = include_str!("../README.md"))]
#![warn(missing_docs, missing_debug_implementations)]

mod apply;
mod change;
mod delete;
mod discovery;
mod error;
mod fault;
mod health;
mod id;
mod manager;
mod manifest;
mod object;
mod order;
mod pace;
mod packed;
mod transport;
mod wait;
mod write_status;

pub use apply::{ApplyOptions, Diff, DiffSet, IgnoreRule, LabelSelector, TakeOver};
pub use change::{Action, Change, ChangeSet, Drift};
pub use delete::{DeleteOptions, Deletion, Deletions, Outcome, Propagation, Spared};
pub use discovery::Discovery;
pub use error::{Cause, Error, Failure, Step};
pub use health::{State, Status};
pub use id::{GroupKind, ObjectId, ParseError};
pub use manager::Manager;
pub use manifest::parse_manifests;
pub use wait::{ObjectStatus, OnSuspended, Report, Target, Verdict, Wait, WaitOptions};
pub use write_status::{apply_status, apply_status_with};
