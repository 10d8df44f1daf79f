//! A pod that only seemed dead.

use cellmesh_mesh::Courier;
use cellmesh_proto::{
    Destination, ShardId,
    mesh::Service::Base,
    shard::{Call, Id, Letter, Mail, Note, Parcel, Part, note, parcel::Origin},
};
use cellmesh_tests::{Signal, eventually};

use super::{bazaar, count, merchant};

/// A real owner that wakes has only a moment before it finds itself fenced, so this sends what it would.
#[tokio::test(flavor = "multi_thread")]
async fn the_calls_of_an_owner_that_has_been_replaced_are_dropped() {
    let cluster = bazaar().await;
    let [gate, paused, cell, ..] = &cluster.add_all().await;
    let mut player = merchant(&gate.tcp().await, 1).await;
    count(&mut player, "CountInCell", 7).await;
    paused.signal(Signal::STOP);
    let _successor = cluster.add(Base).await;
    let is_recovered = |view: &cellmesh_mesh::View| view.holdings().any(|(_, it)| it.shard == 0 && it.generation == 2);
    cluster.observer.until("a recovery", is_recovered).await;
    paused.signal(Signal::CONT);

    let id = Id::from_bytes(player.0.replica().account().unwrap().id().0);
    let space = ShardId::of_space(player.0.replica().space().unwrap());
    let courier = Courier::unmetered(&cluster.observer.node);
    let send = |generation: u64| {
        // Without arguments, this sets the count to zero.
        let call = note::Body::Call(Call { name: "CountInCell".to_owned(), ..Call::default() });
        let letter = Letter {
            from: Some(id.part(Part::Base)),
            to: Some(id.part(Part::Cell)),
            stream: Some(Id::minted(ShardId(0), generation, 1 << 30)),
            number: 1,
            floor: 1,
            note: Some(Note { body: Some(call), ..Note::default() }),
            ..Letter::default()
        };
        for parcel in (Mail { letters: vec![letter], ..Mail::default() }).into_parcels(Destination::Shard(space)) {
            courier.send(Parcel { origin: Some(Origin { shard: 0, generation }), ..parcel });
        }
    };

    let stale_before = cell.metric("cellmesh_stale_parcels_total").await;
    send(1);
    let is_dropped = async || (cell.metric("cellmesh_stale_parcels_total").await > stale_before).then_some(());
    eventually("the stale call to be dropped", is_dropped).await;
    player.wait_ticks(3).await;
    assert_eq!(count(&mut player, "CountInCell", 7).await, 7);
    send(2);
    eventually("the current call to run", async || (count(&mut player, "CountInCell", 7).await == 0).then_some(()))
        .await;
}
