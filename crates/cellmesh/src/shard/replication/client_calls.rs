//! Calls and replies to clients. Each becomes an event in the links of the clients that get it.

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    client::{self, Event, ServerCall, event},
    shard::{Id, Part},
};

use super::link::{ClientCall, link_of};
use crate::{
    Clients,
    blueprint::ACCOUNT,
    ids::Side,
    shard::{
        Shard,
        domain::{Address, Call, Trace},
        entities::Key,
        mail::{self, Payload},
        world::World,
    },
};

/// The part that a call to these clients is sent to, unless the sender tells them itself.
pub(crate) fn relay_for(clients: Clients, sender: Address) -> Option<Address> {
    match clients {
        Clients::Of(entity) if entity.0 == sender.id => None,
        Clients::Of(entity) => Some(Address::new(entity.0, Part::Client)),
        Clients::Seeing(part) if part.address() == sender => None,
        Clients::Seeing(part) => Some(part.address()),
        Clients::In(space) => Some(space.cell().address()),
        Clients::Everyone => Some(Address::shard(ShardId(0))),
    }
}

pub(crate) fn tell(shard: &mut Shard, from: Address, clients: Clients, call: Call, trace: &Trace) {
    match (relay_for(clients, from), clients) {
        (None, Clients::Of(_)) => tell_own_client(&mut shard.world, from, call),
        (None, _) => broadcast(&mut shard.world, from.id, call),
        (Some(to), Clients::Of(_)) => {
            mail::send(shard, from, to, Payload::Call { call, ticket: None }, trace)
        }
        (Some(to), Clients::Everyone) => {
            mail::send(shard, from, to, Payload::BroadcastToAll(call), trace)
        }
        (Some(to), _) => mail::send(shard, from, to, Payload::Broadcast(call), trace),
    }
}

pub(crate) fn tell_own_client(world: &mut World, part: Address, call: Call) {
    if world.resident(part).is_some()
        && let Some(link) = link_of(world, part)
    {
        link.events.push(event_of(call));
    }
}

/// Tells the clients that see a part. Its own gets the call at once, in order with the calls that
/// are for that client alone.
pub(crate) fn broadcast(world: &mut World, id: Id, call: Call) {
    let event = event_of(call);
    let side = world.side();
    let runtime = world.entities.visit(id);
    let own_client = runtime
        .links
        .own
        .as_ref()
        .and_then(|link| link.binding().client());
    if let Some(link) = &mut runtime.links.own {
        link.events.push(event.clone());
    }

    if side == Side::Cell {
        runtime.replicated.add_broadcast(event);
        return;
    }
    for (client, link) in &mut runtime.links.watches {
        if Some(*client) != own_client {
            link.events.push(event.clone());
        }
    }
}

/// One shard passes these on, so that all clients get them in one order, and no sender needs a
/// stream to each base shard.
pub(crate) fn tell_base_shards(shard: &mut Shard, call: &Call, trace: &Trace) {
    let from = Address::shard(shard.world.shard);
    for base in 0..shard.world.base_shards {
        mail::send(
            shard,
            from,
            Address::shard(ShardId(base.into())),
            Payload::Broadcast(call.clone()),
            trace,
        );
    }
}

/// Tells the clients that have logged in at this shard.
pub(crate) fn tell_accounts(world: &mut World, call: Call) {
    let event = event_of(call);
    for row in 0..world.entities.tables()[ACCOUNT].len() {
        let key = Key::new(ACCOUNT, row);
        if world.entities.at(key).runtime.links.own.is_some()
            && let Some(link) = &mut world.entities.visit_at(key).1.links.own
        {
            link.events.push(event.clone());
        }
    }
}

/// Answers a client's call to a part, if that client is still the part's.
pub(crate) fn reply(
    world: &mut World,
    part: Address,
    call: ClientCall,
    result: Result<Bytes, client::Refusal>,
) {
    if let Some(link) = link_of(world, part) {
        link.reply(call, result);
    }
}

fn event_of(call: Call) -> Event {
    Event {
        body: Some(event::Body::Call(ServerCall {
            name: call.name,
            args: call.args,
        })),
    }
}
