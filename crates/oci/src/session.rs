//! Requests to one registry, logged in as it demands.

use parking_lot::Mutex;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, WWW_AUTHENTICATE},
};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;
use weir_http::{BodyError, Masker, excerpt, follow, read_body, redact_url};

use crate::{Credential, Error, Repository, challenge::Challenge};

const MAX_TOKEN_BYTES: usize = 1 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(crate) struct Session {
    http: reqwest::Client,
    /// `<scheme>://<registry>/v2/`.
    api: Url,
    scope: String,
    credential: Credential,
    plain_http: bool,
    token: Mutex<Option<String>>,
}

impl Session {
    /// Finds out whether the registry speaks HTTPS, and logs in if it asks.
    pub(crate) async fn open(
        http: reqwest::Client,
        repository: &Repository,
        credential: Credential,
        plain_http: bool,
    ) -> Result<Self, Error> {
        let greet = async |scheme: &str| {
            let api = Url::parse(&format!("{scheme}://{}/v2/", repository.registry()))
                .map_err(|error| Error::InvalidUrl(error.to_string()))?;
            Ok::<_, Error>((follow(http.get(api.clone())).await?, api))
        };
        let (greeting, api) = match greet("https").await {
            // A TLS port answers plain HTTP with a 400, which says less than the first error does.
            Err(secure) if plain_http => match greet("http").await {
                Ok((greeting, api)) if greeting.status() != StatusCode::BAD_REQUEST => {
                    (greeting, api)
                }
                Ok(_) => return Err(secure),
                Err(plain) => return Err(Error::Connection(format!("{secure}; {plain}"))),
            },
            outcome => outcome?,
        };
        let token = match &credential {
            Credential::RegistryToken(token) => Some(token.clone()),
            _ => None,
        };
        let scope = format!("repository:{}:pull", repository.path());
        let session = Self { http, api, scope, credential, plain_http, token: Mutex::new(token) };
        session.renew_token(&greeting).await?;
        Ok(session)
    }

    /// The address of `path` below `/v2/`.
    pub(crate) fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{path}"));
        url
    }

    /// Sends a request, once more if the token has run out. Any status but success is an error.
    pub(crate) async fn send(
        &self,
        method: Method,
        url: Url,
        accept: &str,
    ) -> Result<Response, Error> {
        if url.origin() != self.api.origin() {
            return Err(Error::Protocol(format!(
                "the registry links to another host: {}",
                redact_url(&url)
            )));
        }
        let request = || {
            self.authorize(self.http.request(method.clone(), url.clone()).header(ACCEPT, accept))
        };
        let mut response = follow(request()).await?;
        if self.renew_token(&response).await? {
            response = follow(request()).await?;
        }
        self.successful(&url, response).await
    }

    /// [`follow`] takes the header off again when a redirect leaves the host, as those to blob storage do.
    fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match (self.token.lock().as_ref(), &self.credential) {
            (Some(token), _) => request.bearer_auth(token),
            (None, Credential::Password { username, password }) => {
                request.basic_auth(username, Some(password))
            }
            (None, _) => request,
        }
    }

    /// Fetches a token if `response` asks for one, and says whether it did.
    async fn renew_token(&self, response: &Response) -> Result<bool, Error> {
        // Only the registry may say where the password goes, not a host that it redirects to.
        let from_registry = response.url().host() == self.api.host()
            && (response.url().port() == self.api.port()
                || self.api.scheme() != response.url().scheme());
        let has_fixed_token = matches!(self.credential, Credential::RegistryToken(_));
        if response.status() != StatusCode::UNAUTHORIZED || !from_registry || has_fixed_token {
            return Ok(false);
        }
        let headers = response
            .headers()
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok());
        let Some(Challenge::Bearer { realm, service }) = Challenge::choose(headers) else {
            return Ok(false);
        };
        let token = self.fetch_token(&realm, service.as_deref()).await?;
        *self.token.lock() = Some(token);
        Ok(true)
    }

    async fn fetch_token(&self, realm: &str, service: Option<&str>) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let allowed =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && self.plain_http);
        let Some(realm) = Url::parse(realm).ok().filter(allowed) else {
            return Err(Error::Protocol(
                "the registry's token service does not have an https address".to_owned(),
            ));
        };
        let mut fields = vec![("scope", self.scope.as_str())];
        fields.extend(service.map(|service| ("service", service)));
        let request = match &self.credential {
            Credential::IdentityToken(token) => {
                fields.extend([
                    ("grant_type", "refresh_token"),
                    ("refresh_token", token),
                    ("client_id", "weir"),
                ]);
                self.http.post(realm.clone()).form(&fields)
            }
            Credential::Password { username, password } => {
                self.http.get(realm.clone()).query(&fields).basic_auth(username, Some(password))
            }
            _ => self.http.get(realm.clone()).query(&fields),
        };
        let response = self.successful(&realm, follow(request).await?).await?;
        let grant: Grant =
            parse("the token", &read("the token", response, MAX_TOKEN_BYTES).await?)?;
        let token =
            [grant.token, grant.access_token].into_iter().flatten().find(|token| !token.is_empty());
        token
            .ok_or_else(|| Error::Protocol("the registry's token service sent no token".to_owned()))
    }

    async fn successful(&self, url: &Url, response: Response) -> Result<Response, Error> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let detail = excerpt(self.masker().mask(&complaints(&body)).as_bytes(), 500);
        Err(Error::Refused { url: redact_url(url), status, detail })
    }

    fn masker(&self) -> Masker {
        let mut masker: Masker = self.token.lock().iter().collect();
        match &self.credential {
            Credential::Password { username, password } => {
                masker.extend([password, &format!("{username}:{password}")])
            }
            Credential::IdentityToken(token) => masker.add(token),
            _ => {}
        }
        masker
    }
}

/// The errors in a body of the specification's form. Other bodies, such as a proxy's HTML, are left out.
fn complaints(body: &[u8]) -> String {
    let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    let line = |error: &serde_json::Value| {
        ["code", "message"].map(|key| error[key].as_str().unwrap_or("")).join(": ")
    };
    body["errors"].as_array().into_iter().flatten().map(line).collect::<Vec<_>>().join("; ")
}

pub(crate) async fn read(what: &str, response: Response, limit: usize) -> Result<Vec<u8>, Error> {
    read_body(response, limit).await.map(Vec::from).map_err(|error| unread(what, error))
}

pub(crate) fn unread(what: &str, error: BodyError) -> Error {
    match error {
        BodyError::TooLarge { limit } => {
            Error::TooLarge { what: what.to_owned(), limit: limit as u64 }
        }
        other => Error::Connection(format!("failed to read {what}: {other}")),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Error::Protocol(format!(
            "{what} from the registry is malformed at line {line}, column {column}"
        ))
    })
}
