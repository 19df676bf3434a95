//! Chooses a cluster as kubectl does.

use std::path::Path;

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use crate::Error;

/// The `context`, or else the current one, of the kubeconfig at `path` or the usual place. If
/// neither is given and there is no usable kubeconfig, the cluster that this Pod runs in.
pub async fn find_cluster(path: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    match choose(path, context).await {
        Err(error) if path.is_none() && context.is_none() => Config::incluster()
            .map_err(|why| Error::Cluster(format!("{error}; and as a Pod: {why}"))),
        result => result.map_err(|error| Error::Cluster(error.to_string())),
    }
}

/// `HTTPS_PROXY` is not for a server on loopback. A `proxy-url` is, since it may be a tunnel to
/// another machine's loopback.
async fn choose(path: Option<&Path>, context: Option<&str>) -> Result<Config, KubeconfigError> {
    let file = path.map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
    let keeps_proxy = names_a_proxy(&file, context);
    let choice = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(file, &choice).await?;
    if !keeps_proxy && config.cluster_url.host().is_some_and(weir_http::is_loopback) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn names_a_proxy(file: &Kubeconfig, context: Option<&str>) -> bool {
    let proxy = || {
        let name = context.or(file.current_context.as_deref())?;
        let context = file.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
        let cluster = file.clusters.iter().find(|it| it.name == context.cluster)?;
        cluster.cluster.as_ref()?.proxy_url.as_deref()
    };
    proxy().is_some_and(|url| !url.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_cluster_s_proxy_counts() {
        let file = Kubeconfig::from_yaml(
            "
            current-context: direct
            contexts:
            - {name: direct, context: {cluster: local}}
            - {name: tunnelled, context: {cluster: remote}}
            clusters:
            - {name: remote, cluster: {proxy-url: 'socks5://localhost:1080'}}
            - {name: local, cluster: {proxy-url: ''}}
            ",
        );
        let file = file.unwrap();
        let named = [None, Some("tunnelled"), Some("absent")].map(|it| names_a_proxy(&file, it));
        assert_eq!(named, [false, true, false]);
    }
}
