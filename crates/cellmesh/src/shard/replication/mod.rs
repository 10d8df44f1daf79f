//! What clients see, and the frames that tell them.
//!
//! Each change is encoded once for each [audience](scope), and every frame shares those bytes.
//!
//! | File | Has |
//! |---|---|
//! | [`scope`] | Who sees a field. A new sync scope starts here |
//! | [`changes`] | What viewers know of an entity, and what this step adds |
//! | [`interest`] | Who sees whom in a cell, and the hooks for that |
//! | [`composer`] | One client's frame in a cell, within its budget |
//! | [`hot_rows`] | What the composer reads most of each entity |
//! | [`survey`] | Which buildings in view the composer may skip |
//! | [`pace`] | Which ticks have no frame for a client that is behind |
//! | [`frames`] | Making and sending a step's frames, and their receipts |
//! | [`link`], [`events`] | One part's end of a client's session |
//! | [`client_calls`] | Calls and replies to clients |
//! | [`inputs`] | A client's inputs, until the tick that plays each |
//! | [`rewind`] | The poses that a client has lately been shown |

mod changes;
mod client_calls;
mod composer;
mod events;
mod frames;
mod hot_rows;
mod inputs;
mod interest;
mod link;
mod pace;
mod rewind;
mod scope;
mod survey;

use bytes::BytesMut;
use cellmesh_proto::{
    Micros,
    shard::{Id, shard_state},
};

pub use self::scope::Scope;
pub(crate) use self::{
    changes::{RecentBroadcast, Replicated},
    client_calls::{
        broadcast, relay_for, reply, tell, tell_accounts, tell_base_shards, tell_own_client,
    },
    frames::{
        check_links, close_watch_link, make_frames, send_frames, take_frame_receipt, wake_at,
    },
    inputs::{begin_player_inputs, buffer_input, end_player_inputs, input_named},
    interest::{pass_on_last_broadcasts, remember_view, run_view_hooks},
    link::{ClientCall, Link, Links, SessionBinding, link_of},
    rewind::DrawnView,
};
use super::{
    domain::{Continuity, Malformed, required},
    world::IdGenerator,
};

#[derive(Default)]
pub(crate) struct Replication {
    closing_links: Vec<ClosingLink>,
    /// Kept between ticks only for its memory.
    hot_rows: hot_rows::HotRows,
    /// The frames of a cell are slices of this, so that a tick takes few allocations.
    frame_buffer: BytesMut,
}

/// The link of a watch that has ended, until the gate has its last frames.
struct ClosingLink {
    entity: Id,
    link: Box<Link>,
}

impl Replication {
    pub(crate) fn is_empty(&self) -> bool {
        self.closing_links.is_empty()
    }

    pub(crate) fn retry_at(&self) -> Option<Micros> {
        self.closing_links
            .iter()
            .filter_map(|closing| closing.link.retry_at())
            .min()
    }

    pub(crate) fn save(&self) -> Vec<shard_state::ClosingLink> {
        let save = |closing: &ClosingLink| shard_state::ClosingLink {
            entity: Some(closing.entity),
            link: Some(closing.link.snapshot()),
        };
        self.closing_links.iter().map(save).collect()
    }

    pub(crate) fn restore(
        &mut self,
        saved: Vec<shard_state::ClosingLink>,
        ids: &mut IdGenerator,
        now: Micros,
    ) -> Result<(), Malformed> {
        for closing in saved {
            let link = Link::restore(
                required(closing.link, "a closing link")?,
                Continuity::Exact,
                ids,
                now,
            );
            self.closing_links.push(ClosingLink {
                entity: required(closing.entity, "a closing link's entity")?,
                link,
            });
        }
        Ok(())
    }
}
