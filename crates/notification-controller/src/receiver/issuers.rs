//! Fetches and keeps the keys of token issuers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_http::{SecretData, SettingsError, Transport, describe, read_body};

use super::jwt::{Jwk, Jwt};

const GOOGLE: &str = "https://accounts.google.com";
const KEY_LIFE: Duration = Duration::from_mins(15);
/// Tokens with unknown keys make no more requests than one in this time.
const REFETCH_PAUSE: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);
const DOCUMENT_LIMIT: usize = 1 << 20;

pub(super) struct Issuers {
    client: reqwest::Client,
    google: String,
    /// Only issuers that a Receiver names get here.
    keys: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Known>>>>,
}

/// A fetch that fails leaves the keys alone, since anyone can cause one with a forged token.
#[derive(Default)]
struct Known {
    keys: Option<(Instant, Vec<Jwk>)>,
    last_fetch: Option<(Instant, Result<(), String>)>,
}

impl Known {
    fn verifies(&self, jwt: &Jwt<'_>) -> bool {
        self.keys
            .as_ref()
            .is_some_and(|(at, keys)| at.elapsed() < KEY_LIFE && jwt.is_signed_by(keys))
    }
}

impl Issuers {
    pub(super) fn new() -> Result<Self, SettingsError> {
        Ok(Self {
            client: Transport::default().client_without_redirects()?,
            google: GOOGLE.to_owned(),
            keys: Mutex::default(),
        })
    }

    /// The claims of a token that `issuer` has signed for `audience`.
    pub(super) async fn verify(
        &self,
        jwt: Jwt<'_>,
        issuer: &str,
        audience: &str,
    ) -> Result<Value, String> {
        let slot = self.keys.lock().entry(issuer.to_owned()).or_default().clone();
        let mut known = slot.lock().await;
        let mut is_signed = known.verifies(&jwt);
        if !is_signed
            && known.last_fetch.as_ref().is_none_or(|(at, _)| at.elapsed() >= REFETCH_PAUSE)
        {
            let outcome =
                self.fetch(issuer).await.map(|keys| known.keys = Some((Instant::now(), keys)));
            known.last_fetch = Some((Instant::now(), outcome));
            is_signed = known.verifies(&jwt);
        }
        match &known.last_fetch {
            _ if is_signed => jwt.into_claims(audience, Timestamp::now()),
            Some((_, Err(error))) => Err(format!("cannot get the keys of {issuer}: {error}")),
            _ => Err(format!("the token is not signed by {issuer}")),
        }
    }

    /// Checks the token with which Pub/Sub pushes, against the Secret's `email` and `audience`.
    pub(super) async fn verify_google(
        &self,
        jwt: Jwt<'_>,
        secret: &SecretData,
    ) -> Result<(), String> {
        let expected = |key| {
            secret.text(key).map(str::trim).ok_or_else(|| format!("the Secret has no '{key}'"))
        };
        let (email, audience) = (expected("email")?, expected("audience")?);
        if !matches!(jwt.issuer(), GOOGLE | "accounts.google.com") {
            return Err("the token is not from Google".to_owned());
        }
        let claims = self.verify(jwt, &self.google, audience).await?;
        if claims["email"] != email || claims["email_verified"] != true {
            return Err(
                "the token is not for the Secret's 'email', or that is not verified".to_owned()
            );
        }
        Ok(())
    }

    async fn fetch(&self, issuer: &str) -> Result<Vec<Jwk>, String> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Jwk>,
        }
        let discovery: Discovery = self
            .get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))
            .await?;
        if discovery.issuer != issuer {
            return Err(format!("its discovery document is that of '{:.200}'", discovery.issuer));
        }
        Ok(self.get::<KeySet>(&discovery.jwks_uri).await?.keys)
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let response = weir_http::follow(self.client.get(url).timeout(TIMEOUT))
            .await
            .and_then(|r| r.error_for_status());
        let body = read_body(response.map_err(|error| describe(&error))?, DOCUMENT_LIMIT).await;
        serde_json::from_slice(&body.map_err(|error| error.to_string())?)
            .map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::rand::SystemRandom;
    use aws_lc_rs::rsa::{KeyPair as RsaKeyPair, KeySize};
    use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256};
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
    use serde_json::json;
    use weir_lab::{MockServer, Reply};

    use super::*;

    fn token(key: &RsaKeyPair, alg: &str, changes: Value) -> String {
        let mut claims = json!({
            "iss": GOOGLE, "aud": "https://hook.test", "email": "push@p.test", "email_verified": true,
            "exp": Timestamp::now().as_second() + 3600,
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let signed = [json!({ "alg": alg, "kid": "1" }), claims]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".");
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .unwrap();
        format!("{signed}.{}", BASE64.encode(signature))
    }

    #[tokio::test]
    async fn a_google_token_must_be_right_in_every_part() {
        let [key, other] = [(); 2].map(|()| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());
        let public = key.public_key();
        let n = BASE64.encode(public.modulus().big_endian_without_leading_zero());
        let google = MockServer::with(move |request| {
            let own = format!("http://{}", request.header("host").unwrap());
            Reply::ok().json(match request.path.as_str() {
                "/keys" => json!({ "keys": [{ "kty": "RSA", "kid": "1", "n": n, "e": "AQAB" }] }),
                _ => json!({ "issuer": own, "jwks_uri": format!("{own}/keys") }),
            })
        });
        let issuers = Issuers {
            client: weir_lab::http_client(),
            google: google.url(),
            keys: Mutex::default(),
        };
        let secret =
            SecretData::from([("email", "push@p.test"), ("audience", "https://hook.test")]);
        let verify =
            async |token: String| issuers.verify_google(Jwt::parse(&token)?, &secret).await;

        assert_eq!(verify(token(&key, "RS256", json!({}))).await, Ok(()));
        assert_eq!(
            verify(token(&key, "RS256", json!({ "aud": ["x", "https://hook.test"] }))).await,
            Ok(())
        );
        assert_eq!(google.requests().len(), 2);
        for (token, problem) in [
            (token(&other, "RS256", json!({})), "not signed by"),
            (token(&key, "none", json!({})), "not signed by"),
            (token(&key, "HS256", json!({})), "not signed by"),
            (token(&key, "RS256", json!({ "iss": "https://other.test" })), "not from Google"),
            (token(&key, "RS256", json!({ "aud": "x" })), "another audience"),
            (token(&key, "RS256", json!({ "exp": 1 })), "expired"),
            (token(&key, "RS256", json!({ "exp": null })), "expired"),
            (token(&key, "RS256", json!({ "nbf": 9e12 })), "not valid yet"),
            (token(&key, "RS256", json!({ "email": "x@p.test" })), "'email'"),
            (token(&key, "RS256", json!({ "email_verified": false })), "not verified"),
            ("a.b".to_owned(), "not a JWT"),
        ] {
            let error = verify(token).await.unwrap_err();
            assert!(error.contains(problem), "{error}");
        }

        // The issuer goes down, and a forged token asks for its keys again.
        google.reply_with(|_| Reply::status(503));
        let known = issuers.keys.lock()[&google.url()].clone();
        known.lock().await.last_fetch = None;
        assert!(verify(token(&other, "RS256", json!({}))).await.unwrap_err().contains("503"));
        assert_eq!(verify(token(&key, "RS256", json!({}))).await, Ok(()));
    }
}
