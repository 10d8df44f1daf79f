//! Making and sending a step's frames, and taking the gates' receipts for them.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::{self, Close, Enter, Frame, Update},
    shard::{FrameReceipt, Id},
};

use super::{
    ClosingLink,
    changes::{Encoder, Standing},
    composer,
    link::{FrameSource, Link, SessionBinding},
    scope::Audience,
};
use crate::{
    data::Edits,
    ids::Side,
    shard::{
        Shard, base,
        domain::{Address, Malformed, NO_TRACE, required},
        entities::{Entity, EntityRef, Key},
        mail,
        world::World,
    },
};

/// A base part that has been silent for this long sends a frame at its next upkeep. The gate's
/// receipt shows that the session is alive.
const HEARTBEAT_PERIOD: Micros = 4 * SECOND;
/// A connection counts as lost when its gate has not acknowledged a frame for this long.
const SILENCE_MAX: Micros = 30 * SECOND;

pub(crate) fn make_frames(shard: &mut Shard) {
    let is_cell = shard.world.side() == Side::Cell;
    let viewers = if is_cell {
        shard.world.entities.linked()
    } else {
        Vec::new()
    };
    let mut encoder = Encoder {
        now: shard.world.now,
        has_viewers: !is_cell || !viewers.is_empty(),
        keeps_broadcasts: shard.role.as_cell().is_some_and(|cell| cell.is_split()),
        edits: Edits::default(),
    };

    let entities = &mut shard.world.entities;
    entities.list_building_changes();
    let changed = entities.visited();
    for &key in &changed {
        let is_ghost = entities.is_ghost(key);
        let standing = Standing::of(&entities.at(key).presence);
        let (components, runtime) = entities.visit_at(key);
        if is_ghost {
            runtime.replicated.encode_arrears(components, encoder.now);
        } else {
            runtime
                .replicated
                .encode_step(components, standing, &mut encoder);
        }
    }

    if is_cell {
        composer::compose_views(shard, &viewers);
    } else {
        for &key in &changed {
            make_base_frames(&mut shard.world, key, shard.schedule.upkept_at());
        }
    }

    for key in changed {
        shard.world.entities.visit_at(key).1.replicated.end_step();
    }
    shard.world.entities.mark_poses_shown();
}

fn make_base_frames(world: &mut World, key: Key, upkept_at: Micros) {
    if !world.entities.at(key).runtime.links.any() {
        return;
    }
    let mut links = std::mem::take(&mut world.entities.visit_at(key).1.links);
    let entity = world.entities.at(key);
    if let Some(link) = &mut links.own {
        show_base_part(world, entity, link, own_part(entity, Side::Base), upkept_at);
    }
    for link in links.watches.values_mut() {
        show_base_part(world, entity, link, client::Part::Watched, upkept_at);
    }
    if let Some(link) = &mut links.offline_cell
        && !link.is_stalled()
        && (!link.in_sync || link.events.has_news())
    {
        let frame = link.begin_frame(client::Part::Cell);
        link.push_frame(frame, world.now);
    }
    world.entities.visit_at(key).1.links = links;
}

/// What a part is to the client that controls it.
fn own_part(entity: EntityRef<'_>, side: Side) -> client::Part {
    match side {
        Side::Cell => client::Part::Cell,
        Side::Base if entity.is_account() => client::Part::Base,
        Side::Base => client::Part::Avatar,
    }
}

fn show_base_part(
    world: &World,
    entity: EntityRef<'_>,
    link: &mut Link,
    part: client::Part,
    upkept_at: Micros,
) {
    if link.is_stalled() {
        link.forget_view();
        return;
    }
    let blueprint = &world.blueprint;
    let replicated = &entity.runtime.replicated;
    let audience = if part == client::Part::Watched {
        Audience::Other
    } else {
        Audience::Owner
    };
    let edits = replicated.edits(audience);
    let has_news = !link.in_sync
        || !edits.is_empty()
        || link.events.has_news()
        || link.lacks_schema(blueprint);
    if !has_news && upkept_at < link.framed_at + HEARTBEAT_PERIOD {
        return;
    }

    let mut frame = link.begin_view(part, blueprint, || blueprint.schema_of(entity.kind()));
    let id = || Bytes::copy_from_slice(&entity.id().to_bytes());
    if part == client::Part::Watched {
        frame.entity = id();
    }
    if frame.reset {
        let edits = replicated.catch_up(entity.components(), None, audience);
        frame.enters.push(Enter {
            entity: id(),
            edits,
            ..Enter::default()
        });
    } else if !edits.is_empty() {
        frame.updates.push(Update {
            short_id: 0,
            edits: edits.clone(),
        });
    }
    link.push_frame(frame, world.now);
}

/// Makes a watch's last frame, unless it has had none on this connection.
pub(crate) fn close_watch_link(shard: &mut Shard, entity: Id, mut link: Box<Link>) {
    if link.has_had_frame() {
        let id = Bytes::copy_from_slice(&entity.to_bytes());
        let frame = Frame {
            reset: false,
            leaves: vec![0],
            entity: id,
            ..link.begin_frame(client::Part::Watched)
        };
        link.push_frame(frame, shard.world.now);
        shard
            .replication
            .closing_links
            .push(ClosingLink { entity, link });
    }
}

/// Puts the frames that are due into this step's mail.
pub(crate) fn send_frames(shard: &mut Shard) {
    let Shard {
        world,
        out,
        replication,
        ..
    } = shard;
    let side = world.side();
    let now = world.now;
    let watched = |id: Id, has_ended: bool| FrameSource {
        from: Address::base(id),
        part: client::Part::Watched,
        turn: 0,
        has_ended,
    };

    for id in world
        .entities
        .visited_where(|entity| entity.runtime.links.any())
    {
        let entity = world.entities.of(id);
        // While an account's client is with an avatar, the avatar's frames carry the turn.
        let turn = match &entity.control {
            Some(control) if entity.base().avatar().is_none() => control.turn,
            _ => 0,
        };
        let own = FrameSource {
            from: world.address(id),
            part: own_part(entity, side),
            turn,
            has_ended: false,
        };

        let links = &mut world.entities.visit(id).links;
        if let Some(link) = &mut links.own {
            link.send_frames(own, now, out);
        }
        if let Some(link) = &mut links.offline_cell {
            let source = FrameSource {
                from: Address::cell(id),
                part: client::Part::Cell,
                turn: link.binding().turn,
                has_ended: false,
            };
            link.send_frames(source, now, out);
        }
        for link in links.watches.values_mut() {
            link.send_frames(watched(id, false), now, out);
        }

        // A checkpoint must have the events that the client has not acknowledged.
        let mut has_unsaved_events = false;
        for link in links.iter_mut() {
            has_unsaved_events |= link.events.take_unsaved();
        }
        if has_unsaved_events {
            world.entities.change(id);
        }
    }

    for closing in &mut replication.closing_links {
        closing
            .link
            .send_frames(watched(closing.entity, true), now, out);
    }
}

/// When an entity must be visited for its clients' sake. A cell visits its viewers in each tick anyway.
pub(crate) fn wake_at(entity: &Entity, side: Side) -> Option<Micros> {
    let throttled_until = entity.runtime.replicated.throttled_until();
    if side == Side::Cell {
        return throttled_until;
    }
    entity
        .runtime
        .links
        .iter()
        .filter_map(Link::retry_at)
        .chain(throttled_until)
        .min()
}

pub(crate) fn take_frame_receipt(
    shard: &mut Shard,
    receipt: FrameReceipt,
) -> Result<(), Malformed> {
    let id = required(receipt.entity, "a receipt's entity")?;
    let now = shard.world.now;
    shard.replication.closing_links.retain_mut(|closing| {
        let is_turned_down = closing.link.take_receipt(&receipt, now);
        !is_turned_down && closing.link.has_unacknowledged_frames()
    });
    if !shard.world.entities.contains(id) {
        return Ok(());
    }

    let side = shard.world.side();
    let World { entities, ids, .. } = &mut shard.world;
    let links = &mut entities.visit(id).links;
    let has_lost_client = links
        .own
        .as_mut()
        .is_some_and(|link| link.take_receipt(&receipt, now));
    if side == Side::Cell {
        // A cell part waits to hear from its base part, which may have a new session for it.
        return Ok(());
    }

    if let Some(link) = &mut links.offline_cell
        && link.take_receipt(&receipt, now)
    {
        let binding = SessionBinding {
            session: None,
            ..link.binding()
        };
        Link::rebind(&mut links.offline_cell, binding, ids, now);
    }
    // If the client can resume, its watcher will say where it has gone.
    if let Some(client) = receipt.session
        && let Some(link) = links.watches.get_mut(&client)
        && link.take_receipt(&receipt, now)
        && link.binding().origin.is_none()
    {
        base::drop_watchers(&mut shard.world, id, client);
    }
    if has_lost_client {
        base::lose_client(shard, id, &NO_TRACE);
        mail::deliver_local(shard);
    }
    Ok(())
}

/// Gives up the clients that are too far behind, or whose gates are silent. `time_stopped` is how
/// long this shard did not run, which is no gate's fault.
pub(crate) fn check_links(shard: &mut Shard, ids: &[Id], time_stopped: Micros) {
    let now = shard.world.now;
    let is_silent = |link: &Link| now > link.heard_at + SILENCE_MAX;
    shard
        .replication
        .closing_links
        .retain(|closing| !is_silent(&closing.link));

    for &id in ids {
        for link in shard.world.entities.visit(id).links.iter_mut() {
            link.heard_at = now.min(link.heard_at + time_stopped);
            if link.events.is_overrun
                && let Some(session) = link.binding().session
            {
                shard.out.kick(
                    session,
                    Close::new("too_slow", "too many calls wait for this client"),
                );
            }
        }
        if shard.world.side() == Side::Cell {
            continue;
        }

        let entity = shard.world.entities.of(id);
        let links = &entity.runtime.links;
        let silent_watchers = Vec::from_iter(
            links
                .watches
                .iter()
                .filter(|(_, link)| is_silent(link))
                .map(|(client, _)| *client),
        );
        if entity.session().is_some() && links.own.as_deref().is_some_and(is_silent) {
            base::lose_client(shard, id, &NO_TRACE);
        }
        for client in silent_watchers {
            base::drop_watchers(&mut shard.world, id, client);
        }
    }
}
