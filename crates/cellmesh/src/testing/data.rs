//! What SQL keeps besides records, in memory: indexes, claims, scores, gift codes and events.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    shard::{
        ExternalRequest, ExternalResult, Id, Projection,
        external_request::{self, AnalyticsEvent, Body},
        external_result::{self, Cause, Profile, Profiles, Standing, Standings},
    },
};

#[derive(Default)]
pub(super) struct Tables {
    /// Of base parts.
    pub(super) projections: BTreeMap<Id, Projection>,
    /// Each with its owner, and whether it is for ever.
    claims: BTreeMap<(String, String), (Id, bool)>,
    /// By board, season and entity: the score, when it was reached, and the label.
    scores: BTreeMap<(String, String, Id), (i64, Micros, String)>,
    pub(super) gifts: Vec<Batch>,
    pub(super) events: Vec<(ExternalRequest, AnalyticsEvent)>,
}

pub(super) struct Batch {
    pub(super) codes: BTreeSet<String>,
    pub(super) reward: Bytes,
    pub(super) expires_at: Option<Micros>,
    pub(super) per_code: usize,
    pub(super) per_player: usize,
    pub(super) uses: Vec<(String, Id)>,
}

impl Tables {
    /// Says what has come of it, if it is one that is answered.
    pub(super) fn run(&mut self, external_request: ExternalRequest) -> Option<ExternalResult> {
        let entity = external_request.entity.unwrap_or_default();
        match external_request.body.clone()? {
            Body::Find(find) => return Some(self.find(&find.past_cursor())),
            Body::Lookup(lookup) => {
                let profiles = lookup
                    .entities
                    .iter()
                    .filter_map(|id| self.profile(*id))
                    .collect();
                return Some(
                    external_result::Body::Profiles(Profiles {
                        profiles,
                        next: None,
                    })
                    .into(),
                );
            }
            Body::Ranking(ranking) => return Some(self.rank(ranking)),
            Body::Claim(key) => return Some(self.claim(entity, key)),
            Body::Redeem(code) => {
                return Some(self.redeem(
                    external_request.account.unwrap_or(entity),
                    code,
                    external_request.at,
                ));
            }
            Body::Release(key) => {
                self.claims.retain(|(space, held), by| {
                    (space, held, *by) != (&key.space, &key.key, (entity, false))
                });
            }
            Body::Score(scoring) => {
                let external_request::Board { name, season } = scoring.board.clone()?;
                let key = (name, season, entity);
                let old = self.scores.remove(&key);
                let score = scoring.after(old.as_ref().map(|old| old.0))?;
                let at = old
                    .filter(|old| old.0 == score)
                    .map_or(external_request.at, |old| old.1);
                self.scores.insert(key, (score, at, scoring.label));
            }
            Body::Visit(_) => {}
            Body::Record(event) => self.events.push((external_request, event)),
            Body::Journal(journal) => {
                for external_request in journal.external_requests {
                    drop(self.run(external_request));
                }
            }
            Body::Forget(_) => {
                self.claims.retain(|_, by| *by != (entity, false));
                for by in self.claims.values_mut().filter(|by| by.0 == entity) {
                    by.0 = Id::default();
                }
                self.scores.retain(|(.., scorer), _| *scorer != entity);
            }
            Body::Http(_) => unreachable!("the world's endpoints take that"),
        }
        None
    }

    fn profile(&self, id: Id) -> Option<Profile> {
        self.projections.get(&id).map(|projection| Profile {
            entity: Some(id),
            online: projection.online,
            public: projection.public.clone(),
        })
    }

    fn find(&self, find: &external_request::Find) -> ExternalResult {
        let keys = self
            .projections
            .iter()
            .flat_map(|(id, it)| it.keys.iter().map(move |key| (key, *id)));
        let keys = keys
            .filter(|(it, _)| it.index == find.index && (&find.from..&find.to).contains(&&it.key));
        let mut found = Vec::from_iter(keys.map(|(it, id)| (it.key.clone(), id)));
        found.sort_by(|a, b| if find.descending { b.cmp(a) } else { a.cmp(b) });
        let limit = find.limit as usize;
        let next = found.get(limit).map(|_| found[limit - 1].0.clone());
        let profiles = found
            .iter()
            .take(limit)
            .filter_map(|(_, id)| self.profile(*id))
            .collect();
        external_result::Body::Page(Profiles { profiles, next }).into()
    }

    fn rank(
        &self,
        external_request::Ranking {
            board,
            count,
            around,
        }: external_request::Ranking,
    ) -> ExternalResult {
        let board = board.unwrap_or_default();
        let count = count as usize;
        let on_board = self
            .scores
            .iter()
            .filter(|((name, season, _), _)| (name, season) == (&board.name, &board.season));
        let mut all = Vec::from_iter(
            on_board.map(|((.., id), (score, at, label))| (*score, *at, *id, label)),
        );
        all.sort_by_key(|(score, at, id, _)| (std::cmp::Reverse(*score), *at, *id));
        let window = match around.map(|own| all.iter().position(|(.., id, _)| *id == own)) {
            None => 0..count,
            Some(place) => {
                place.map_or(0..0, |place| place.saturating_sub(count)..place + count + 1)
            }
        };
        let entries =
            all.iter()
                .take(window.end)
                .skip(window.start)
                .map(|&(score, _, id, label)| Standing {
                    rank: all.partition_point(|other| other.0 > score) as u64 + 1,
                    entity: Some(id),
                    score,
                    label: label.clone(),
                });
        external_result::Body::Standings(Standings {
            total: all.len() as u64,
            entries: entries.collect(),
        })
        .into()
    }

    fn claim(
        &mut self,
        entity: Id,
        external_request::Key {
            space,
            key,
            for_ever,
        }: external_request::Key,
    ) -> ExternalResult {
        if let Some((owner, _)) = self.claims.get(&(space.clone(), key.clone())) {
            return ExternalResult::denial(
                if *owner == entity {
                    Cause::AlreadyOwn
                } else {
                    Cause::Taken
                },
                "",
            );
        }
        self.claims.insert((space, key), (entity, for_ever));
        ExternalResult::granted()
    }

    fn redeem(&mut self, player: Id, code: String, now: Micros) -> ExternalResult {
        let Some(batch) = self
            .gifts
            .iter_mut()
            .find(|batch| batch.codes.contains(&code))
        else {
            return ExternalResult::denial(Cause::NoSuchCode, "");
        };
        let own = || batch.uses.iter().filter(|(_, by)| *by == player);
        let cause = if batch.expires_at.is_some_and(|at| at <= now) {
            Cause::CodeExpired
        } else if own().count() >= batch.per_player || own().any(|(used, _)| *used == code) {
            Cause::AlreadyRedeemed
        } else if batch.uses.iter().filter(|(used, _)| *used == code).count() >= batch.per_code {
            Cause::CodeUsedUp
        } else {
            batch.uses.push((code, player));
            return external_result::Body::Value(batch.reward.clone()).into();
        };
        ExternalResult::denial(cause, "")
    }
}
