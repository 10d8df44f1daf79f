//! The players' own ledger, and its comparison with the rows in SQL. No service takes part.
//!
//! The audit checks that:
//! - each trade has paid both sides once or neither side, and an acknowledged trade has paid both;
//! - each merchant has the gold that its trades imply, and the total has not changed;
//! - no mule and no coin was lost or copied, and no mayfly died twice;
//! - each hut has its two tiles to itself, and no cell has disagreed on which tiles are built on;
//! - no numbered call ran out of order.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use cellmesh_client::{EntityId, Value};
use cellmesh_proto::shard::{EntityState, Residence, Stored, response::Outcome, stored::Body};
use cellmesh_replica::decode;
use prost::Message;
use sqlx::{AnyConnection, Connection};
use tokio::time::Instant;

use super::{
    caravan::{COINS_EACH, MULES},
    game::GOLD_AT_START,
};

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) merchants: BTreeMap<u64, EntityId>,
    /// Every offer that was made, by its number.
    pub(super) deals: Vec<Deal>,
    pub(crate) resumes: u64,
    /// By merchant: when each of its plain commits was sent, and when it was acknowledged.
    pub(crate) commits: BTreeMap<u64, Vec<(Instant, Instant)>>,
    /// The reason for each lost session.
    pub(crate) sessions_lost: Vec<String>,
    pub(crate) calls_answered: u64,
    pub(crate) calls_lost: u64,
    pub(crate) calls_repeated: u64,
    pub(crate) disorders: Vec<String>,
    /// For each rollback of a part: when it was noticed, and the span of time over which the
    /// forgotten calls had been sent.
    pub(crate) rollbacks: Vec<(Instant, Duration)>,
}

impl Ledger {
    /// The time by which every merchant had an acknowledgement for a commit sent after `moment`.
    /// `None` if some merchant has none yet.
    pub(crate) fn all_committed_after(&self, moment: Instant) -> Option<Instant> {
        let first_of = |merchant| {
            self.commits
                .get(merchant)?
                .iter()
                .find(|(sent_at, _)| *sent_at >= moment)
                .map(|(_, at)| *at)
        };
        self.merchants.keys().try_fold(moment, |latest, merchant| {
            Some(latest.max(first_of(merchant)?))
        })
    }

    /// The longest wait for an acknowledgement among the commits sent after `moment`.
    pub(crate) fn slowest_commit_after(&self, moment: Instant) -> Duration {
        let commits = self
            .commits
            .values()
            .flatten()
            .filter(|(sent_at, _)| *sent_at >= moment);
        commits
            .map(|(sent_at, answered_at)| *answered_at - *sent_at)
            .max()
            .unwrap_or_default()
    }
}

pub(super) struct Deal {
    pub(super) seller: u64,
    pub(super) buyer: u64,
    pub(super) gold: u64,
    pub(super) price: u64,
    pub(super) is_acknowledged: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Audit {
    pub(crate) trades_acknowledged: u64,
    pub(crate) trades_lost: u64,
    pub(crate) gold_expected: u64,
    pub(crate) gold_found: u64,
    /// The part of `gold_found` that is in durable calls.
    pub(crate) gold_under_way: u64,
    /// The number of cells that have been added to a space.
    pub(crate) splits: u64,
    /// The number of added cells that have closed.
    pub(crate) merges: u64,
    /// The number of times that mules have changed cells.
    pub(crate) handoffs: u64,
    pub(crate) huts_raised: u64,
    pub(crate) problems: Vec<String>,
}

/// What SQL holds of one merchant.
#[derive(Default)]
struct Books {
    gold: u64,
    /// How often each trade has paid out.
    trades: BTreeMap<u64, u64>,
}

/// What SQL holds of the road's huts.
#[derive(Default)]
struct Huts {
    tiles: BTreeSet<[i32; 3]>,
    raised: u64,
    faults: u64,
}

impl Huts {
    fn add(&mut self, state: &EntityState) {
        let components = decode(&state.components).unwrap();
        let number =
            |component: &str, field: &str| components[component][field].as_u64().unwrap_or(0);
        self.raised += number("Register", "raised");
        self.faults += number("Register", "faults") + number("Inspection", "faults");

        let (tiles, _) = state.footprint.as_chunks();
        let own = tiles
            .iter()
            .filter(|tile| self.tiles.insert(**tile))
            .count();
        self.faults += u64::from(own != if state.kind == "Hut" { 2 } else { 0 });
    }
}

pub(crate) async fn connect(url: &str) -> AnyConnection {
    sqlx::any::install_default_drivers();
    AnyConnection::connect(url).await.unwrap()
}

/// The number of durable calls in SQL, not counting tolls and obituaries, which never stop coming.
pub(crate) async fn calls_under_way(sql: &mut AnyConnection) -> usize {
    let calls: Vec<Vec<u8>> = sqlx::query_scalar("SELECT data FROM calls")
        .fetch_all(sql)
        .await
        .unwrap();
    calls
        .iter()
        .filter(|data| !is_call(data, "Toll") && !is_call(data, "Obituary"))
        .count()
}

fn is_call(data: &[u8], name: &str) -> bool {
    matches!(Stored::decode(data).unwrap().body, Some(Body::Call(call)) if call.call.as_ref().unwrap().name == name)
}

/// The merchant and the gold of an unpaid `Credit` in `calls`. These may remain at the audit,
/// because pockets go on sending coins home after their players have left.
fn credit_under_way(data: &[u8]) -> Option<(EntityId, u64)> {
    let Body::Call(row) = Stored::decode(data).unwrap().body? else {
        return None;
    };
    let is_paid = matches!(
        row.response.and_then(|response| response.outcome),
        Some(Outcome::Value(_))
    );
    let call = row.call.filter(|call| call.name == "Credit" && !is_paid)?;
    Some((
        EntityId(row.from?.id().to_bytes()),
        decode(&call.args).unwrap()["gold"].as_u64()?,
    ))
}

pub(crate) async fn audit(sql: &mut AnyConnection, ledger: &Ledger) -> Audit {
    // One statement, so that it sees one consistent moment. A record in a cell that has closed
    // counts as lost.
    let select = sqlx::query_as::<_, (Vec<u8>, i64, Vec<u8>)>(
        "SELECT entity, hop, data FROM records JOIN shards ON shards.id = holder WHERE residence <> $1 AND closed_at IS NULL \
         UNION ALL SELECT id, holder, data FROM calls",
    );

    let mut books = BTreeMap::<EntityId, Books>::new();
    let mut mules = 0;
    let mut coins = 0;
    let mut handoffs = 0;
    let mut gold_under_way = 0;
    let mut revenants = 0;
    let mut huts = Huts::default();
    for (entity, hop, data) in select
        .bind(Residence::Gone as i64)
        .fetch_all(&mut *sql)
        .await
        .unwrap()
    {
        coins += u64::from(is_call(&data, "Toll"));
        if let Some((merchant, gold)) = credit_under_way(&data) {
            books.entry(merchant).or_default().gold += gold;
            gold_under_way += gold;
        }
        let Some(state) = state(&data).filter(|state| !state.components.is_empty()) else {
            continue;
        };
        coins += decode(&state.components).unwrap()["Pack"]["coins"]
            .as_u64()
            .unwrap_or(0);
        revenants += decode(&state.components).unwrap()["Graves"]["revenants"]
            .as_u64()
            .unwrap_or(0);
        huts.add(&state);
        if state.kind == "Mule" {
            mules += 1;
            handoffs += hop.cast_unsigned();
        }
        let books = books
            .entry(EntityId(entity.try_into().unwrap()))
            .or_default();
        let components = decode(&state.components).unwrap();
        books.gold += ["Purse", "Pocket"]
            .iter()
            .filter_map(|name| components[*name]["gold"].as_u64())
            .sum::<u64>();
        let number = |value: &Value| value.as_u64().unwrap();
        let trades = components["Purse"]["trades"].as_map().into_iter().flatten();
        books
            .trades
            .extend(trades.map(|(trade, times)| (number(trade), number(times))));
    }

    let cells = sqlx::query_as::<_, (i64, i64)>(
        "SELECT count(*), count(closed_at) FROM shards WHERE name LIKE '%+%'",
    );
    let (splits, merges) = cells.fetch_one(sql).await.unwrap();
    let mut audit = Audit {
        splits: splits as u64,
        merges: merges as u64,
        handoffs,
        gold_under_way,
        huts_raised: huts.raised,
        ..compare(ledger, &books)
    };

    if huts.faults > 0 {
        let faults = huts.faults;
        audit.problems.push(format!(
            "huts: footprints and huts have disagreed {faults} times"
        ));
    }
    if revenants > 0 {
        audit.problems.push(format!(
            "mules: {revenants} mayflies have come back from the dead"
        ));
    }
    if (mules, coins) != (MULES, MULES * COINS_EACH) {
        audit.problems.push(format!(
            "mules: there are {mules} of {MULES}, and {coins} coins of {}",
            MULES * COINS_EACH
        ));
    }
    audit
}

/// The entity in a record. A cell part that is being handed off is nested inside a departure.
fn state(data: &[u8]) -> Option<EntityState> {
    match Stored::decode(data).unwrap().body? {
        Body::Entity(state) => Some(state),
        Body::Departure(departure) => state(&departure.data),
        _ => None,
    }
}

fn compare(ledger: &Ledger, books: &BTreeMap<EntityId, Books>) -> Audit {
    let gold_expected = GOLD_AT_START * ledger.merchants.len() as u64;
    let gold_found = books.values().map(|book| book.gold).sum();
    let mut audit = Audit {
        gold_expected,
        gold_found,
        ..Audit::default()
    };
    let books_of = |merchant: u64| books.get(&ledger.merchants[&merchant]);
    let mut worth = BTreeMap::from_iter(
        ledger
            .merchants
            .keys()
            .map(|merchant| (*merchant, GOLD_AT_START.cast_signed())),
    );

    for (number, deal) in (0..).zip(&ledger.deals) {
        let payouts = [deal.seller, deal.buyer].map(|it| {
            books_of(it)
                .and_then(|it| it.trades.get(&number))
                .copied()
                .unwrap_or(0)
        });
        audit.trades_acknowledged += u64::from(deal.is_acknowledged);
        audit.trades_lost += u64::from(deal.is_acknowledged && payouts.contains(&0));
        if payouts == [1, 1] {
            let gain = deal.price.cast_signed() - deal.gold.cast_signed();
            worth.entry(deal.seller).and_modify(|worth| *worth += gain);
            worth.entry(deal.buyer).and_modify(|worth| *worth -= gain);
        } else if payouts != [0, 0] || deal.is_acknowledged {
            audit.problems.push(format!(
                "gold: trade {number} has paid its two sides {payouts:?} times"
            ));
        }
    }

    for (merchant, expected) in worth {
        let found = books_of(merchant).map_or(0, |books| books.gold);
        if found.cast_signed() != expected {
            audit.problems.push(format!(
                "gold: merchant {merchant} has {found}, and by the ledger {expected}"
            ));
        }
    }

    if gold_found != gold_expected {
        audit.problems.push(format!(
            "gold: there is {gold_found}, and there was {gold_expected}"
        ));
    }
    audit.problems.extend(
        ledger
            .disorders
            .iter()
            .map(|disorder| format!("order: {disorder}")),
    );
    audit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_a_trade_that_was_lost_halved_or_doubled_and_gold_that_went_astray() {
        let merchants = BTreeMap::from([0, 1].map(|number| (number, EntityId([number as u8; 16]))));
        let deal = Deal {
            seller: 0,
            buyer: 1,
            gold: 10,
            price: 3,
            is_acknowledged: true,
        };
        let ledger = Ledger {
            merchants,
            deals: vec![deal],
            ..Ledger::default()
        };
        let check = |sides: [(u64, u64); 2]| {
            let books = sides.map(|(gold, times)| Books {
                gold,
                trades: BTreeMap::from([(0, times)]),
            });
            let audit = compare(
                &ledger,
                &ledger.merchants.values().copied().zip(books).collect(),
            );
            (audit.trades_lost, audit.problems.len())
        };
        let cases = [
            [(993, 1), (1007, 1)],
            [(1000, 0); 2],
            [(993, 1), (997, 0)],
            [(996, 2), (1007, 1)],
            [(994, 1), (1006, 1)],
        ];
        assert_eq!(cases.map(check), [(0, 0), (1, 1), (1, 4), (0, 4), (0, 2)]);
    }
}
