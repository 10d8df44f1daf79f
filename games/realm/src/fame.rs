//! What other players can learn of a hero, even an offline one: a weekly leaderboard of kills, and
//! a profile with a unique title.

use cellmesh::{
    Reset, Weekday,
    outside::{Board, Claim, Profile, Profiles, Score, Standings},
    prelude::*,
};

use crate::{
    hero::{Hero, Identity},
    text,
};

const SEASON: Reset = Reset::weekly("Europe/London", Weekday::Monday, 4, 0);

pub(crate) fn module(parts: &mut Parts) {
    parts
        .base()
        .with::<Fame>()
        .on(log_in)
        .on(count_kill)
        .on(show_ranks)
        .on(look_up)
        .on(ask_for_title)
        .on(take_title);
}

#[derive(Component, Data, Clone, Default)]
pub(crate) struct Fame {
    #[sync(owner)]
    #[persist]
    #[public]
    pub(crate) kills: u64,
    #[sync(owner)]
    #[persist]
    #[public]
    pub(crate) title: String,
}

/// Sent by a dying monster to the hero who killed it.
#[derive(Call)]
pub(crate) struct Slew {
    pub(crate) species: String,
    pub(crate) level: u32,
}

/// Asks for this week's top ten, or for the ranks around the hero.
#[derive(Call)]
#[call(exposed, reply = Standings)]
pub(crate) struct Ranks {
    pub(crate) around_me: bool,
}

#[derive(Call)]
#[call(exposed, reply = Vec<Profile<Fame>>)]
pub(crate) struct LookUp {
    pub(crate) name: String,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct TakeTitle {
    pub(crate) title: String,
}

#[derive(Event)]
pub(crate) struct LoggedIn {
    region: Option<String>,
}

#[derive(Event)]
pub(crate) struct Killed {
    species: String,
    level: u32,
}

fn this_week(ctx: &Ctx) -> Board {
    Board::new("kills").season(&SEASON.date(ctx.utc()))
}

fn claim(title: &str) -> Claim {
    Claim::new("title", &text::key(title))
}

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    ctx.record(LoggedIn {
        region: login.visitor.region,
    });
}

#[handler]
fn count_kill(Slew { species, level }: Slew, ctx: &mut Ctx, identity: &Identity, fame: &mut Fame) {
    fame.kills += 1;
    ctx.score(this_week(ctx), Score::Add(1), &identity.name);
    ctx.record(Killed { species, level });
}

#[handler]
fn show_ranks(call: Ranks, ctx: &mut Ctx, responder: Responder<Ranks>) {
    let ranking = if call.around_me {
        this_week(ctx).around(ctx.id(), 3)
    } else {
        this_week(ctx).top(10)
    };
    ctx.request(ranking, call).answering(responder);
}

#[handler]
fn look_up(call: LookUp, ctx: &mut Ctx, responder: Responder<LookUp>) {
    let hero = EntityId::named::<Hero>(&text::key(&call.name));
    ctx.request(Profiles::<Fame>::of([hero]), call)
        .answering(responder);
}

#[handler]
fn ask_for_title(
    call: TakeTitle,
    ctx: &mut Ctx,
    fame: &mut Fame,
    responder: Responder<TakeTitle>,
) -> Result<(), Refusal> {
    let title = text::new_name(&call.title)?;
    // The hero holds the claim already, and only changes the title's case.
    if title != fame.title && text::key(&title) == text::key(&fame.title) {
        fame.title = title;
        ctx.commit();
        ctx.respond(responder, Ok(()));
        return Ok(());
    }
    ctx.request_durably(claim(&title), TakeTitle { title })
        .answering(responder);
    Ok(())
}

/// Once the new title has been claimed, releases the old one.
#[handler]
fn take_title(reply: Reply<TakeTitle>, ctx: &mut Ctx, fame: &mut Fame) {
    if reply.result.is_ok() {
        ctx.release_claim(claim(&std::mem::replace(&mut fame.title, reply.call.title)));
    }
}
