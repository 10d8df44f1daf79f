//! The persistence service's rules, on PostgreSQL and on SQLite.

use std::process::Command;

use cellmesh_mesh::{Storage, telemetry::Trace};
use cellmesh_proto::{
    ShardId,
    mesh::Service::Persistence,
    persistence::{Depth, Fence, LoadRequest, SaveRequest},
    shard::{CallChange, Claim, Id, InstanceStatus, Opening, Part, Record, Records, Residence},
};
use cellmesh_tests::{Cluster, Pod, eventually};
use futures_util::future::join_all;
use prost::Message;
use tempfile::TempDir;
use tonic::Code;

use crate::stores;

/// The version in which every offer here was made.
const OFFER_VERSION: u64 = 100;

/// A shard's owner, as far as storage can tell.
#[derive(Clone)]
struct Owner {
    storage: Storage,
    fence: Fence,
    generation: u64,
}

fn id(number: u64) -> Id {
    Id {
        high: u64::MAX,
        low: number,
    }
}

fn record(number: u64, hop: u64, residence: Residence, text: &'static str) -> Record {
    Record {
        address: Some(id(number).part(Part::Cell)),
        hop,
        residence: residence.into(),
        data: text.into(),
        ..Record::default()
    }
}

fn live(number: u64, hop: u64, text: &'static str) -> Record {
    record(number, hop, Residence::Live, text)
}

impl Owner {
    async fn recover(storage: &Storage, from: Fence) -> (Self, Vec<Record>) {
        let recovered = storage
            .recover(from, "test", &Trace::default())
            .await
            .unwrap();
        let row = recovered.shard.unwrap();
        let owner = Self {
            storage: storage.clone(),
            fence: Fence {
                epoch: row.epoch,
                ..from
            },
            generation: row.generation,
        };
        (owner, Records::decode(recovered.records).unwrap().records)
    }

    async fn first(storage: &Storage, shard: u64) -> Self {
        Self::recover(storage, Fence { shard, epoch: 0 }).await.0
    }

    async fn successor(&self) -> (Self, Vec<Record>) {
        Self::recover(&self.storage, self.fence).await
    }

    async fn save(&self, depth: Depth, version: u64, records: Vec<Record>) -> Result<(), Code> {
        self.save_since(
            0,
            depth,
            Records {
                version,
                records,
                ..Records::default()
            },
        )
        .await
    }

    async fn save_since(
        &self,
        since_version: u64,
        depth: Depth,
        records: Records,
    ) -> Result<(), Code> {
        let fence = Some(self.fence);
        let generation = self.generation;
        let records = records.encode_to_vec().into();
        let request = SaveRequest {
            trims_cache: true,
            fence,
            generation,
            depth: depth.into(),
            records,
            since_version,
            ..SaveRequest::default()
        };
        self.storage
            .save(request)
            .await
            .map_err(|status| status.code())
    }

    async fn load(&self, number: u64, stored_version: u64) -> Vec<Record> {
        let shard = self.fence.shard;
        let entity = Some(id(number));
        let generation = self.generation;
        let request = LoadRequest {
            shard,
            entity,
            generation,
            stored_version,
        };
        self.storage
            .load(request, &Trace::default())
            .await
            .unwrap()
            .records
    }

    async fn calls(&self) -> Vec<bytes::Bytes> {
        self.storage
            .fetch_calls(ShardId(self.fence.shard), None)
            .await
            .unwrap()
            .calls
    }

    async fn claim(&self, source: &Self, record: Record, token: u64) -> Result<bool, Code> {
        let record = Some(record);
        let token = Some(id(token));
        let claim = Claim {
            record,
            token,
            source: source.fence.shard,
            source_generation: source.generation,
            source_version: OFFER_VERSION,
        };
        self.storage
            .claim(self.fence, &[claim], &Trace::default())
            .await
            .map(|won| won[0])
            .map_err(|status| status.code())
    }
}

async fn start(cluster: &Cluster) -> (Pod, Storage) {
    let pod = cluster.add(Persistence).await;
    let storage = Storage::new(&cluster.observer.node);
    storage.open_world("test").await.unwrap();
    (pod, storage)
}

async fn check_every_rule(storage: &Storage) {
    a_space_opens_once_and_stays_closed(storage).await;
    a_replaced_owner_is_fenced(Owner::first(storage, 1).await).await;
    a_record_has_one_holder(
        Owner::first(storage, 2).await,
        Owner::first(storage, 3).await,
    )
    .await;
    a_recovery_takes_the_newest_of_sql_and_redis(Owner::first(storage, 4).await).await;
    idle_records_load_on_demand_and_destroyed_ones_never(Owner::first(storage, 5).await).await;
    let sender = Owner::first(storage, 6).await;
    let receiver = Owner::first(storage, 7).await;
    a_durable_call_is_filed_once_and_is_never_left_with_a_closed_space(sender, receiver).await;
    a_checkpoint_whose_forerunner_is_lost_is_refused(Owner::first(storage, 8).await).await;
    a_save_that_builds_on_more_than_sql_has_is_fenced(Owner::first(storage, 9).await).await;
    saves_and_fetches_that_come_at_once_each_get_their_own_outcome(storage).await;
}

async fn saves_and_fetches_that_come_at_once_each_get_their_own_outcome(storage: &Storage) {
    let owners = join_all((100..140).map(|shard| Owner::first(storage, shard))).await;
    let is_replaced = |owner: &Owner| owner.fence.shard.is_multiple_of(3);
    for owner in owners.iter().filter(|owner| is_replaced(owner)) {
        owner.successor().await;
    }

    let save = async |owner: &Owner| {
        let shard = owner.fence.shard;
        let call = CallChange {
            id: Some(id(shard)),
            version: 1,
            holder: Some(shard),
            data: shard.to_string().into(),
            ..CallChange::default()
        };
        let records = Records {
            version: 1,
            records: vec![live(shard, 0, "saved")],
            calls: vec![call],
            ..Records::default()
        };
        owner.save_since(0, Depth::Store, records).await
    };
    // Each comes twice, as after a timeout.
    let outcomes = join_all(owners.iter().chain(&owners).map(save)).await;
    let calls = join_all(owners.iter().map(Owner::calls)).await;

    for (index, owner) in owners.iter().enumerate() {
        let shard = owner.fence.shard;
        let found = (
            outcomes[index],
            calls[index].clone(),
            owner.load(shard, 1).await,
        );
        let expected = if is_replaced(owner) {
            (Err(Code::FailedPrecondition), vec![], vec![])
        } else {
            (
                Ok(()),
                vec![shard.to_string().into()],
                vec![live(shard, 0, "saved")],
            )
        };
        assert_eq!(found, expected);
        assert_eq!(outcomes[owners.len() + index], outcomes[index]);
    }
}

async fn a_save_that_builds_on_more_than_sql_has_is_fenced(owner: Owner) {
    owner
        .save(Depth::Store, 3, vec![live(60, 0, "restored")])
        .await
        .unwrap();
    let request = |depth: Depth| {
        let records = Records {
            version: 9,
            records: vec![live(60, 0, "newer")],
            ..Records::default()
        };
        let fence = Some(owner.fence);
        let generation = owner.generation;
        let records = records.encode_to_vec().into();
        SaveRequest {
            trims_cache: true,
            traces: Vec::new(),
            fence,
            generation,
            depth: depth.into(),
            records,
            since_version: 8,
            stored_version: 8,
            now: 0,
        }
    };
    assert_eq!(
        owner
            .storage
            .save(request(Depth::Store))
            .await
            .unwrap_err()
            .code(),
        Code::FailedPrecondition
    );
    owner
        .storage
        .save(request(Depth::Checkpoint))
        .await
        .unwrap();
    assert_eq!(owner.successor().await.1, [live(60, 0, "restored")]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tombstone_is_swept_once_its_source_has_settled_and_a_late_offer_brings_nothing_back() {
    let cluster = stores().await;
    let (persistence, storage) = start(&cluster).await;
    let settled = Owner::first(&storage, 1).await;
    let unsettled = Owner::first(&storage, 2).await;
    let target = Owner::first(&storage, 3).await;
    assert_eq!(
        target.claim(&settled, live(1, 1, "crossed"), 11).await,
        Ok(true)
    );
    assert_eq!(
        target.claim(&unsettled, live(2, 1, "crossed"), 12).await,
        Ok(true)
    );
    let tombstones = [1, 2].map(|number| record(number, 1, Residence::Gone, ""));
    target
        .save(Depth::Store, 1, tombstones.to_vec())
        .await
        .unwrap();
    let saved = Records {
        version: OFFER_VERSION,
        settled_version: OFFER_VERSION,
        ..Records::default()
    };
    settled.save_since(0, Depth::Store, saved).await.unwrap();
    unsettled
        .save(Depth::Checkpoint, 1, vec![live(2, 0, "frozen")])
        .await
        .unwrap();

    // Backdate the hand-offs, so that they are old enough to be swept.
    cluster.postgres.query("UPDATE handoffs SET at = 1");
    let count = || cluster.postgres.query("SELECT count(*) FROM records");
    eventually("a sweep", async || {
        (persistence.metric("cellmesh_tombstones").await == 1.0).then_some(())
    })
    .await;
    assert_eq!(count(), "1");
    assert_eq!(
        target.claim(&settled, live(1, 1, "late copy"), 13).await,
        Ok(false)
    );

    assert_eq!(unsettled.successor().await.1, []);
    eventually("the next sweep", async || (count() == "0").then_some(())).await;
}

async fn a_space_opens_once_and_stays_closed(storage: &Storage) {
    let shard = ShardId::of_instance(7);
    let trace = Trace::default();
    let opening = |text| Opening {
        shard: shard.0,
        name: "cave".to_owned(),
        records: vec![live(90, 0, text)],
        first_cell: None,
    };
    let recover = async |epoch| {
        storage
            .recover(
                Fence {
                    shard: shard.0,
                    epoch,
                },
                "cave",
                &trace,
            )
            .await
            .map_err(|error| error.code())
    };
    let is_listed = async || {
        storage
            .list_shards()
            .await
            .unwrap()
            .iter()
            .any(|row| (row.id, &*row.name) == (shard.0, "cave"))
    };
    assert_eq!(
        (storage.find_space(shard).await.unwrap(), recover(0).await),
        (InstanceStatus::Unspecified, Err(Code::FailedPrecondition))
    );
    for text in ["first", "again"] {
        assert_eq!(
            storage.open_space(&opening(text), &trace).await.unwrap(),
            InstanceStatus::Open
        );
    }
    assert!(is_listed().await);
    let (owner, records) = Owner::recover(
        storage,
        Fence {
            shard: shard.0,
            epoch: 0,
        },
    )
    .await;
    assert_eq!(records, [live(90, 0, "first")]);

    owner
        .save(Depth::Close, 1, vec![record(90, 0, Residence::Gone, "")])
        .await
        .unwrap();
    assert_eq!(
        storage.open_space(&opening("late"), &trace).await.unwrap(),
        InstanceStatus::Closed
    );
    assert_eq!(
        (is_listed().await, recover(2).await),
        (false, Err(Code::FailedPrecondition))
    );
    assert_eq!(owner.load(90, 1).await, []);
}

async fn a_replaced_owner_is_fenced(old: Owner) {
    old.save(Depth::Store, 5, vec![live(10, 0, "saved")])
        .await
        .unwrap();
    old.save(Depth::Store, 4, vec![live(10, 0, "arrives late")])
        .await
        .unwrap();
    let (new, _) = old.successor().await;
    assert_eq!(
        old.save(Depth::Store, 6, vec![live(10, 0, "stale")]).await,
        Err(Code::FailedPrecondition)
    );
    old.save(Depth::Checkpoint, 7, vec![live(10, 0, "stale")])
        .await
        .unwrap();
    assert_eq!(
        old.claim(&old, live(11, 1, "stale"), 1).await,
        Err(Code::FailedPrecondition)
    );
    assert_eq!(
        old.storage
            .recover(old.fence, "test", &Trace::default())
            .await
            .unwrap_err()
            .code(),
        Code::FailedPrecondition
    );
    assert_eq!(new.successor().await.1, [live(10, 0, "saved")]);
}

async fn a_record_has_one_holder(source: Owner, target: Owner) {
    source
        .save(
            Depth::Store,
            1,
            vec![live(20, 0, "before"), live(21, 0, "stays")],
        )
        .await
        .unwrap();
    assert_eq!(
        target.claim(&source, live(20, 1, "offered"), 1).await,
        Ok(true)
    );
    assert_eq!(
        target.claim(&source, live(20, 1, "offered"), 1).await,
        Ok(true),
        "the same claim again"
    );
    assert_eq!(
        target.claim(&source, live(20, 1, "offered"), 2).await,
        Ok(false),
        "a second claim"
    );
    source
        .save(Depth::Store, 2, vec![live(20, 0, "frozen copy")])
        .await
        .unwrap();

    assert_eq!(source.successor().await.1, [live(21, 0, "stays")]);
    assert_eq!(
        target.claim(&source, live(21, 1, "offered"), 3).await,
        Ok(false),
        "an offer from before the recovery"
    );
    let (target, records) = target.successor().await;
    assert_eq!(records, [live(20, 1, "offered")]);
    target
        .save(Depth::Store, 1, vec![record(20, 1, Residence::Gone, "")])
        .await
        .unwrap();
    assert_eq!(target.successor().await.1, []);
}

async fn a_recovery_takes_the_newest_of_sql_and_redis(owner: Owner) {
    owner
        .save(Depth::Checkpoint, 1, vec![live(30, 0, "old")])
        .await
        .unwrap();
    owner
        .save(
            Depth::Store,
            3,
            vec![live(30, 0, "stored"), live(31, 0, "stored")],
        )
        .await
        .unwrap();
    owner
        .save(Depth::Checkpoint, 2, vec![live(30, 0, "arrives late")])
        .await
        .unwrap();
    owner
        .save(Depth::Checkpoint, 5, vec![live(31, 0, "checkpointed")])
        .await
        .unwrap();
    owner
        .save(Depth::Checkpoint, 4, vec![live(31, 0, "arrives late")])
        .await
        .unwrap();
    let (owner, records) = owner.successor().await;
    assert_eq!(
        records,
        [live(30, 0, "stored"), live(31, 0, "checkpointed")]
    );
    assert_eq!(owner.successor().await.1, records);
}

async fn idle_records_load_on_demand_and_destroyed_ones_never(owner: Owner) {
    let many = |residence| {
        (100..300)
            .map(|number| record(number, 0, residence, "many"))
            .collect::<Vec<_>>()
    };
    let base = Record {
        address: Some(id(41).part(Part::Base)),
        ..live(41, 0, "base")
    };
    let idle = record(40, 0, Residence::Idle, "idle");
    let offline = record(41, 2, Residence::Idle, "offline");
    owner
        .save(
            Depth::Store,
            1,
            [
                many(Residence::Live),
                vec![idle.clone(), base.clone(), offline.clone()],
            ]
            .concat(),
        )
        .await
        .unwrap();
    let (owner, records) = owner.successor().await;
    assert_eq!(records.len(), 202);
    owner
        .save(Depth::Store, 2, many(Residence::Gone))
        .await
        .unwrap();
    assert_eq!(owner.successor().await.1, [base, offline]);

    let other = Owner {
        fence: Fence { shard: 1, epoch: 0 },
        ..owner.clone()
    };
    assert_eq!(
        (owner.load(40, 2).await, other.load(40, 2).await),
        (vec![idle], vec![])
    );
}

/// A save at `version` that holds one change to a durable call's row, made at version `changed`.
fn filing(version: u64, changed: u64, holder: Option<u64>) -> Records {
    let call = CallChange {
        id: Some(id(1)),
        version: changed,
        holder,
        data: "call".into(),
        ..CallChange::default()
    };
    Records {
        version,
        calls: vec![call],
        ..Records::default()
    }
}

async fn a_durable_call_is_filed_once_and_is_never_left_with_a_closed_space(
    sender: Owner,
    receiver: Owner,
) {
    sender
        .save_since(
            0,
            Depth::Checkpoint,
            filing(1, 1, Some(receiver.fence.shard)),
        )
        .await
        .unwrap();
    assert!(receiver.calls().await.is_empty());
    let (sender, _) = sender.successor().await;
    assert_eq!(receiver.calls().await, ["call"]);
    receiver
        .save_since(0, Depth::Store, filing(1, 1, None))
        .await
        .unwrap();
    sender
        .save_since(0, Depth::Store, filing(2, 1, Some(receiver.fence.shard)))
        .await
        .unwrap();
    assert!(
        receiver.calls().await.is_empty(),
        "the sender did not hear that its save landed"
    );

    let closed = ShardId::of_instance(7);
    sender
        .save_since(0, Depth::Store, filing(3, 3, Some(closed.0)))
        .await
        .unwrap();
    assert_eq!(
        sender.storage.call_holders().await.unwrap(),
        [closed.fallback_home(Cluster::BASE_SHARDS as u32)]
    );
}

async fn a_checkpoint_whose_forerunner_is_lost_is_refused(owner: Owner) {
    let records = |version| Records {
        version,
        records: vec![live(50, 0, "delta")],
        ..Records::default()
    };
    owner
        .save_since(0, Depth::Checkpoint, records(2))
        .await
        .unwrap();
    assert_eq!(
        owner.save_since(3, Depth::Checkpoint, records(4)).await,
        Err(Code::OutOfRange)
    );
    assert_eq!(
        owner.save_since(2, Depth::Checkpoint, records(4)).await,
        Ok(())
    );
}

#[tokio::test]
async fn an_idle_entity_loads_from_memory_once_it_is_saved_or_preloaded() {
    let mut cluster = stores().await;
    let (mut pod, storage) = start(&cluster).await;
    let owner = Owner::first(&storage, 1).await;
    let idle = vec![record(1, 0, Residence::Idle, "idle")];
    owner.save(Depth::Store, 1, idle.clone()).await.unwrap();
    assert_eq!(
        (
            &owner.load(1, 1).await,
            pod.metric("cellmesh_cached_loads_total").await
        ),
        (&idle, 1.0)
    );
    pod.terminate().await;

    cluster.env.push(("CELLMESH_PRELOAD", "true".to_owned()));
    let (pod, _) = start(&cluster).await;
    assert_eq!(
        (
            &owner.load(1, 1).await,
            pod.metric("cellmesh_cached_loads_total").await
        ),
        (&idle, 0.0)
    );
    let (owner, _) = owner.successor().await;
    assert_eq!(
        (
            &owner.load(1, 1).await,
            pod.metric("cellmesh_cached_loads_total").await
        ),
        (&idle, 1.0)
    );
}

#[tokio::test]
async fn the_rules_hold_on_postgresql() {
    let cluster = stores().await;
    let (_pod, storage) = start(&cluster).await;
    check_every_rule(&storage).await;
}

#[tokio::test]
async fn the_rules_hold_on_sqlite() {
    let mut cluster = stores().await;
    let data = TempDir::new().unwrap();
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        format!("sqlite://{}/world.sqlite?mode=rwc", data.path().display()),
    ));
    let (_pod, storage) = start(&cluster).await;
    check_every_rule(&storage).await;
}

#[tokio::test]
async fn a_world_refuses_another_count_of_base_shards_and_an_older_program() {
    let mut cluster = stores().await;
    start(&cluster).await.0.terminate().await;
    cluster.env.push(("CELLMESH_BASE_SHARDS", "9".to_owned()));
    let mut pod = cluster.spawn(Persistence);
    assert!(
        !pod.exited().await.success()
            && pod
                .log()
                .contains("was made with 8 base shards, and cannot change to 9")
    );

    cluster.env.pop();
    cluster
        .postgres
        .query("INSERT INTO _sqlx_migrations VALUES (999, 'future', now(), true, '', 0)");
    let mut pod = cluster.spawn(Persistence);
    assert!(!pod.exited().await.success() && pod.log().contains("is from a newer Cellmesh"));
}

#[tokio::test]
async fn redis_keeps_just_what_sql_lacks() {
    let cluster = stores().await;
    let (_pod, storage) = start(&cluster).await;
    let owner = Owner::first(&storage, 1).await;
    let fields = || {
        let script = "local key = redis.call('KEYS', 'cellmesh:*:1:*')[1] return key and redis.call('HLEN', key) - 4 or 0";
        let output = Command::new("redis-cli")
            .args(["-u", &cluster.redis.url, "EVAL", script, "0"])
            .output()
            .unwrap();
        String::from_utf8(output.stdout)
            .unwrap()
            .trim()
            .parse::<u32>()
            .unwrap()
    };
    owner
        .save(Depth::Checkpoint, 1, vec![live(1, 0, "a"), live(2, 0, "a")])
        .await
        .unwrap();
    owner
        .save(Depth::Checkpoint, 3, vec![live(2, 0, "b")])
        .await
        .unwrap();
    assert_eq!(fields(), 2);
    owner
        .save(Depth::Store, 2, vec![live(1, 0, "a"), live(2, 0, "a")])
        .await
        .unwrap();
    assert_eq!(fields(), 1);
    assert_eq!(
        owner.successor().await.1,
        [live(1, 0, "a"), live(2, 0, "b")]
    );
    assert_eq!(fields(), 0);
}
