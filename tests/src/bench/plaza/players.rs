//! Players on the Rust SDK, for the measurements in which each waits for its own replies.

use anyhow::{Context, Result, anyhow};
use cellmesh_client::{Client, GateAddress, Login};
use cellmesh_replica::{EntityId, Event, Replica, Value};
use futures_util::{StreamExt, TryStreamExt, stream};

const LOGINS_AT_ONCE: usize = 64;

pub(crate) async fn log_in(gate: &GateAddress, number: u32) -> Result<Client> {
    let mut client = Client::connect(gate, Login::guest(format!("Player {number}"))).await?;
    until(&mut client, |replica| replica.base().is_some()).await?;
    Ok(client)
}

pub(crate) async fn log_in_all(gate: &GateAddress, count: u32) -> Result<Vec<Client>> {
    stream::iter(0..count)
        .map(|number| log_in(gate, number))
        .buffered(LOGINS_AT_ONCE)
        .try_collect()
        .await
}

pub(crate) fn id_of(client: &Client) -> Result<EntityId> {
    Ok(client.replica().base().context("not logged in")?.id())
}

pub(crate) async fn until(client: &mut Client, holds: impl Fn(&Replica) -> bool) -> Result<()> {
    while !holds(client.replica()) {
        client.next().await?;
    }
    Ok(())
}

/// Makes a call, and waits for its reply.
pub(crate) async fn ask(client: &mut Client, name: &str, args: &Value) -> Result<Value> {
    let sent = client.call_by_name(name, args).await?;
    loop {
        for event in client.next().await? {
            if let Event::Reply {
                part,
                number,
                outcome,
                ..
            } = event
                && (part, number) == sent
            {
                return outcome.map_err(|refusal| anyhow!("{name} was refused: {refusal:?}"));
            }
        }
    }
}
