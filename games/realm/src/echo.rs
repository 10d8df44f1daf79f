//! Test calls that return to the client by each route that mail can take. `cellmesh bots` numbers
//! them to detect lost, repeated or reordered calls. A real game needs none of this.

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

/// The zone that the hero logged in to. `RelayByZone` always goes through this zone, so that its
/// calls cross cells once the hero travels, yet stay in one order.
#[derive(Component, Default)]
struct Anchor {
    zone: EntityId,
}

/// The client's label for a route, and this call's number on that route.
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

/// Travels to the base part, then the cell part, then the client.
#[derive(Call)]
#[call(exposed)]
struct RelayFromBase {
    tag: Tag,
}

/// Travels to the cell part, then the base part, then the client.
#[derive(Call)]
#[call(exposed)]
struct RelayFromCell {
    tag: Tag,
}

/// Travels to the cell part, a zone's entity on any pod, the cell part again, then the client.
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
