//! What all players do, or are told, at one moment. Each time is until the last one has it.

use std::{
    net::Shutdown,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use cellmesh_client::{Client, GateAddress};
use cellmesh_mesh::lock;
use cellmesh_proto::mesh::Service::Gate;
use cellmesh_replica::{Event, named};
use futures_util::future::try_join_all;
use tokio::net::TcpStream;

use super::{Figures, millis_since};
use crate::plaza::{players, world::World};

/// A second handle on each player's socket, with which to break it.
type Sockets = Arc<Mutex<Vec<std::net::TcpStream>>>;

pub(super) async fn run(count: u32) -> Result<Figures> {
    let world = World::start("town", &[]).await?;
    let sockets = Sockets::default();
    let gate = breakable(world.pod(Gate).logged("tcp").await, Arc::clone(&sockets));

    let started = Instant::now();
    let mut clients = try_join_all((0..count).map(|number| players::log_in(&gate, number))).await?;
    let login = millis_since(started);

    let is_announcement = |event: &Event| matches!(event, Event::Call { .. });
    let broadcast = time_news(&mut clients, "Announce", is_announcement).await?;

    try_join_all(clients.iter_mut().map(join_guild)).await?;
    let is_change = |event: &Event| matches!(event, Event::Changed(_));
    let guild = time_news(&mut clients, "Donate", is_change).await?;

    let started = Instant::now();
    for socket in lock(&sockets).drain(..) {
        socket.shutdown(Shutdown::Both)?;
    }
    until_all_have(&mut clients, |event| *event == Event::Resumed).await?;
    let resume = millis_since(started);

    Ok(vec![
        ("login_storm_ms", login),
        ("resume_storm_ms", resume),
        ("broadcast_ms", broadcast),
        ("guild_change_ms", guild),
    ])
}

fn breakable(address: String, sockets: Sockets) -> GateAddress {
    GateAddress::dialled("the gate", move || {
        let address = address.clone();
        let sockets = Arc::clone(&sockets);
        async move {
            let socket = TcpStream::connect(address).await?.into_std()?;
            socket.set_nodelay(true)?;
            lock(&sockets).push(socket.try_clone()?);
            TcpStream::from_std(socket)
        }
    })
}

async fn join_guild(client: &mut Client) -> Result<()> {
    players::ask(client, "Join", &named([])).await?;
    players::until(client, |replica| replica.watched().count() == 1).await
}

/// The median of a few times from one player's call until all have its news.
async fn time_news(clients: &mut [Client], call: &str, is_news: fn(&Event) -> bool) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        clients[0].send_by_name(call, &named([])).await?;
        until_all_have(clients, is_news).await?;
        times.push(started.elapsed());
    }
    crate::plaza::percentile(&mut times, 50).context("nothing was timed")
}

async fn until_all_have(clients: &mut [Client], is_wanted: fn(&Event) -> bool) -> Result<()> {
    let wait = async |client: &mut Client| {
        while !client.next().await?.iter().any(is_wanted) {}
        anyhow::Ok(())
    };
    try_join_all(clients.iter_mut().map(wait)).await?;
    Ok(())
}
