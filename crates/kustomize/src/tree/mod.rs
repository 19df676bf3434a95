//! The files that a build reads.

mod disk;
mod memory;
mod reads;

use std::io;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

pub use disk::DiskTree;
pub use memory::MemoryTree;
pub use reads::{Reads, Recorder};

/// The SHA-256 of a file.
pub type Digest = [u8; 32];

/// What [`Tree::digest`] must give for a file with this content.
pub fn digest(content: &[u8]) -> Digest {
    Sha256::digest(content).into()
}

/// A read-only tree of files.
///
/// Paths are relative to the root and clean: `/` between names, no `.` or `..`, and `""` for the
/// root itself. [`clean_path`](crate::clean_path) makes them.
pub trait Tree {
    /// What is at `path`, if anything.
    fn kind(&self, path: &str) -> Option<EntryKind>;

    /// The content of a file.
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>>;

    /// The names in a directory, sorted.
    fn list(&self, path: &str) -> io::Result<Vec<(String, EntryKind)>>;

    /// The content of a file, given what the build wants it for. A build reads only through this,
    /// so a wrapper can decrypt here.
    fn read_for(&self, path: &str, _purpose: Purpose<'_>) -> io::Result<Arc<[u8]>> {
        self.read(path)
    }

    /// The digest of a file, or `None` if it cannot be read.
    fn digest(&self, path: &str) -> Option<Digest> {
        self.read(path).ok().map(|content| digest(&content))
    }

    /// The path of a directory with its symbolic links followed.
    fn real_path(&self, path: &str) -> io::Result<String> {
        Ok(path.to_owned())
    }
}

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
}

/// Why a build reads a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose<'a> {
    /// It is a kustomization file.
    Kustomization,
    /// It holds objects.
    Resource,
    /// It holds a patch.
    Patch,
    /// It is under `files` of a Secret generator.
    SecretFile {
        /// The key that the content gets in the Secret.
        key: &'a str,
    },
    /// It is under `envs` of a Secret generator.
    SecretEnv,
    /// It is under `files` or `envs` of a ConfigMap generator.
    ConfigMapData,
    /// It holds settings: field specs, a schema or replacements.
    Settings,
}

macro_rules! forward_tree {
    ($pointer:ty) => {
        impl<T: Tree + ?Sized> Tree for $pointer {
            fn kind(&self, path: &str) -> Option<EntryKind> {
                T::kind(self, path)
            }
            fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
                T::read(self, path)
            }
            fn list(&self, path: &str) -> io::Result<Vec<(String, EntryKind)>> {
                T::list(self, path)
            }
            fn read_for(&self, path: &str, purpose: Purpose<'_>) -> io::Result<Arc<[u8]>> {
                T::read_for(self, path, purpose)
            }
            fn digest(&self, path: &str) -> Option<Digest> {
                T::digest(self, path)
            }
            fn real_path(&self, path: &str) -> io::Result<String> {
                T::real_path(self, path)
            }
        }
    };
}

forward_tree!(&T);
forward_tree!(Arc<T>);
