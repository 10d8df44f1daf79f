//! `cellmesh ctl trace`, `tail` and `record`, whose answers last for a while.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, bail};
use bytes::BytesMut;
use cellmesh_proto::{
    recording::{Entry, entry::Body},
    sealed::ENTRY_BYTES_MAX,
};
use futures_util::{Stream, StreamExt, stream};
use prost::Message;
use reqwest::Response;
use serde_json::{Value, json};
use tokio_util::codec::{Decoder, LengthDelimitedCodec, LinesCodec};

use super::{api::Api, print::text};
use crate::{args::Observe, recording::RecordingFile};

pub(super) async fn run(api: &Api, command: Observe, as_json: bool) -> Result<()> {
    match command {
        Observe::Trace { player, seconds } => {
            let request = json!({ "player": player, "seconds": seconds });
            let response = api.open_stream("trace", request, seconds).await?;
            eprintln!("Tracing {player} for {seconds} s. Ctrl-C stops.");
            if api.get(&["world"], &[]).await?["traces_url"].is_null() {
                eprintln!(
                    "These are the traces' ids. With --traces-url on the server, they are links."
                );
            }
            print_lines(response, as_json, |call| {
                let link = if call["link"].is_null() {
                    &call["trace"]
                } else {
                    &call["link"]
                };
                format!(
                    "{}  {}  {}",
                    text(&call["at"]),
                    text(link),
                    text(&call["name"])
                )
            })
            .await
        }
        Observe::Tail { entity, seconds } => {
            let request = json!({ "entity": entity, "seconds": seconds });
            let response = api.open_stream("tail", request, seconds).await?;
            eprintln!("Tailing {entity} for {seconds} s. Ctrl-C stops.");
            print_lines(response, as_json, |event| {
                let [at, shard, pod, sort, name, detail] =
                    ["at", "shard", "pod", "event", "name", "detail"].map(|key| text(&event[key]));
                format!("{at}  {shard} on {pod}  {sort:<7}  {name} {detail}")
            })
            .await
        }
        Observe::Record {
            file,
            space,
            seconds,
            max_mib,
        } => {
            let game = text(&api.get(&["world"], &[]).await?["game"]);
            let file = RecordingFile::create(&file, max_mib)?;
            let stop = crate::stop_signal()?;
            let request = json!({ "space": space, "seconds": seconds });
            let response = api.open_stream("record", request, seconds).await?;
            eprintln!(
                "Recording for {seconds} s, or up to {max_mib} MiB. Ctrl-C stops, and keeps the file."
            );

            let codec = LengthDelimitedCodec::builder()
                .max_frame_length(ENTRY_BYTES_MAX)
                .new_codec();
            let entries = frames(response, codec).map(|frame| match Entry::decode(frame?)? {
                Entry {
                    body: Some(Body::Failure(reason)),
                    ..
                } => Err(anyhow!(reason)),
                entry => Ok(entry),
            });
            println!(
                "{}",
                file.fill(&game, entries.take_until(stop.cancelled()))
                    .await?
            );
            Ok(())
        }
    }
}

async fn print_lines(
    response: Response,
    as_json: bool,
    in_words: fn(&Value) -> String,
) -> Result<()> {
    let mut lines = std::pin::pin!(frames(response, LinesCodec::new()));
    while let Some(line) = lines.next().await {
        let line = line?;
        let value: Value = line.parse()?;
        if !value["error"].is_null() {
            bail!(text(&value["error"]));
        }
        let shown = if as_json { line } else { in_words(&value) };
        match writeln!(io::stdout(), "{shown}") {
            // A reader such as `head` may have read enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}

fn frames<D>(response: Response, codec: D) -> impl Stream<Item = Result<D::Item>>
where
    D: Decoder<Error: std::error::Error + Send + Sync + 'static>,
{
    let start = (response, codec, BytesMut::new());
    stream::try_unfold(start, async |(mut response, mut codec, mut buffer)| {
        loop {
            if let Some(frame) = codec.decode(&mut buffer)? {
                return Ok(Some((frame, (response, codec, buffer))));
            }
            let chunk = response.chunk().await.map_err(reqwest::Error::without_url);
            match chunk.context("the admin port has stopped answering")? {
                Some(chunk) => buffer.extend(chunk),
                None => return Ok(None),
            }
        }
    })
}
