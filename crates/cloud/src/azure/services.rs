//! What Entra ID's tokens are traded for: a login to ACR, and access to AKS and Key Vault.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kube::config::Kubeconfig;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use url::{Position, Url};
use weir_http::is_loopback;

use super::sovereign::PrivateCloud;
use crate::account::Principal;
use crate::cluster::{Description, Location, parse_address};
use crate::token::from_epoch;
use crate::{Cluster, Error, Identity, Login, Token, jwt};

/// The application that every AKS API server authenticates as.
const AKS: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";
const RESOURCE_MANAGER: &str = "Azure Resource Manager";

static AKS_CLUSTER: LazyLock<Regex> = crate::pattern!(
    r"(?i)^/subscriptions/[0-9a-f-]{36}/resourceGroups/[^/?#%\\]+/providers/Microsoft\.ContainerService/managedClusters/[0-9a-z_-]+$"
);

impl Identity {
    pub(crate) async fn acr_login(&self, registry: &str) -> Result<Login, Error> {
        #[derive(Deserialize)]
        struct Exchanged {
            refresh_token: String,
        }
        let foreign = || Error::invalid(format!("'{registry}' is not an Azure Container Registry"));
        let scope = PrivateCloud::load(self.environment())
            .await?
            .registry_scope(registry)
            .ok_or_else(foreign)?;
        let url = |scheme| {
            Url::parse(&format!("{scheme}://{registry}/oauth2/exchange")).map_err(|_| foreign())
        };
        // As with Docker, a registry on loopback speaks plain HTTP.
        let secure = url("https")?;
        let url = if secure.host_str().is_some_and(is_loopback) { url("http")? } else { secure };

        let principal = self.principal().await?;
        self.issue(&principal, &["acr", registry], async {
            let (api, access) = (self.api()?, self.azure_token_of(&principal, &scope).await?);
            let form = [
                ("grant_type", "access_token"),
                ("service", registry),
                ("access_token", access.expose()),
            ];
            let request = api.client().post(url).form(&form);
            let Exchanged { refresh_token } =
                api.json("Azure Container Registry", request, &[access.expose()]).await?;
            let expires = jwt::expiry(&refresh_token).map_or(access.expires(), from_epoch);
            let username = "00000000-0000-0000-0000-000000000000".to_owned();
            Ok(Login { username, password: Token::new(refresh_token, expires) })
        })
        .await
    }

    /// The scope of tokens for the key vault at `url`. Any other server is refused, since it could
    /// use the token on the real vaults.
    pub async fn key_vault_scope(&self, url: &Url) -> Result<String, Error> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let scope = PrivateCloud::load(self.environment()).await?.key_vault_scope(host);
        scope
            .filter(|_| url.scheme() == "https" || url.host_str().is_some_and(is_loopback))
            .ok_or_else(|| {
                Error::invalid(format!("'{}://{host}' is not an Azure key vault", url.scheme()))
            })
    }

    pub(crate) async fn aks_cluster(
        &self,
        principal: &Principal,
        cluster: &Description<'_>,
    ) -> Result<Cluster, Error> {
        let token = self.azure_token_of(principal, AKS).await?;
        cluster.complete(token, self.locate_aks(principal, cluster)).await
    }

    async fn locate_aks(
        &self,
        principal: &Principal,
        cluster: &Description<'_>,
    ) -> Result<Location, Error> {
        let id = cluster.resource()?;
        if !AKS_CLUSTER.is_match(id) {
            return Err(Error::invalid(format!("'{id}' is not the resource ID of an AKS cluster")));
        }
        let (endpoint, scope) =
            PrivateCloud::load(self.environment()).await?.resource_manager(self.environment());
        let (api, token) = (self.api()?, self.azure_token_of(principal, &scope).await?);
        let url = |action: &str| format!("{endpoint}{id}{action}?api-version=2024-09-01");

        let described: Value = api
            .json(RESOURCE_MANAGER, api.client().get(url("")).bearer_auth(token.expose()), &[])
            .await?;
        if described["properties"]["aadProfile"].is_null() {
            return Err(Error::invalid(format!(
                "AKS cluster '{id}' is not integrated with Microsoft Entra ID"
            )));
        }
        let request =
            api.client().post(url("/listClusterUserCredential")).bearer_auth(token.expose());
        let listed: Value =
            api.json(RESOURCE_MANAGER, request.header("content-length", "0"), &[]).await?;

        let is_wanted = |location: &Location| {
            let found = parse_address(&location.address);
            cluster
                .address
                .as_ref()
                .is_none_or(|wanted| found.is_ok_and(|found| found.origin() == wanted.origin()))
        };
        let mut locations = listed["kubeconfigs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(location_in_kubeconfig);
        locations
            .find(is_wanted)
            .ok_or_else(|| Error::invalid(format!("AKS cluster '{id}' has no such address")))
    }
}

fn location_in_kubeconfig(entry: &Value) -> Option<Location> {
    let text = String::from_utf8(STANDARD.decode(entry["value"].as_str()?).ok()?).ok()?;
    let cluster = Kubeconfig::from_yaml(&text).ok()?.clusters.into_iter().next()?.cluster?;
    Some(Location { address: cluster.server?, ca: cluster.certificate_authority_data })
}
