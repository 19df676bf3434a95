use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde_json::Value as Json;
use weir_http::Masker;

use crate::cipher::Cipher;
use crate::data_key::DataKeys;
use crate::format::{from_object, split_metadata};
use crate::metadata::Metadata;
use crate::object::encrypted_data;
use crate::tree::{Document, Value};
use crate::{Error, Format, KeyServices, Keys, is_encrypted};

/// The largest encrypted file, in bytes.
pub const MAX_FILE_SIZE: usize = 5 << 20;

/// Decrypts the files and objects of one render, unwrapping each data key once.
///
/// Its methods block, so call them outside the async runtime. It remembers data keys and
/// failures: make a new one for the next render, and never share one between tenants.
pub struct Decryptor {
    data_keys: DataKeys,
    plaintexts: Mutex<Masker>,
}

impl Decryptor {
    /// A decryptor with age and PGP alone.
    pub fn new(keys: Keys) -> Self {
        Self { data_keys: DataKeys::new(keys), plaintexts: Mutex::default() }
    }

    /// Adds Vault and the clouds' key services.
    #[must_use]
    pub fn with_services(mut self, services: KeyServices) -> Self {
        self.data_keys.services = Some(services);
        self
    }

    /// The file as `sops decrypt` prints it, or `None` if it is not encrypted in this format.
    pub fn decrypt_file(&self, file: &[u8], format: Format) -> Result<Option<Vec<u8>>, Error> {
        format.is_encrypted(file).then(|| self.convert(file, format, format)).transpose()
    }

    /// Decrypts an object that is a SOPS document, or else each value of a Secret's `data` that is
    /// one, into the format of its key. Returns whether there was any; an error changes nothing.
    pub fn decrypt_object(&self, object: &mut Json) -> Result<bool, Error> {
        if is_encrypted(object) {
            let (mut documents, metadata) = split_metadata(vec![from_object(object)?])?;
            self.decrypt(&mut documents, &metadata)?;
            *object = Value::Map(documents.concat()).to_json();
            return Ok(true);
        }
        let mut plaintexts = Vec::new();
        for (key, format, file) in encrypted_data(object) {
            let plaintext = self.convert(&file, format, Format::of_path(&key));
            plaintexts.push((
                STANDARD
                    .encode(plaintext.map_err(|error| error.within(format_args!("data.{key}")))?),
                key,
            ));
        }
        for (plaintext, key) in &plaintexts {
            object["data"][key] = plaintext.as_str().into();
        }
        Ok(!plaintexts.is_empty())
    }

    /// Knows every value decrypted so far, to hide them in messages about the objects.
    pub fn masker(&self) -> Masker {
        self.plaintexts.lock().clone()
    }

    /// Whether `text` has a value that was decrypted so far.
    pub fn is_revealed_by(&self, text: &str) -> bool {
        self.plaintexts.lock().finds_any(text)
    }

    fn convert(&self, file: &[u8], from: Format, to: Format) -> Result<Vec<u8>, Error> {
        if file.len() > MAX_FILE_SIZE {
            return Err(Error::new(format!(
                "an encrypted file may have at most {} MiB",
                MAX_FILE_SIZE >> 20
            )));
        }
        let (mut documents, metadata) = from.read(file)?;
        self.decrypt(&mut documents, &metadata)?;
        let plaintext = to.write(&documents)?;
        // As part of a Secret, the whole file appears in base64.
        self.plaintexts.lock().add(STANDARD.encode(&plaintext));
        Ok(plaintext)
    }

    /// The MAC is not checked: it covers values that kustomize may have changed since.
    fn decrypt(&self, documents: &mut [Document], metadata: &Json) -> Result<(), Error> {
        let metadata = Metadata::parse(metadata)?;
        let data_key = self.data_keys.recover(&metadata)?;
        let mut plaintexts = self.plaintexts.lock();
        let mut cipher = Cipher::new(&data_key, &metadata.scope, &mut plaintexts)?;
        documents.iter_mut().try_for_each(|document| cipher.decrypt(document))
    }
}

impl fmt::Debug for Decryptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decryptor").finish_non_exhaustive()
    }
}
