//! Leaderboards.
//!
//! Counting the scores above a given score would take time linear in the board's size. So each
//! board also keeps a tree of counts, with a level for each byte of a score, and a rank is a sum of
//! at most 255 nodes on each level.
//!
//! A row's `place` is its sort key: the score, then the time it was reached, then the entity.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::{
    Micros,
    external_requests::PAGE_MAX,
    shard::{
        Id,
        external_request::{Board, Ranking, Scoring},
        external_result::{Standing, Standings},
    },
};
use sqlx::Result;

use crate::sql::{Cell, Transaction, clean, id_of, row};

/// Encodes a score as bytes that sort the highest score first.
fn digits(score: i64) -> [u8; 8] {
    (score.cast_unsigned() ^ (u64::MAX >> 1)).to_be_bytes()
}

/// The keys of the eight nodes that count a score: the level, then that many bytes of the score.
fn nodes(score: i64) -> impl Iterator<Item = Vec<u8>> {
    (1..=8).map(move |level| [&[level], &digits(score)[..level.into()]].concat())
}

/// An entity, a board and a season.
type Key = (Id, String, String);

fn key(entity: Id, scoring: &Scoring) -> Key {
    let Board { name, season } = scoring.board.clone().unwrap_or_default();
    (entity, clean(&name), clean(&season))
}

/// The boards that an entity is on.
pub(crate) async fn of(transaction: &mut Transaction, entity: Id) -> Result<Vec<Board>> {
    let rows = transaction
        .fetch(
            "SELECT board, season FROM scores WHERE entity = $1",
            row![entity],
        )
        .await?;
    Ok(rows
        .into_iter()
        .map(|(name, season)| Board { name, season })
        .collect())
}

/// Applies changes of score in order. The transaction must have locked each of their boards.
pub(crate) async fn score(
    transaction: &mut Transaction,
    changes: Vec<(Id, Micros, Scoring)>,
) -> Result<()> {
    let select = "SELECT entity, board, season, score, place, label FROM scores WHERE entity IN (VALUES {rows})";
    let entities = BTreeSet::from_iter(changes.iter().map(|(entity, ..)| *entity));
    let rows = transaction
        .fetch_bulk(select, entities.into_iter().map(|id| row![id]).collect())
        .await?;
    let entry = |(entity, board, season, score, place, label)| {
        ((id_of(entity), board, season), (score, place, label))
    };
    let mut scores: BTreeMap<Key, (i64, Vec<u8>, String)> = rows.into_iter().map(entry).collect();

    // Apply the changes in memory, and total their effect on the tree of counts.
    let mut changed = BTreeSet::new();
    let mut counts = BTreeMap::<_, i64>::new();
    for (entity, at, scoring) in changes {
        let key = key(entity, &scoring);
        let old = scores.remove(&key);
        let before = old.as_ref().map(|old| old.0);
        let after = scoring.after(old.as_ref().map(|old| old.0));
        for (score, step) in [(before, -1), (after, 1)] {
            let nodes = score.into_iter().flat_map(nodes);
            for node in nodes {
                *counts
                    .entry((key.1.clone(), key.2.clone(), node))
                    .or_default() += step;
            }
        }
        if let Some(score) = after {
            let new = || [&digits(score)[..], &at.to_be_bytes(), &entity.to_bytes()].concat();
            let order = match old {
                Some(old) if before == after => old.1,
                _ => new(),
            };
            scores.insert(key.clone(), (score, order, scoring.label));
        }
        changed.insert(key);
    }

    let mut kept = Vec::new();
    let mut removed = Vec::new();
    for key @ (entity, board, season) in &changed {
        match scores.get(key) {
            Some((score, place, label)) => kept.push(row![
                *entity,
                &**board,
                &**season,
                *score,
                &place[..],
                &**label
            ]),
            None => removed.push(row![*entity, &**board, &**season]),
        }
    }
    transaction
        .execute_bulk(
            "DELETE FROM scores WHERE (entity, board, season) IN (VALUES {rows})",
            removed,
        )
        .await?;
    let upsert = "INSERT INTO scores (entity, board, season, score, place, label) VALUES {rows}
                  ON CONFLICT (entity, board, season)
                  DO UPDATE SET score = excluded.score, place = excluded.place, label = excluded.label";
    transaction.execute_bulk(upsert, kept).await?;

    let add = "INSERT INTO score_counts (board, season, node, count) VALUES {rows}
               ON CONFLICT (board, season, node) DO UPDATE SET count = score_counts.count + excluded.count
               RETURNING board, season, node, count";
    let steps = counts.iter().filter(|(_, step)| **step != 0);
    let steps = steps
        .map(|((board, season, node), step)| row![&**board, &**season, &node[..], *step])
        .collect();
    let counts: Vec<(String, String, Vec<u8>, i64)> = transaction.fetch_bulk(add, steps).await?;
    let empty = counts
        .iter()
        .filter(|count| count.3 == 0)
        .map(|(board, season, node, _)| row![&**board, &**season, &node[..]]);
    let delete = "DELETE FROM score_counts WHERE (board, season, node) IN (VALUES {rows})";
    transaction
        .execute_bulk(delete, empty.collect())
        .await
        .map(drop)
}

/// Reads the top of a board, or the entries around an entity. The transaction must be a snapshot.
pub(crate) async fn rank(
    transaction: &mut Transaction,
    Ranking {
        board,
        count,
        around,
    }: Ranking,
) -> Result<Standings> {
    macro_rules! select {
        ($rest:literal) => {
            concat!(
                "SELECT entity, score, label FROM scores WHERE board = $1 AND season = $2 AND ",
                $rest,
                " LIMIT $4"
            )
        };
    }
    let board = board.unwrap_or_default();
    let count = i64::from(count.min(PAGE_MAX));
    let window = |place: &[u8], count: i64| row![&*board.name, &*board.season, place, count];
    let onwards = select!("place >= $3 ORDER BY place");
    let before = select!("place < $3 ORDER BY place DESC");

    let mut rows: Vec<(Vec<u8>, i64, String)> = Vec::new();
    if let Some(entity) = around {
        let select = "SELECT place FROM scores WHERE entity = $1 AND board = $2 AND season = $3";
        let own: Option<(Vec<u8>,)> = transaction
            .fetch_optional(select, row![entity, &*board.name, &*board.season])
            .await?;
        if let Some((place,)) = own {
            rows = transaction.fetch(before, window(&place, count)).await?;
            rows.reverse();
            rows.append(
                &mut transaction
                    .fetch(onwards, window(&place, count + 1))
                    .await?,
            );
        }
    } else {
        rows = transaction.fetch(onwards, window(&[0], count)).await?;
    }

    // Only the page's first score can have ties that rank before the page, so one tally is enough
    // to rank every entry.
    let first = rows.first().map_or(0, |row| row.1);
    let [total, above, equal] = tally(transaction, &board, first).await?;
    let shown = rows.partition_point(|row| row.1 == first);
    let entries = rows.iter().map(|(entity, score, label)| {
        let higher = rows.partition_point(|row| row.1 > *score);
        let rank = 1
            + above
            + if higher == 0 {
                0
            } else {
                equal + (higher - shown) as u64
            };
        Standing {
            rank,
            entity: Some(id_of(entity.clone())),
            score: *score,
            label: label.clone(),
        }
    });
    Ok(Standings {
        total,
        entries: entries.collect(),
    })
}

/// Counts a board's scores: `[all, above score, equal to score]`.
async fn tally(transaction: &mut Transaction, board: &Board, score: i64) -> Result<[u64; 3]> {
    let sum = |from: usize| {
        let select = "SELECT CAST(COALESCE(SUM(count), 0) AS BIGINT) FROM score_counts";
        let to = from + 1;
        format!("({select} WHERE board = $1 AND season = $2 AND node >= ${from} AND node < ${to})")
    };
    let above = Vec::from_iter((0..8).map(|level| sum(7 + 2 * level))).join(" + ");
    let select = sqlx::AssertSqlSafe(format!("SELECT {}, {above}, {}", sum(3), sum(5)));

    // Each sum covers a range of nodes: all of level 1 for the total, the score's own leaf for the
    // ties, and on each level the siblings that sort before the score's node.
    let own = nodes(score).last().unwrap_or_default();
    let earlier_siblings = nodes(score).flat_map(|node| [node[..node.len() - 1].to_vec(), node]);
    let bounds = [vec![1], vec![2], own.clone(), [own, vec![0]].concat()]
        .into_iter()
        .chain(earlier_siblings);

    let mut cells = Vec::from(row![&*board.name, &*board.season]);
    cells.extend(bounds.map(|bound| Cell::from(&bound[..])));
    let sums: (i64, i64, i64) = transaction.fetch_one(select, cells).await?;
    Ok(<[i64; 3]>::from(sums).map(i64::cast_unsigned))
}
