//! Keeps a URL that a caller chose from reaching the server's own network.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use reqwest::{
    ClientBuilder, Url,
    dns::{Addrs, Name, Resolve, Resolving},
};

use super::{Client, FOR_CALLERS, Slot, address_of};
use crate::base::{Error, Result};

/// What IANA's registry of special purposes does not call globally reachable, and multicast.
const SPECIAL_V4: [(Ipv4Addr, u32); 14] = [
    (Ipv4Addr::UNSPECIFIED, 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

const GLOBAL_UNICAST: (Ipv6Addr, u32) = (Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);
/// A gateway passes these on to the IPv4 address in their last bits.
const NAT64: (Ipv6Addr, u32) = (Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);
/// The special purposes within global unicast: protocols such as Teredo, documentation, and 6to4.
const SPECIAL_V6: [(Ipv6Addr, u32); 4] = [
    (Ipv6Addr::new(0x2001, 0, 0, 0, 0, 0, 0, 0), 23),
    (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0), 32),
    (Ipv6Addr::new(0x2002, 0, 0, 0, 0, 0, 0, 0), 16),
    (Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0), 20),
];

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_in = |(net, bits): (Ipv4Addr, u32)| {
                (address.to_bits() ^ net.to_bits()).leading_zeros() >= bits
            };
            !SPECIAL_V4.into_iter().any(is_in)
        }
        IpAddr::V6(address) => {
            let is_in = |(net, bits): (Ipv6Addr, u32)| {
                (address.to_bits() ^ net.to_bits()).leading_zeros() >= bits
            };
            if is_in(NAT64) {
                let [.., a, b, c, d] = address.octets();
                return is_public([a, b, c, d].into());
            }
            is_in(GLOBAL_UNICAST) && !SPECIAL_V6.into_iter().any(is_in)
        }
    }
}

/// What a URL's host may resolve to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    PublicAddresses,
    AnyAddress,
}

/// The hosts that need not be public, each with a port or for any.
#[derive(Clone, Default)]
pub(crate) struct CallbackHosts(Vec<(String, Option<u16>)>);

impl CallbackHosts {
    pub(crate) fn parse<'a>(entries: impl Iterator<Item = &'a str>) -> Result<Self> {
        let parse = |entry: &str| {
            let url = Url::parse(&format!("https://{entry}")).ok();
            let url = url.filter(|_| !entry.contains(['/', '\\', '@', '?', '#', '*']))?;
            let has_port = entry.rsplit(']').next()?.contains(':');
            Some((url.host_str()?.to_owned(), url.port_or_known_default().filter(|_| has_port)))
        };
        let entries = entries.map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| {
            parse(entry).ok_or_else(|| {
                Error::fault(format!(
                    "`{entry}` is not a callback host: in `MCP_CALLBACK_HOSTS` and \
                     `allowed_callback_hosts`, write `hooks.internal`, `10.0.0.7:8443` or `[fd00::7]`"
                ))
            })
        });
        entries.collect::<Result<_>>().map(Self)
    }

    fn reach(&self, url: &Url) -> Option<Reach> {
        let host = url.host_str()?;
        let port = url.port_or_known_default();
        if self.0.iter().any(|(name, only)| name == host && (only.is_none() || *only == port)) {
            return Some(Reach::AnyAddress);
        }
        address_of(url).is_none_or(is_public).then_some(Reach::PublicAddresses)
    }
}

/// The client connects to the very addresses that this gives, so DNS cannot change them in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let host = name.as_str();
            let found = tokio::net::lookup_host((host, 0)).await?;
            let public: Vec<_> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() {
                tracing::info!(host, "a callback has no public address: see `MCP_CALLBACK_HOSTS`");
                return Err("no public address".into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

/// Sends over TLS, to a public address or an allowed host, through no proxy and after no redirect.
pub(crate) struct GuardedClient {
    hosts: CallbackHosts,
    /// Apart, so that no connection made under one rule serves a URL under the other.
    to_public: Client,
    to_allowed: Client,
}

impl GuardedClient {
    pub(crate) fn new(hosts: CallbackHosts, timeout: Duration) -> Self {
        let guard = move |builder: ClientBuilder| {
            builder.tls_backend_rustls().https_only(true).no_proxy().timeout(timeout)
        };
        let guard_names = move |builder| guard(builder).dns_resolver(PublicOnly);
        Self {
            hosts,
            to_public: Client::sharing(&FOR_CALLERS, guard_names),
            to_allowed: Client::sharing(&FOR_CALLERS, guard),
        }
    }

    /// Whether the URL itself has an address that is ruled out. A name is judged when it resolves.
    pub(crate) fn rules_out(&self, url: &Url) -> bool {
        self.hosts.reach(url).is_none()
    }

    /// Like [`Client::slot`]. The slot must be used for this URL alone.
    pub(crate) async fn slot(&self, url: &Url) -> Result<Slot> {
        match self.hosts.reach(url) {
            Some(Reach::PublicAddresses) => self.to_public.slot(url).await,
            Some(Reach::AnyAddress) => self.to_allowed.slot(url).await,
            None => Err(Error::invalid_params("the address is not public")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(hosts: &str, url: &str) -> Option<Reach> {
        CallbackHosts::parse(hosts.split(',')).unwrap().reach(&url.parse().unwrap())
    }

    #[test]
    fn only_globally_reachable_addresses_are_public() {
        let special = "0.0.0.0 0.255.255.255 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 \
            169.254.1.1 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 \
            198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 \
            :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 \
            2001:1ff::1 2001:db8::1 2002:a00:1::1 3fff::1 5f00::1 fc00::1 fd00::7 fe80::1 ff02::1";
        for address in special.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 \
            172.32.0.0 192.0.1.0 198.17.255.255 198.20.0.0 223.255.255.255 ::ffff:11.0.0.1 \
            64:ff9b::11.0.0.1 2001:200::1 2001:db9::1 2600::1";
        for address in public.split(' ') {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn no_spelling_of_an_address_gets_round_the_rule() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 127.0.0.1. %31%32%37.0.0.1 \
            １２７.０.０.１ [::1] [::ffff:7f00:1] 0";
        for host in hosts.split(' ') {
            assert_eq!(reach("", &format!("https://{host}/hook")), None, "{host}");
        }
        assert_eq!(reach("", "https://hooks.example/a"), Some(Reach::PublicAddresses));
    }

    #[test]
    fn an_allowed_host_is_matched_whole_and_by_its_port() {
        let hosts = "Hooks.Internal, 10.0.0.7:8443,[fd00::7],gateway:443";
        for (url, expected) in [
            ("https://hooks.internal:9/a", Some(Reach::AnyAddress)),
            ("https://a.hooks.internal/", Some(Reach::PublicAddresses)),
            ("https://hooks.internal.example/", Some(Reach::PublicAddresses)),
            ("https://10.0.0.7:8443/", Some(Reach::AnyAddress)),
            ("https://10.0.0.7/", None),
            ("https://[fd00:0::7]:9/", Some(Reach::AnyAddress)),
            ("https://gateway/", Some(Reach::AnyAddress)),
            ("https://gateway:9/", Some(Reach::PublicAddresses)),
        ] {
            assert_eq!(reach(hosts, url), expected, "{url}");
        }
        for entry in ["*", "*.internal", "https://a", "a/b", "me@a", "a:port", "10.0.0.0/8", "::1"]
        {
            assert!(CallbackHosts::parse([entry].into_iter()).is_err(), "{entry}");
        }
    }
}
