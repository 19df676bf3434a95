//! Turns a file tree and a Kustomization's spec into objects, with no cluster.
//!
//! ```text
//! find path ─▶ generate or edit the kustomization ─▶ build ─▶ decrypt ─▶ substitute ─▶ label
//! ```
//!
//! The controller and the `weir` command both call [`render`], so a preview is what will be applied.
//! The result knows what it was made from: [`Rendered::is_current`] tells, without building, whether
//! another request would give the same.

#![warn(missing_docs)]

mod decrypt;
mod error;
mod finish;
mod inputs;
mod object;
mod pipeline;
mod root;
mod scan;
mod substitute;
mod variables;

use std::convert::identity;
use std::fmt;
use std::sync::Arc;

use weir_api::kustomize::KustomizationSpec;
use weir_sops::{Decryptor, Masker};

pub use error::{Error, Problem};
pub use object::{Object, Origin};
pub use variables::Variables;
pub use weir_kustomize::{Limits, MemoryTree, RemoteLoader, Tree};

use crate::inputs::Inputs;

/// What to render.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The source's files. Nothing outside them is read.
    pub tree: &'a dyn Tree,
    /// The Kustomization's namespace, for the owner labels.
    pub namespace: &'a str,
    /// The Kustomization's name, for the owner labels.
    pub name: &'a str,
    /// The Kustomization's spec.
    pub spec: &'a KustomizationSpec,
    /// What `postBuild.substituteFrom` names, in order. `postBuild.substitute` is added here.
    pub variables: &'a Variables,
    /// Whether a variable with neither a value nor a default is an error, rather than empty.
    pub strict: bool,
    /// The keys, if the spec asks for decryption.
    pub decryption: Option<Decryption<'a>>,
    /// Fetches remote bases. Without it they are refused.
    pub remote: Option<&'a Arc<dyn RemoteLoader>>,
    /// Bounds on what the build may cost.
    pub limits: Limits,
}

/// The means to decrypt.
#[derive(Clone, Copy)]
pub struct Decryption<'a> {
    /// Used by this render alone.
    pub decryptor: &'a Decryptor,
    /// Any text that changes when the keys do, such as their Secret's UID and resource version.
    pub keys_version: &'a str,
}

/// The objects of a Kustomization. They may hold plaintext secrets.
#[derive(Clone)]
pub struct Rendered<T = Object> {
    /// In the order of the build, with the owner labels and `commonMetadata`.
    pub objects: Vec<T>,
    /// The `sha256:` checksum for the Kustomization's history.
    pub digest: String,
    inputs: Inputs,
    /// Decrypted values, then those of secret variables.
    secrets: [Masker; 2],
}

impl<T> Rendered<T> {
    /// Whether `request` would render the same objects. If it is in doubt, as it always is after a
    /// remote base, it says no. On a [`MemoryTree`] it compares digests and reads no file.
    pub fn is_current(&self, request: &Request<'_>) -> bool {
        self.inputs.match_those_of(request)
    }

    /// A message about these objects, without the decrypted values and secret variables it quotes.
    pub fn redact(&self, message: &str) -> String {
        let [decrypted, substituted] = &self.secrets;
        substituted.mask(&decrypted.mask(message))
    }
}

impl<T: fmt::Debug> fmt::Debug for Rendered<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rendered").field("objects", &self.objects).finish_non_exhaustive()
    }
}

/// Renders a Kustomization. This blocks, on the processor and on key services and remote bases.
pub fn render(request: &Request<'_>) -> Result<Rendered, Error> {
    render_as(request, identity)
}

/// As [`render`], but holds only what `keep` makes of each object, which can be far smaller.
pub fn render_as<T>(
    request: &Request<'_>,
    mut keep: impl FnMut(Object) -> T,
) -> Result<Rendered<T>, Error> {
    let mut encrypted = Vec::new();
    let rendered = pipeline::run(request, |object| {
        encrypted.extend(finish::still_encrypted(&object));
        keep(object)
    })?;
    error::none(rendered.secrets.iter().fold(encrypted, error::masked))
        .map_err(Error::StillEncrypted)?;
    Ok(rendered)
}

/// As [`render`], for somebody without the keys: Secrets may stay encrypted, so do not apply them.
pub fn preview(request: &Request<'_>) -> Result<Rendered, Error> {
    pipeline::run(request, identity)
}
