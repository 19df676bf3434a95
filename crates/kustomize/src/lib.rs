//! `kustomize build`, as a function of a read-only file tree.
//!
//! ```
//! use weir_kustomize::{MemoryTree, Options, Recorder, build};
//!
//! let mut tree = MemoryTree::new();
//! tree.insert("app/kustomization.yaml", *b"namespace: prod\nresources: [account.yaml]")?;
//! tree.insert("app/account.yaml", *b"{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}")?;
//!
//! let recorder = Recorder::new(&tree);
//! let output = build(&recorder, "app", &Options::default())?;
//! assert_eq!(output.objects[0].to_json()?["metadata"]["namespace"], "prod");
//! assert_eq!(output.objects[0].location.to_string(), "app/account.yaml:1:1");
//! assert!(recorder.into_reads().unchanged_in(&tree));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The output is that of kustomize 5.8.1 with `--load-restrictor LoadRestrictionsNone`, oddities
//! included, since users' clusters already hold their results. Comments point them out.
//!
//! A build has no global state, runs no program, and reaches the network only through the
//! [`RemoteLoader`] that it is given. Exec, container and Helm plugins are refused.

#![warn(missing_docs)]

mod config;
mod context;
mod decode;
mod directory;
mod documents;
mod edit;
mod error;
mod field_spec;
mod finish;
mod generator;
mod hash;
mod id;
mod json_patch;
mod kustomization;
mod layer;
mod merge;
mod options;
mod order;
mod origin;
mod output;
mod path;
mod plugin;
mod references;
mod remote;
mod resource;
mod resources;
mod schema;
mod select;
mod transform;
mod tree;
mod vars;

pub use directory::KUSTOMIZATION_FILES;
pub use error::{Error, Location};
pub use options::{Limits, Options, Order};
pub use output::{Object, Output};
pub use path::clean_path;
pub use remote::{RemoteError, RemoteLoader, Repository};
pub use tree::{Digest, DiskTree, EntryKind, MemoryTree, Purpose, Reads, Recorder, Tree, digest};

use context::Context;
use directory::Directory;
use kustomization::Kustomization;
use layer::{Accumulator, Layer};

/// Builds the kustomization in the directory `path` of `tree`.
pub fn build(tree: &dyn Tree, path: &str, options: &Options) -> Result<Output, Error> {
    let context = Context::new(options);
    let directory = Directory::root(&context, tree, path)?;
    let kustomization = match &options.root {
        Some(document) => Kustomization::given(document, &directory)?,
        None => Kustomization::load(&directory)?,
    };
    let root = Layer {
        directory: &directory,
        kustomization: &kustomization,
        origin: (!kustomization.build_metadata.is_empty()).then(Default::default),
        lists_transformers: kustomization.wants("transformerAnnotations"),
    };
    let mut all = Accumulator::default();
    root.accumulate(&mut all)?;
    let objects = finish::finish(all, &kustomization, &context)?;
    Ok(Output { objects, used_remote: context.used_remote.get() })
}
