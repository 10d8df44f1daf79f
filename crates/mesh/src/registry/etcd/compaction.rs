//! Keeping a node's announcements from filling an etcd that does not compact its history by itself.
//!
//! Compaction affects every user of an etcd, so a node compacts only as often as its own writes
//! call for.

use std::time::Duration;

use etcd_client::Client;
use tokio::time::Instant;

use super::with_timeout;

/// A node marks the current revision after writing this many bytes, or at its first write after
/// `TIME_BETWEEN_MARKS`. It then compacts up to the previous mark.
const BYTES_BETWEEN_MARKS: usize = 512 << 10;
const TIME_BETWEEN_MARKS: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Compactor {
    /// A revision, and when it was written.
    mark: Option<(i64, Instant)>,
    bytes_since_mark: usize,
}

impl Compactor {
    pub(super) fn note_write(&mut self, client: &Client, revision: i64, bytes: usize) {
        self.bytes_since_mark += bytes;
        let (marked, marked_at) = *self.mark.get_or_insert((revision, Instant::now()));
        if self.bytes_since_mark < BYTES_BETWEEN_MARKS && marked_at.elapsed() < TIME_BETWEEN_MARKS {
            return;
        }
        *self = Self {
            mark: Some((revision, Instant::now())),
            bytes_since_mark: 0,
        };

        let mut client = client.clone();
        tokio::spawn(async move {
            match with_timeout(client.compact(marked, None)).await {
                // Another node, or etcd itself, has already compacted this far.
                Err(error) if error.to_string().contains("has been compacted") => {}
                Err(error) => tracing::warn!(
                    "cannot compact etcd's history, which must not grow for ever: {error:#}"
                ),
                Ok(_) => {}
            }
        });
    }
}
