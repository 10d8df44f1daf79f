//! What SQL keeps besides records and calls: indexes, claims, scores, gift codes and events.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use bytes::Bytes;
use cellmesh_proto::{
    Micros, digest,
    external_requests::{PAGE_BYTES_MAX, PAGE_MAX},
    shard::{
        ExternalRequest, ExternalResult, Id, Projection,
        external_request::{AnalyticsEvent, Body, Find, Key, Ranking, Scoring},
        external_result::{self, Cause, Profile, Profiles, Standing, Standings},
    },
};
use prost::Message;

#[derive(Default)]
pub(in crate::testing) struct GameData {
    /// Of base parts.
    pub(super) projections: BTreeMap<Id, Projection>,
    /// By the key's digest.
    pub(super) claims: BTreeMap<[u8; 32], Claim>,
    /// By board, season and entity.
    pub(super) scores: BTreeMap<(String, String, Id), Score>,
    pub(super) gifts: Vec<Gifts>,
    events: Vec<(ExternalRequest, AnalyticsEvent)>,
}

pub(super) struct Claim {
    /// Absent once the owner of a claim that is for ever has been destroyed.
    pub(super) owner: Option<Id>,
    pub(super) is_for_ever: bool,
}

pub(super) struct Score {
    pub(super) points: i64,
    pub(super) reached_at: Micros,
    pub(super) label: String,
}

/// Gift codes that share a reward.
#[allow(missing_docs)]
pub struct GiftBatch {
    /// In their [plain](cellmesh_proto::external_requests::plain_code) form.
    pub codes: BTreeSet<String>,
    pub reward: Bytes,
    pub expires_at: Option<Micros>,
    pub per_code: usize,
    pub per_player: usize,
}

pub(super) struct Gifts {
    pub(super) batch: GiftBatch,
    /// Each code that was redeemed, with the player.
    pub(super) uses: Vec<(String, Id)>,
}

/// Reading.
impl GameData {
    pub(super) fn read(&self, request: ExternalRequest) -> ExternalResult {
        match request.body {
            Some(Body::Find(find)) => self.find(find),
            Some(Body::Lookup(lookup)) => {
                let wanted = lookup.entities.iter().take(PAGE_MAX as usize);
                let profiles = wanted.filter_map(|id| self.profile(*id)).collect();
                external_result::Body::Profiles(Profiles {
                    profiles,
                    next: None,
                })
                .into()
            }
            Some(Body::Ranking(ranking)) => {
                external_result::Body::Standings(self.rank(ranking)).into()
            }
            _ => ExternalResult::default(),
        }
    }

    pub(in crate::testing) fn events(&self) -> &[(ExternalRequest, AnalyticsEvent)] {
        &self.events
    }

    pub(in crate::testing) fn owned_by(&self, account: Id) -> Vec<Id> {
        let owned = self
            .projections
            .iter()
            .filter(|(_, projection)| projection.account == Some(account));
        owned.map(|(id, _)| *id).collect()
    }

    fn profile(&self, id: Id) -> Option<Profile> {
        let projection = self.projections.get(&id)?;
        Some(Profile {
            entity: Some(id),
            online: projection.online,
            public: projection.public.clone(),
        })
    }

    fn find(&self, mut find: Find) -> ExternalResult {
        let index = find.index;
        let is_secret = find.is_secret;
        if is_secret && let Some(cursor) = find.after {
            let Some(last) = open_cursor(index, &cursor) else {
                return ExternalResult::denial(Cause::BadCursor, "");
            };
            find.after = Some(last);
        }
        let find = find.past_cursor();

        let mut found = Vec::new();
        for (id, projection) in &self.projections {
            for entry in &projection.keys {
                if entry.index == index && find.from <= entry.key && entry.key < find.to {
                    found.push((&entry.key, *id));
                }
            }
        }
        found.sort_unstable();
        if find.descending {
            found.reverse();
        }

        let limit = find.limit.clamp(1, PAGE_MAX) as usize;
        let mut page = Profiles::default();
        let mut bytes = 0;
        for profile in found.iter().filter_map(|(_, id)| self.profile(*id)) {
            if page.profiles.len() >= limit || bytes >= PAGE_BYTES_MAX {
                let (last, _) = found[page.profiles.len() - 1];
                page.next = Some(if is_secret {
                    seal_cursor(index, last)
                } else {
                    last.clone()
                });
                break;
            }
            bytes += profile.public.len();
            page.profiles.push(profile);
        }
        external_result::Body::Page(page).into()
    }

    fn rank(
        &self,
        Ranking {
            board,
            count,
            around,
        }: Ranking,
    ) -> Standings {
        let board = board.unwrap_or_default();
        let mut all = Vec::new();
        for ((name, season, id), score) in &self.scores {
            if *name == as_stored(&board.name) && *season == as_stored(&board.season) {
                all.push((*id, score));
            }
        }
        all.sort_by_key(|(id, score)| (Reverse(score.points), score.reached_at, *id));

        let count = count.min(PAGE_MAX) as usize;
        let window = match around {
            None => 0..count,
            Some(own) => match all.iter().position(|(id, _)| *id == own) {
                Some(place) => place.saturating_sub(count)..place + count + 1,
                None => 0..0,
            },
        };
        let mut entries = Vec::new();
        for (id, score) in all.iter().take(window.end).skip(window.start) {
            let higher = all.partition_point(|(_, other)| other.points > score.points);
            entries.push(Standing {
                rank: higher as u64 + 1,
                entity: Some(*id),
                score: score.points,
                label: score.label.clone(),
            });
        }
        Standings {
            total: all.len() as u64,
            entries,
        }
    }
}

/// Writing.
impl GameData {
    pub(super) fn set_projection(&mut self, id: Id, encoded: Bytes) {
        let mut projection = Projection::decode(encoded).unwrap_or_default();
        if projection.kind.is_empty() {
            return;
        }
        if !projection.replaces_keys {
            projection.keys = self.projections.remove(&id).unwrap_or_default().keys;
        }
        self.projections.insert(id, projection);
    }

    pub(super) fn remove_projection(&mut self, id: Id) {
        self.projections.remove(&id);
    }

    pub(super) fn add_gifts(&mut self, batch: GiftBatch) {
        self.gifts.push(Gifts {
            batch,
            uses: Vec::new(),
        });
    }

    pub(in crate::testing) fn erase_events(&mut self, account: Id) {
        self.events.retain(|(by, _)| by.account != Some(account));
    }

    /// Carries out a request that is part of a save. Only a claim and a gift code have a result.
    pub(super) fn write(&mut self, request: ExternalRequest) -> Option<ExternalResult> {
        let entity = request.entity.unwrap_or_default();
        match request.body.clone()? {
            Body::Claim(key) => return Some(self.claim(entity, key)),
            Body::Redeem(code) => {
                return Some(self.redeem(request.account.unwrap_or(entity), code, request.at));
            }
            Body::Release(key) => {
                let key = key.digest();
                if self
                    .claims
                    .get(&key)
                    .is_some_and(|claim| claim.owner == Some(entity) && !claim.is_for_ever)
                {
                    self.claims.remove(&key);
                }
            }
            Body::Score(scoring) => self.score(entity, &scoring, request.at),
            Body::Record(event) => self.events.push((request, event)),
            Body::Journal(journal) => {
                for request in journal.external_requests {
                    self.write(request);
                }
            }
            Body::Forget(_) => self.forget(entity),
            Body::Visit(_) | Body::Find(_) | Body::Lookup(_) | Body::Ranking(_) | Body::Http(_) => {
            }
        }
        None
    }

    fn claim(&mut self, entity: Id, key: Key) -> ExternalResult {
        let is_for_ever = key.for_ever;
        let key = key.digest();
        match self.claims.get(&key) {
            Some(claim) if claim.owner == Some(entity) => {
                ExternalResult::denial(Cause::AlreadyOwn, "")
            }
            Some(_) => ExternalResult::denial(Cause::Taken, ""),
            None => {
                self.claims.insert(
                    key,
                    Claim {
                        owner: Some(entity),
                        is_for_ever,
                    },
                );
                ExternalResult::granted()
            }
        }
    }

    fn redeem(&mut self, player: Id, code: String, now: Micros) -> ExternalResult {
        let Some(Gifts { batch, uses }) = self
            .gifts
            .iter_mut()
            .find(|gifts| gifts.batch.codes.contains(&code))
        else {
            return ExternalResult::denial(Cause::NoSuchCode, "");
        };
        let by_player = uses.iter().filter(|(_, by)| *by == player).count();
        let of_code = uses.iter().filter(|(used, _)| *used == code).count();
        let this_use = (code, player);

        if batch.expires_at.is_some_and(|at| at <= now) {
            return ExternalResult::denial(Cause::CodeExpired, "");
        }
        if by_player >= batch.per_player || uses.contains(&this_use) {
            return ExternalResult::denial(Cause::AlreadyRedeemed, "");
        }
        if of_code >= batch.per_code {
            return ExternalResult::denial(Cause::CodeUsedUp, "");
        }
        uses.push(this_use);
        external_result::Body::Value(batch.reward.clone()).into()
    }

    fn score(&mut self, entity: Id, scoring: &Scoring, now: Micros) {
        let board = scoring.board.clone().unwrap_or_default();
        let key = (as_stored(&board.name), as_stored(&board.season), entity);
        let old = self.scores.remove(&key);
        let Some(points) = scoring.after(old.as_ref().map(|old| old.points)) else {
            return;
        };
        let reached_at = match old {
            Some(old) if old.points == points => old.reached_at,
            _ => now,
        };
        self.scores.insert(
            key,
            Score {
                points,
                reached_at,
                label: as_stored(&scoring.label),
            },
        );
    }

    fn forget(&mut self, entity: Id) {
        self.scores.retain(|(.., scorer), _| *scorer != entity);
        self.claims
            .retain(|_, claim| claim.owner != Some(entity) || claim.is_for_ever);
        for claim in self.claims.values_mut() {
            claim.owner.take_if(|owner| *owner == entity);
        }
    }
}

/// SQL's text cannot hold a NUL.
fn as_stored(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The service encrypts the cursor of a private index. A check value refuses the same cursors.
fn seal_cursor(index: i64, last: &[u8]) -> Bytes {
    let check: [u8; 8] = digest(&[&index.to_be_bytes(), last]);
    [&check, last].concat().into()
}

fn open_cursor(index: i64, cursor: &Bytes) -> Option<Bytes> {
    let (_, last) = cursor.split_first_chunk::<8>()?;
    (seal_cursor(index, last) == cursor).then(|| cursor.slice_ref(last))
}
