//! A small file system for one program alone, which can be filled for real.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{isolated, program};

const MOUNT: &str = r#"mount -t tmpfs -o size=4m disk "$0" && mkdir "$0/storage" && exec "$@""#;

/// Runs `binary` with such a file system at `dir`. It needs no root, but user namespaces must be allowed.
pub(crate) fn command(dir: &Path, binary: &Path) -> Command {
    let mut command = isolated(program("unshare"));
    command.args(["--map-root-user", "--mount", "/bin/sh", "-c", MOUNT]).arg(dir).arg(binary);
    command
}

/// Takes up a disk's space until it is dropped.
#[must_use]
pub struct Filler(PathBuf);

impl Filler {
    /// Leaves `room` bytes of the file system that process `pid` has at `dir`.
    pub(crate) fn new(pid: u32, dir: &Path, room: u64) -> Self {
        let path = PathBuf::from(format!("/proc/{pid}/root{}/filler", dir.display()));
        let mut file = File::create(&path).expect("create a file on the controller's disk");
        // Bounded, in case this is the machine's own disk.
        let copied = io::copy(&mut io::Read::take(io::repeat(0), 8 << 20), &mut file);
        assert_eq!(copied.map_err(|error| error.kind()), Err(ErrorKind::StorageFull));
        let size = file.metadata().expect("the size of a file").len();
        file.set_len(size.saturating_sub(room)).expect("shorten a file");
        Self(path)
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
