//! Checks that each shard has one owner. The referee follows the calls to the persistence service,
//! and knows nothing of how the service enforces that rule.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use cellmesh_proto::{
    MemberId, ShardId,
    persistence::{Chunk, ClaimRequest, ClaimResponse, Depth, Recovered, SaveRequest, Shard},
    shard::{Records, Stored, stored::Body},
};
use prost::Message;
use tonic::Code;

use super::wire::{Answer, Call};
use crate::marks::{Mark, mark};

/// The size of the prefix of each gRPC message: a flag and a length.
const PREFIX_BYTES: usize = 5;

#[derive(Default)]
pub(super) struct Referee {
    rows: BTreeMap<u64, Shard>,
    pub(super) paused: BTreeSet<MemberId>,
    pub(super) recoveries: u64,
    pub(super) problems: Vec<String>,
}

pub(super) fn message<M: Message + Default>(body: &[u8]) -> M {
    M::decode(&body[PREFIX_BYTES..]).unwrap()
}

/// Decodes a message that is sent in chunks. No shard here is larger than one chunk.
pub(super) fn chunked<M: Message + Default>(body: &[u8]) -> M {
    M::decode(message::<Chunk>(body).data).unwrap()
}

impl Referee {
    pub(super) fn owner(&self, shard: u64) -> Option<MemberId> {
        self.rows.get(&shard)?.owner.map(MemberId)
    }

    /// The planted bug: rewrites a save as if its sender had the current epoch.
    pub(super) fn unfenced(&self, call: &Call) -> Bytes {
        let mut save: SaveRequest = chunked(&call.body);
        for fence in save.fence.iter_mut() {
            fence.epoch = self.rows[&fence.shard].epoch;
        }
        let chunk = Chunk {
            data: save.encode_to_vec().into(),
            last: true,
        }
        .encode_to_vec();
        [&[0][..], &(chunk.len() as u32).to_be_bytes(), &chunk]
            .concat()
            .into()
    }

    pub(super) fn observe(&mut self, call: &Call, answer: &Answer, is_heard: bool) {
        match (call.method(), answer.code()) {
            ("Recover", Code::Ok) => {
                let row = chunked::<Recovered>(&answer.body).shard.unwrap();
                self.recoveries += u64::from(row.generation > 1);
                self.rows.insert(row.id, row);
            }
            ("Swap", Code::Ok) => {
                let row: Shard = message(&answer.body);
                if self
                    .rows
                    .insert(row.id, row.clone())
                    .is_some_and(|old| old.epoch < row.epoch)
                    && !call.is_awaited()
                {
                    mark(Mark::SwapLandsAfterItsTimeout);
                }
            }
            ("Claim", Code::Ok) => {
                let claims = message::<ClaimRequest>(&call.body)
                    .claims
                    .into_iter()
                    .filter_map(|claim| claim.record);
                for (record, _) in claims
                    .zip(message::<ClaimResponse>(&answer.body).won)
                    .filter(|(_, won)| !won)
                {
                    if matches!(Stored::decode(record.data).unwrap().body, Some(Body::Entity(it)) if it.crossing.is_some())
                    {
                        mark(Mark::CrossingLosesItsClaim);
                    }
                }
            }
            ("Save", code) => self.observe_save(call.from, &chunked(&call.body), code, is_heard),
            _ => {}
        }
    }

    fn observe_save(&mut self, writer: MemberId, save: &SaveRequest, code: Code, is_heard: bool) {
        let shard = save.fence.unwrap_or_default().shard;
        let row = self.rows.entry(shard).or_default();
        match (save.depth(), code) {
            (Depth::Checkpoint, Code::OutOfRange) => mark(Mark::CheckpointFindsRedisWiped),
            (Depth::Checkpoint, _) => {}
            (_, Code::FailedPrecondition)
                if self.paused.contains(&writer) && save.generation < row.generation =>
            {
                mark(Mark::PausedOwnerWritesAfterSuccessorHasRead);
            }
            (_, Code::Ok) if (row.owner, row.generation) != (Some(writer.0), save.generation) => {
                self.problems.push(format!(
                    "owner: pod {} has written {}, which is that of {:?}",
                    writer.0,
                    ShardId(shard),
                    row.owner
                ));
            }
            (Depth::Release | Depth::Close, Code::Ok) => {
                (row.owner, row.epoch) = (None, row.epoch + 1)
            }
            (_, Code::Ok)
                if !is_heard && !Records::decode(&save.records[..]).unwrap().calls.is_empty() =>
            {
                mark(Mark::CommitLandsUnheard);
            }
            _ => {}
        }
    }
}
