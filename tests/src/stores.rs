//! The three stores.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::{Process, Server, Signal, free_port};

pub(crate) const LOOPBACK: &str = "127.0.0.1";

pub struct Etcd {
    pub url: String,
    pub process: Server,
    _data: TempDir,
}

impl Etcd {
    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub(crate) async fn start_on(host: &str, port: u16) -> Self {
        let data = TempDir::new().unwrap();
        let (url, peer) = (format!("http://{host}:{port}"), format!("http://127.0.0.1:{}", free_port()));
        let mut command = Command::new("etcd");
        command.arg("--data-dir").arg(data.path().join("etcd"));
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url, "--listen-peer-urls", &peer]);
        command.args(["--initial-advertise-peer-urls", &peer, "--initial-cluster", &format!("default={peer}")]);
        command.args(["--heartbeat-interval", "50", "--election-timeout", "250"]);
        let process = Server::start("etcd", command, "ready to serve client requests", Signal::KILL).await;
        Self { url, process, _data: data }
    }
}

pub struct Redis {
    pub url: String,
    pub process: Server,
}

impl Redis {
    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub(crate) async fn start_on(host: &str, port: u16) -> Self {
        let mut command = Command::new("redis-server");
        command.args(["--bind", host, "--port", &port.to_string(), "--protected-mode", "no"]);
        command.args(["--save", "", "--dbfilename", "none"]);
        let process = Server::start("redis-server", command, "Ready to accept", Signal::KILL).await;
        Self { url: format!("redis://{host}:{port}"), process }
    }

    pub fn wipe(&self) {
        assert_eq!(self.command(&["FLUSHALL"]), "OK");
    }

    pub fn command(&self, words: &[&str]) -> String {
        let output = Command::new("redis-cli").args(["-u", &self.url]).args(words).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }
}

pub struct Postgres {
    pub url: String,
    pub process: Server,
    _data: TempDir,
}

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Debian keeps the server's programs off the path.
fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let installed = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    installed.max().map_or_else(|| name.into(), |bin| bin.join(name))
}

fn postgres_command(name: &str, data: &Path) -> Command {
    let mut command = Command::new(postgres_program(name));
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(data, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(data).env("LC_ALL", "C").arg("-D").arg(data.join("data"));
    command
}

impl Postgres {
    pub fn url_at(port: u16) -> String {
        format!("postgres://cellmesh@127.0.0.1:{port}/postgres")
    }

    pub async fn start(port: u16) -> Self {
        Self::start_on(LOOPBACK, port).await
    }

    pub(crate) async fn start_on(host: &str, port: u16) -> Self {
        let data = TempDir::new().unwrap();
        let mut initdb = postgres_command("initdb", data.path());
        let mut initdb = Process::start("initdb", initdb.args(["-U", "cellmesh", "-A", "trust", "--no-sync"]));
        assert!(initdb.exited().await.success());
        fs::write(data.path().join("data/pg_hba.conf"), "host all all samenet trust\n").unwrap();
        let mut command = postgres_command("postgres", data.path());
        command.args(["-h", host, "-p", &port.to_string(), "-k", ""]);
        // Unlike SIGKILL, SIGQUIT ends its children too.
        let process = Server::start("postgres", command, "ready to accept connections", Signal::QUIT).await;
        Self { url: Self::url_at(port).replace(LOOPBACK, host), process, _data: data }
    }

    /// Runs a query with `psql`, past the services.
    pub fn query(&self, sql: &str) -> String {
        let output = Command::new(postgres_program("psql")).args(["-XAt", "-c", sql, &self.url]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}
