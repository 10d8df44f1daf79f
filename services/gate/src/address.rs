//! Where a client is: its own address behind a proxy, and that address's region.

use std::{io, net::IpAddr, path::Path};

use anyhow::{Context, Result};
use axum::http::HeaderMap;
use ipnet::IpNet;
use maxminddb::{PathElement::Key, Reader};
use ppp::{HeaderResult, v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

/// The size of the shortest PROXY protocol header, and of the longest that is accepted.
const PROXY_BYTES_MIN: usize = "PROXY UNKNOWN\r\n".len();
const PROXY_BYTES_MAX: usize = 4096;
/// The fixed part of a binary header, which ends with the length of the rest.
const BINARY_HEAD_BYTES: usize = 16;

/// The proxies that are trusted to report a client's address.
#[derive(Clone, Debug, Default)]
pub struct Proxies {
    /// The networks that the proxies connect from.
    pub trusted: Vec<IpNet>,
    /// Whether each connection from a proxy begins with a PROXY protocol header.
    pub send_header: bool,
}

impl Proxies {
    pub(crate) fn trusts(&self, address: IpAddr) -> bool {
        self.trusted
            .iter()
            .any(|network| network.contains(&address))
    }

    /// The client's address according to `X-Forwarded-For`. Each proxy appends the address that it
    /// saw, so this walks back from the end and stops at the first address that is not a trusted
    /// proxy's. Earlier entries could be forged.
    pub fn client_of(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lists = headers.get_all("x-forwarded-for").into_iter().rev();
        let mut hops = lists
            .flat_map(|list| list.as_bytes().rsplit(|byte| *byte == b','))
            .map(hop);
        let mut client = peer;
        while self.trusts(client)
            && let Some(Some(address)) = hops.next()
        {
            client = address;
        }
        client
    }
}

/// Parses one entry of `X-Forwarded-For`. Some proxies add the port.
fn hop(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?.trim();
    let with_port = || {
        text.parse::<std::net::SocketAddr>()
            .ok()
            .map(|address| address.ip())
    };
    text.parse()
        .ok()
        .or_else(with_port)
        .map(|address: IpAddr| address.to_canonical())
}

/// Reads a PROXY protocol header, and no byte more. `None` if the header names no address, as in a
/// proxy's own health check.
pub async fn read_proxy_header(
    socket: &mut (impl AsyncRead + Unpin),
) -> io::Result<Option<IpAddr>> {
    let invalid = || {
        io::Error::new(
            io::ErrorKind::InvalidData,
            "a trusted proxy has sent no valid PROXY header",
        )
    };

    let mut header = vec![0; PROXY_BYTES_MIN];
    socket.read_exact(&mut header).await?;
    if header.starts_with(v2::PROTOCOL_PREFIX) {
        let rest = usize::from(u16::from_be_bytes([
            header[PROXY_BYTES_MIN - 1],
            socket.read_u8().await?,
        ]));
        header.push(rest as u8);
        header.resize(
            Some(BINARY_HEAD_BYTES + rest)
                .filter(|it| *it <= PROXY_BYTES_MAX)
                .ok_or_else(invalid)?,
            0,
        );
        socket.read_exact(&mut header[BINARY_HEAD_BYTES..]).await?;
    }
    while header.starts_with(b"PROXY ")
        && !header.ends_with(b"\r\n")
        && header.len() < PROXY_BYTES_MAX
    {
        header.push(socket.read_u8().await?);
    }

    let address: Option<IpAddr> = match HeaderResult::parse(&header) {
        HeaderResult::V1(Ok(header)) => match header.addresses {
            v1::Addresses::Tcp4(pair) => Some(pair.source_address.into()),
            v1::Addresses::Tcp6(pair) => Some(pair.source_address.into()),
            v1::Addresses::Unknown => None,
        },
        HeaderResult::V2(Ok(header)) => match header.addresses {
            _ if header.command == v2::Command::Local => None,
            v2::Addresses::IPv4(pair) => Some(pair.source_address.into()),
            v2::Addresses::IPv6(pair) => Some(pair.source_address.into()),
            v2::Addresses::Unspecified | v2::Addresses::Unix(_) => None,
        },
        _ => return Err(invalid()),
    };
    Ok(address.map(|address| address.to_canonical()))
}

/// A database that maps addresses to countries. The default is empty.
#[derive(Default)]
pub struct Regions(Option<Reader<Vec<u8>>>);

impl Regions {
    /// Reads a country or city database in MaxMind's format.
    pub fn read(file: &Path) -> Result<Self> {
        let reader = Reader::from_source(cellmesh_mesh::tls::read(file)?);
        Ok(Self(Some(reader.with_context(|| {
            format!("{} is no database in MaxMind's format", file.display())
        })?)))
    }

    /// The address's country code. MaxMind and DB-IP nest the code under `country`, and other
    /// vendors do not.
    pub(crate) fn of(&self, address: IpAddr) -> Option<String> {
        let found = self.0.as_ref()?.lookup(address).ok()?;
        [
            &[Key("country"), Key("iso_code")][..],
            &[Key("country_code")],
        ]
        .into_iter()
        .find_map(|path| found.decode_path(path).ok().flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_have_appended_is_believed() {
        let proxies = Proxies {
            trusted: vec!["10.0.0.0/8".parse().unwrap()],
            send_header: false,
        };
        for (peer, lists, client) in [
            (
                "10.0.0.1",
                &["1.1.1.1, 203.0.113.9, 10.0.0.2"][..],
                "203.0.113.9",
            ),
            ("10.0.0.1", &["1.1.1.1", "[2001:db8::1]:443"], "2001:db8::1"),
            ("10.0.0.1", &["203.0.113.9, unknown"], "10.0.0.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("198.51.100.1", &["203.0.113.9"], "198.51.100.1"),
        ] {
            let headers = lists
                .iter()
                .map(|list| ("x-forwarded-for".parse().unwrap(), list.parse().unwrap()));
            assert_eq!(
                proxies
                    .client_of(peer.parse().unwrap(), &headers.collect())
                    .to_string(),
                client
            );
        }
    }

    #[tokio::test]
    async fn a_proxy_header_is_read_to_its_end_and_no_further() {
        let binary = |command: u8| {
            [
                v2::PROTOCOL_PREFIX,
                &[command, 0x11, 0, 12, 203, 0, 113, 9],
                &[1; 8],
            ]
            .concat()
        };
        for (header, client) in [
            (
                b"PROXY TCP4 203.0.113.9 10.0.0.1 5000 7701\r\n".to_vec(),
                Some("203.0.113.9"),
            ),
            (
                b"PROXY TCP6 2001:db8::1 ::1 5000 7701\r\n".to_vec(),
                Some("2001:db8::1"),
            ),
            (b"PROXY UNKNOWN\r\n".to_vec(), None),
            (binary(0x21), Some("203.0.113.9")),
            (binary(0x20), None),
        ] {
            let mut socket = &[&header[..], b"rest"].concat()[..];
            let address = read_proxy_header(&mut socket).await.unwrap();
            assert_eq!(
                (address.map(|it| it.to_string()).as_deref(), socket),
                (client, &b"rest"[..])
            );
        }
        assert!(
            read_proxy_header(&mut &b"GET /ws HTTP/1.1\r\n"[..])
                .await
                .is_err()
        );
    }
}
