//! A stage runs a game either in one process on SQLite, or in five on PostgreSQL and Redis. The
//! game is Realm unless the settings name another.

use std::process::Command;

use cellmesh_client::{Client, Error, GateAddress, Login};
use cellmesh_proto::mesh::Service::{Base, Persistence};
use cellmesh_tests::{ADMIN_TOKEN, Cluster, PATIENCE, Player, Pod, Process};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use crate::{BINARY, dev::url, stores};

/// Makes two tests of each function, one for each kind of stage. The function's argument starts the
/// stage.
macro_rules! on_both {
    ($($test:ident)*) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread")]
            async fn on_sqlite() {
                super::$test(super::Stage::sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            async fn on_postgresql() {
                super::$test(super::Stage::postgres).await;
            }
        }
    )*};
}

pub(crate) use on_both;

pub(crate) type Settings = Vec<(&'static str, String)>;

pub(crate) struct Stage {
    pub(crate) tcp: GateAddress,
    pub(crate) websocket: GateAddress,
    pub(crate) admin: String,
    database: String,
    ctl_state: TempDir,
    cast: Cast,
}

enum Cast {
    Dev(Process, TempDir, Settings),
    Cluster(Box<([Pod; 5], Cluster)>),
}

impl Stage {
    pub(crate) async fn sqlite(settings: Settings) -> Self {
        Self::dev(TempDir::new().unwrap(), settings).await
    }

    async fn dev(data: TempDir, settings: Settings) -> Self {
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .envs(settings.clone())
            .env("CELLMESH_ADMIN_TOKEN", ADMIN_TOKEN);
        let process = Process::start(
            "dev",
            command
                .args(["dev", "--port", "0", "--data"])
                .arg(data.path()),
        );
        let tcp = url(&process, "tcp").await.parse().unwrap();
        let websocket = url(&process, "websocket").await.parse().unwrap();
        let admin = url(&process, "admin")
            .await
            .trim_end_matches('/')
            .to_owned();
        let database = format!("sqlite://{}/world.sqlite", data.path().display());
        Self {
            tcp,
            websocket,
            admin,
            database,
            ctl_state: TempDir::new().unwrap(),
            cast: Cast::Dev(process, data, settings),
        }
    }

    pub(crate) async fn postgres(settings: Settings) -> Self {
        let mut cluster = stores().await;
        cluster.env.extend(settings);
        let pods = cluster.add_all().await;
        let tcp = pods[0].tcp().await;
        let websocket = pods[0].websocket().await;
        let admin = pods[0].logged("admin").await;
        let database = cluster.postgres.url.clone();
        Self {
            tcp,
            websocket,
            admin: format!("http://{admin}"),
            database,
            ctl_state: TempDir::new().unwrap(),
            cast: Cast::Cluster(Box::new((pods, cluster))),
        }
    }

    /// Kills the processes that hold base parts or talk to SQL, wipes Redis, and restarts the
    /// processes.
    pub(crate) async fn crash(self) -> Self {
        self.crash_into(Settings::new()).await
    }

    /// Like `crash`, but the new processes also get the `further` settings.
    pub(crate) async fn crash_into(mut self, further: Settings) -> Self {
        match self.cast {
            Cast::Dev(process, data, settings) => {
                drop(process);
                Self::dev(data, [settings, further].concat()).await
            }
            Cast::Cluster(ref mut cast) => {
                let ([_, base, _, _, persistence], cluster) = &mut **cast;
                for pod in [&mut *base, &mut *persistence] {
                    pod.stop();
                }
                cluster.redis.wipe();
                cluster.env.extend(further);
                (*base, *persistence) = tokio::join!(cluster.add(Base), cluster.add(Persistence));
                let holds_all = |view: &_| base.shards(view) == cluster.base_shards();
                cluster.observer.until("the base shards", holds_all).await;
                self
            }
        }
    }

    pub(crate) fn logs(&self) -> String {
        match &self.cast {
            Cast::Dev(process, ..) => process.log(),
            Cast::Cluster(cast) => cast.0.iter().map(|pod| pod.log()).collect(),
        }
    }

    /// Logs in as the hero of this name, and waits until it is in a zone. The same name always gets
    /// the same account.
    pub(crate) async fn play(&self, name: &str) -> Player {
        let token = name
            .bytes()
            .cycle()
            .take(16)
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>();
        let mut player = Player(
            Client::connect(&self.tcp, Login::guest(name).with_token(token))
                .await
                .unwrap(),
        );
        player
            .until("a zone", |replica| {
                replica.me().and(replica.base()).map(drop)
            })
            .await;
        player
    }

    /// Logs in as a new guest, in a game that may have no spaces.
    pub(crate) async fn visit(&self) -> Player {
        let mut player = Player(Client::connect(&self.tcp, Login::guest("")).await.unwrap());
        player
            .until("the account", |replica| replica.base().map(drop))
            .await;
        player
    }

    /// Starts `cellmesh ctl trace`, `tail` or `record`, and waits until its stream is open.
    pub(crate) async fn follow(&self, arguments: &[&str]) -> Process {
        self.follow_as(ADMIN_TOKEN, arguments).await
    }

    pub(crate) async fn follow_as(&self, token: &str, arguments: &[&str]) -> Process {
        let process = Process::start("ctl", &mut self.ctl_command(token, arguments));
        process.logs("Ctrl-C stops").await;
        process
    }

    /// Runs `cellmesh ctl`, and returns its JSON output or its error message.
    pub(crate) async fn ctl(&self, arguments: &[&str]) -> Result<Value, String> {
        self.ctl_as(ADMIN_TOKEN, arguments).await
    }

    fn ctl_command(&self, token: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .env("CELLMESH_ADMIN_TOKEN", token)
            .env("XDG_STATE_HOME", self.ctl_state.path())
            .args(["ctl", "--json", "--admin", &self.admin])
            .args(arguments);
        command
    }

    pub(crate) async fn ctl_as(&self, token: &str, arguments: &[&str]) -> Result<Value, String> {
        let mut command = self.ctl_command(token, arguments);
        let output = tokio::task::spawn_blocking(move || command.output().unwrap())
            .await
            .unwrap();
        serde_json::from_slice(&output.stdout)
            .map_err(|_| String::from_utf8(output.stderr).unwrap())
    }

    pub(crate) async fn execute(&self, statement: &str) {
        sqlx::query(AssertSqlSafe(statement))
            .execute(&mut self.connect().await)
            .await
            .unwrap();
    }

    /// The one column of a query, as text.
    pub(crate) async fn sql(&self, column: &str, from: &str) -> Vec<String> {
        let select = AssertSqlSafe(format!("SELECT CAST({column} AS TEXT) FROM {from}"));
        sqlx::query_scalar(select)
            .fetch_all(&mut self.connect().await)
            .await
            .unwrap()
    }

    async fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        AnyConnection::connect(&self.database).await.unwrap()
    }
}

/// The code that a login is refused with.
pub(crate) async fn refusal(gate: &GateAddress, login: Login) -> String {
    match Client::connect(gate, login).await {
        Ok(_) => String::new(),
        Err(Error::Closed(close)) => close.code,
        Err(error) => error.to_string(),
    }
}

pub(crate) async fn close_code(client: &mut Client) -> String {
    let closing = async {
        loop {
            match client.next().await {
                Ok(_) => {}
                Err(Error::Closed(close)) => return close.code,
                Err(error) => panic!("{error}"),
            }
        }
    };
    tokio::time::timeout(PATIENCE, closing).await.unwrap()
}
