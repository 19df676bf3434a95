//! Keeps `HTTPS_PROXY` away from an API server on this machine, as kubectl does.

use std::net::IpAddr;

use http::Uri;

/// `config`, without a proxy from the environment if its server is on loopback. Any other proxy
/// is the kubeconfig's `proxy-url` and stays, since it may be a tunnel to another machine's loopback.
pub fn spare_loopback(mut config: kube::Config) -> kube::Config {
    let is_ambient = |proxy: &mut Uri| {
        let values = ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).ok());
        values.iter().flatten().any(|value| value.parse::<Uri>().is_ok_and(|it| it == *proxy))
    };
    if config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url.take_if(is_ambient);
    }
    config
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(["localhost", "127.0.0.1", "127.8.9.1", "[::1]"].into_iter().all(is_loopback));
        assert!(!["localhost.example", "10.0.0.1", "[2001:db8::1]"].into_iter().any(is_loopback));
    }
}
