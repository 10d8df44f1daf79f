//! The three stores behind one interface. Those in SQL are reached through the real service.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use cellmesh::__private::{GiftBatch, MemoryStore};
use cellmesh_mesh::chunks;
use cellmesh_persistence::{Config, Standalone, sqlite_url};
use cellmesh_proto::{
    Micros, ShardId,
    operations::{Gifts, Submission, admin_store_client::AdminStoreClient, gifts::Code},
    persistence::{
        ClaimRequest, Depth, Fence, FetchCallsRequest, FindSpaceRequest, ListCallHoldersRequest,
        LoadRequest, RecoverRequest, Recovered, SaveRequest, ScanRequest, Shard,
        persistence_client::PersistenceClient,
    },
    shard::{
        Claim, DurableCall, ExternalRequest, ExternalResult, Id, InstanceStatus, Opening, Record,
        Records, external_request::Body, response::Outcome,
    },
};
use cellmesh_tests::{Postgres, free_port};
use futures_util::stream;
use prost::Message;
use tempfile::TempDir;
use tonic::service::Routes;

/// As many as the harness has.
pub(super) const BASE_SHARDS: u32 = 4;
pub(super) const REWARD: Bytes = Bytes::from_static(&[7]);

pub(super) struct Stores {
    postgres: Postgres,
    folder: TempDir,
    opened: u32,
}

impl Stores {
    pub(super) async fn start() -> Self {
        Self {
            postgres: Postgres::start(free_port()).await,
            folder: TempDir::new().unwrap(),
            opened: 0,
        }
    }

    /// An empty world in each, with the harness's first.
    pub(super) async fn open(&mut self) -> [Store; 3] {
        self.opened += 1;
        let name = format!("world{}", self.opened);
        self.postgres.query(&format!("CREATE DATABASE {name}"));
        let (server, _) = self.postgres.url.rsplit_once('/').unwrap();
        let sqlite = sqlite_url(&self.folder.path().join(&name)).unwrap();
        [
            Store::new(
                "the harness's store",
                Backend::Memory(Box::new(MemoryStore::new(BASE_SHARDS))),
            ),
            Store::new("SQLite", Backend::service(sqlite).await),
            Store::new(
                "PostgreSQL",
                Backend::service(format!("{server}/{name}")).await,
            ),
        ]
    }
}

pub(super) struct Store {
    name: &'static str,
    backend: Backend,
    /// What each shard's host would know: its row, and its last saved version.
    rows: BTreeMap<ShardId, Shard>,
    versions: BTreeMap<ShardId, u64>,
}

enum Backend {
    Memory(Box<MemoryStore>),
    Service(Routes),
}

impl Backend {
    async fn service(database_url: String) -> Self {
        let config = Config {
            database_url,
            redis: None,
            base_shards: BASE_SHARDS,
            accepted_migration: 0,
            cache_bytes: 1 << 20,
            preload: true,
            outside: Default::default(),
        };
        let service = Standalone::open(config).await.unwrap();
        Self::Service(Routes::new(service.service()).add_service(service.admin_service()))
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

fn client(routes: &Routes) -> PersistenceClient<Routes> {
    PersistenceClient::new(routes.clone())
}

impl Store {
    fn new(name: &'static str, backend: Backend) -> Self {
        Self {
            name,
            backend,
            rows: BTreeMap::new(),
            versions: BTreeMap::new(),
        }
    }

    pub(super) fn version(&self, shard: ShardId) -> u64 {
        self.versions.get(&shard).copied().unwrap_or(0)
    }

    fn generation(&self, shard: ShardId) -> u64 {
        self.rows.get(&shard).map_or(0, |row| row.generation)
    }

    fn fence(&self, shard: ShardId) -> Option<Fence> {
        let epoch = self.rows.get(&shard).map_or(0, |row| row.epoch);
        Some(Fence {
            shard: shard.0,
            epoch,
        })
    }

    /// Gives the new generation, and the records that the shard starts with.
    pub(super) async fn recover(&mut self, shard: ShardId) -> (u64, Vec<Record>) {
        let request = RecoverRequest {
            from: self.fence(shard),
            owner: 1,
            name: String::new(),
        };
        match &mut self.backend {
            Backend::Memory(store) => store.recover(shard),
            Backend::Service(routes) => {
                let answer = client(routes).recover(request).await.unwrap();
                let recovered: Recovered = chunks::join(answer.into_inner()).await.unwrap();
                self.rows.insert(shard, recovered.shard.unwrap());
                (
                    self.generation(shard),
                    Records::decode(recovered.records).unwrap().records,
                )
            }
        }
    }

    pub(super) async fn save(&mut self, shard: ShardId, records: Records) {
        self.save_to(Depth::Store, shard, records).await;
    }

    pub(super) async fn close_space(&mut self, shard: ShardId) {
        let last = Records {
            version: self.version(shard) + 1,
            ..Records::default()
        };
        self.save_to(Depth::Close, shard, last).await;
        if let Backend::Memory(store) = &mut self.backend {
            store.close_space(shard);
        }
    }

    async fn save_to(&mut self, depth: Depth, shard: ShardId, records: Records) {
        let request = SaveRequest {
            fence: self.fence(shard),
            generation: self.generation(shard),
            depth: depth.into(),
            records: records.encode_to_vec().into(),
            stored_version: self.version(shard),
            ..SaveRequest::default()
        };
        self.versions
            .insert(shard, self.version(shard).max(records.version));
        match &mut self.backend {
            Backend::Memory(store) => store.save(shard, records),
            Backend::Service(routes) => {
                let chunks = stream::iter(chunks::split(request.encode_to_vec().into()));
                client(routes).save(chunks).await.unwrap();
            }
        }
    }

    pub(super) async fn load(&self, shard: ShardId, entity: Id) -> Vec<Record> {
        let request = LoadRequest {
            shard: shard.0,
            entity: Some(entity),
            generation: self.generation(shard),
            stored_version: self.version(shard),
        };
        match &self.backend {
            Backend::Memory(store) => store.load(shard, entity).records,
            Backend::Service(routes) => {
                client(routes)
                    .load(request)
                    .await
                    .unwrap()
                    .into_inner()
                    .records
            }
        }
    }

    /// All pages, whose sizes differ between the stores.
    pub(super) async fn scan(&self, shard: ShardId) -> Vec<Id> {
        let mut all = Vec::new();
        loop {
            let after = all.last().copied();
            let page = match &self.backend {
                Backend::Memory(store) => store.scan(shard, after),
                Backend::Service(routes) => client(routes)
                    .scan(ScanRequest {
                        shard: shard.0,
                        after,
                    })
                    .await
                    .unwrap()
                    .into_inner(),
            };
            if page.entities.is_empty() {
                return all;
            }
            all.extend(page.entities);
        }
    }

    pub(super) async fn claim(&mut self, shard: ShardId, claim: Claim) -> bool {
        let fence = self.fence(shard);
        match &mut self.backend {
            Backend::Memory(store) => store.claim(shard, claim),
            Backend::Service(routes) => {
                let request = ClaimRequest {
                    fence,
                    claims: vec![claim],
                    now: 0,
                };
                client(routes)
                    .claim(request)
                    .await
                    .unwrap()
                    .into_inner()
                    .won[0]
            }
        }
    }

    pub(super) async fn fetch_calls(&self, shard: ShardId, now: Micros) -> Vec<Bytes> {
        let request = FetchCallsRequest {
            shard: shard.0,
            after: None,
            now,
        };
        match &self.backend {
            Backend::Memory(store) => store.fetch_calls(shard, now).calls,
            Backend::Service(routes) => {
                client(routes)
                    .fetch_calls(request)
                    .await
                    .unwrap()
                    .into_inner()
                    .calls
            }
        }
    }

    pub(super) async fn call_holders(&mut self, now: Micros) -> Vec<ShardId> {
        match &mut self.backend {
            Backend::Memory(store) => store.call_holders(now).into_iter().collect(),
            Backend::Service(routes) => {
                let answer = client(routes)
                    .list_call_holders(ListCallHoldersRequest { now })
                    .await
                    .unwrap();
                answer
                    .into_inner()
                    .shards
                    .into_iter()
                    .map(ShardId)
                    .collect()
            }
        }
    }

    pub(super) async fn ask(&self, body: Body) -> ExternalResult {
        let request = ExternalRequest {
            body: Some(body),
            ..ExternalRequest::default()
        };
        match &self.backend {
            Backend::Memory(store) => store.ask(request),
            Backend::Service(routes) => client(routes).ask(request).await.unwrap().into_inner(),
        }
    }

    pub(super) async fn open_space(&mut self, shard: ShardId) -> InstanceStatus {
        let opening = Opening {
            shard: shard.0,
            ..Opening::default()
        };
        match &mut self.backend {
            Backend::Memory(store) => store.open_space(opening),
            Backend::Service(routes) => client(routes)
                .open_space(opening)
                .await
                .unwrap()
                .get_ref()
                .instance_status(),
        }
    }

    pub(super) async fn find_space(&self, shard: ShardId) -> InstanceStatus {
        let request = FindSpaceRequest { shard: shard.0 };
        match &self.backend {
            Backend::Memory(store) => store.find_space(shard),
            Backend::Service(routes) => client(routes)
                .find_space(request)
                .await
                .unwrap()
                .get_ref()
                .instance_status(),
        }
    }

    /// Gives the call's outcome, if it has one by now.
    pub(super) async fn submit(&mut self, call: DurableCall) -> Option<Outcome> {
        match &mut self.backend {
            Backend::Memory(store) => {
                let id = call.id?;
                store.submit(call);
                store.outcome(id)
            }
            Backend::Service(routes) => {
                let submission = Submission {
                    call: Some(call),
                    ..Submission::default()
                };
                let answer = AdminStoreClient::new(routes.clone())
                    .submit(submission)
                    .await
                    .unwrap();
                answer.into_inner().response?.outcome
            }
        }
    }

    pub(super) async fn add_gifts(
        &mut self,
        codes: &[&str],
        expires_at: Option<Micros>,
        per_code: u32,
        per_player: u32,
    ) {
        let codes = Vec::from_iter(codes.iter().map(|code| (*code).to_owned()));
        match &mut self.backend {
            Backend::Memory(store) => store.add_gifts(GiftBatch {
                codes: codes.into_iter().collect(),
                reward: REWARD,
                expires_at,
                per_code: per_code as usize,
                per_player: per_player as usize,
            }),
            Backend::Service(routes) => {
                let batch = Gifts {
                    name: codes.concat(),
                    codes: codes
                        .into_iter()
                        .map(|code| Code { code, uses: 0 })
                        .collect(),
                    reward: REWARD,
                    expires_at,
                    per_code,
                    per_player,
                    ..Gifts::default()
                };
                AdminStoreClient::new(routes.clone())
                    .add_gifts(batch)
                    .await
                    .unwrap();
            }
        }
    }
}
