//! What production puts around the stores: several members of etcd, Redis's sentinel, and
//! PgBouncer.

use std::{fs, net::SocketAddr, process::Command};

use futures_util::future::join_all;
use tempfile::TempDir;

use crate::{Etcd, Postgres, Process, Redis, eventually, free_port, get, stores::unprivileged};

/// Three members, with etcd's default timing.
pub struct EtcdCluster {
    pub members: Vec<Etcd>,
}

impl EtcdCluster {
    pub async fn start_on(host: &str) -> Self {
        let peers = ["a", "b", "c"].map(|name| (name, format!("http://127.0.0.1:{}", free_port())));
        let all = peers
            .iter()
            .map(|(name, peer)| format!("{name}={peer}"))
            .collect::<Vec<_>>()
            .join(",");
        let start = async |(name, peer): &(&str, String)| {
            Etcd::start_member(
                host,
                free_port(),
                peer,
                &["--name", name, "--initial-cluster", &all],
            )
            .await
        };
        Self {
            members: join_all(peers.iter().map(start)).await,
        }
    }

    pub fn urls(&self) -> String {
        self.members
            .iter()
            .map(|member| &*member.url)
            .collect::<Vec<_>>()
            .join(",")
    }

    /// The index of the leader, once there is one. Every member must be running.
    pub async fn leader(&self) -> usize {
        let find = async || {
            for (index, member) in self.members.iter().enumerate() {
                if get(&format!("{}/metrics", member.url))
                    .await?
                    .1
                    .contains("\netcd_server_is_leader 1")
                {
                    return Some(index);
                }
            }
            None
        };
        eventually("a leader of etcd", find).await
    }
}

/// One sentinel, which takes a primary for dead after a second.
pub struct Sentinel {
    pub url: String,
    pub process: Process,
    _folder: TempDir,
}

impl Sentinel {
    /// Returns when the sentinel knows a replica to fail over to.
    pub async fn watch(primary: &Redis) -> Self {
        let folder = TempDir::new().unwrap();
        let host = primary.address.ip();
        let port = free_port();
        let config = format!(
            "bind {host}\nport {port}\nprotected-mode no\nsentinel monitor world {host} {} 1\n\
             sentinel down-after-milliseconds world 1000\nsentinel failover-timeout world 3000\n",
            primary.address.port()
        );
        let file = folder.path().join("sentinel.conf");
        fs::write(&file, config).unwrap();
        let process = Process::start(
            "sentinel",
            Command::new("redis-server").arg(file).arg("--sentinel"),
        );
        process.logs("+slave").await;
        // Nothing listens on the first address, so a client has to try the second.
        Self {
            url: format!(
                "redis+sentinel://{host}:{},{host}:{port}/world",
                free_port()
            ),
            process,
            _folder: folder,
        }
    }
}

/// A PgBouncer in transaction mode, with few connections to the server, and otherwise with its
/// defaults.
pub struct PgBouncer {
    pub url: String,
    pub process: Process,
    _folder: TempDir,
}

impl PgBouncer {
    pub async fn before(postgres: &Postgres) -> Self {
        let folder = TempDir::new().unwrap();
        let address = SocketAddr::new(postgres.address.ip(), free_port());
        let config = format!(
            "[databases]\n* = host={host} port={} user=cellmesh\n[pgbouncer]\nlisten_addr = {host}\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n",
            postgres.address.port(),
            address.port(),
            host = address.ip(),
        );
        fs::write(folder.path().join("pgbouncer.ini"), config).unwrap();
        let mut command = unprivileged("/usr/sbin/pgbouncer".into(), folder.path());
        let process = Process::start("pgbouncer", command.arg("pgbouncer.ini"));
        process.logs("process up").await;
        Self {
            url: format!("postgres://cellmesh@{address}/postgres"),
            process,
            _folder: folder,
        }
    }
}
