//! How much one address, and one connection, may ask of a gate.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    sync::{Arc, Mutex},
};

use cellmesh_mesh::lock;
use cellmesh_proto::{CALLS_BURST, Micros, SECOND, network_of};
use ipnet::Ipv4Net;

/// The default limit for a public address. A private address has none, because many players may be
/// behind one node or load balancer.
const CONNECTIONS_PER_ADDRESS: u32 = 256;
/// The shared address space of RFC 6598, which ISPs and some clusters use internally.
const SHARED: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);

/// The limits that an operator may set.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// If set, applies to every address. Otherwise only public addresses have a limit.
    pub connections_per_address: Option<u32>,
    /// The sustained rate of messages that one connection may send.
    pub calls_per_second: u32,
}

impl Limits {
    /// The default of `calls_per_second`.
    pub const CALLS_PER_SECOND: u32 = cellmesh_proto::CALLS_PER_SECOND;

    pub(crate) fn connections_of(self, address: IpAddr) -> u32 {
        let is_private = match address {
            IpAddr::V4(it) => {
                it.is_private() || it.is_loopback() || it.is_link_local() || SHARED.contains(&it)
            }
            IpAddr::V6(it) => {
                it.is_unique_local() || it.is_loopback() || it.is_unicast_link_local()
            }
        };
        self.connections_per_address.unwrap_or(if is_private {
            u32::MAX
        } else {
            CONNECTIONS_PER_ADDRESS
        })
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections_per_address: None,
            calls_per_second: Self::CALLS_PER_SECOND,
        }
    }
}

/// How many of something each address has.
#[derive(Clone, Default)]
pub(crate) struct AddressCounts(Arc<Mutex<HashMap<String, u32>>>);

/// One unit of an address's count, which is given back on drop.
pub(crate) struct Counted(AddressCounts, String);

impl AddressCounts {
    pub(crate) fn count(&self, address: IpAddr, limit: u32) -> Option<Counted> {
        let network = network_of(address);
        let mut counts = lock(&self.0);
        let count = counts.get(&network).copied().unwrap_or_default();
        (count < limit).then(|| {
            counts.insert(network.clone(), count + 1);
            Counted(self.clone(), network)
        })
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        let mut counts = lock(&self.0.0);
        match counts.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.remove(&self.1)),
        }
    }
}

/// Limits the rate of one connection's messages, by the generic cell rate algorithm.
pub(crate) struct Pace {
    pub(crate) per_second: u32,
    gap: Micros,
    /// When the messages so far would all have arrived, had they come at the allowed rate.
    paid_until: Micros,
}

impl Pace {
    pub(crate) fn new(limits: Limits) -> Self {
        let per_second = limits.calls_per_second.max(1);
        Self {
            per_second,
            gap: SECOND / u64::from(per_second),
            paid_until: 0,
        }
    }

    pub(crate) fn allows(&mut self, now: Micros) -> bool {
        self.paid_until = self.paid_until.max(now) + self.gap;
        self.paid_until <= now + self.gap * u64::from(CALLS_BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_once_and_the_rate_for_ever() {
        let mut pace = Pace::new(Limits::default());
        assert!((0..2000).all(|_| pace.allows(SECOND)));
        assert!((1..10_000).all(|count| pace.allows(SECOND + count * 5000)));
        assert!(!pace.allows(SECOND + 9999 * 5000));
    }

    #[test]
    fn one_ipv6_subscriber_counts_as_one_and_private_addresses_are_free() {
        let counts = AddressCounts::default();
        let limit = |address: &str| Limits::default().connections_of(address.parse().unwrap());
        let first = counts.count("2001:db8::1".parse().unwrap(), 1);
        assert!(first.is_some() && counts.count("2001:db8::2".parse().unwrap(), 1).is_none());
        drop(first);
        assert!(lock(&counts.0).is_empty());
        let addresses = [
            "203.0.113.9",
            "100.128.0.1",
            "10.1.2.3",
            "100.127.0.1",
            "::1",
        ];
        assert_eq!(
            addresses.map(limit),
            [256, 256, u32::MAX, u32::MAX, u32::MAX]
        );
    }
}
