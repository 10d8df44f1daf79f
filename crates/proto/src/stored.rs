//! What rows in storage hold.

use crate::{STORED_FORMAT, shard};

impl shard::DurableCall {
    /// An operator's call, whose outcome goes back to storage.
    pub fn from_outside(id: shard::Id, to: shard::Address, call: shard::Call) -> Self {
        let call = Some(shard::Call {
            wants_reply: true,
            ..call
        });
        Self {
            id: Some(id),
            from: Some(shard::Address::outside()),
            to: Some(to),
            call,
            ..Self::default()
        }
    }

    /// Encodes the call for its row in SQL.
    pub fn into_row(self) -> bytes::Bytes {
        let body = Some(shard::stored::Body::Call(self.into()));
        prost::Message::encode_to_vec(&shard::Stored {
            format: STORED_FORMAT,
            body,
            changed_version: 0,
        })
        .into()
    }

    /// The reverse of [`into_row`](Self::into_row).
    pub fn from_row(data: &[u8]) -> Option<Self> {
        match <shard::Stored as prost::Message>::decode(data).ok()?.body? {
            shard::stored::Body::Call(call) => Some(*call),
            _ => None,
        }
    }
}

impl shard::Stored {
    /// Decodes the entity in a record's data, even if the entity is frozen for a hand-off.
    pub fn entity_in(data: bytes::Bytes) -> Option<shard::EntityState> {
        match <Self as prost::Message>::decode(data).ok()?.body? {
            shard::stored::Body::Entity(state) => Some(state),
            shard::stored::Body::Departure(frozen) => Self::entity_in(frozen.data),
            _ => None,
        }
    }
}
