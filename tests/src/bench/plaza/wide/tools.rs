//! What developers and operators wait for.

use std::{
    fmt::Write,
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cellmesh::testing;
use cellmesh_proto::mesh::Service::Gate;
use cellmesh_replica::named;
use cellmesh_tests::{ADMIN_TOKEN, Process, free_port};
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;

use super::{Figures, millis_since};
use crate::{
    crowd::{ROOMS_VARIABLE, WALKERS_VARIABLE},
    plaza::{idle, percentile, players, walkers::side_for, world::World},
};

const SIMULATED_TIME: Duration = Duration::from_secs(10);

/// Runs `cellmesh`, and returns how long that took.
fn time_command(args: &[&str]) -> Result<f64> {
    let started = Instant::now();
    let output = Command::new(std::env::current_exe()?).args(args).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{args:?} has failed: {complaint}");
    Ok(millis_since(started))
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().context("a temporary path is not UTF-8")
}

pub(super) async fn export_and_import(accounts: u32) -> Result<Figures> {
    let world = World::start("bank", &[]).await?;
    let gate = world.pod(Gate).websocket().await;
    let visit = async |number| anyhow::Ok(players::log_in(&gate, number).await?.log_out().await?);
    stream::iter(0..accounts)
        .map(visit)
        .buffer_unordered(64)
        .try_collect::<()>()
        .await?;

    let folder = TempDir::new()?;
    let file = folder.path().join("world");
    let postgres = &world.cluster.postgres;
    postgres.query("CREATE DATABASE copy");
    let copy = format!("{}/copy", postgres.url.trim_end_matches("/postgres"));
    let export = time_command(&[
        "ctl",
        "export",
        text(&file)?,
        "--database-url",
        &postgres.url,
    ])?;
    let import = time_command(&["ctl", "import", text(&file)?, "--database-url", &copy])?;
    Ok(vec![("export_ms", export), ("import_ms", import)])
}

pub(super) async fn generate_tables(rows: u32) -> Result<Figures> {
    let folder = TempDir::new()?;
    let mut table = "id,name,level,weight,chance,is_rare,drops[]\n".to_owned();
    for id in 0..rows {
        let level = id % 60;
        writeln!(
            table,
            "{id},Item {id},{level},{level}.5,{level}%,{},1|2|{id}",
            id % 7 == 0
        )?;
    }
    fs::write(folder.path().join("items.csv"), table)?;
    let time = time_command(&["tables", "gen", text(folder.path())?])?;
    Ok(vec![("tables_gen_ms", time)])
}

/// From the saving of a table with so many rows until Realm runs on it.
pub(super) async fn reload(rows: u32) -> Result<Figures> {
    let folder = TempDir::new()?;
    let tables = folder.path().join("tables");
    fs::create_dir(&tables)?;
    for name in ["items.csv", "monsters.csv", "tables.ron"] {
        fs::copy(
            Path::new("games/realm/tables").join(name),
            tables.join(name),
        )?;
    }

    let mut items = fs::read_to_string(tables.join("items.csv"))?;
    let last_row = items.lines().last().and_then(|row| row.split_once(','));
    let columns = last_row.context("Realm has no items")?.1.to_owned();
    for number in 0..rows {
        writeln!(items, "Trinket{number},{columns}")?;
    }

    let mut dev = Command::new(std::env::current_exe()?);
    dev.args(["dev", "--game", "realm", "--tables", text(&tables)?])
        .args(["--data", text(&folder.path().join("data"))?])
        .args(["--port", &free_port().to_string()]);
    let dev = Process::start("dev", &mut dev);
    dev.logs("http://").await;

    let started = Instant::now();
    let save = || fs::write(tables.join("items.csv"), items).unwrap();
    dev.logs_after("Reloaded", save).await;
    Ok(vec![("table_reload_ms", millis_since(started))])
}

/// Plaza in `testing::World`, with players who each see about 50 others. Ten of them walk.
pub(super) async fn harness(players: u32) -> Result<Figures> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut anywhere = || {
        let [x, z] = [random.f32(), random.f32()].map(|share| share * side_for(players));
        named([("x", x.into()), ("z", z.into())])
    };
    let mut world = testing::World::new(cellmesh_plaza::game());

    let started = Instant::now();
    let clients =
        Vec::from_iter((0..players).map(|number| world.connect(&number.to_string(), "Walker")));
    world.run(Duration::from_secs(1));
    for client in &clients {
        world
            .call_by_name(*client, "Arrive", anywhere())
            .ok()
            .context("Arrive was refused")?;
    }
    world.run(Duration::from_secs(1));
    let entering = millis_since(started);

    let started = Instant::now();
    for client in &clients[..10] {
        world
            .call_by_name(*client, "WalkTo", anywhere())
            .ok()
            .context("WalkTo was refused")?;
    }
    world.run(SIMULATED_TIME);
    Ok(vec![
        ("harness_entering_ms", entering),
        ("harness_ten_seconds_ms", millis_since(started)),
    ])
}

/// What the console asks for each time that it refreshes, with so many rooms open.
pub(super) async fn console(rooms: u32) -> Result<Figures> {
    let settings = [
        (WALKERS_VARIABLE, "0"),
        (ROOMS_VARIABLE, &*rooms.to_string()),
    ];
    let world = World::start("crowd", &settings).await?;
    idle::open_rooms(&world, rooms).await;

    let admin = world.pod(Gate).logged("admin").await;
    let client = cellmesh_tests::http();
    let mut times = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        for path in ["/v1/shards", "/v1/pods", "/v1/stats", "/v1/systems"] {
            let request = client
                .get(format!("http://{admin}{path}"))
                .bearer_auth(ADMIN_TOKEN);
            request.send().await?.error_for_status()?.bytes().await?;
        }
        times.push(started.elapsed());
    }
    Ok(vec![(
        "console_refresh_ms",
        percentile(&mut times, 50).context("nothing was timed")?,
    )])
}
