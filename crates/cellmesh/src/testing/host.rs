//! What a pod does for a shard: the clock, and the answers to its requests.

use std::{any::Any, sync::Arc};

use bytes::Bytes;
use cellmesh_nav::Terrain;
use cellmesh_proto::{
    Micros, ShardId,
    machine::{Library, Machine},
    pathfinding::{self, Changes, Path},
    recording::{Opening, Step, entry},
    shard::{
        Answer, Id, Inputs, MailBatch, Outputs, Records, Request, Search, Seed, Splitting, answer,
        request,
    },
};
use prost::Message;

use super::World;
use crate::shard::Shard;

pub(super) struct Host {
    pub(super) machine: Box<dyn Machine>,
    pub(super) library: Arc<dyn Library>,
    /// Names it in a recording.
    run: u64,
    /// The time of its last step, or else of its opening.
    pub(super) now: Micros,
    pub(super) generation: u64,
    pub(super) inputs: Inputs,
    requests: Vec<Request>,
    /// The changes to its terrain that its last search has had.
    changes: Bytes,
    pub(super) has_stepped: bool,
    pub(super) wake_at: Micros,
    pub(super) paused_until: Micros,
    pub(super) changed_version: u64,
    commit_version: u64,
    /// The stored version that was last reported to the shard.
    told_version: u64,
    /// A snapshot from after its last move, which the next one builds on.
    pub(super) copy: Option<Records>,
}

impl Host {
    /// Only a rehearsal runs shards from a library's file, and it looks into none.
    pub(super) fn shard(&self) -> &Shard {
        let machine: &dyn Any = &*self.machine;
        machine.downcast_ref().expect("the game is linked in")
    }

    pub(super) fn snapshot(&self) -> Records {
        Records::decode(self.machine.snapshot()).expect("a snapshot is Records")
    }
}

impl World {
    pub(super) fn seed(&self, shard: ShardId, generation: u64, now: Micros) -> Bytes {
        let seed = Seed {
            shard: shard.0,
            generation,
            base_shards: self.store.base_shards,
            now,
            pod: "test".to_owned(),
            ..Seed::default()
        };
        seed.encode_to_vec().into()
    }

    pub(super) fn open_shard(
        &mut self,
        id: ShardId,
        generation: u64,
        records: Bytes,
        now: Micros,
    ) -> Result<(), String> {
        let seed = self.seed(id, generation, now);
        let library = Arc::clone(&self.code.library);
        let machine = library
            .open(seed.clone(), records.clone())
            .map_err(|error| format!("{id} cannot be restored: {error}"))?;
        self.runs += 1;
        let run = self.runs;
        self.recorder.note(self.now, || {
            entry::Body::Opening(Opening { run, seed, records })
        });

        let inputs = Inputs {
            stored_version: self.store.version(id),
            ..Inputs::default()
        };
        let host = Host {
            machine,
            library,
            run,
            now,
            generation,
            inputs,
            requests: Vec::new(),
            changes: Bytes::new(),
            has_stepped: false,
            wake_at: 0,
            paused_until: 0,
            changed_version: 0,
            commit_version: 0,
            told_version: 0,
            copy: None,
        };
        self.hosts.insert(id, host);
        Ok(())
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
        let inputs = Inputs {
            now: self.now,
            splitting,
            wants_digest: self.recorder.is_on(),
            ..std::mem::replace(&mut host.inputs, next)
        };
        let inputs = Bytes::from(inputs.encode_to_vec());
        let outputs =
            Outputs::decode(host.machine.step(inputs.clone())).expect("a shard returns Outputs");
        self.recorder.note(self.now, || {
            let digest = outputs.digest.clone();
            entry::Body::Step(Step {
                run: host.run,
                inputs,
                digest,
            })
        });

        host.now = self.now;
        host.wake_at = outputs
            .wake_after
            .map_or(Micros::MAX, |after| self.now.saturating_add(after));
        host.has_stepped = true;
        host.changed_version = outputs.changed_version;
        host.commit_version = outputs.commit_version;
        host.told_version = host.inputs.stored_version;
        for mut request in outputs.requests {
            if let Some(request::Body::Path(search)) = &mut request.body {
                host.changes = search
                    .changes
                    .get_or_insert_with(|| host.changes.clone())
                    .clone();
            }
            host.requests.push(request);
        }
        for log in outputs.logs {
            if log.is_system_panic {
                self.system_panics.insert(log.message.clone());
            }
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

    fn search(&mut self, search: Search) -> Path {
        let mut spaces = self.code.manifest.spaces.iter();
        let terrain = spaces
            .find(|it| it.name == search.space)
            .and_then(|it| it.terrain.as_ref());
        let Some((terrain, query)) = terrain.zip(search.query) else {
            return Path::default();
        };
        let changes = search.changes.unwrap_or_default();
        let known = self
            .terrains
            .entry(search.space)
            .or_insert_with(|| KnownTerrain {
                original: Terrain::new(
                    &pathfinding::Terrain::decode(terrain.clone())
                        .expect("a manifest has terrains"),
                )
                .expect("a game's terrain is sound"),
                changed: None,
            });
        known.changed.take_if(|(last, _)| *last != changes);
        let (_, changed) = known.changed.get_or_insert_with(|| {
            let decoded = Changes::decode(&*changes).expect("a shard has encoded the changes");
            (changes, known.original.changed(&decoded))
        });
        self.searcher.answer(changed, query)
    }
}

/// A space's terrain, and that terrain with the changes of its last search.
pub(super) struct KnownTerrain {
    original: Terrain,
    changed: Option<(Bytes, Terrain)>,
}
