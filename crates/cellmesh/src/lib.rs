//! Write a game for the Cellmesh server engine. The guide is in the repository, under `docs/guide`.
//!
//! A [`Game`] has [`Kind`]s of entity and [`Space`]s. Each kind has a base [`Part`] and a cell
//! part, made of [`Component`](macro@Component)s, [`handler`]s and [`system`]s. Handlers and
//! systems act on the rest of the world through a [`Ctx`]. Handlers receive [`Call`](macro@Call)s,
//! [`Event`](macro@Event)s and [`hooks`].
//!
//! A game has no sockets, threads, clock or SQL, so the engine can stop it between two ticks and
//! move it to another pod. [`testing`] runs a game in a unit test, and shows a whole small game.

mod blueprint;
pub mod bot;
mod census;
mod component;
mod ctx;
mod data;
mod function;
mod game;
mod grid;
pub mod hooks;
mod ids;
mod input;
mod kind;
mod math;
mod mesh;
mod message;
pub mod movement;
mod name;
pub mod outside;
mod query;
mod refusal;
mod shard;
mod space;
mod table;
pub mod testing;
mod time;
pub mod trace;
pub mod trade;
pub mod transfer;

extern crate self as cellmesh;

pub use bytes::Bytes;
pub use cellmesh_macros::{Call, Component, Data, Event, Input, Refusal, handler, system};
pub use census::Census;
pub use component::Component;
pub use ctx::{Asking, Ctx, Footprint, Hierarchy, Making, PlaceError, Searching, Sending};
pub use data::{Data, Iter, List, Map};
pub use function::{Handler, System};
pub use game::Game;
pub use grid::Grid;
pub use ids::{
    AskId, Clients, EntityId, Mailbox, PathId, SpaceId, Team, TimerId, ToSpace, TradeId,
};
pub use input::Input;
pub use kind::{Kind, Part, Parts};
pub use log;
pub use math::{Pose, Vec3};
pub use mesh::{MeshError, NavMesh};
pub use message::{Call, Caller, ClientCall, Created, Event, Message, Reply, Responder};
pub use name::{Name, NameError};
pub use query::{Lookup, Other, Query, Sight};
pub use refusal::{Cause, Fault, Refusal};
pub use space::{Cell, Space};
pub use table::{LiveTables, Row, Table, Tables};
pub use time::{Reset, Time, Weekday};

/// Makes a `cdylib` crate a game that `cellmesh` can load: `cellmesh::export!(game);`, for a
/// `fn game() -> Game`.
///
/// The crate's version, with a hash of the library's file, becomes the version that each shard
/// shows.
#[macro_export]
macro_rules! export {
    ($game:path) => {
        const _: () = {
            struct Exported;

            impl $crate::__private::Guest for Exported {
                fn link(build: &str) -> $crate::__private::Linking {
                    // The closure is compiled with the game's overflow settings, not the engine's.
                    $crate::__private::check_overflow(|| ::std::hint::black_box(u8::MAX) + 1);
                    $crate::__private::link(
                        $game(),
                        &::std::format!("{}+{build}", ::core::env!("CARGO_PKG_VERSION")),
                    )
                }

                fn divert(record: &$crate::log::Record<'_>) -> bool {
                    $crate::__private::divert(record)
                }
            }

            #[unsafe(no_mangle)]
            static CELLMESH_GAME: $crate::__private::Exports =
                $crate::__private::Exports::of::<Exported>();
        };
    };
}

/// What most of a game's files need: `use cellmesh::prelude::*`.
pub mod prelude {
    pub use std::time::Duration;

    pub use crate::{
        Call, Caller, Clients, Component, Created, Ctx, Data, EntityId, Event, Fault, Game, Grid,
        Hierarchy, Input, Kind, List, Mailbox, Map, Parts, PathId, Pose, Query, Refusal, Reply,
        Responder, Space, SpaceId, Team, Time, TimerId, Vec3, handler, hooks::*, system,
    };
}

/// What generated code and the host need. None of it is part of the supported API.
#[doc(hidden)]
pub mod __private {
    pub use cellmesh_abi::{Exports, Guest, Linking};
    pub use cellmesh_proto::client::Shape;
    pub use inventory;

    pub use crate::{
        blueprint::{check_overflow, link},
        component::{Field, FieldSpec, Fields, FormerField, no_field},
        data::{DataError, Decoded, Edits, Migration, Reader, Shapes, Wire, Writer, shape_of},
        function::{
            Current, Failure, Inserter, Insertion, Invocation, Need, Outcome, Param, Shared, Source,
        },
        input::check_range,
        message::{LinkedClientCall, Topic},
        query::Subject,
        shard::Scope,
        testing::store::{GiftBatch, Store as MemoryStore},
        trace::divert,
    };
}

/// Compiles and runs the examples in the guide.
#[cfg(doctest)]
mod guide {
    macro_rules! pages {
        ($($page:ident)*) => {$(
            #[doc = include_str!(concat!("../../../docs/guide/", stringify!($page), ".md"))]
            #[allow(non_snake_case)]
            mod $page {}
        )*};
    }

    pages!(README entities fields calls systems spaces meshes building cells durability data outside upgrades testing bots replay traces);
}
