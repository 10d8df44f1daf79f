use cellmesh::prelude::*;

#[derive(Call)]
#[call(reply = u32)]
struct Count;

#[derive(Call)]
struct Poke;

#[derive(Call)]
#[call(client)]
struct Flash;

#[derive(Call)]
#[call(client, exposed)]
struct Both;

#[handler]
fn forgets_the_reply(_: Count) {}

#[handler]
fn takes_another_call_s_responder(_: Poke, _responder: Responder<Count>) {}

#[handler]
fn has_no_message(_ctx: &mut Ctx) {}

fn mixes_up_receivers(ctx: &mut Ctx) {
    ctx.send(ctx.mailbox(), Flash);
    ctx.tell(ctx.client(), Poke);
}

fn main() {}
