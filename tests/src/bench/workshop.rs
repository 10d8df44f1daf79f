//! A game whose calls each leave a different mark on a trace.

use cellmesh::{log, prelude::*, trace};

const SOON: Duration = Duration::from_millis(100);

pub(crate) fn game() -> Game {
    Game::new::<Smith>("workshop")
}

struct Smith;

impl Kind for Smith {
    const NAME: &str = "Smith";

    fn define(parts: &mut Parts) {
        let base = parts.base().on(forge).on(cool).on(shatter);
        base.on(consult).on(ponder);
    }
}

#[derive(Call)]
#[call(exposed)]
struct Forge;

#[derive(Call)]
struct Cool;

#[derive(Call)]
#[call(exposed)]
struct Shatter;

#[derive(Call)]
#[call(exposed)]
struct Consult;

#[derive(Call)]
struct Ponder;

#[handler]
fn forge(_: Forge, ctx: &mut Ctx) {
    let _span = trace::span("heat");
    trace::attribute("forge.degrees", 900);
    log::info!("a blade is forged");
    ctx.after(SOON, Cool);
}

#[handler]
fn cool(_: Cool) {}

#[handler]
fn shatter(_: Shatter) {
    panic!("the blade was brittle");
}

#[handler]
fn consult(_: Consult, ctx: &mut Ctx, responder: Responder<Consult>) {
    ctx.ask(ctx.mailbox(), Ponder)
        .timeout(SOON)
        .answering(responder);
}

/// Never answers.
#[handler]
fn ponder(_: Ponder, _responder: Responder<Ponder>) {}
