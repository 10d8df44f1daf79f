//! Clients: bots in the background, and one player of Realm who does as a test says.

use cellmesh_client::{
    Client, Entity, EntityId, Event, GateAddress, Login, Part, Refusal, Replica, Value,
    bots::{Report, Run, Script},
    named,
};
use tokio::{sync::watch, task::JoinHandle, time};
use tokio_util::sync::CancellationToken;

use crate::PATIENCE;

pub struct Bots {
    stop: CancellationToken,
    progress: watch::Receiver<Report>,
    run: JoinHandle<Report>,
}

impl Bots {
    /// Returns when all of them play.
    pub async fn start(gate: GateAddress, players: u32) -> Self {
        Self::with_script(gate, players, cellmesh_realm_bot::script).await
    }

    pub async fn with_script(
        gate: GateAddress,
        players: u32,
        script: fn() -> Box<dyn Script>,
    ) -> Self {
        let stop = CancellationToken::new();
        let (sender, progress) = watch::channel(Report::default());
        let run = Run::new(gate, players, PATIENCE * 3, script);
        let run = tokio::spawn(run.play(stop.clone().cancelled_owned(), move |report| {
            drop(sender.send(report.clone()))
        }));
        let mut bots = Self {
            stop,
            progress,
            run,
        };
        bots.until(|report| report.players_connected == players)
            .await;
        bots
    }

    pub async fn until(&mut self, holds: impl Fn(&Report) -> bool) {
        let held = matches!(
            time::timeout(PATIENCE, self.progress.wait_for(holds)).await,
            Ok(Ok(_))
        );
        assert!(
            held,
            "the bots never got there: {:#?}",
            *self.progress.borrow()
        );
    }

    /// Waits for the next second's report.
    pub async fn report(&mut self) -> Report {
        self.progress.mark_unchanged();
        self.progress.changed().await.unwrap();
        self.progress.borrow().clone()
    }

    /// Waits until each bot has made about twenty more calls.
    pub async fn play_on(&mut self) {
        let Report {
            calls_sent,
            players,
            ..
        } = *self.progress.borrow();
        self.until(|report| report.calls_sent >= calls_sent + 20 * u64::from(players))
            .await;
    }

    pub async fn finish(self) -> Report {
        self.stop.cancel();
        self.run.await.unwrap()
    }

    pub async fn expect_nothing_lost(self) -> Report {
        let report = self.finish().await;
        assert!(report.holds(), "{report:#?}");
        report
    }
}

pub struct Player(pub Client);

impl Player {
    /// Returns when the hero is in a zone.
    pub async fn log_in(gate: &GateAddress, token: &str) -> Self {
        let mut player = Self(
            Client::connect(gate, Login::guest("Ada").with_token(token))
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

    pub fn token(&self) -> String {
        self.0.guest_token().to_owned()
    }

    /// The zone, position and gold.
    pub fn state(&self) -> (String, [f32; 3], u64) {
        let replica = self.0.replica();
        (
            replica.space().unwrap().to_owned(),
            replica.me().unwrap().position(),
            gold(replica),
        )
    }

    pub async fn until<T>(&mut self, what: &str, find: impl Fn(&Replica) -> Option<T>) -> T {
        let waiting = async {
            loop {
                if let Some(found) = find(self.0.replica()) {
                    return found;
                }
                self.0.next().await.unwrap();
            }
        };
        time::timeout(PATIENCE, waiting)
            .await
            .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
    }

    pub async fn ask(&mut self, call: &str, args: Value) -> Result<Value, Refusal> {
        let sent = self.0.call_by_name(call, &args).await.unwrap();
        time::timeout(PATIENCE, self.reply(sent))
            .await
            .unwrap_or_else(|_| panic!("{call} is not answered"))
    }

    pub async fn reply(&mut self, sent: (Part, u64)) -> Result<Value, Refusal> {
        loop {
            for event in self.0.next().await.unwrap() {
                if let Event::Reply {
                    part,
                    number,
                    outcome,
                    ..
                } = event
                    && (part, number) == sent
                {
                    return outcome;
                }
            }
        }
    }

    pub async fn nearest(&mut self, kind: &str) -> EntityId {
        let find = |replica: &Replica| {
            let [x, _, z] = replica.me()?.position();
            let away = |entity: &&Entity| {
                ((entity.position()[0] - x).hypot(entity.position()[2] - z) * 100.0) as u32
            };
            replica
                .entities()
                .filter(|entity| entity.kind() == kind)
                .min_by_key(away)
                .map(Entity::id)
        };
        self.until(kind, find).await
    }

    /// The goal must be a multiple of the zone's precision, or the client could not tell when the
    /// hero has arrived.
    pub async fn walk_to(&mut self, x: f32, z: f32) {
        self.ask("WalkTo", named([("x", x.into()), ("z", z.into())]))
            .await
            .unwrap();
        let is_there = |[at_x, _, at_z]: [f32; 3]| (at_x - x).hypot(at_z - z) < 0.005;
        self.until("the walk to end", |replica| {
            is_there(replica.me()?.position()).then_some(())
        })
        .await;
    }

    /// Kills the nearest monster and takes its gold.
    pub async fn hunt(&mut self) {
        let before = gold(self.0.replica());
        let monster = self.nearest("Monster").await;
        self.ask("Attack", named([("target", monster.into())]))
            .await
            .unwrap();
        let loot = self.nearest("Loot").await;
        self.ask("PickUp", named([("loot", loot.into())]))
            .await
            .unwrap();
        self.until("gold", |replica| (gold(replica) > before).then_some(()))
            .await;
    }

    pub async fn take_portal(&mut self) {
        let from = self.state().0;
        let portal = self.nearest("Portal").await;
        self.ask("UsePortal", named([("portal", portal.into())]))
            .await
            .unwrap();
        self.until("another zone", |replica| {
            (replica.space()? != from).then_some(())
        })
        .await;
    }

    pub async fn wait_ticks(&mut self, ticks: u64) {
        let until = self.0.replica().tick() + ticks;
        self.until("ticks", |replica| (replica.tick() >= until).then_some(()))
            .await;
    }
}

fn gold(replica: &Replica) -> u64 {
    replica
        .base()
        .unwrap()
        .field("Purse", "gold")
        .as_u64()
        .unwrap()
}
