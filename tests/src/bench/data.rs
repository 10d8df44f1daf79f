//! Measures how the time of a paged query, of a rank and of a search for a player grows with the data. Two databases in one
//! PostgreSQL, one ten times the size of the other, are queried in turn.
//!
//! The databases are filled by saves and queried by external requests, through the persistence
//! service's own code. Every answer is checked.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use cellmesh_persistence::Config;
use cellmesh_proto::{
    ShardId, digest,
    operations::{
        FindAccountsRequest,
        admin_store_client::AdminStoreClient,
        admin_store_server::{AdminStore, AdminStoreServer},
    },
    persistence::{
        Chunk, Depth, Fence, RecoverRequest, SaveRequest,
        persistence_client::PersistenceClient,
        persistence_server::{Persistence, PersistenceServer},
    },
    player_names,
    shard::{
        CallChange, DurableCall, ExternalRequest, Id, Part, Projection, Record, Records, Residence,
        Scanned,
        external_request::{Board, Body, Find, Journal, Ranking, Scoring, scoring::Change},
        external_result,
        projection::IndexKey,
    },
};
use cellmesh_replica::{encode, named};
use cellmesh_tests::{Postgres, free_port};
use prost::Message;
use serde_json::{Value, json};

const SORTS: u64 = 50;
const PAGE: u32 = 20;
const SAVED_AT_ONCE: usize = 2000;
const SHARDS: u64 = 2;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 1_000_000)]
    entities: u64,
    /// Of each sort, at each size
    #[arg(long, default_value_t = 2000)]
    queries: usize,
}

fn id(number: u64) -> Id {
    Id::hashed(digest(&[&number.to_be_bytes()]))
}

/// An entity's score, which is also its price. Scores are spread evenly below ten million, and some
/// are equal.
fn score(number: u64) -> i64 {
    (id(number).low % 10_000_000).cast_signed()
}

/// Two words, of which the second is the same for a fiftieth of all players.
fn name(number: u64) -> String {
    format!("N{:x} House{}", id(number).low, number % SORTS)
}

fn key(sort: u64, price: i64) -> Vec<u8> {
    [sort.to_be_bytes(), price.to_be_bytes()].concat()
}

fn board() -> Option<Board> {
    Some(Board {
        name: "wealth".to_owned(),
        season: String::new(),
    })
}

fn record(number: u64) -> Record {
    let lot = named([
        ("sort", (number % SORTS).into()),
        ("price", score(number).into()),
        ("seller", format!("Hero {number}").into()),
    ]);
    let fields = bytes::Bytes::from(encode(&named([("Lot", lot)])));
    let mut keys = vec![IndexKey {
        index: 1,
        key: [
            key(number % SORTS, score(number)),
            id(number).to_bytes().into(),
        ]
        .concat()
        .into(),
    }];
    for key in player_names::keys(&name(number), id(number)) {
        keys.push(IndexKey {
            index: player_names::INDEX,
            key: key.into(),
        });
    }
    let projection = Projection {
        kind: "Auction".to_owned(),
        fields: fields.clone(),
        public: fields.clone(),
        keys,
        replaces_keys: true,
        ..Default::default()
    };
    let address = Some(id(number).part(Part::Base));
    let residence = Residence::Idle.into();
    Record {
        address,
        hop: 0,
        residence,
        data: fields,
        projection: projection.encode_to_vec().into(),
    }
}

fn scores(numbers: &[u64], version: u64) -> CallChange {
    let external_requests = numbers.iter().map(|&number| {
        let scoring = Scoring {
            board: board(),
            label: format!("Hero {number}"),
            change: Some(Change::Set(score(number))),
        };
        ExternalRequest {
            entity: Some(id(number)),
            body: Some(Body::Score(scoring)),
            ..ExternalRequest::default()
        }
    });
    let external_request = ExternalRequest {
        body: Some(Body::Journal(Journal {
            external_requests: external_requests.collect(),
        })),
        ..ExternalRequest::default()
    };
    let data = DurableCall {
        external_request: external_request.encode_to_vec().into(),
        ..DurableCall::default()
    }
    .into_row();
    CallChange {
        version,
        holder: Some(ShardId::OUTSIDE.0),
        data,
        ..CallChange::default()
    }
}

struct World<P, A> {
    admin: AdminStoreClient<AdminStoreServer<A>>,
    client: PersistenceClient<PersistenceServer<P>>,
    /// Every score, the highest first.
    scores: Vec<i64>,
    /// The microseconds of each query, of each rank, and of each search.
    times: [Vec<f64>; 3],
}

async fn fill(
    postgres: &Postgres,
    entities: u64,
) -> Result<World<impl Persistence + use<>, impl AdminStore + use<>>> {
    postgres.query(&format!("CREATE DATABASE of_{entities}"));
    let database_url = format!("{}of_{entities}", postgres.url.trim_end_matches("postgres"));
    let config = Config {
        database_url,
        redis: None,
        base_shards: SHARDS as u32,
        accepted_migration: 0,
        cache_bytes: 0,
        preload: false,
        outside: Default::default(),
    };
    let persistence = cellmesh_persistence::Standalone::open(config).await?;
    let client = PersistenceClient::new(persistence.service());

    let fill_shard = async |shard: u64| {
        let mut client = client.clone();
        client
            .recover(RecoverRequest {
                from: Some(Fence { shard, epoch: 0 }),
                ..Default::default()
            })
            .await?;
        for (numbers, version) in Vec::from_iter((shard..entities).step_by(SHARDS as usize))
            .chunks(SAVED_AT_ONCE)
            .zip(1..)
        {
            let records = Records {
                settled_version: 0,
                complete_projections: None,
                rows: None,
                version,
                records: numbers.iter().copied().map(record).collect(),
                calls: vec![scores(numbers, version)],
            };
            let fence = Some(Fence { shard, epoch: 1 });
            let records = records.encode_to_vec().into();
            let save = SaveRequest {
                fence,
                generation: 1,
                depth: Depth::Store.into(),
                records,
                ..Default::default()
            };
            client
                .save(futures_util::stream::iter([Chunk {
                    data: save.encode_to_vec().into(),
                    last: true,
                }]))
                .await?;
        }
        anyhow::Ok(())
    };
    futures_util::future::try_join_all((0..SHARDS).map(fill_shard)).await?;

    let mut scores = Vec::from_iter((0..entities).map(score));
    scores.sort_unstable_by(|a, b| b.cmp(a));
    Ok(World {
        admin: AdminStoreClient::new(persistence.admin_service()),
        client,
        scores,
        times: Default::default(),
    })
}

impl<P: Persistence, A: AdminStore> World<P, A> {
    async fn time(&mut self, sort: usize, body: Body) -> Result<Option<external_result::Body>> {
        let started = Instant::now();
        let external_result = self
            .client
            .ask(ExternalRequest {
                body: Some(body),
                ..ExternalRequest::default()
            })
            .await?
            .into_inner();
        self.times[sort].push(started.elapsed().as_secs_f64() * 1e6);
        Ok(external_result.body)
    }

    async fn ask(&mut self, random: &mut fastrand::Rng) -> Result<()> {
        let sort = random.u64(..SORTS);
        let number = random.u64(..self.scores.len() as u64);
        let from = key(sort, random.i64(0..5_000_000)).into();
        let to = key(sort + 1, 0).into();
        let page = self
            .time(
                0,
                Body::Find(Find {
                    index: 1,
                    from,
                    to,
                    limit: PAGE,
                    ..Find::default()
                }),
            )
            .await?;
        ensure!(
            matches!(page, Some(external_result::Body::Page(page)) if page.profiles.len() == PAGE as usize),
            "a page is not full"
        );

        let ranking = Body::Ranking(Ranking {
            board: board(),
            count: 3,
            around: Some(id(number)),
        });
        let Some(external_result::Body::Standings(standings)) = self.time(1, ranking).await? else {
            bail!("there are no standings")
        };
        let is_right = |it: &external_result::Standing| {
            it.rank as usize == 1 + self.scores.partition_point(|other| *other > it.score)
        };
        let has_own = standings
            .entries
            .iter()
            .any(|entry| entry.entity == Some(id(number)));
        ensure!(
            has_own
                && standings.entries.iter().all(is_right)
                && standings.total as usize == self.scores.len(),
            "{standings:?}"
        );
        Ok(())
    }

    /// Searches in turn for a whole name, and for the start of a word that many have.
    async fn search(&mut self, random: &mut fastrand::Rng) -> Result<()> {
        let number = random.u64(..self.scores.len() as u64);
        let searches = [
            (name(number).to_uppercase(), 1),
            (format!("house{}", number % SORTS), PAGE),
        ];
        let started = Instant::now();
        for (search, expected) in searches {
            let request = FindAccountsRequest {
                search,
                limit: PAGE,
            };
            let accounts: Scanned = self.admin.find_accounts(request).await?.into_inner();
            let names = self.admin.list_names(accounts).await?.into_inner().names;
            ensure!(names.len() == expected as usize, "{names:?}");
        }
        self.times[2].push(started.elapsed().as_secs_f64() * 1e6 / 2.0);
        Ok(())
    }

    fn median(&mut self, sort: usize) -> f64 {
        self.times[sort].sort_by(f64::total_cmp);
        self.times[sort][self.times[sort].len() / 2]
    }
}

pub(crate) async fn run(args: &Args) -> Result<Value> {
    let postgres = Postgres::start(free_port()).await;
    let started = Instant::now();
    let mut worlds = [
        fill(&postgres, args.entities / 10).await?,
        fill(&postgres, args.entities).await?,
    ];
    let fill_seconds = started.elapsed().as_secs();

    let mut random = fastrand::Rng::with_seed(0);
    for turn in 0..2 * args.queries {
        worlds[turn % 2].ask(&mut random).await?;
        worlds[turn % 2].search(&mut random).await?;
    }

    let [query, rank, search] =
        [0, 1, 2].map(|sort| worlds.each_mut().map(|world| world.median(sort).round()));
    let growth = |[small, large]: [f64; 2]| (large / small * 100.0).round() / 100.0;
    Ok(json!({
        "entities": worlds[1].scores.len(),
        "query_growth": growth(query),
        "rank_growth": growth(rank),
        "search_growth": growth(search),
        "search_micros": search,
        "query_micros": query,
        "rank_micros": rank,
        "fill_seconds": fill_seconds,
    }))
}
