//! The artifacts on disk: `<root>/<kind>/<namespace>/<name>/<file>`.
//!
//! A file is written under a hidden name, and gets its own only when it is complete. The methods of
//! [`Storage`] that touch the disk block; call them through [`Storage::run`].

mod location;
mod peers;
mod retention;
mod workspace;

use std::{
    fs,
    io::{self, BufReader, BufWriter, Seek, Write},
    os::unix::fs::symlink,
    panic::resume_unwind,
    path::{Path, PathBuf},
};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tempfile::TempPath;
use weir_api::Artifact;
use weir_artifact::{Algorithm, Digest, DigestWriter};
use weir_runtime::Key;

use self::retention::Retention;
pub(crate) use self::{
    location::{Location, Owner},
    peers::{PEER_HEADER, Peers},
    workspace::Workspace,
};
use crate::options::StorageOptions;

const PARTIAL: &str = ".partial-";
const BUFFER_BYTES: usize = 64 << 10;

/// `:` and `+` stay as they are, so that URLs are Flux's.
const UNSAFE_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'?').add(b'\\');

#[derive(Clone, Debug)]
pub(crate) struct Storage {
    root: PathBuf,
    address: String,
    retention: Retention,
}

/// A complete file that has no name yet. Dropping it deletes it.
pub(crate) struct Staged {
    path: TempPath,
    pub(crate) digest: Digest,
    pub(crate) size: u64,
}

/// A file that is open for a download.
pub(crate) struct Opened {
    /// What it is, if it was asked for by an alias.
    pub(crate) location: Location,
    pub(crate) file: fs::File,
    pub(crate) size: u64,
}

impl Opened {
    pub(crate) fn is_listed_as(&self, artifact: &Artifact) -> bool {
        artifact.path == self.location.to_string()
    }

    pub(crate) fn has_size_of(&self, artifact: &Artifact) -> bool {
        artifact.size.is_none_or(|size| u64::try_from(size) == Ok(self.size))
    }

    /// Blocks while it reads the whole file.
    pub(crate) fn verified(mut self, artifact: &Artifact) -> Option<Self> {
        verify(&self.file, artifact).ok()?;
        self.file.rewind().ok().map(|()| self)
    }
}

/// Why a listed artifact cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Damage {
    #[error("the file is missing")]
    Missing,
    #[error("{0}")]
    Corrupt(String),
}

impl Storage {
    /// Creates the root, and deletes the unfinished files of an earlier run.
    pub(crate) fn open(options: &StorageOptions) -> io::Result<Self> {
        let root = options.storage_path.clone();
        let prepare = || {
            fs::create_dir_all(&root)?;
            let mut partial = names_in(&root)?.into_iter().filter(|name| name.starts_with(PARTIAL));
            partial.try_for_each(|name| fs::remove_file(root.join(name)))
        };
        prepare().map_err(about("cannot use the storage path", &root))?;
        let retention = Retention {
            ttl: options.artifact_retention_ttl.into(),
            records: options.artifact_retention_records,
        };
        Ok(Self { root, address: options.advertised_address(), retention })
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let storage = self.clone();
        blocking(move || work(&storage)).await
    }

    pub(crate) fn url(&self, location: &Location) -> String {
        format!(
            "http://{}/{}",
            self.address,
            utf8_percent_encode(&location.to_string(), UNSAFE_IN_PATH)
        )
    }

    fn path(&self, location: &Location) -> PathBuf {
        self.root.join(location.owner.directory()).join(&location.file)
    }

    /// The path of an artifact of `owner`, if the file is there and has the listed digest.
    pub(crate) fn check(&self, owner: &Owner, artifact: &Artifact) -> Result<PathBuf, Damage> {
        let path = self.path(&owner.locate(artifact).ok_or(Damage::Missing)?);
        let file = fs::File::open(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Damage::Missing,
            _ => corrupt(error),
        })?;
        verify(&file, artifact).map(|()| path)
    }

    /// Writes a file that [`Self::commit`] can publish. A failure leaves nothing behind.
    pub(crate) fn stage(
        &self,
        algorithm: Algorithm,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Staged> {
        fs::create_dir_all(&self.root)?;
        let (file, path) =
            tempfile::Builder::new().prefix(PARTIAL).tempfile_in(&self.root)?.into_parts();
        let mut writer = DigestWriter::new(algorithm, BufWriter::with_capacity(BUFFER_BYTES, file));
        write(&mut writer)?;
        // There is no fsync: a file that a power cut damages fails its digest and is rebuilt.
        writer.flush()?;
        let size = writer.size();
        Ok(Staged { path, digest: writer.finish().0, size })
    }

    pub(crate) fn commit(&self, staged: Staged, location: &Location) -> io::Result<()> {
        fs::create_dir_all(self.root.join(location.owner.directory()))?;
        staged.path.persist(self.path(location)).map_err(|failure| failure.error)
    }

    /// Makes `alias` another name for `target`, in the same directory.
    pub(crate) fn link(&self, alias: &Location, target: &Location) -> io::Result<()> {
        if fs::read_link(self.path(alias)).is_ok_and(|to| to == Path::new(&target.file)) {
            return Ok(());
        }
        let link = tempfile::Builder::new()
            .prefix(PARTIAL)
            .make_in(&self.root, |at| symlink(&target.file, at))?;
        link.persist(self.path(alias)).map_err(|failure| failure.error)
    }

    /// Opens a regular file. Only the last name of a link counts, so none leads out of its directory.
    pub(crate) fn open_file(&self, location: &Location) -> Option<Opened> {
        let location = match fs::read_link(self.path(location)) {
            Ok(target) => location.owner.file(target.file_name()?.to_str()?)?,
            Err(_) => location.clone(),
        };
        fs::symlink_metadata(self.path(&location)).ok().filter(fs::Metadata::is_file)?;
        let file = fs::File::open(self.path(&location)).ok()?;
        let size = file.metadata().ok()?.len();
        Some(Opened { location, file, size })
    }

    pub(crate) fn remove_file(&self, location: &Location) -> io::Result<()> {
        fs::remove_file(self.path(location))
    }

    /// Applies the retention to the files beside `current`, and counts those deleted.
    pub(crate) fn collect_garbage(&self, current: &Location) -> io::Result<usize> {
        let directory = self.root.join(current.owner.directory());
        let names = names_in(&directory)?.into_iter().filter(|name| *name != current.file);
        let with_age = |path: PathBuf| {
            let file = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
            Some((file.modified().ok()?.elapsed().unwrap_or_default(), path))
        };
        let expired = self
            .retention
            .expired(names.map(|name| directory.join(name)).filter_map(with_age).collect());
        expired.iter().try_for_each(fs::remove_file).map(|()| expired.len())
    }

    /// Deletes all files of an object, and says whether it had a directory.
    pub(crate) fn remove(&self, owner: &Owner) -> io::Result<bool> {
        remove_tree(&self.root.join(owner.directory()))
    }

    /// The objects of a kind that have a directory.
    pub(crate) fn owners(&self, kind: &str) -> io::Result<Vec<Owner>> {
        let mut owners = Vec::new();
        for namespace in names_in(&self.root.join(kind))? {
            let names = names_in(&self.root.join(kind).join(&namespace))?.into_iter();
            owners.extend(
                names.map(|name| Owner { kind: kind.to_owned(), key: Key::new(&namespace, name) }),
            );
        }
        Ok(owners)
    }
}

fn verify(file: &fs::File, artifact: &Artifact) -> Result<(), Damage> {
    let expected: Digest = artifact.digest.parse().map_err(corrupt)?;
    let actual = expected.algorithm().digest_reader(BufReader::with_capacity(BUFFER_BYTES, file));
    match actual.map_err(corrupt)? {
        actual if actual == expected => Ok(()),
        actual => Err(corrupt(format!("computed digest '{actual}' does not match '{expected}'"))),
    }
}

fn corrupt(why: impl std::fmt::Display) -> Damage {
    Damage::Corrupt(why.to_string())
}

/// Runs `work` off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => resume_unwind(panic),
        // The process is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Returns whether there was anything to remove.
pub(crate) fn remove_tree(path: &Path) -> io::Result<bool> {
    match fs::remove_dir_all(path) {
        Err(error) if is_absent(&error) => Ok(false),
        removed => removed.map(|()| true),
    }
}

fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(directory) {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        entries => {
            entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn about(what: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |cause| io::Error::new(cause.kind(), format!("{what} '{}': {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn storage(root: &Path) -> Storage {
        let retention = Retention { ttl: Duration::MAX, records: 1 };
        Storage { root: root.to_owned(), address: "source".to_owned(), retention }
    }

    fn put(storage: &Storage, path: &str) -> Location {
        let staged =
            storage.stage(Algorithm::Sha256, |out| out.write_all(path.as_bytes())).unwrap();
        let location = Location::parse(path).unwrap();
        storage.commit(staged, &location).unwrap();
        location
    }

    #[test]
    fn a_full_disk_leaves_no_partial_file() {
        let root = tempfile::tempdir().unwrap();
        let staged = storage(root.path()).stage(Algorithm::Sha256, |out| {
            out.write_all(&[0; 2 * BUFFER_BYTES])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(staged.is_err());
        assert!(names_in(root.path()).unwrap().is_empty());
    }

    #[test]
    fn an_alias_follows_the_current_file_and_outlives_garbage_collection() {
        let root = tempfile::tempdir().unwrap();
        let storage = storage(root.path());
        let alias = Location::parse("k/ns/app/latest").unwrap();
        for path in ["k/ns/app/1", "k/ns/app/2"] {
            storage.link(&alias, &put(&storage, path)).unwrap();
        }
        let current = storage.open_file(&alias).unwrap().location;
        assert_eq!(current.file, "2");
        assert_eq!(storage.collect_garbage(&current).unwrap(), 1);
        assert!(storage.open_file(&alias).is_some());
    }

    #[test]
    fn a_link_does_not_lead_out_of_its_directory() {
        let root = tempfile::tempdir().unwrap();
        let storage = storage(root.path());
        let other = put(&storage, "k/other/app/secret");
        let own = put(&storage, "k/ns/app/1").owner;
        for name in ["link", "secret"] {
            let location = own.file(name).unwrap();
            symlink(storage.path(&other), storage.path(&location)).unwrap();
            assert!(storage.open_file(&location).is_none(), "{name}");
        }
    }

    #[test]
    fn urls_escape_only_what_they_must() {
        let location = Location::parse("k/ns/app/a:b+c d#.tgz").unwrap();
        assert_eq!(
            storage(Path::new("/")).url(&location),
            "http://source/k/ns/app/a:b+c%20d%23.tgz"
        );
    }
}
