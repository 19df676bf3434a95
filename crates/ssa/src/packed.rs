//! Objects at rest. A set may have thousands, and as a tree each takes ten times the memory of its text.

use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::Value;

use crate::{fault::Fault, object::into_dynamic};

/// An object as JSON text, while nothing is being done with it.
#[derive(Clone)]
pub(crate) struct Packed(Arc<str>);

impl Packed {
    /// `object` must have been parsed from JSON, so that it is shallow enough to be parsed again.
    pub(crate) fn new(object: &Value) -> Self {
        Self(serde_json::to_string(object).unwrap_or_default().into())
    }

    pub(crate) fn unpack(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    pub(crate) fn to_dynamic(&self) -> Result<DynamicObject, Fault> {
        into_dynamic(self.unpack())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_comes_back_as_it_was() {
        let numbers = json!([u64::MAX, i64::MIN, 1.0, 0.1 + 0.2, 5e-324, 1e300]);
        let object = json!({"numbers": numbers, "": null, "text": "\0\"\\\u{2028}\u{1f30a}"});
        assert_eq!(Packed::new(&object).unpack(), object);
    }
}
