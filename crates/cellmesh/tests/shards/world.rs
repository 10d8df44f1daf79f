//! Hosts, a network and a clock for a game's shards. A seed decides everything.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use cellmesh_client::{Refusal, Value};
use cellmesh_proto::{
    Destination, Micros, SECOND, ShardId,
    machine::{Library, Machine},
    pathfinding::Path,
    shard::{Answer, Id, Inputs, Mail, Outputs, Parcel, Part, Records, Request, Seed, answer, request},
};
use prost::Message;

use crate::{client::Client, game::game, store::Store};

pub(crate) const BASE_SHARDS: u32 = 2;
pub(crate) const STEP: Micros = 10_000;

pub(crate) struct World {
    pub(crate) library: Arc<dyn Library>,
    pub(crate) now: Micros,
    pub(crate) random: fastrand::Rng,
    /// The chance that a parcel is lost, and the same that it is repeated or late.
    pub(crate) faults: f32,
    pub(crate) clients: Vec<Client>,
    pub(crate) store: Store,
    pub(crate) logs: Vec<String>,
    hosts: BTreeMap<ShardId, Host>,
    network: Vec<(Micros, Parcel)>,
}

struct Host {
    machine: Box<dyn Machine>,
    generation: u64,
    inputs: Inputs,
    requests: Vec<Request>,
    wake_at: Micros,
    entities: u32,
}

pub(crate) fn player(number: u8) -> Id {
    Id::hashed([number; 16])
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let (library, random) = (cellmesh::__private::link(game()).unwrap(), fastrand::Rng::with_seed(seed));
        let (clients, store, logs, hosts, network) = Default::default();
        let mut world = Self { library, now: 1000 * SECOND, random, faults: 0.0, clients, store, logs, hosts, network };
        Self::shards().into_iter().for_each(|shard| world.open(shard, 1, Bytes::new(), 0));
        world
    }

    pub(crate) fn shards() -> [ShardId; 4] {
        [ShardId(0), ShardId(1), ShardId::of_space("a"), ShardId::of_space("b")]
    }

    pub(crate) fn seed(&self, shard: ShardId, generation: u64) -> Bytes {
        Seed { shard: shard.0, generation, base_shards: BASE_SHARDS, now: self.now }.encode_to_vec().into()
    }

    fn open(&mut self, shard: ShardId, generation: u64, records: Bytes, stored_version: u64) {
        let machine = self.library.open(self.seed(shard, generation), records).unwrap();
        let inputs = Inputs { stored_version, ..Inputs::default() };
        self.hosts.insert(shard, Host { machine, generation, inputs, requests: Vec::new(), wake_at: 0, entities: 0 });
    }

    /// Loses all that waited for the shard, which is worse than a real move does.
    pub(crate) fn move_shard(&mut self, shard: ShardId) {
        let Host { machine, generation, inputs, .. } = self.hosts.remove(&shard).unwrap();
        self.open(shard, generation, machine.snapshot(), inputs.stored_version);
        self.step_now(shard);
    }

    /// Steps a shard with whatever waits for it, although it has not asked to be woken.
    pub(crate) fn step_now(&mut self, shard: ShardId) {
        self.hosts.get_mut(&shard).unwrap().wake_at = 0;
        let parcels = self.step_shard(shard);
        self.network.extend(parcels.into_iter().map(|parcel| (self.now, parcel)));
    }

    pub(crate) fn snapshot(&self, shard: ShardId) -> Records {
        Records::decode(self.hosts[&shard].machine.snapshot()).unwrap()
    }

    pub(crate) fn save(&mut self, shard: ShardId) {
        let host = self.hosts.get_mut(&shard).unwrap();
        let records = Records::decode(host.machine.changes(host.inputs.stored_version)).unwrap();
        host.inputs.stored_version = records.version;
        self.store.save(shard, records);
    }

    pub(crate) fn save_all(&mut self) {
        Self::shards().into_iter().for_each(|shard| self.save(shard));
    }

    pub(crate) fn crash(&mut self, shard: ShardId) {
        let Host { generation, inputs, .. } = self.hosts.remove(&shard).unwrap();
        self.open(shard, generation + 1, self.store.live(shard).encode_to_vec().into(), inputs.stored_version);
    }

    /// How many shards have an entity's cell part, running, frozen or stowed.
    pub(crate) fn copies(&self, entity: Id) -> usize {
        let records = Self::shards().into_iter().flat_map(|shard| self.snapshot(shard).records);
        records.filter(|record| record.address == Some(entity.part(Part::Cell))).count()
    }

    /// Entities that run, without the spaces' own.
    pub(crate) fn population(&self) -> u32 {
        self.hosts.values().map(|host| host.entities).sum::<u32>() - 2
    }

    pub(crate) fn connect(&mut self, entity: Id, name: &str) -> usize {
        self.clients.push(Client::new(self.clients.len() as u64, entity, name));
        self.clients.len() - 1
    }

    pub(crate) fn join(&mut self, number: u8) -> usize {
        let client = self.connect(player(number), "");
        self.until(|world| world.clients[client].replica.me().and(world.clients[client].replica.base()).map(drop));
        client
    }

    pub(crate) fn ask(&mut self, client: usize, call: &str, args: Value) -> Result<Value, Refusal> {
        let number = self.clients[client].call(call, &args);
        self.until(|world| world.clients[client].reply(number))
    }

    #[track_caller]
    pub(crate) fn until<T>(&mut self, find: impl Fn(&Self) -> Option<T>) -> T {
        let found = (0..120 * SECOND / STEP).find_map(|_| {
            self.step();
            find(self)
        });
        found.expect("it never happened")
    }

    pub(crate) fn run(&mut self, time: Micros) {
        (0..time / STEP).for_each(|_| self.step());
    }

    pub(crate) fn step(&mut self) {
        self.now += STEP;
        let (now, mut sent) = (self.now, Vec::new());
        for (_, parcel) in self.network.extract_if(.., |(at, _)| *at <= now) {
            match Destination::of(parcel.route).unwrap() {
                Destination::Shard(shard) => self.hosts.get_mut(&shard).unwrap().inputs.mail.push(parcel.mail),
                Destination::Gate(gate) => {
                    sent.extend(self.clients[gate.0 as usize].receive(Mail::decode(parcel.mail).unwrap(), now));
                }
            }
        }
        sent.extend(self.clients.iter_mut().flat_map(|client| client.poll(now)));
        for shard in Self::shards() {
            sent.extend(self.step_shard(shard));
            self.serve_requests(shard);
        }
        for parcel in sent {
            for _ in 0..usize::from(self.random.f32() >= self.faults) + usize::from(self.random.f32() < self.faults) {
                let delay = if self.random.f32() < self.faults { self.random.u64(..SECOND) } else { 0 };
                self.network.push((now + delay, parcel.clone()));
            }
        }
    }

    fn step_shard(&mut self, shard: ShardId) -> Vec<Parcel> {
        let host = self.hosts.get_mut(&shard).unwrap();
        let has_news = host.inputs.mail.len() + host.inputs.answers.len() > 0;
        if self.now < host.wake_at && (shard.is_cell() || !has_news) {
            return Vec::new();
        }
        host.inputs.now = self.now;
        let outputs = Outputs::decode(host.machine.step(host.inputs.encode_to_vec().into())).unwrap();
        (host.inputs.mail, host.inputs.answers) = Default::default();
        (host.wake_at, host.entities) =
            (outputs.wake_after.map_or(Micros::MAX, |after| self.now + after), outputs.entities);
        host.requests.extend(outputs.requests);
        self.logs.extend(outputs.logs.into_iter().map(|log| log.message));
        outputs.parcels
    }

    fn serve_requests(&mut self, shard: ShardId) {
        let requests = &mut self.hosts.get_mut(&shard).unwrap().requests;
        let served: Vec<_> = requests.extract_if(.., |_| self.random.f32() >= 3.0 * self.faults).collect();
        for Request { entity, ticket, trace, body } in served {
            let body = Some(match body.unwrap() {
                request::Body::Path(query) => {
                    answer::Body::Path(Path { waypoints: query.from.into_iter().chain(query.to).collect() })
                }
                request::Body::Load(_) => answer::Body::Loaded(self.store.load(shard, |id| Some(id) == entity)),
                request::Body::Claim(claim) => {
                    let generation = self.hosts[&ShardId(claim.source)].generation;
                    answer::Body::Claimed(self.store.claim(shard, claim, generation))
                }
            });
            self.hosts.get_mut(&shard).unwrap().inputs.answers.push(Answer { entity, ticket, trace, body });
        }
    }
}
