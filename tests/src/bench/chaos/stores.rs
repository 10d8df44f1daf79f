//! The stores as production has them: three members of etcd, and Redis and PostgreSQL behind
//! addresses that can fail over.

use std::time::Duration;

use cellmesh_proto::mesh::Service;
use cellmesh_tests::{Cluster, EtcdCluster, Observer, Process, Redis, Relay, free_port};
use futures_util::future::join_all;
use tokio::time;

use super::{faults::Store, hosts::BRIDGE};

pub(super) struct Stores {
    /// The cluster's `redis` and `postgres` are the current primaries.
    pub(super) cluster: Cluster,
    etcd: EtcdCluster,
    redis_address: Relay,
    postgres_address: Relay,
    /// A former primary stays up as a replica, with the connections that it had.
    former_redis: Option<Redis>,
}

impl Stores {
    pub(super) async fn start() -> Self {
        let mut cluster =
            Cluster::start_on(BRIDGE, std::env::current_exe().unwrap(), "bazaar").await;
        let etcd = EtcdCluster::start_on(BRIDGE).await;
        cluster.observer.node.leave().await;
        cluster.etcd.process.stop();
        cluster.observer = Observer::start(&etcd.urls(), "cellmesh", Service::Unspecified)
            .await
            .0;

        let redis_address = Relay::to(cluster.redis.address);
        let postgres_address = Relay::to(cluster.postgres.address);
        cluster.env.extend([
            ("CELLMESH_ETCD", etcd.urls()),
            (
                "CELLMESH_REDIS_URL",
                redis_address.stand_in(&cluster.redis.url),
            ),
            (
                "CELLMESH_DATABASE_URL",
                postgres_address.stand_in(&cluster.postgres.url) + "?sslmode=disable",
            ),
        ]);
        Self {
            cluster,
            etcd,
            redis_address,
            postgres_address,
            former_redis: None,
        }
    }

    /// The ports at which the pods reach a store.
    pub(super) fn ports(&self, store: Store) -> Vec<u16> {
        match store {
            Store::Etcd => self
                .etcd
                .members
                .iter()
                .map(|member| member.address.port())
                .collect(),
            Store::Redis => vec![self.redis_address.address.port()],
            Store::Postgres => vec![self.postgres_address.address.port()],
        }
    }

    pub(super) async fn primary(&self, store: Store) -> &Process {
        match store {
            Store::Etcd => &self.etcd.members[self.etcd.leader().await].process,
            Store::Redis => &self.cluster.redis.process,
            Store::Postgres => &self.cluster.postgres.process,
        }
    }

    pub(super) async fn restart(&mut self, store: Store, outage: Duration) {
        match store {
            Store::Etcd => {
                join_all(
                    self.etcd
                        .members
                        .iter_mut()
                        .map(|member| member.process.restart_after(time::sleep(outage))),
                )
                .await;
            }
            Store::Redis => {
                self.cluster
                    .redis
                    .process
                    .restart_after(time::sleep(outage))
                    .await
            }
            Store::Postgres => {
                self.cluster
                    .postgres
                    .process
                    .restart_after(time::sleep(outage))
                    .await
            }
        }
    }

    /// Fails a store over. During `confusion`, the old server is dead or read-only and the address
    /// still leads to it.
    pub(super) async fn fail_over(&mut self, store: Store, confusion: Duration) {
        match store {
            Store::Etcd => {
                let leader = self.etcd.leader().await;
                self.etcd.members[leader]
                    .process
                    .restart_after(time::sleep(confusion))
                    .await;
            }
            Store::Redis => {
                let replica = Redis::start_on(BRIDGE, free_port()).await;
                replica.follow(&self.cluster.redis).await;
                replica.command(&["REPLICAOF", "NO", "ONE"]);
                self.cluster.redis.follow(&replica).await;
                time::sleep(confusion).await;
                self.redis_address.retarget(replica.address);
                self.former_redis = Some(std::mem::replace(&mut self.cluster.redis, replica));
            }
            Store::Postgres => {
                let standby = self.cluster.postgres.standby().await;
                self.cluster
                    .postgres
                    .demote(async { standby.promote() })
                    .await;
                time::sleep(confusion).await;
                self.postgres_address.retarget(standby.address);
                self.cluster.postgres = standby;
            }
        }
    }
}
