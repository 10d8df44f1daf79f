//! Sending a message of any size as a stream of pieces.

use bytes::{Bytes, BytesMut};
use cellmesh_proto::persistence::Chunk;
use prost::Message;
use tonic::{Status, Streaming};

const CHUNK_BYTES: usize = 1 << 20;
/// The largest snapshot, save or recovery.
pub const TOTAL_BYTES_MAX: usize = 1 << 30;

/// Cuts encoded bytes into chunks, of which there is at least one.
pub fn split(mut bytes: Bytes) -> impl Iterator<Item = Chunk> + Send + use<> {
    (0..bytes.len().div_ceil(CHUNK_BYTES).max(1)).map(move |_| {
        let data = bytes.split_to(bytes.len().min(CHUNK_BYTES));
        Chunk { data, last: bytes.is_empty() }
    })
}

/// Puts a message together again. A stream that ends before its last chunk is an error.
pub async fn join<M: Message + Default>(mut stream: Streaming<Chunk>) -> Result<M, Status> {
    let mut bytes = BytesMut::new();
    while let Some(chunk) = stream.message().await? {
        if bytes.len() + chunk.data.len() > TOTAL_BYTES_MAX {
            return Err(Status::invalid_argument(format!("a shard may hold {} MiB at most", TOTAL_BYTES_MAX >> 20)));
        }
        bytes.extend_from_slice(&chunk.data);
        if chunk.last {
            return M::decode(bytes.freeze()).map_err(|error| Status::invalid_argument(error.to_string()));
        }
    }
    Err(Status::unavailable("the stream ended before its last chunk"))
}
