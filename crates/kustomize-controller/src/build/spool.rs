//! An artifact's files, end to end: in memory if they are small, and else in a temporary file.
//!
//! Most of a large repository is read by no build. The file has no name, so a crash leaves nothing.

use std::{
    collections::HashMap,
    io::{self, BufWriter, Read, Write},
    ops::Range,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use tempfile::{SpooledData, SpooledTempFile};
use weir_artifact::{Error, Limits};
use weir_kustomize::{Digest, EntryKind, MemoryTree, Tree, digest};

/// Bytes that stay in memory.
pub(super) const SMALL: usize = 1 << 20;

pub(crate) struct Spool {
    /// The files, left empty, and their directories.
    layout: MemoryTree,
    places: HashMap<String, Place>,
    contents: SpooledData,
    size: usize,
}

struct Place {
    range: Range<usize>,
    /// Every Kustomization of a shared base asks for it, and none for that of most files.
    digest: OnceLock<Digest>,
}

impl Spool {
    pub(super) fn unpack(archive: impl Read, limits: Limits) -> Result<Self, Error> {
        let (mut layout, mut places, mut size) = (MemoryTree::new(), HashMap::new(), 0);
        let mut contents = BufWriter::new(SpooledTempFile::new(SMALL));
        weir_artifact::read_files(archive, limits, |file| {
            layout.insert(&file.path, []).map_err(Error::Malformed)?;
            contents.write_all(&file.bytes).map_err(Error::Write)?;
            let range = size..size + file.bytes.len();
            places.insert(file.path, Place { range, digest: OnceLock::new() });
            size += file.bytes.len();
            Ok(())
        })?;
        let contents = contents.into_inner().map_err(|error| Error::Write(error.into_error()))?;
        Ok(Self { layout, places, contents: contents.into_inner(), size })
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }
}

impl Tree for Spool {
    fn kind(&self, path: &str) -> Option<EntryKind> {
        self.layout.kind(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<(String, EntryKind)>> {
        self.layout.list(path)
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        let place = &self.places.get(path).ok_or(io::ErrorKind::NotFound)?.range;
        match &self.contents {
            SpooledData::InMemory(bytes) => Ok(bytes.get_ref()[place.clone()].into()),
            SpooledData::OnDisk(file) => {
                let mut bytes = vec![0; place.len()];
                file.read_exact_at(&mut bytes, place.start as u64)?;
                Ok(bytes.into())
            }
        }
    }

    fn digest(&self, path: &str) -> Option<Digest> {
        let known = &self.places.get(path)?.digest;
        known.get().copied().or_else(|| {
            let content = self.read(path).ok()?;
            Some(*known.get_or_init(|| digest(&content)))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn files_read_the_same_from_memory_and_from_disk() {
        for (filler, on_disk) in [(10, false), (SMALL, true)] {
            let root = tempfile::tempdir().unwrap();
            fs::create_dir(root.path().join("b")).unwrap();
            let files =
                [("a", "first".into()), ("b/c", "x".repeat(filler)), ("b/d", String::new())];
            for (path, content) in &files {
                fs::write(root.path().join(path), content).unwrap();
            }
            let mut archive = Vec::new();
            weir_artifact::pack(root.path(), &Default::default(), &mut archive).unwrap();

            let spool = Spool::unpack(archive.as_slice(), Limits::default()).unwrap();
            assert_eq!(matches!(spool.contents, SpooledData::OnDisk(_)), on_disk);
            assert_eq!(spool.size(), filler + 5);
            for (path, content) in &files {
                assert!(*spool.read(path).unwrap() == *content.as_bytes(), "{path}");
            }
            assert_eq!([spool.digest("a"), spool.digest("a")], [Some(digest(b"first")); 2]);
            assert_eq!(spool.digest("b"), None);
            assert_eq!(spool.list("b").unwrap().len(), 2);
            assert_eq!(spool.read("b").unwrap_err().kind(), io::ErrorKind::NotFound);
        }
    }
}
