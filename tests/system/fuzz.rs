//! Fuzzes our own decoders with damaged copies of good input. No decoder may panic, and each must
//! accept some copies and refuse others.
//!
//! `make fuzz` runs more rounds, from other seeds.

use std::{env, fs, panic};

use cellmesh_client::Replica;
use cellmesh_proto::client::ServerMessage;
use fastrand::Rng;
use futures_util::FutureExt;
use prost::Message;
use tempfile::TempDir;

use crate::vectors::{bytes, cases};

/// Boundary values for lengths, markers and limits.
const EDGES: [&[u8]; 12] = [
    b"\0",
    b"\x7f",
    b"\x80",
    b"\xff\xff\xff\xff",
    b"\xdd",
    b"\xdf",
    b"\xd8",
    b"-1",
    b"4294967296",
    b"1e999",
    b"\"",
    b"\n",
];

fn damage(random: &mut Rng, good: &[u8]) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..random.usize(1..4) {
        let from = random.usize(..=bytes.len());
        let to = (from + random.usize(..5)).min(bytes.len());
        let patch = match random.u8(..4) {
            0 => bytes[from..to]
                .iter()
                .map(|byte| byte ^ 1 << random.u8(..8))
                .collect(),
            1 => EDGES[random.usize(..EDGES.len())].to_vec(),
            2 => good
                .iter()
                .skip(random.usize(..=good.len()))
                .take(random.usize(..40))
                .copied()
                .collect(),
            _ => Vec::new(),
        };
        bytes.splice(from..to, patch);
    }
    bytes
}

/// `accepts` is given a seed's index and a damaged copy of that seed.
fn fuzz(seeds: &[impl AsRef<[u8]>], rounds: u64, accepts: impl Fn(usize, &[u8]) -> bool) {
    let setting = |name, default| env::var(name).map_or(default, |number| number.parse().unwrap());
    let mut random = Rng::with_seed(setting("CELLMESH_FUZZ_SEED", 0));
    let mut verdicts = [0, 0];
    for _ in 0..rounds * setting("CELLMESH_FUZZ_TIMES", 1) {
        let place = random.usize(..seeds.len());
        let input = damage(&mut random, seeds[place].as_ref());
        let verdict = panic::catch_unwind(panic::AssertUnwindSafe(|| accepts(place, &input)));
        verdicts[usize::from(
            verdict.unwrap_or_else(|_| panic!("seed {place} as {}", input.escape_ascii())),
        )] += 1;
    }
    assert!(!verdicts.contains(&0), "refused and accepted: {verdicts:?}");
}

#[test]
fn frames() {
    let sessions = ["edits", "moves", "sessions"]
        .into_iter()
        .flat_map(cases)
        .map(|case| {
            Vec::from_iter(
                case["steps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(|step| step.get("receive"))
                    .map(bytes),
            )
        });
    let pasts = sessions.flat_map(|all| (1..=all.len()).map(move |count| all[..count].to_vec()));
    let (pasts, seeds): (Vec<_>, Vec<_>) = pasts
        .map(|mut past| (past.pop().unwrap(), past))
        .map(|(last, past)| (past, last))
        .unzip();
    fuzz(&seeds, 10_000, |place, input| {
        let mut replica = Replica::default();
        let mut take = |bytes: &[u8]| {
            ServerMessage::decode(bytes)
                .ok()
                .and_then(|it| replica.apply(it.body?).ok())
                .is_some()
        };
        for message in pasts[place].iter() {
            take(message);
        }
        take(input)
    });
}

#[test]
fn proxy_headers() {
    let binary = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xcb\0\x71\x09\x0a\0\0\x01\x13\x88\x1e\x15";
    fuzz(
        &[
            &b"PROXY TCP4 203.0.113.9 10.0.0.1 5000 7701\r\n"[..],
            binary,
        ],
        10_000,
        |_, mut input| {
            cellmesh_gate::read_proxy_header(&mut input)
                .now_or_never()
                .unwrap()
                .is_ok()
        },
    );
}

#[test]
fn maps() {
    let maps = [
        ("a.map", "type octile\nheight 2\nwidth 3\nmap\n..@\n.T.\n"),
        (
            "a.tmx",
            r#"<map version="1.10" orientation="orthogonal" width="2" height="2" tilewidth="8" tileheight="8"><tileset firstgid="1" source="missing.tsx"/><layer name="collision" width="2" height="2"><data encoding="csv">0,1,0,0</data></layer><objectgroup name="collision"><object x="1" y="2" rotation="30"><polygon points="0,0 9,0 4,7"/></object></objectgroup></map>"#,
        ),
        (
            "a.tmj",
            r#"{"orientation":"orthogonal","width":2,"height":2,"tilewidth":8,"tileheight":8,"layers":[{"type":"tilelayer","name":"collision","width":2,"height":2,"data":[0,1,0,0]}]}"#,
        ),
    ];
    for (name, text) in maps.iter() {
        drop(cellmesh_maps::parse(name, text).unwrap());
    }
    fuzz(&maps.map(|(_, text)| text), 3000, |place, input| {
        cellmesh_maps::parse(maps[place].0, &String::from_utf8_lossy(input)).is_ok()
    });
}

#[test]
fn tables() {
    let folder = TempDir::new().unwrap();
    let names = ["items.csv", "monsters.csv", "tables.ron"];
    let files = names.map(|name| {
        fs::read(format!(
            "{}/../games/realm/tables/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    });
    fuzz(&files, 500, |place, input| {
        for (at, name) in names.iter().enumerate() {
            fs::write(
                folder.path().join(name),
                if at == place { input } else { &files[at] },
            )
            .unwrap();
        }
        cellmesh_tables::Tables::read_folder(folder.path())
            .map(|tables| tables.generated())
            .is_ok()
    });
}
