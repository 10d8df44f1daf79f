//! What a pod does for a shard: the clock, and the answers to its requests.

use cellmesh_proto::{
    Micros, ShardId,
    pathfinding::Path,
    shard::{
        Answer, Id, Inputs, MailBatch, Records, Request, Search, Seed, Splitting, answer, request,
    },
};

use super::{BASE_SHARDS, World};
use crate::shard::Shard;

pub(super) struct Host {
    pub(super) shard: Shard,
    pub(super) generation: u64,
    pub(super) inputs: Inputs,
    requests: Vec<Request>,
    pub(super) has_stepped: bool,
    pub(super) wake_at: Micros,
    pub(super) paused_until: Micros,
    pub(super) changed_version: u64,
    commit_version: u64,
    /// The stored version that was last reported to the shard.
    told_version: u64,
}

impl World {
    #[track_caller]
    pub(super) fn open(&mut self, id: ShardId, generation: u64, records: Records, now: Micros) {
        let seed = Seed {
            shard: id.0,
            generation,
            base_shards: BASE_SHARDS,
            now,
            pod: "test".to_owned(),
            ..Seed::default()
        };
        let shard = match Shard::open(self.blueprint.clone(), seed, records) {
            Ok(shard) => shard,
            Err(error) => panic!("{id} cannot be restored: {error}"),
        };
        let inputs = Inputs {
            stored_version: self.store.version(id),
            ..Inputs::default()
        };
        let host = Host {
            shard,
            generation,
            inputs,
            requests: Vec::new(),
            has_stepped: false,
            wake_at: 0,
            paused_until: 0,
            changed_version: 0,
            commit_version: 0,
            told_version: 0,
        };
        self.hosts.insert(id, host);
    }

    /// Advances a shard if it is due. A cell takes its mail at its next tick, and a base shard at
    /// once.
    #[track_caller]
    pub(super) fn step_shard(&mut self, shard: ShardId) -> Vec<MailBatch> {
        let Some(host) = self
            .hosts
            .get_mut(&shard)
            .filter(|host| host.paused_until <= self.now)
        else {
            return Vec::new();
        };
        let has_committed = host.told_version < host.commit_version.min(host.inputs.stored_version);
        let has_news = host.inputs.mail.len() + host.inputs.answers.len() > 0 || has_committed;
        if self.now < host.wake_at && (shard.is_cell() || !has_news) {
            return Vec::new();
        }
        let splitting = Some(Splitting {
            above: 0.0,
            cells_max: self.cells,
        });
        let next = Inputs {
            stored_version: host.inputs.stored_version,
            ..Inputs::default()
        };
        let outputs = host.shard.advance(Inputs {
            now: self.now,
            splitting,
            ..std::mem::replace(&mut host.inputs, next)
        });
        host.wake_at = outputs
            .wake_after
            .map_or(Micros::MAX, |after| self.now.saturating_add(after));
        host.has_stepped = true;
        host.changed_version = outputs.changed_version;
        host.commit_version = outputs.commit_version;
        host.told_version = host.inputs.stored_version;
        host.requests.extend(outputs.requests);
        for log in outputs.logs {
            match &mut self.errors {
                Some(errors) => errors.push(log.message),
                None => {
                    panic!(
                        "the engine has logged an error for {}: {}",
                        log.entity.unwrap_or_default(),
                        log.message
                    )
                }
            }
        }
        if outputs.closed {
            self.save(super::Shard(shard));
            self.store.close_space(shard);
            self.hosts.remove(&shard);
        }
        outputs.batches
    }

    /// Answers a shard's requests and saves its commits. On a faulty network, both come late and in
    /// any order.
    pub(super) fn serve_requests(&mut self, shard: ShardId) {
        let Some(host) = self.hosts.get_mut(&shard) else {
            return;
        };
        let has_storage = self.has_storage;
        let mut is_on_time = || self.random.f32() >= (3.0 * self.faults).min(0.9);
        let can_serve =
            |request: &Request| has_storage || matches!(request.body, Some(request::Body::Path(_)));
        let served = Vec::from_iter(
            host.requests
                .extract_if(.., |request| can_serve(request) && is_on_time()),
        );
        if has_storage && host.commit_version > host.inputs.stored_version && is_on_time() {
            self.save(super::Shard(shard));
        }
        for Request {
            entity,
            ticket,
            trace,
            body,
        } in served
        {
            let body =
                body.map(|body| self.answer_request(shard, entity.unwrap_or_default(), body));
            if let Some(host) = self.hosts.get_mut(&shard) {
                host.inputs.answers.push(Answer {
                    entity,
                    ticket,
                    trace,
                    body,
                });
            }
        }
    }

    fn answer_request(&mut self, shard: ShardId, id: Id, request: request::Body) -> answer::Body {
        use answer::Body as Answer;
        use request::Body as Request;

        match request {
            Request::Path(search) => Answer::Path(self.search(search)),
            Request::Load(_) => Answer::Loaded(self.store.load(shard, id)),
            Request::Fetch(_) => Answer::Fetched(self.store.fetch_calls(shard, self.now)),
            Request::ExternalRequest(request) => {
                Answer::ExternalResult(self.run_external_request(request))
            }
            Request::Scan(scan) => Answer::Scanned(self.store.scan(shard, scan.after)),
            Request::Claim(claim) => Answer::Claimed(self.store.claim(shard, claim)),
            Request::Inquire(_) => {
                Answer::InstanceStatus(self.store.find_space(ShardId(id.high)).into())
            }
            Request::Open(opening) => {
                let status = self.store.open_space(opening);
                self.open_missing();
                Answer::InstanceStatus(status.into())
            }
        }
    }

    fn search(
        &mut self,
        Search {
            space,
            toggled,
            query,
        }: Search,
    ) -> Path {
        let grid = self
            .blueprint
            .spaces
            .iter()
            .find(|it| it.name == space)
            .and_then(|space| space.grid.as_ref());
        let Some((grid, query)) = grid.zip(query) else {
            return Path::default();
        };
        let prepare = |(_, toggled): &(String, Vec<u32>)| {
            cellmesh_nav::Grid::from_wire(&grid.walkable).toggled(toggled)
        };
        self.searcher.answer(
            self.grids
                .entry((space, toggled))
                .or_insert_with_key(prepare),
            query,
        )
    }
}
