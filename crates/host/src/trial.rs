//! Trying a version of the game on the live world before it takes over.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use cellmesh_mesh::{Node, chunks};
use cellmesh_proto::{
    ShardId,
    machine::Library,
    mesh::{DescribeRequest, Holding, Member, PeekRequest, game_client::GameClient},
    shard::Manifest,
};
use prost::Message;
use tokio::time;
use tonic::{Code, Status};

use crate::{
    compare::{Finding, Severity, compare},
    manifest_of,
};

const DEADLINE: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(500);
const RETRY_DELAY_AFTER_REFUSAL: Duration = Duration::from_secs(10);

/// How a version takes over from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takeover {
    /// Pod by pod, so the two versions must also understand each other's calls.
    Rolling,
    /// In all shards at once.
    AtOnce,
}

/// Checks that `library` can take over: compares it with each other running version, and restores a
/// copy of every shard of those versions. Returns how many pods hold such shards.
pub async fn try_out(
    node: &Node,
    library: &Arc<dyn Library>,
    base_shards: u32,
    takeover: Takeover,
) -> Result<usize> {
    let view = node.view();
    let manifest = manifest_of(&**library)?;
    let mut compared = BTreeSet::new();
    let others = Vec::from_iter(
        view.hosts()
            .filter(|member| member.version != manifest.version && !member.shards.is_empty()),
    );

    for member in &others {
        if compared.insert(&member.version) {
            let old = answer_of(member, describe(node, member)).await?;
            // A narrowed type passes if the live values fit, which the restores below check.
            let blocks = |it: &Finding| {
                it.severity == Severity::Breaks
                    && !it.narrows
                    && (it.is_stored || takeover == Takeover::Rolling)
            };
            if let Some(finding) = compare(&old, &manifest).into_iter().find(blocks) {
                bail!(
                    "version {} cannot take over from {}: {finding}",
                    manifest.version,
                    old.version
                );
            }
        }

        for holding @ Holding {
            shard,
            generation,
            name,
            ..
        } in &member.shards
        {
            let Some(records) = answer_of(member, peek(node, member, holding)).await? else {
                continue;
            };
            let seed = crate::seed(node, ShardId(*shard), *generation, base_shards)
                .encode_to_vec()
                .into();
            let library = Arc::clone(library);
            let opened =
                tokio::task::spawn_blocking(move || library.open(seed, records).map(drop)).await?;
            opened.map_err(|reason| {
                anyhow!(
                    "version {} cannot restore {name}: {reason}",
                    manifest.version
                )
            })?;
        }
    }

    Ok(others.len())
}

/// Waits, with the pod unready, until its version passes the trial. A version that was refused does
/// not pass just because the old pods are gone for a moment.
pub(crate) async fn pass(node: &Node, library: &Arc<dyn Library>, base_shards: u32) {
    let mut refusal = None;
    loop {
        match try_out(node, library, base_shards, Takeover::Rolling).await {
            Ok(others) if others > 0 || refusal.is_none() => return,
            Ok(_) => {}
            // A `Status` means that an old pod did not answer, which is not a refusal.
            Err(error) if error.is::<Status>() && refusal.is_none() => {
                node.set_ready(Err(format!("waiting: {error}")))
            }
            Err(error) if error.is::<Status>() => {}
            Err(error) => {
                if refusal.replace(error.to_string()) != refusal {
                    tracing::error!("{error}");
                }
                node.set_ready(Err(error.to_string()));
            }
        }

        time::sleep(if refusal.is_some() {
            RETRY_DELAY_AFTER_REFUSAL
        } else {
            RETRY_DELAY
        })
        .await;
    }
}

async fn answer_of<T>(member: &Member, call: impl Future<Output = Result<T, Status>>) -> Result<T> {
    let answer = time::timeout(DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
    answer.with_context(|| format!("{} has not shown its shards", member.name))
}

async fn describe(node: &Node, member: &Member) -> Result<Manifest, Status> {
    chunks::join(
        GameClient::new(node.channel(member)?)
            .describe(DescribeRequest {})
            .await?
            .into_inner(),
    )
    .await
}

/// Fetches a snapshot of a shard. `None` if the shard has closed or moved away.
async fn peek(
    node: &Node,
    member: &Member,
    holding: &Holding,
) -> Result<Option<bytes::Bytes>, Status> {
    match GameClient::new(node.channel(member)?)
        .peek(PeekRequest {
            shard: holding.shard,
        })
        .await
    {
        Err(status) if status.code() == Code::NotFound => Ok(None),
        answer => chunks::join_bytes(answer?.into_inner()).await.map(Some),
    }
}
