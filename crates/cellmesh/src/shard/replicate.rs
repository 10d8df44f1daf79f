//! Turning a step's changes into frames. A cell's frames are composed in [`composer`](super::composer).

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::{self, Enter, Update},
    shard::{Id, Part},
};

use super::{
    Entity, Shard, World,
    link::{Link, Series},
};
use crate::{blueprint::ACCOUNT, component::Audience, data::Edits, ids::Side};

/// A base part that has been silent for this long sends a frame at its next upkeep. The gate's receipt shows that the session is alive.
const HEARTBEAT_PERIOD: Micros = 4 * SECOND;

impl Shard {
    pub(super) fn replicate(&mut self) {
        self.encode_changes();
        match self.world.side() {
            Side::Cell => self.compose_views(),
            Side::Base => {
                (0..self.world.entities.len()).for_each(|index| self.compose_base_frames(index))
            }
        }
    }

    fn encode_changes(&mut self) {
        let (side, precision) = (
            self.world.side(),
            self.world.space().map(|space| space.precision),
        );
        let (
            World {
                entities,
                ghosts,
                blueprint,
                now,
                ..
            },
            mut edits,
        ) = (&mut self.world, Edits::default());
        for entity in entities.values_mut() {
            entity.show_changes(
                blueprint.kinds[entity.kind].layout(side),
                *now,
                self.neighbours.has_peers(),
                &mut edits,
            );
            precision
                .into_iter()
                .for_each(|precision| entity.show_movement(precision));
        }
        for entity in ghosts.values_mut().map(|ghost| &mut ghost.entity) {
            (entity.shown.edits, entity.shown.before.1) =
                (Default::default(), entity.shown.revision);
            entity.show_arrears(blueprint.kinds[entity.kind].layout(side), *now);
            precision
                .into_iter()
                .for_each(|precision| entity.show_movement(precision));
        }
    }

    fn compose_base_frames(&mut self, index: usize) {
        let entity = &mut self.world.entities[index];
        let (mut own, mut base) = (entity.link.take(), entity.base.take());
        let part = own_part(entity, Side::Base);
        own.iter_mut()
            .for_each(|link| show_base(&self.world, index, link, part, self.upkept_at));
        for link in base
            .iter_mut()
            .flat_map(|base| base.watch_links.values_mut())
        {
            show_base(
                &self.world,
                index,
                link,
                client::Part::Watched,
                self.upkept_at,
            );
        }
        // A cell part that is about to go out again has taken its link with it.
        let idle = base.as_mut().and_then(|base| base.cell_link.as_mut());
        if let Some(link) =
            idle.filter(|link| !link.is_stalled() && (!link.in_sync || link.events.has_news()))
        {
            let frame = link.begin_frame(client::Part::Cell);
            link.push_frame(frame, self.world.now);
        }
        let entity = &mut self.world.entities[index];
        (entity.link, entity.base) = (own, base);
    }

    pub(super) fn send_frames(&mut self) {
        let (side, now) = (self.world.side(), self.world.now);
        let watched = |id: Id, ends: bool| Series {
            from: id.part(Part::Base),
            part: client::Part::Watched,
            turn: 0,
            ends,
        };
        for (&id, entity) in &mut self.world.entities {
            let mut has_unsaved_events = false;
            for link in entity.links_mut() {
                has_unsaved_events |= link.events.take_unsaved();
            }
            if has_unsaved_events {
                entity.changed_version = self.version;
                self.changed_version = self.version;
            }
            let in_control = entity
                .control
                .as_ref()
                .filter(|_| entity.base().avatar.is_none());
            let (part, turn) = (
                own_part(entity, side),
                in_control.map_or(0, |control| control.turn),
            );
            let own = Series {
                from: id.part(side.part()),
                part,
                turn,
                ends: false,
            };
            entity
                .link
                .iter_mut()
                .for_each(|link| link.send_frames(own, now, &mut self.out));
            let Some(base) = &mut entity.base else {
                continue;
            };
            if let Some(link) = &mut base.cell_link {
                let idle = Series {
                    from: id.part(Part::Cell),
                    part: client::Part::Cell,
                    turn: link.tether.turn,
                    ends: false,
                };
                link.send_frames(idle, now, &mut self.out);
            }
            base.watch_links
                .values_mut()
                .for_each(|link| link.send_frames(watched(id, false), now, &mut self.out));
        }
        self.closing_links
            .iter_mut()
            .for_each(|(id, link)| link.send_frames(watched(*id, true), now, &mut self.out));
    }
}

fn own_part(entity: &Entity, side: Side) -> client::Part {
    match side {
        Side::Cell => client::Part::Cell,
        Side::Base if entity.kind == ACCOUNT => client::Part::Base,
        Side::Base => client::Part::Avatar,
    }
}

fn show_base(world: &World, index: usize, link: &mut Link, part: client::Part, upkept_at: Micros) {
    let audience = if part == client::Part::Watched {
        Audience::Other
    } else {
        Audience::Owner
    };
    let Some((id, entity)) = world.entities.get_index(index) else {
        return;
    };
    let edits = &entity.shown.edits[audience as usize];
    if link.is_stalled() {
        return link.forget_view();
    }
    let (game, is_quiet) = (
        &world.blueprint,
        link.in_sync && edits.is_empty() && !link.events.has_news(),
    );
    if is_quiet && !link.lacks_schema(game) && upkept_at < link.framed_at + HEARTBEAT_PERIOD {
        return;
    }
    let mut frame = link.begin_view(part, game, || game.schema_of(entity.kind));
    let id = Bytes::copy_from_slice(&id.to_bytes());
    if part == client::Part::Watched {
        frame.entity = id.clone();
    }
    if frame.reset {
        let edits = entity.catch_up(world.layout(entity.kind), None, audience);
        frame.enters.push(Enter {
            entity: id,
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
