use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use url::Url;
use weir_http::is_loopback;

use crate::Error;

/// The variables that name the controller's own identity and the providers' endpoints.
#[derive(Clone)]
pub struct Environment {
    variables: Arc<BTreeMap<String, String>>,
    isolated: bool,
}

impl Environment {
    /// The process's environment, with the real clouds and metadata services as defaults.
    pub fn from_process() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self { variables: Arc::new(variables.collect()), isolated: false }
    }

    /// These variables alone, and no request to anything but a loopback address. For tests.
    pub fn isolated<N: Into<String>, V: Into<String>>(
        variables: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: Arc::new(variables.collect()), isolated: true }
    }

    /// A variable, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether a request may go to `url`.
    pub(crate) fn allows(&self, url: &Url) -> bool {
        !self.isolated || url.host_str().is_some_and(is_loopback)
    }

    pub(crate) fn is_isolated(&self) -> bool {
        self.isolated
    }

    /// The contents of the file that a variable names. Read on every use, since kubelet rotates tokens.
    pub async fn file(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(path) = self.get(name) else { return Ok(None) };
        let contents = tokio::fs::read(path).await;
        contents
            .map(Some)
            .map_err(|error| Error::invalid(format!("cannot read {name} ({path}): {error}")))
    }

    pub(crate) async fn token_file(&self, name: &str) -> Result<Option<String>, Error> {
        Ok(self
            .file(name)
            .await?
            .map(|token| String::from_utf8_lossy(token.trim_ascii()).into_owned()))
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").field("isolated", &self.isolated).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_isolated_environment_allows_loopback_alone() {
        let environment = Environment::isolated([("A", "")]);
        let allows = |url: &str| environment.allows(&url.parse().unwrap());
        assert!(
            allows("http://127.0.0.1:1") && allows("https://localhost") && allows("http://[::1]")
        );
        assert!(!allows("http://192.0.2.1") && !allows("https://localhost.invalid"));
        assert_eq!(environment.get("A"), None);
    }
}
