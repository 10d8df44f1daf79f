//! Numbered calls that come back by each way that mail can travel. `cellmesh bots` counts them.

use cellmesh::prelude::*;

pub(crate) fn module(hero: &mut Parts) {
    hero.base()
        .on(echo_base)
        .on(relay_from_base)
        .on(hand_to_client);
    hero.cell()
        .with::<Anchor>()
        .on(drop_anchor)
        .on(echo_cell)
        .on(relay_from_cell)
        .on(relay_by_zone)
        .on(hand_to_client);
}

/// The zone that the hero logged in to. It stays the same, so that echoes by way of it cross cells and keep one order.
#[derive(Component, Default)]
struct Anchor {
    zone: EntityId,
}

/// The client's own label for a way, and the number of this call on it.
#[derive(Data, Clone, Copy, Default)]
struct Tag {
    way: u8,
    number: u64,
}

/// Answered by the base part.
#[derive(Call)]
#[call(exposed, reply = Tag)]
struct EchoBase {
    tag: Tag,
}

/// Answered by the cell part.
#[derive(Call)]
#[call(exposed, reply = Tag)]
struct EchoCell {
    tag: Tag,
}

/// Base, cell, client.
#[derive(Call)]
#[call(exposed)]
struct RelayFromBase {
    tag: Tag,
}

/// Cell, base, client.
#[derive(Call)]
#[call(exposed)]
struct RelayFromCell {
    tag: Tag,
}

/// Cell, a zone's entity on any pod, cell, client.
#[derive(Call)]
#[call(exposed)]
struct RelayByZone {
    tag: Tag,
}

#[derive(Call)]
struct Bounce {
    tag: Tag,
    hero: EntityId,
}

#[derive(Call)]
struct Relayed {
    tag: Tag,
}

#[derive(Call)]
#[call(client)]
struct Echoed {
    tag: Tag,
}

#[handler]
fn drop_anchor(_: Ready, ctx: &mut Ctx, anchor: &mut Anchor) {
    anchor.zone = ctx.space().entity();
}

#[handler]
fn echo_base(call: EchoBase) -> Tag {
    call.tag
}

#[handler]
fn echo_cell(call: EchoCell) -> Tag {
    call.tag
}

#[handler]
fn relay_from_base(RelayFromBase { tag }: RelayFromBase, ctx: &mut Ctx) {
    ctx.send(ctx.id().cell(), Relayed { tag });
}

#[handler]
fn relay_from_cell(RelayFromCell { tag }: RelayFromCell, ctx: &mut Ctx) {
    ctx.send(ctx.id().base(), Relayed { tag });
}

#[handler]
fn relay_by_zone(RelayByZone { tag }: RelayByZone, ctx: &mut Ctx, anchor: &Anchor) {
    ctx.send(
        anchor.zone.cell(),
        Bounce {
            tag,
            hero: ctx.id(),
        },
    );
}

#[handler]
pub(crate) fn bounce(Bounce { tag, hero }: Bounce, ctx: &mut Ctx) {
    ctx.send(hero.cell(), Relayed { tag });
}

#[handler]
fn hand_to_client(Relayed { tag }: Relayed, ctx: &mut Ctx) {
    ctx.tell(ctx.client(), Echoed { tag });
}
