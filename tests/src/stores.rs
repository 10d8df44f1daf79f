//! The three stores.

use std::{
    fs,
    net::SocketAddr,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use tempfile::TempDir;

use crate::{Process, Server, Signal, eventually, free_port};

pub(crate) const LOOPBACK: &str = "127.0.0.1";

fn address(host: &str, port: u16) -> SocketAddr {
    SocketAddr::new(host.parse().unwrap(), port)
}

pub struct Etcd {
    pub url: String,
    pub address: SocketAddr,
    pub process: Server,
    _data: TempDir,
}

impl Etcd {
    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub async fn start_on(host: &str, port: u16) -> Self {
        let peer = format!("http://127.0.0.1:{}", free_port());
        let members = format!("default={peer}");
        Self::start_member(
            host,
            port,
            &peer,
            &[
                "--initial-cluster",
                &members,
                "--heartbeat-interval",
                "50",
                "--election-timeout",
                "250",
            ],
        )
        .await
    }

    pub async fn start_member(host: &str, port: u16, peer: &str, flags: &[&str]) -> Self {
        let data = TempDir::new().unwrap();
        let url = format!("http://{host}:{port}");
        let mut command = Command::new("etcd");
        command.arg("--data-dir").arg(data.path().join("etcd"));
        command.args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
            "--listen-peer-urls",
            peer,
        ]);
        command
            .args(["--initial-advertise-peer-urls", peer, "--bcrypt-cost", "4"])
            .args(flags);
        let process = Server::start(
            "etcd",
            command,
            "ready to serve client requests",
            Signal::KILL,
        )
        .await;
        Self {
            url,
            address: address(host, port),
            process,
            _data: data,
        }
    }
}

pub struct Redis {
    pub url: String,
    pub address: SocketAddr,
    pub process: Server,
    _data: TempDir,
}

impl Redis {
    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub async fn start_on(host: &str, port: u16) -> Self {
        let mut command = Command::new("redis-server");
        command.args([
            "--bind",
            host,
            "--port",
            &port.to_string(),
            "--protected-mode",
            "no",
        ]);
        // A replica writes what it gets from its primary to a file.
        let data = TempDir::new().unwrap();
        command
            .args(["--save", "", "--repl-diskless-sync-delay", "0", "--dir"])
            .arg(data.path());
        let process = Server::start("redis-server", command, "Ready to accept", Signal::KILL).await;
        Self {
            url: format!("redis://{host}:{port}"),
            address: address(host, port),
            process,
            _data: data,
        }
    }

    /// Makes this server a replica of `primary`, and waits until it has caught up.
    pub async fn follow(&self, primary: &Self) {
        self.command(&[
            "REPLICAOF",
            &primary.address.ip().to_string(),
            &primary.address.port().to_string(),
        ]);
        let has_caught_up = async || {
            self.command(&["INFO", "replication"])
                .contains("master_link_status:up")
                .then_some(())
        };
        eventually("a Redis replica to catch up", has_caught_up).await;
    }

    pub fn wipe(&self) {
        assert_eq!(self.command(&["FLUSHALL"]), "OK");
    }

    pub fn command(&self, words: &[&str]) -> String {
        let output = Command::new("redis-cli")
            .args(["-u", &self.url])
            .args(words)
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }
}

pub struct Postgres {
    pub url: String,
    pub address: SocketAddr,
    pub process: Server,
    data: TempDir,
}

/// The user to run as, since PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Debian keeps the server's programs off the path.
fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let installed = versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").exists());
    installed
        .max()
        .map_or_else(|| name.into(), |bin| bin.join(name))
}

/// A command that runs in a folder of its own, and not as root.
pub(crate) fn unprivileged(program: PathBuf, data: &Path) -> Command {
    let mut command = Command::new(program);
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(data, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(data).env("LC_ALL", "C");
    command
}

fn postgres_command(name: &str, data: &Path) -> Command {
    let mut command = unprivileged(postgres_program(name), data);
    command.arg("-D").arg(data.join("data"));
    command
}

impl Postgres {
    pub fn url_at(port: u16) -> String {
        format!("postgres://cellmesh@127.0.0.1:{port}/postgres")
    }

    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub async fn start_on(host: &str, port: u16) -> Self {
        let data = TempDir::new().unwrap();
        let mut initdb = postgres_command("initdb", data.path());
        let mut initdb = Process::start(
            "initdb",
            initdb.args(["-U", "cellmesh", "-A", "trust", "--no-sync"]),
        );
        assert!(initdb.exited().await.success());
        fs::write(
            data.path().join("data/pg_hba.conf"),
            "host all,replication all samenet trust\n",
        )
        .unwrap();
        Self::run(host, port, data, &[]).await
    }

    async fn run(host: &str, port: u16, data: TempDir, env: &[(&str, String)]) -> Self {
        let mut command = postgres_command("postgres", data.path());
        command
            .args(["-h", host, "-p", &port.to_string(), "-k", ""])
            .envs(env.iter().cloned());
        // Unlike SIGKILL, SIGQUIT also ends the server's children.
        let process = Server::start("postgres", command, "ready to accept", Signal::QUIT).await;
        Self {
            url: Self::url_at(port).replace(LOOPBACK, host),
            address: address(host, port),
            process,
            data,
        }
    }

    /// Restarts the server on the same data, with these further environment variables.
    pub async fn restart_with(mut self, env: &[(&str, String)]) -> Self {
        self.process.stop();
        Self::run(
            &self.address.ip().to_string(),
            self.address.port(),
            self.data,
            env,
        )
        .await
    }

    /// Starts a standby that every commit waits for.
    pub async fn standby(&self) -> Self {
        let data = TempDir::new().unwrap();
        let mut backup = postgres_command("pg_basebackup", data.path());
        let mut backup = Process::start(
            "pg_basebackup",
            backup.args(["-R", "-N", "-c", "fast", "-d", &self.url]),
        );
        assert!(backup.exited().await.success());
        let standby = Self::run(&self.address.ip().to_string(), free_port(), data, &[]).await;
        self.query("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.query("SELECT pg_reload_conf()");
        let is_synchronous = async || {
            (self.query("SELECT sync_state FROM pg_stat_replication") == "sync").then_some(())
        };
        eventually("the standby to catch up", is_synchronous).await;
        standby
    }

    pub fn promote(&self) {
        assert_eq!(self.query("SELECT pg_promote()"), "t");
    }

    /// Crashes, and comes back read-only when `outage` is over, as a former primary does.
    pub async fn demote(&mut self, outage: impl Future<Output = ()>) {
        let signal = self.data.path().join("data/standby.signal");
        let demotion = async {
            outage.await;
            fs::write(signal, "").unwrap();
        };
        self.process.restart_after(demotion).await;
    }

    /// Writes the whole database to a file, as SQL.
    pub fn dump(&self, file: &Path) {
        let mut dump = Command::new(postgres_program("pg_dump"));
        assert!(
            dump.args(["--clean", "--if-exists", "--no-owner", &self.url, "-f"])
                .arg(file)
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn restore(&self, file: &Path) {
        let mut psql = Command::new(postgres_program("psql"));
        let output = psql
            .args(["-Xq1", "-v", "ON_ERROR_STOP=1", &self.url, "-f"])
            .arg(file)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// Runs a query with `psql`, bypassing the services.
    pub fn pgbench(&self, script: &str, connections: u32, time: Duration) -> String {
        let file = self.data.path().join("script.sql");
        fs::write(&file, script).unwrap();
        let output = Command::new(postgres_program("pgbench"))
            .args([
                "-n",
                "-M",
                "prepared",
                "-j",
                "2",
                "-c",
                &connections.to_string(),
            ])
            .args(["-T", &time.as_secs().to_string(), "-f"])
            .arg(file)
            .arg(&self.url)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    pub fn query(&self, sql: &str) -> String {
        let output = Command::new(postgres_program("psql"))
            .args(["-XAt", "-c", sql, &self.url])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}
