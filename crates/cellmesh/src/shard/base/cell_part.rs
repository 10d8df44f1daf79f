//! A base part's dealings with its cell part.
//!
//! The base part decides whether the cell part should be in the world, by having an [`Entry`]. It
//! tells a cell part that is out there with an [`Attach`], and one that is at home is sent out at
//! the end of the step.

use cellmesh_proto::shard::{self as wire, Id};

use super::{ControlToken, Entry, OfflinePart, control};
use crate::{
    SpaceId,
    hooks::Evicted,
    shard::{
        Role, Shard,
        domain::{Address, Continuity, Hop, Malformed, Trace, optional},
        entities::Exit,
        execution,
        handoff::{self, HandoffFailure, Reason},
        mail::{self, Payload},
        replication::Link,
        storage::SavedPart,
    },
};

/// How things stand, from a base part to its cell part. To an avatar, only the token counts.
#[derive(Clone, Default)]
pub(crate) struct Attach {
    pub(crate) control: Option<ControlToken>,
    pub(crate) entry: Option<Id>,
    pub(super) is_destroyed: bool,
    /// The hop that the sender knew the cell part by. If the part has been home and out again since,
    /// this is not for it.
    pub(crate) hop: Hop,
}

/// Has the cell part enter the world, or with `None` leave it.
pub(crate) fn set_entry(shard: &mut Shard, id: Id, entry: Option<Entry>, trace: &Trace) {
    let is_in_world = shard.world.entities.of(id).base().entry.is_some();
    match entry {
        Some(entry) if is_in_world && entry.resumes => {}
        Some(entry) if is_in_world && shard.mail.directory.contains(id) => {
            mail::send(
                shard,
                Address::base(id),
                Address::cell(id),
                Payload::Teleport(entry.place),
                trace,
            );
        }
        _ => {
            shard.world.entities.change(id).base_mut().entry = entry;
            attach_cell_part(shard, id, trace);
        }
    }
}

/// How things should stand with a cell part whose home this shard is.
pub(crate) fn attachment(shard: &Shard, id: Id) -> Attach {
    let listed = shard.mail.directory.get(id);
    let hop = listed.map_or(Hop::default(), |entry| entry.hop);
    let Some(entity) = shard
        .world
        .entities
        .get(id)
        .filter(|entity| entity.is_present())
    else {
        return Attach {
            is_destroyed: listed.is_some_and(|entry| entry.is_base_destroyed),
            hop,
            ..Attach::default()
        };
    };

    let mut control = entity.control.as_deref().cloned();
    // While an account's client is with an avatar, the account's own cell part goes without.
    if let Some(token) = &mut control
        && entity.base().avatar().is_some()
    {
        token.session = None;
        token.origin = None;
    }
    Attach {
        control,
        entry: entity.base().entry.map(|entry| entry.id),
        is_destroyed: false,
        hop,
    }
}

/// Tells the cell part how things stand, if it is in the world. Otherwise it may have to go there.
pub(crate) fn attach_cell_part(shard: &mut Shard, id: Id, trace: &Trace) {
    let attach = attachment(shard, id);
    if shard.mail.directory.contains(id) {
        mail::send(
            shard,
            Address::base(id),
            Address::cell(id),
            Payload::Attach(Box::new(attach)),
            trace,
        );
    } else if attach.entry.is_some() {
        shard.handoffs.consider_entering(id, trace);
    }
}

/// At the cell part.
pub(crate) fn take_attach(shard: &mut Shard, id: Id, attach: Attach, trace: &Trace) {
    let presence = shard.world.entities.of(id).presence;
    if attach.hop < presence.entered_hop {
        return;
    }
    if attach.is_destroyed {
        execution::destroy(shard, id);
        return;
    }

    let _ = control::change(shard, id, attach.control, trace);
    // A part that is on its way to another space goes home from there, when its report is answered.
    if attach.entry != presence.entry && !shard.world.entities.of(id).is_leaving() {
        shard.world.entities.visit(id).set_exit(Exit::Home(None));
    }
}

/// Takes in a cell part that has come home.
pub(crate) fn take_in_cell_part(
    shard: &mut Shard,
    id: Id,
    hop: Hop,
    mut part: SavedPart,
    continuity: Continuity,
    trace: &Trace,
) {
    let link = part.replication.link.take();
    let failure = part.failure.take();
    let is_destroyed = matches!(part.reason, Reason::Destroyed);
    part.control = None;
    if is_destroyed {
        part.reason = Reason::Return;
    }

    if shard.world.entities.contains(id) {
        if let Some(saved) = link {
            let link = Link::restore(*saved, continuity, &mut shard.world.ids, shard.world.now);
            shard.world.entities.visit(id).links.offline_cell = Some(link);
        }
        if is_destroyed {
            execution::destroy(shard, id);
        } else if let Some(failure) = failure {
            take_failure(shard, id, &mut part, *failure, trace);
        }
    }

    let changed_version = shard.world.version();
    shard.role.base_mut().offline_parts.insert(
        id,
        OfflinePart {
            hop,
            saved: part,
            changed_version,
        },
    );
    shard.handoffs.consider_entering(id, trace);
}

/// The cell part could not enter a space, or its space has closed.
fn take_failure(
    shard: &mut Shard,
    id: Id,
    part: &mut SavedPart,
    failure: HandoffFailure,
    trace: &Trace,
) {
    let presence = part.presence;
    let entry = shard.world.entities.of(id).base().entry;
    let Some(entry) = entry.filter(|entry| Some(entry.id) == presence.entry) else {
        return;
    };

    if failure.refusal.is_some() && entry.place.space != failure.space {
        // It has tried to go back to where it was. Next it tries where it was before that, and
        // then the entry's own place.
        part.place = presence
            .return_to
            .filter(|place| place.space != failure.space);
        return;
    }

    shard.world.entities.change(id).base_mut().entry = None;
    let space = SpaceId::of(failure.space);
    match failure.refusal {
        Some(refusal) => handoff::fail_teleport(shard, id, space, refusal, trace),
        None => execution::queue_hook(shard, id, &Evicted { space }, trace),
    }
}

/// Whether an entity's cell part has come home, to stay or to be destroyed.
pub(crate) fn has_cell_part_at_home(shard: &Shard, id: Id) -> bool {
    let is_offline = shard
        .role
        .as_base()
        .is_some_and(|base| base.offline_parts.contains_key(&id));
    is_offline || shard.storage.has_tombstone(Address::cell(id))
}

/// Takes an offline cell part to send it out. One that was never made is blank.
pub(crate) fn take_offline_part(shard: &mut Shard, id: Id) -> (Hop, SavedPart) {
    let part = shard.role.base_mut().offline_parts.remove(&id);
    part.map(|part| (part.hop, part.saved)).unwrap_or_default()
}

/// Returns the hop that the part had, if there was one.
pub(crate) fn drop_offline_part(role: &mut Role, id: Id) -> Option<Hop> {
    match role {
        Role::Base(base) => base.offline_parts.remove(&id).map(|part| part.hop),
        Role::Cell(_) => None,
    }
}

/// Makes room for a new entity whose id may have been used. The hop of the old cell part is kept,
/// since only a higher one can claim its record.
pub(crate) fn make_room_for_namesake(shard: &mut Shard, id: Id) {
    shard.storage.remove_tombstone(Address::base(id));
    let destroyed = shard.storage.remove_tombstone(Address::cell(id));
    if let Some(hop) = destroyed.or(drop_offline_part(&mut shard.role, id)) {
        let part = OfflinePart {
            hop,
            saved: SavedPart::default(),
            changed_version: shard.world.version(),
        };
        shard.role.base_mut().offline_parts.insert(id, part);
    }
}

/// Gives an offline cell part the link that its client should have, or none.
pub(super) fn provide_offline_link(shard: &mut Shard, id: Id) {
    if shard.world.entities.contains(id) {
        let binding = ControlToken::binding(attachment(shard, id).control.as_ref());
        let world = &mut shard.world;
        Link::rebind(
            &mut world.entities.visit(id).links.offline_cell,
            binding,
            &mut world.ids,
            world.now,
        );
    }
}

/// As [`provide_offline_link`], if the cell part has a link here already.
pub(crate) fn renew_offline_link(shard: &mut Shard, id: Id) {
    if shard
        .world
        .entities
        .get(id)
        .is_some_and(|entity| entity.runtime.links.offline_cell.is_some())
    {
        provide_offline_link(shard, id);
    }
}

/// Takes the link of a cell part that sets out.
pub(crate) fn take_offline_link(shard: &mut Shard, id: Id) -> Option<Box<Link>> {
    provide_offline_link(shard, id);
    let mut link = shard.world.entities.visit(id).links.offline_cell.take()?;
    link.prepare_to_enter(shard.world.now);
    Some(link)
}

impl TryFrom<wire::Attach> for Attach {
    type Error = Malformed;

    fn try_from(attach: wire::Attach) -> Result<Self, Malformed> {
        Ok(Self {
            control: optional(attach.control)?,
            entry: attach.entry,
            is_destroyed: attach.destroyed,
            hop: Hop(attach.hop),
        })
    }
}

impl From<Attach> for wire::Attach {
    fn from(attach: Attach) -> Self {
        Self {
            control: attach.control.map(Into::into),
            entry: attach.entry,
            destroyed: attach.is_destroyed,
            hop: attach.hop.0,
        }
    }
}
