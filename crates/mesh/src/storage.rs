//! The client side of the persistence service.

use std::time::Duration;

use anyhow::anyhow;
use backon::Retryable;
use bytes::Bytes;
use cellmesh_proto::{
    MemberId, ShardId,
    mesh::Service,
    persistence::{
        AddressBans, Admission, AdmitRequest, ClaimRequest, Fence, FetchCallsRequest,
        FetchTablesRequest, FindSpaceRequest, ListAddressBansRequest, ListCallHoldersRequest,
        ListShardsRequest, LoadRequest, OpenWorldRequest, PushedTables, RecoverRequest, Recovered,
        SaveRequest, ScanRequest, Shard, SwapRequest, World, persistence_client::PersistenceClient,
    },
    shard::{
        Claim, ExternalRequest, ExternalResult, Fetched, Id, InstanceStatus, Opening, Records,
        Scanned, external_request,
    },
};
use prost::Message;
use tonic::Status;

use crate::{Channel, Node, Pool, chunks, pool::is_outage, retry, telemetry::Trace};

const DEADLINE: Duration = Duration::from_secs(3);
/// The deadline for calls that carry a whole shard.
const BULK_DEADLINE: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// How a [swap](Storage::swap) has ended, with the epoch that the shard is in now.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swapped {
    Won { epoch: u64 },
    Lost { epoch: u64, owner: Option<MemberId> },
}

/// A client of the persistence service. proto/cellmesh/persistence describes the calls.
#[derive(Clone)]
pub struct Storage {
    node: Node,
    pool: Pool,
}

fn client(channel: Channel) -> PersistenceClient<Channel> {
    PersistenceClient::new(channel).max_decoding_message_size(chunks::TOTAL_BYTES_MAX)
}

impl Storage {
    /// A client that uses whichever replicas are running.
    pub fn new(node: &Node) -> Self {
        Self {
            node: node.clone(),
            pool: Pool::new(node, Service::Persistence),
        }
    }

    /// Opens the world, retrying through outages, and waits until the world's time is known. An
    /// outage shows in the node's readiness. Fails if the world belongs to another game.
    pub async fn open_world(&self, game: &str) -> anyhow::Result<World> {
        let open = |channel| async {
            let game = game.to_owned();
            client(channel).open_world(OpenWorldRequest { game }).await
        };
        let world = (|| self.pool.call(DEADLINE, open))
            .retry(retry::for_ever(RETRY_DELAY))
            .when(is_outage)
            .notify(|status, _| {
                self.node
                    .set_ready(Err(format!("waiting: {}", status.message())))
            })
            .await
            .map_err(|status| anyhow!("{}", status.message()))?;
        self.node.clock().until_set().await;
        Ok(world.into_inner())
    }

    /// Finds the account of a login, retrying until storage answers.
    pub async fn admit(&self, request: &AdmitRequest, trace: &Trace) -> Admission {
        let admit =
            |channel| async move { client(channel).admit(trace.request(request.clone())).await };
        let attempt = || self.pool.call(DEADLINE, admit);
        retry::until_ok(RETRY_DELAY, attempt, |_| {})
            .await
            .into_inner()
    }

    /// The banned addresses. The list comes back empty if `known` is the current digest.
    pub async fn address_bans(&self, known: u64) -> Result<AddressBans, Status> {
        let list = |channel| async move {
            client(channel)
                .list_address_bans(ListAddressBansRequest { known })
                .await
        };
        Ok(self.pool.call(DEADLINE, list).await?.into_inner())
    }

    /// The row of every shard that has run or been opened, and has not closed.
    pub async fn list_shards(&self) -> Result<Vec<Shard>, Status> {
        let list = |channel| async { client(channel).list_shards(ListShardsRequest {}).await };
        Ok(self.pool.call(DEADLINE, list).await?.into_inner().shards)
    }

    /// Takes a shard from its last owner, and reads its records.
    pub async fn recover(
        &self,
        from: Fence,
        name: &str,
        trace: &Trace,
    ) -> Result<Recovered, Status> {
        let recover = |channel| async move {
            let request = RecoverRequest {
                from: Some(from),
                owner: self.node.id().0,
                name: name.to_owned(),
            };
            chunks::join(
                client(channel)
                    .recover(trace.request(request))
                    .await?
                    .into_inner(),
            )
            .await
        };
        self.pool
            .keyed(from.shard)
            .call(BULK_DEADLINE, recover)
            .await
    }

    /// Competes for the shard's next epoch, retrying until the outcome is known.
    ///
    /// A swap that timed out may still land, so reading the row would settle nothing. Repeating the
    /// swap does settle it.
    pub async fn swap(&self, from: Fence, trace: &Trace) -> Swapped {
        let owner = self.node.id().0;
        let request = SwapRequest {
            from: Some(from),
            owner,
        };
        let swap = |channel| async move { client(channel).swap(trace.request(request)).await };
        let warn = |status: &Status| {
            tracing::warn!(
                trace_id = trace.id(),
                "a move waits for SQL: {}",
                status.message()
            );
        };
        let attempt = || self.pool.call(DEADLINE, swap);
        let row = retry::until_ok(RETRY_DELAY, attempt, warn)
            .await
            .into_inner();

        if row.owner == Some(owner) && row.epoch == from.epoch + 1 {
            return Swapped::Won { epoch: row.epoch };
        }
        Swapped::Lost {
            epoch: row.epoch,
            owner: row.owner.map(MemberId),
        }
    }

    /// Writes records to the cache or to SQL.
    pub async fn save(&self, request: SaveRequest) -> Result<(), Status> {
        let shard = request.fence.unwrap_or_default().shard;
        let bytes = Bytes::from(request.encode_to_vec());
        drop(request);
        let save = |channel| {
            let chunks = tokio_stream::iter(chunks::split(bytes.clone()));
            async move { client(channel).save(chunks).await }
        };
        let deadline = if bytes.len() > 1 << 20 {
            BULK_DEADLINE
        } else {
            DEADLINE * 2
        };
        self.pool.keyed(shard).call(deadline, save).await.map(drop)
    }

    /// Reads the parts of an entity that a shard holds.
    pub async fn load(&self, request: LoadRequest, trace: &Trace) -> Result<Records, Status> {
        let load = |channel| async move { client(channel).load(trace.request(request)).await };
        Ok(self
            .pool
            .keyed(request.shard)
            .call(DEADLINE, load)
            .await?
            .into_inner())
    }

    /// Reads the next durable calls that a shard holds.
    pub async fn fetch_calls(&self, shard: ShardId, after: Option<Id>) -> Result<Fetched, Status> {
        let request = FetchCallsRequest {
            shard: shard.0,
            after,
            now: self.node.now(),
        };
        let fetch = |channel| async move { client(channel).fetch_calls(request).await };
        Ok(self.pool.call(DEADLINE, fetch).await?.into_inner())
    }

    /// The shards for which durable calls wait.
    pub async fn call_holders(&self) -> Result<Vec<ShardId>, Status> {
        let list = |channel| async {
            client(channel)
                .list_call_holders(ListCallHoldersRequest {
                    now: self.node.now(),
                })
                .await
        };
        Ok(self
            .pool
            .call(DEADLINE, list)
            .await?
            .into_inner()
            .shards
            .into_iter()
            .map(ShardId)
            .collect())
    }

    /// Runs an external request that only reads, or one request to an endpoint.
    pub async fn ask(
        &self,
        external_request: &ExternalRequest,
        trace: &Trace,
    ) -> Result<ExternalResult, Status> {
        let longer = if let Some(external_request::Body::Http(http)) = &external_request.body {
            http.deadline_millis.into()
        } else {
            0
        };
        let ask = |channel| async move {
            client(channel)
                .ask(trace.request(external_request.clone()))
                .await
        };
        Ok(self
            .pool
            .call(DEADLINE + Duration::from_millis(longer), ask)
            .await?
            .into_inner())
    }

    /// Lists the next base parts that a shard holds.
    pub async fn scan(&self, shard: ShardId, after: Option<Id>) -> Result<Scanned, Status> {
        let scan = |channel| async move {
            client(channel)
                .scan(ScanRequest {
                    shard: shard.0,
                    after,
                })
                .await
        };
        Ok(self.pool.call(BULK_DEADLINE, scan).await?.into_inner())
    }

    /// Stores table rows that replace the game's built-in rows.
    pub async fn store_tables(&self, tables: &PushedTables) -> Result<(), Status> {
        let store = |channel| async move { client(channel).store_tables(tables.clone()).await };
        self.pool.call(BULK_DEADLINE, store).await.map(drop)
    }

    /// The pushed table rows. `None` if there are none, or the caller already has them.
    pub async fn fetch_tables(
        &self,
        request: FetchTablesRequest,
    ) -> Result<Option<PushedTables>, Status> {
        let fetch = |channel| async move { client(channel).fetch_tables(request).await };
        Ok(Some(self.pool.call(DEADLINE, fetch).await?.into_inner())
            .filter(|tables| !tables.rows.is_empty()))
    }

    /// Creates a new space's row and first records, unless the space has been opened before.
    pub async fn open_space(
        &self,
        opening: &Opening,
        trace: &Trace,
    ) -> Result<InstanceStatus, Status> {
        let open = |channel| async move {
            client(channel)
                .open_space(trace.request(opening.clone()))
                .await
        };
        Ok(self
            .pool
            .call(DEADLINE, open)
            .await?
            .into_inner()
            .instance_status())
    }

    /// Says what has become of a space that was opened.
    pub async fn find_space(&self, shard: ShardId) -> Result<InstanceStatus, Status> {
        let find = |channel| async move {
            client(channel)
                .find_space(FindSpaceRequest { shard: shard.0 })
                .await
        };
        Ok(self
            .pool
            .call(DEADLINE, find)
            .await?
            .into_inner()
            .instance_status())
    }

    /// Claims records for a shard. Returns, for each claim, whether it won.
    pub async fn claim(
        &self,
        fence: Fence,
        claims: &[Claim],
        trace: &Trace,
    ) -> Result<Vec<bool>, Status> {
        let claim = |channel| async move {
            let request = ClaimRequest {
                fence: Some(fence),
                claims: claims.to_vec(),
                now: self.node.now(),
            };
            client(channel).claim(trace.request(request)).await
        };
        Ok(self.pool.call(DEADLINE, claim).await?.into_inner().won)
    }
}
