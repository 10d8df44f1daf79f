//! When a space closes, and how a cell empties itself.
//!
//! | A cell is | Until | And then it is |
//! |---|---|---|
//! | `Open` | Its instance has no player | `Empty` |
//! | `Empty` | A player comes | `Open` |
//! | `Empty` | The template's time has passed | `Closing` |
//! | Either | The game closes the space, or the cell has been merged away | `Closing` |
//! | `Closing` | Its entities have gone, and its fallback home knows where those made here are | Closed |

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, ShardId,
    shard::{Id, ShardState},
};

use crate::{
    blueprint::micros,
    shard::{
        Role, Shard,
        domain::{Address, Continuity, NO_TRACE},
        entities::Exit,
        handoff::HandoffFailure,
        mail::{self, DirectoryEntry, Location, Payload},
    },
};

#[derive(Default)]
pub(super) struct Instance {
    /// The name of the cell's template, or of its space if it is a further cell.
    template: String,
    state: State,
    /// The directory as the fallback home has been told it.
    transferred: BTreeMap<Id, DirectoryEntry>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    Empty {
        since: Micros,
    },
    Closing,
}

impl Instance {
    pub(super) fn restore(saved: &mut ShardState, continuity: Continuity) -> Self {
        let state = match saved.empty_since {
            _ if saved.closing => State::Closing,
            // The time that a cell was down does not count as time that it stood empty.
            Some(since) if continuity == Continuity::Exact => State::Empty { since },
            _ => State::Open,
        };
        Self {
            template: std::mem::take(&mut saved.template),
            state,
            transferred: BTreeMap::new(),
        }
    }

    pub(super) fn save(&self, saved: &mut ShardState) {
        saved.template = self.template.clone();
        match self.state {
            State::Open => {}
            State::Empty { since } => saved.empty_since = Some(since),
            State::Closing => saved.closing = true,
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.state == State::Closing
    }
}

pub(crate) fn is_closing(role: &Role) -> bool {
    role.as_cell()
        .is_some_and(|cell| cell.instance.is_closing())
}

pub(crate) fn close(shard: &mut Shard) {
    shard.role.cell_mut().instance.state = State::Closing;
}

/// Whether this shard takes a part that is offered. A split space that closes still gathers its
/// entities in its first cell.
pub(crate) fn takes_entities(shard: &Shard, is_crossing: bool) -> bool {
    let Some(cell) = shard.role.as_cell() else {
        return true;
    };
    !shard.world.lacks_space() && (!cell.instance.is_closing() || is_crossing && cell.is_split())
}

pub(super) fn close_if_long_empty(shard: &mut Shard) {
    let world = &shard.world;
    if !world.shard.is_instance() || !world.is_first_cell() {
        return;
    }
    let Some(space) = world.space() else {
        return;
    };
    let cell = shard.role.cell_mut();
    let has_players = world.entities.count_with_base() > 0
        || shard.handoffs.expects_player()
        || cell.neighbours.may_have_players();

    let state = &mut cell.instance.state;
    let since = match *state {
        State::Closing => return,
        State::Empty { since } => since,
        State::Open => world.now,
    };
    *state = if has_players {
        State::Open
    } else if world.now - since >= micros(space.close_when_empty_for) {
        State::Closing
    } else {
        State::Empty { since }
    };
}

/// Has the entities go, if the cell is closing or lacks its space.
/// The space's own entity sees all others off.
pub(crate) fn evacuate_if_closing(shard: &mut Shard) {
    if !is_closing(&shard.role) && !shard.world.lacks_space() {
        return;
    }
    let own_id = shard.world.own_id();
    let space = shard.world.first_cell;
    let is_alone =
        !shard.role.cell_mut().is_split() && shard.world.entities.len() + shard.handoffs.len() == 1;

    let mut exits = Vec::new();
    for entity in shard.world.entities.iter() {
        if entity.is_leaving() || entity.id() == own_id && !is_alone {
            continue;
        }
        let exit = match entity
            .presence
            .return_to
            .filter(|place| place.space != space)
        {
            Some(place) => Exit::Teleport(Box::new(place)),
            None if entity.id().has_base() => Exit::Home(Some(Box::new(HandoffFailure {
                space,
                refusal: None,
            }))),
            None => Exit::Destroyed,
        };
        exits.push((entity.id(), exit));
    }
    for (id, exit) in exits {
        shard.world.entities.visit(id).set_exit(exit);
    }
}

/// Says whether the cell is closing, and nothing is left in it that anyone could miss.
pub(crate) fn finish_closing(shard: &mut Shard) -> bool {
    let unfinished = shard.world.entities.len()
        + shard.handoffs.len()
        + shard.mail.instances.openings().len()
        + shard.storage.backlog();
    if !is_closing(&shard.role) || unfinished > 0 {
        return false;
    }
    transfer_directory(shard);
    // Callers could keep it busy with refusals for ever. One whose refusal is lost times out.
    shard.mail.end_streams_except(shard.world.stand_in())
}

/// Tells the fallback home what has changed in the directory since it was last told.
fn transfer_directory(shard: &mut Shard) {
    let directory = shard.mail.directory.entries();
    let told = std::mem::replace(
        &mut shard.role.cell_mut().instance.transferred,
        directory.clone(),
    );
    let location = |entry: &DirectoryEntry, cell: Option<ShardId>| Location {
        shard: cell,
        hop: entry.hop,
        control: None,
        entry: None,
    };

    let mut news = Vec::new();
    for (id, entry) in directory {
        if told.get(id) != Some(entry) {
            news.push((*id, location(entry, Some(entry.shard))));
        }
    }
    for (id, entry) in &told {
        if !directory.contains_key(id) {
            news.push((*id, location(entry, None)));
        }
    }

    let from = Address::shard(shard.world.shard);
    let to = Address::shard(shard.world.shard.fallback_home(shard.world.base_shards));
    for (id, location) in news {
        mail::send(
            shard,
            from,
            to,
            Payload::DirectoryTransfer(id, Box::new(location)),
            &NO_TRACE,
        );
    }
}
