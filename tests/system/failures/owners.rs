//! A base pod that has died, or only seemed dead.

use std::time::Duration;

use cellmesh_mesh::Transport;
use cellmesh_proto::{
    Destination, ShardId,
    mesh::Service::Base,
    shard::{Call, Envelope, Id, Mail, MailBatch, Part, Payload, mail_batch::Origin, payload},
};
use cellmesh_tests::{Player, Relay, Signal, eventually};
use futures_util::future::join_all;

use super::{bazaar, commit, count, merchant, within};

/// A real owner that wakes has only a moment before it finds itself fenced, so the test sends the
/// stale owner's calls itself.
#[tokio::test(flavor = "multi_thread")]
async fn the_calls_of_an_owner_that_has_been_replaced_are_dropped() {
    let cluster = bazaar().await;
    let [gate, paused, cell, ..] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    count(&mut player, "CountInCell", 7).await;
    paused.signal(Signal::STOP);
    let _successor = cluster.add(Base).await;
    let is_recovered = |view: &cellmesh_mesh::View| {
        view.holdings()
            .any(|(_, it)| it.shard == 0 && it.generation == 2)
    };
    cluster.observer.until("a recovery", is_recovered).await;
    paused.signal(Signal::CONT);

    let id = Id::from_bytes(player.0.replica().account().unwrap().id().0);
    let space = ShardId::of_space(player.0.replica().space().unwrap());
    let transport = Transport::unmetered(&cluster.observer.node);
    let send = |generation: u64| {
        // Without arguments, this sets the count to zero.
        let call = payload::Body::Call(Call {
            name: "CountInCell".to_owned(),
            ..Call::default()
        });
        let envelope = Envelope {
            from: Some(id.part(Part::Base)),
            to: Some(id.part(Part::Cell)),
            stream: Some(Id::issued(ShardId(0), generation, 1 << 30)),
            number: 1,
            floor: 1,
            payload: Some(Payload {
                body: Some(call),
                ..Payload::default()
            }),
            ..Envelope::default()
        };
        for batch in (Mail {
            envelopes: vec![envelope],
            ..Mail::default()
        })
        .into_batches(Destination::Shard(space))
        {
            transport.send(MailBatch {
                origin: Some(Origin {
                    shard: 0,
                    generation,
                }),
                ..batch
            });
        }
    };

    let stale_before = cell.metric("cellmesh_stale_parcels_total").await;
    send(1);
    let is_dropped =
        async || (cell.metric("cellmesh_stale_parcels_total").await > stale_before).then_some(());
    eventually("the stale call to be dropped", is_dropped).await;
    player.wait_ticks(3).await;
    assert_eq!(count(&mut player, "CountInCell", 7).await, 7);
    send(2);
    eventually("the current call to run", async || {
        (count(&mut player, "CountInCell", 7).await == 0).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn recoveries_do_not_wait_behind_the_commits_of_other_shards() {
    let mut cluster = bazaar().await;
    let relay = Relay::to(cluster.postgres.address);
    cluster.env.push((
        "CELLMESH_DATABASE_URL",
        relay.stand_in(&cluster.postgres.url),
    ));
    cluster.env.push(("CELLMESH_BASE_SHARDS", "128".to_owned()));
    let [gate, survivor, ..] = &cluster.add_all().await;
    let mut doomed = cluster.add(Base).await;
    cluster
        .observer
        .until("an even spread", |view| doomed.shards(view) >= 56)
        .await;
    let address = gate.tcp().await;
    let mut players = join_all((0..200).map(|number| merchant(&address, number))).await;
    relay.set_delay(Duration::from_millis(3));

    let keep_committing = async |player: &mut Player| {
        loop {
            commit(player).await;
        }
    };
    doomed.stop();
    let recoveries = cluster
        .observer
        .until("all recoveries", |view| survivor.shards(view) == 128);
    tokio::select! {
        _ = within(15, "the recoveries", recoveries) => {}
        _ = join_all(players.iter_mut().map(keep_committing)) => {}
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_pod_is_replaced_long_before_its_lease_ends_and_a_paused_one_is_not() {
    let mut cluster = bazaar().await;
    let [gate, first, ..] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    commit(&mut player).await;

    // Its lease outlasts any wait of this test.
    cluster
        .env
        .push(("CELLMESH_LEASE_SECONDS", "300".to_owned()));
    let doomed = cluster.add(Base).await;
    let is_member = |view: &cellmesh_mesh::View| doomed.member(view, Base).is_some();
    cluster.observer.until("the second pod", is_member).await;

    // Longer than its peers' connections to it last.
    let paused = doomed.pause();
    tokio::time::sleep(Duration::from_secs(9)).await;
    assert!(is_member(&cluster.observer.node.view()));
    drop(paused);

    doomed.signal(Signal::KILL);
    cluster
        .observer
        .until("its end", |view| !is_member(view))
        .await;
    first.logs("ending its lease").await;
    commit(&mut player).await;
}
