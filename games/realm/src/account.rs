//! The entity that a player logs in as. An account lists the player's heroes, and hands the client
//! to one of them.

use cellmesh::prelude::*;

use crate::{
    hero::{Hero, Identity, Perish},
    text,
};

const HEROES_MAX: usize = 4;

pub(crate) struct Account;

impl Kind for Account {
    const NAME: &str = "Account";

    fn define(parts: &mut Parts) {
        let base = parts
            .uses::<Hero>()
            .base()
            .with::<Roster>()
            .with::<Nursery>();
        base.on(log_in)
            .on(create_hero)
            .on(enrol)
            .on(delete_hero)
            .on(play)
            .on(retire)
            .on(return_to_selection);
    }
}

#[derive(Component, Default)]
pub(crate) struct Roster {
    #[sync(owner)]
    #[persist]
    pub(crate) heroes: Map<EntityId, Card>,
    #[sync(owner)]
    pub(crate) playing: Option<EntityId>,
}

/// What the hero selection screen shows of a hero.
#[derive(Data, Clone, Default)]
pub(crate) struct Card {
    pub(crate) name: String,
    hue: u16,
}

/// Tracks the heroes whose creation has been requested but not yet answered.
#[derive(Component, Default)]
struct Nursery {
    /// By the key of the hero's name. Persisted, because the answer may come after a logout.
    #[persist]
    expected: Map<String, Card>,
    /// The name given at login, if the player is to play the next new hero at once.
    shortcut: Option<String>,
}

#[derive(Refusal)]
enum RosterError {
    #[refusal("An account has at most {HEROES_MAX} heroes.")]
    RosterFull,
    #[refusal("That is not one of your heroes.")]
    NotYours,
}

#[derive(Call)]
#[call(exposed, reply = EntityId)]
pub(crate) struct CreateHero {
    pub(crate) name: String,
    pub(crate) hue: u16,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct DeleteHero {
    pub(crate) hero: EntityId,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Play {
    pub(crate) hero: EntityId,
}

/// Stops playing the current hero, and returns to the selection screen.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct Retire;

impl Roster {
    /// Hands the client to a hero, or with `None` back to the account.
    fn play(&mut self, ctx: &mut Ctx, hero: Option<EntityId>) {
        self.playing = hero;
        ctx.give_client(hero.unwrap_or(ctx.id()));
    }
}

impl Nursery {
    /// Requests a new hero. Its id comes from its name, so creation fails if the name is taken.
    fn order(&mut self, ctx: &mut Ctx, name: &str, hue: u16, responder: Responder<CreateHero>) {
        let key = text::key(name);
        let name = name.to_owned();
        let account = ctx.id();
        ctx.create_named::<Hero>(&key)
            .with(Identity {
                name: name.clone(),
                hue,
                account,
            })
            .owned()
            .durably()
            .answering(responder);
        self.expected.insert(key, Card { name, hue });
    }

    fn order_for_shortcut(&mut self, ctx: &mut Ctx, name: &str) {
        let hue = ctx.random_below(360) as u16;
        self.order(ctx, name, hue, Responder::default());
    }
}

/// A login with a name skips the selection screen. It plays the account's hero of that name, or
/// else the account's first hero, or else a new hero.
#[handler]
fn log_in(
    login: Login,
    ctx: &mut Ctx,
    roster: &mut Roster,
    nursery: &mut Nursery,
) -> Result<(), Refusal> {
    if login.name.is_empty() {
        return Ok(());
    }

    let key = text::key(text::known_name(&login.name)?);
    let namesake = EntityId::named::<Hero>(&key);
    let first = roster.heroes.keys().next().copied();
    if roster.heroes.contains_key(&namesake) {
        roster.play(ctx, Some(namesake));
    } else if first.is_some() {
        roster.play(ctx, first);
    } else {
        let name = text::new_name(&login.name)?;
        if nursery.expected.is_empty() {
            nursery.order_for_shortcut(ctx, &name);
        }
        nursery.shortcut = Some(name);
    }
    Ok(())
}

#[handler]
fn create_hero(
    call: CreateHero,
    ctx: &mut Ctx,
    roster: &Roster,
    nursery: &mut Nursery,
    responder: Responder<CreateHero>,
) -> Result<(), Refusal> {
    let name = &text::new_name(&call.name)?;
    if roster.heroes.len() + nursery.expected.len() >= HEROES_MAX {
        return Err(RosterError::RosterFull.into());
    }
    if nursery.expected.contains_key(&text::key(name)) {
        return Err(Fault::NameTaken.into());
    }

    nursery.order(ctx, name, call.hue % 360, responder);
    Ok(())
}

/// Adds a new hero to the roster. If a login's name was taken, tries again with a number added.
#[handler]
fn enrol(created: Created<Hero>, ctx: &mut Ctx, roster: &mut Roster, nursery: &mut Nursery) {
    let card = nursery.expected.remove(&created.name).unwrap_or_default();
    if let Ok(hero) = created.result {
        roster.heroes.insert(hero, card);
        if nursery.shortcut.take().is_some() {
            roster.play(ctx, Some(hero));
        }
    } else if let Some(name) = &nursery.shortcut {
        let name = text::numbered(name, ctx.random_below(100_000));
        nursery.order_for_shortcut(ctx, &name);
    }
}

#[handler]
fn delete_hero(
    DeleteHero { hero }: DeleteHero,
    ctx: &mut Ctx,
    roster: &mut Roster,
) -> Result<(), Refusal> {
    roster.heroes.remove(&hero).ok_or(RosterError::NotYours)?;
    ctx.send(hero.base(), Perish);
    Ok(())
}

#[handler]
fn play(Play { hero }: Play, ctx: &mut Ctx, roster: &mut Roster) -> Result<(), Refusal> {
    if !roster.heroes.contains_key(&hero) {
        return Err(RosterError::NotYours.into());
    }
    roster.play(ctx, Some(hero));
    Ok(())
}

#[handler]
fn retire(_: Retire, ctx: &mut Ctx, roster: &mut Roster) {
    roster.play(ctx, None);
}

/// Handles the client's return from a hero. A hero that refused the client is not this account's,
/// so it leaves the roster. That happens when a crash undoes only the account's half of a deletion.
#[handler]
fn return_to_selection(returned: ClientReturned, roster: &mut Roster) {
    roster.playing = None;
    if returned.refusal.is_some() {
        roster.heroes.remove(&returned.avatar);
    }
}
