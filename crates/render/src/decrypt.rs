//! Where SOPS comes in: some files before the build reads them, and every object after.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use weir_kustomize::{EntryKind, Purpose, Tree};
use weir_sops::{Decryptor, Format, Masker};

use crate::{Object, Problem, finish};

/// A tree whose Secret generator inputs and patches read as plaintext.
pub(crate) struct Decrypting<'a> {
    tree: &'a dyn Tree,
    decryptor: Option<&'a Decryptor>,
    used_keys: Cell<bool>,
    patches: Cell<bool>,
}

impl<'a> Decrypting<'a> {
    pub(crate) fn new(tree: &'a dyn Tree, decryptor: Option<&'a Decryptor>) -> Self {
        Self { tree, decryptor, used_keys: Cell::new(false), patches: Cell::new(false) }
    }

    /// Decrypts an object of the finished build.
    pub(crate) fn decrypt(&self, object: &mut Object) -> Result<(), Problem> {
        let Some(decryptor) = self.decryptor else { return Ok(()) };
        // Which objects a patch reached is not known, so all count as reached.
        object.decrypted = self.patches.get();
        if !finish::decryption_disabled(object) {
            let decrypted = decryptor.decrypt_object(&mut object.value);
            object.decrypted |= decrypted
                .map_err(|error| Problem::of(object, format_args!("cannot decrypt: {error}")))?;
        }
        self.used_keys.update(|earlier| earlier || object.decrypted);
        Ok(())
    }

    pub(crate) fn has_used_keys(&self) -> bool {
        self.used_keys.get()
    }

    pub(crate) fn has_plaintext(&self, text: &str) -> bool {
        self.decryptor.is_some_and(|decryptor| decryptor.is_revealed_by(text))
    }

    /// Everything that has been decrypted so far.
    pub(crate) fn plaintexts(&self) -> Masker {
        self.decryptor.map(Decryptor::masker).unwrap_or_default()
    }
}

impl Tree for Decrypting<'_> {
    fn read_for(&self, path: &str, purpose: Purpose<'_>) -> io::Result<Arc<[u8]>> {
        let content = self.tree.read_for(path, purpose)?;
        let (decryptor, format) = match (self.decryptor, purpose) {
            (Some(decryptor), Purpose::SecretFile { key }) => (decryptor, Format::of_path(key)),
            (Some(decryptor), Purpose::SecretEnv) => (decryptor, Format::of_env_file(path)),
            (Some(decryptor), Purpose::Patch) => (decryptor, Format::of_path(path)),
            _ => return Ok(content),
        };
        let plaintext = decryptor.decrypt_file(&content, format).map_err(|error| {
            let line = error.line().map(|line| format!("line {line}: ")).unwrap_or_default();
            io::Error::other(format!("{line}cannot decrypt: {error}"))
        })?;
        let Some(plaintext) = plaintext else { return Ok(content) };
        self.used_keys.set(true);
        self.patches.update(|earlier| earlier || purpose == Purpose::Patch);
        Ok(plaintext.into())
    }

    fn kind(&self, path: &str) -> Option<EntryKind> {
        self.tree.kind(path)
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        self.tree.read(path)
    }

    fn list(&self, path: &str) -> io::Result<Vec<(String, EntryKind)>> {
        self.tree.list(path)
    }

    fn real_path(&self, path: &str) -> io::Result<String> {
        self.tree.real_path(path)
    }
}
