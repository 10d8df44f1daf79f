//! Clients' addresses.

use std::net::{IpAddr, Ipv6Addr};

/// What bans and limits know an address by. One subscriber has a whole IPv6 /64.
pub fn network_of(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64)),
    }
}
