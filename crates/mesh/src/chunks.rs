//! Sending a message of any size as a stream of pieces.

use bytes::{Bytes, BytesMut};
use cellmesh_proto::persistence::Chunk;
use futures_util::stream::{self, BoxStream};
use prost::Message;
use tonic::{Response, Status, Streaming};

const CHUNK_BYTES: usize = 1 << 20;
/// The largest snapshot, save or recovery.
pub const TOTAL_BYTES_MAX: usize = 1 << 30;

/// Cuts encoded bytes into chunks, of which there is at least one.
pub fn split(mut bytes: Bytes) -> impl Iterator<Item = Chunk> + Send + use<> {
    (0..bytes.len().div_ceil(CHUNK_BYTES).max(1)).map(move |_| {
        let data = bytes.split_to(bytes.len().min(CHUNK_BYTES));
        Chunk {
            data,
            last: bytes.is_empty(),
        }
    })
}

/// A streamed answer.
pub type Chunks = BoxStream<'static, Result<Chunk, Status>>;

/// Answers with encoded bytes.
pub fn answer(bytes: Bytes) -> Response<Chunks> {
    Response::new(Box::pin(stream::iter(split(bytes).map(Ok))))
}

/// Puts a message together again. A stream that ends before its last chunk is an error.
pub async fn join<M: Message + Default>(stream: Streaming<Chunk>) -> Result<M, Status> {
    M::decode(join_bytes(stream).await?)
        .map_err(|error| Status::invalid_argument(error.to_string()))
}

/// As [`join`], but leaves the message encoded.
pub async fn join_bytes(mut stream: Streaming<Chunk>) -> Result<Bytes, Status> {
    let mut bytes = BytesMut::new();
    while let Some(chunk) = stream.message().await? {
        if bytes.len() + chunk.data.len() > TOTAL_BYTES_MAX {
            return Err(Status::invalid_argument(format!(
                "a shard may hold {} MiB at most",
                TOTAL_BYTES_MAX >> 20
            )));
        }
        bytes.extend_from_slice(&chunk.data);
        if chunk.last {
            return Ok(bytes.freeze());
        }
    }
    Err(Status::unavailable(
        "the stream ended before its last chunk",
    ))
}
