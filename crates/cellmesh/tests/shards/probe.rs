//! A module that lets a test run code inside any part, and hear what the engine tells that part.

use std::{any::Any, cell::RefCell};

use cellmesh::{Part, prelude::*, testing::World};
use cellmesh_proto::shard::{Records, Residence, Stored, stored::Body};
use prost::Message;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

type Script = Box<dyn FnOnce(&mut Ctx) -> Box<dyn Any>>;

thread_local! {
    static SCRIPT: RefCell<Option<Script>> = RefCell::default();
    static RESULT: RefCell<Option<Box<dyn Any>>> = RefCell::default();
    static HEARD: RefCell<Vec<(Mailbox, String)>> = RefCell::default();
}

/// Defines kinds, each by its name and what its `define` does.
macro_rules! kinds {
    ($($name:ident: |$parts:pat_param| $define:expr;)*) => {$(
        pub(crate) struct $name;

        impl cellmesh::Kind for $name {
            const NAME: &str = stringify!($name);

            fn define($parts: &mut cellmesh::Parts) {
                _ = $define;
            }
        }
    )*};
}

/// Defines calls whose fields a test can set.
macro_rules! calls {
    ($($(#[$attribute:meta])? $name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(cellmesh::Call, Clone, Debug, PartialEq)] $(#[$attribute])? pub(crate) struct $name { $(pub(crate) $field: $type),* })*
    };
}

pub(crate) use {calls, kinds};

calls! { Run {} }

#[derive(Event)]
pub(crate) struct Rumour {
    pub(crate) n: u32,
}

pub(crate) struct Clan;

impl Hierarchy for Clan {
    const NAME: &str = "Clan";
}

pub(crate) struct Pets;

impl Hierarchy for Pets {
    const NAME: &str = "Pets";
    const CHILDREN_DIE_WITH_PARENT: bool = true;
}

pub(crate) fn note(ctx: &Ctx, text: impl Into<String>) {
    HEARD.with_borrow_mut(|heard| heard.push((ctx.mailbox(), text.into())));
}

/// What a part has been told since this was last asked.
pub(crate) fn heard(part: Mailbox) -> Vec<String> {
    HEARD.with_borrow_mut(|heard| {
        heard
            .extract_if(.., |(by, _)| *by == part)
            .map(|(_, text)| text)
            .collect()
    })
}

/// What all parts have been told since then, in order.
pub(crate) fn heard_by_all() -> Vec<(Mailbox, String)> {
    HEARD.take()
}

/// Runs code in a handler of a part, and returns what it returns.
#[track_caller]
pub(crate) fn act<T: 'static>(
    world: &mut World,
    part: Mailbox,
    script: impl FnOnce(&mut Ctx) -> T + 'static,
) -> T {
    try_act(world, part, script).unwrap()
}

pub(crate) fn try_act<T: 'static>(
    world: &mut World,
    part: Mailbox,
    script: impl FnOnce(&mut Ctx) -> T + 'static,
) -> Result<T, Refusal> {
    SCRIPT.set(Some(Box::new(|ctx| Box::new(script(ctx)))));
    world
        .ask(part, Run {})
        .map(|()| *RESULT.take().unwrap().downcast().unwrap())
}

#[handler]
fn run(_: Run, ctx: &mut Ctx) {
    RESULT.set(Some(SCRIPT.take().unwrap()(ctx)));
}

macro_rules! listeners {
    ($listen:ident; $($name:ident: $hook:ty, |$it:pat_param| $text:expr;)*) => {
        $(#[handler] fn $name($it: $hook, ctx: &Ctx) { note(ctx, $text) })*

        fn $listen(part: &mut Part) -> &mut Part {
            part.on(run)$(.on($name))*
        }
    };
}

listeners! {
    listen;
    loaded: Loaded, |_| "Loaded";
    ready: Ready, |it| if it.first { "Ready first" } else { "Ready" };
    disconnect: Disconnect, |_| "Disconnect";
    reconnect: Reconnect, |_| "Reconnect";
    logout: Logout, |_| "Logout";
    failed: TeleportFailed, |it| format!("TeleportFailed {}", it.refusal.code());
    destroyed: Destroyed, |_| "Destroyed";
    parent_changed: ParentChanged<Clan>, |it| if it.parent.is_some() { "Adopted" } else { "Orphaned" };
    child_left: ChildLeft<Clan>, |_| "ChildLeft";
    rumour: Rumour, |it| format!("Rumour {}", it.n);
}

listeners! {
    listen_in_base;
    login: Login, |_| "Login";
    returned: ClientReturned, |it| format!("ClientReturned {}", it.refusal.unwrap_or_default().code());
    evicted: Evicted, |_| "Evicted";
}

listeners! {
    listen_in_cell;
    entered: EnteredSpace, |_| "EnteredSpace";
    left: LeftSpace, |_| "LeftSpace";
}

pub(crate) fn module(parts: &mut Parts) {
    listen_in_base(listen(parts.base()));
    listen_in_cell(listen(parts.cell()));
}

/// All records of all shards, as a move would send them.
pub(crate) fn snapshots(world: &World) -> Vec<Records> {
    world
        .shards()
        .into_iter()
        .map(|shard| Records::decode(&world.snapshot(shard)[..]).unwrap())
        .collect()
}

/// How many shards have an entity's cell part, running, frozen or offline.
pub(crate) fn copies(world: &World, entity: EntityId) -> usize {
    let addresses = snapshots(world)
        .into_iter()
        .flat_map(|it| it.records)
        .filter(|it| it.residence() != Residence::Gone)
        .filter_map(|it| it.address);
    addresses
        .filter(|address| {
            address.id().to_string() == entity.to_string()
                && address.part() == cellmesh_proto::shard::Part::Cell
        })
        .count()
}

/// Parts that run, without the spaces' own.
pub(crate) fn population(world: &World) -> usize {
    let records = snapshots(world)
        .into_iter()
        .flat_map(|it| it.records)
        .filter(|it| it.residence() == Residence::Live);
    records
        .filter(|record| {
            matches!(
                Stored::decode(record.data.clone()).unwrap().body,
                Some(Body::Entity(_))
            )
        })
        .count()
        - world.spaces().len()
}

pub(crate) fn move_one(world: &mut World, random: &mut fastrand::Rng) {
    let shards = world.shards();
    world.move_shard(shards[random.usize(..shards.len())]);
}
