use std::{
    cell::Cell,
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::{Error, pack::file_mode};

/// What an entry's headers may take. The tar reader keeps long names and attributes in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Where unpacking stops. The default is 1 GiB and 500,000 entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The size of all files together.
    pub bytes: u64,
    /// The number of files, directories and other entries.
    pub entries: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 1 << 30, entries: 500_000 }
    }
}

/// A regular file from an archive.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// Relative and normal: names joined by `/`, none of them `.` or `..`. Bytes that are not
    /// UTF-8 are replaced.
    pub path: String,
    /// The content.
    pub bytes: Vec<u8>,
}

/// Calls `each` with the regular files of a tar.gz archive, in order, without touching the disk.
/// Its first error ends the reading.
pub fn read_files(
    archive: impl Read,
    limits: Limits,
    mut each: impl FnMut(File) -> Result<(), Error>,
) -> Result<(), Error> {
    scan(archive, limits, |path, entry| {
        if let Entry::File { size, content, .. } = entry {
            // The size is only a claim until the bytes have come.
            let mut bytes = Vec::with_capacity(size.min(16 << 20) as usize);
            content.read_to_end(&mut bytes).map_err(Error::Malformed)?;
            each(File { path: path.to_string_lossy().into_owned(), bytes })?;
        }
        Ok(())
    })
}

/// Unpacks the regular files and directories of a tar.gz archive into `destination`, over what is
/// there. Links are left out, so nothing is written elsewhere unless `destination` already holds one.
pub fn unpack(archive: impl Read, destination: &Path, limits: Limits) -> Result<(), Error> {
    fs::create_dir_all(destination).map_err(Error::file("."))?;
    unpack_subtree(archive, Path::new(""), destination, limits).map(drop)
}

/// Like [`unpack`], but only the file or directory `from`, which becomes `destination`.
/// Returns whether the archive has it.
pub fn unpack_subtree(
    archive: impl Read,
    from: &Path,
    destination: &Path,
    limits: Limits,
) -> Result<bool, Error> {
    let from = normalise(from)?;
    let mut found = from.as_os_str().is_empty();
    scan(archive, limits, |path, entry| {
        let Ok(below) = path.strip_prefix(&from) else { return Ok(()) };
        found = true;
        let target: PathBuf = destination.iter().chain(below).collect();
        match entry {
            Entry::Directory => fs::create_dir_all(target).map_err(Error::file(path)),
            Entry::File { mode, content, .. } => {
                let file = create(&target, mode).map_err(Error::file(path))?;
                copy(content, file, path)
            }
        }
    })?;
    Ok(found)
}

fn create(path: &Path, mode: u32) -> io::Result<fs::File> {
    // An archive may lack the entries for its directories.
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = fs::File::create(path)?;
    file.set_permissions(fs::Permissions::from_mode(file_mode(mode)))?;
    Ok(file)
}

/// Unlike [`io::copy`], tells a damaged archive from a full disk.
fn copy(content: &mut dyn Read, mut file: fs::File, path: &Path) -> Result<(), Error> {
    let mut buffer = [0; 32 << 10];
    loop {
        match content.read(&mut buffer).map_err(Error::Malformed)? {
            0 => return Ok(()),
            read => file.write_all(&buffer[..read]).map_err(Error::file(path))?,
        }
    }
}

enum Entry<'a> {
    Directory,
    File { mode: u32, size: u64, content: &'a mut dyn Read },
}

fn scan(
    archive: impl Read,
    limits: Limits,
    mut visit: impl FnMut(&Path, Entry<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let metered = Metered { inner: MultiGzDecoder::new(archive), allowance: &allowance };
    let mut archive = tar::Archive::new(metered);
    let mut bytes = 0_u64;
    for (count, entry) in (1..).zip(archive.entries().map_err(Error::Malformed)?) {
        let mut entry = entry.map_err(Error::Malformed)?;
        let size = entry.size();
        bytes = bytes.saturating_add(size);
        if bytes > limits.bytes {
            return Err(Error::TooLarge(limits.bytes));
        }
        if count > limits.entries {
            return Err(Error::TooManyEntries(limits.entries));
        }
        allowance.set(size.saturating_add(MAX_HEADER_BYTES));

        let path = entry.path().map_err(Error::Malformed)?.into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => visit(&normalise(&path)?, Entry::Directory)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mode = entry.header().mode().unwrap_or_default();
                visit(&normalise(&path)?, Entry::File { mode, size, content: &mut entry })?;
            }
            _ => {}
        }
        io::copy(&mut entry, &mut io::sink()).map_err(Error::Malformed)?;
        allowance.set(MAX_HEADER_BYTES);
    }
    Ok(())
}

fn normalise(path: &Path) -> Result<PathBuf, Error> {
    let names = path.components().filter(|component| *component != Component::CurDir);
    names
        .map(|component| match component {
            Component::Normal(name) => Ok(name),
            _ => Err(Error::Escapes(path.to_owned())),
        })
        .collect()
}

/// A reader that fails once its allowance is spent.
struct Metered<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    /// Writes names as they are, which the tar crate's own setters refuse to do.
    fn archive(entries: &[(EntryType, &str, &[u8])]) -> Vec<u8> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for &(kind, name, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o4755);
            header.set_size(content.len() as u64);
            header.set_link_name("..").unwrap();
            header.set_cksum();
            archive.append(&header, content).unwrap();
        }
        archive.into_inner().unwrap().finish().unwrap()
    }

    fn paths(archive: &[u8], limits: Limits) -> Result<Vec<String>, Error> {
        let mut paths = Vec::new();
        read_files(archive, limits, |file| {
            paths.push(file.path);
            Ok(())
        })
        .map(|()| paths)
    }

    #[test]
    fn files_come_with_normal_paths_and_links_are_left_out() {
        let bytes = archive(&[
            (EntryType::Directory, "./", b""),
            (EntryType::Symlink, "up", b""),
            (EntryType::Link, "hard", b""),
            (EntryType::Regular, "./up//x", b"inside"),
        ]);
        assert_eq!(paths(&bytes, Limits::default()).unwrap(), ["up/x"]);

        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().join("root");
        unpack(bytes.as_slice(), &root, Limits::default()).unwrap();
        assert_eq!(fs::read(root.join("up/x")).unwrap(), b"inside");
        assert_eq!(fs::metadata(root.join("up/x")).unwrap().permissions().mode() & 0o7777, 0o700);
        assert!(!outer.path().join("x").exists() && !root.join("hard").exists());
    }

    #[test]
    fn names_cannot_leave_the_root() {
        for name in ["../x", "/x", "a/../../x"] {
            let bytes = archive(&[(EntryType::Regular, name, b"")]);
            assert!(matches!(paths(&bytes, Limits::default()), Err(Error::Escapes(_))), "{name}");
        }
    }

    #[test]
    fn limits_stop_the_unpacking() {
        let bytes = archive(&[(EntryType::Regular, "a", b"123"), (EntryType::Regular, "b", b"45")]);
        assert!(paths(&bytes, Limits { bytes: 5, entries: 2 }).is_ok());
        assert!(matches!(paths(&bytes, Limits { bytes: 4, entries: 2 }), Err(Error::TooLarge(4))));
        let few = Limits { bytes: 5, entries: 1 };
        assert!(matches!(paths(&bytes, few), Err(Error::TooManyEntries(1))));

        let name = vec![b'n'; 2 << 20];
        let bytes = archive(&[(EntryType::GNULongName, "", &name), (EntryType::Regular, "n", b"")]);
        let error = paths(&bytes, Limits::default()).unwrap_err();
        assert!(error.to_string().contains("header is too long"), "{error}");
    }

    #[test]
    fn damaged_input_is_an_error() {
        let bytes = archive(&[(EntryType::Regular, "a", &[7; 100_000])]);
        for input in [&bytes[..bytes.len() / 2], b"", b"<html>not found</html>"] {
            assert!(matches!(paths(input, Limits::default()), Err(Error::Malformed(_))));
        }
    }

    #[test]
    fn a_subtree_is_a_directory_or_a_file() {
        let bytes = archive(&[(EntryType::Regular, "a/x", b"1"), (EntryType::Regular, "ab", b"2")]);
        let root = tempfile::tempdir().unwrap();
        let extract = |from: &str, to: &str| {
            let to = root.path().join(to);
            unpack_subtree(bytes.as_slice(), Path::new(from), &to, Limits::default()).unwrap()
        };
        assert!(extract("./a/", "dir") && extract("ab", "deep/file") && !extract("c", "none"));
        assert_eq!(fs::read_dir(root.path().join("dir")).unwrap().count(), 1);
        assert_eq!(fs::read(root.path().join("deep/file")).unwrap(), b"2");
    }
}
