#![doc = include_str!("../../../docs/games.md")]

mod blueprint;
mod call;
mod component;
mod ctx;
mod data;
mod game;
mod handler;
pub mod hooks;
mod math;
mod shard;
mod space;

extern crate self as cellmesh;

pub use call::{Call, ClientCall, Refusal};
pub use cellmesh_macros::{Call, Component, Data, handler, system};
pub use component::Component;
pub use ctx::{Clients, Ctx, EntityId, Mailbox, PathId, Spawn, TimerId};
pub use data::Data;
pub use game::{Game, Kind, Part, Parts};
pub use handler::{Handler, System};
pub use math::Vec3;
pub use space::{Grid, Space};

/// What generated code and the host need. None of it is part of the supported API.
#[doc(hidden)]
pub mod __private {
    pub use cellmesh_proto::client::Shape;

    pub use crate::{
        blueprint::link,
        call::Named,
        component::{Audience, FieldSpec, Fields, copy_if_changed},
        data::{DataError, Decoded, Reader, Writer, shape},
        handler::{Arguments, Components, Failure, Need, Outcome, arguments},
    };
}
