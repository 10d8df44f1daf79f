//! A node that watches the mesh and gives orders, without being a member.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use cellmesh_mesh::{
    Listening, Node, NodeConfig, Signer, Transport, View,
    registry::{EtcdConfig, Registry},
    telemetry::Metrics,
};
use cellmesh_proto::{
    Destination, ShardId,
    mesh::{Holding, Member, MoveRequest, MoveResponse, Service, host_client::HostClient},
    shard::{Call, Envelope, Id, Mail, Part, Payload, payload},
};
use tonic::{Code, Status};

use crate::eventually;

/// The secret of the cluster that this process runs in, or else the one that all pods started by
/// tests have.
pub fn mesh_secret() -> String {
    std::env::var("CELLMESH_MESH_SECRET").unwrap_or_else(|_| "the-secret-of-the-mesh".to_owned())
}

#[derive(Clone)]
pub struct Observer {
    pub node: Node,
}

impl Observer {
    /// Starts a node. Given a service, it can announce itself as a pod of that service. It answers
    /// no call unless the caller serves the returned listener.
    pub async fn start(etcd: &str, cluster: &str, service: Service) -> (Self, Listening) {
        let registry = Registry::etcd(EtcdConfig {
            endpoints: etcd.split(',').map(str::to_owned).collect(),
            user: std::env::var("CELLMESH_ETCD_USER")
                .ok()
                .zip(std::env::var("CELLMESH_ETCD_PASSWORD").ok().map(Into::into)),
            cluster: cluster.to_owned(),
            lease: Duration::from_secs(5),
            ..EtcdConfig::default()
        })
        .unwrap();
        let signer = Signer::new("the secret", [mesh_secret().as_bytes()]).unwrap();
        let listen = ([127, 0, 0, 1], 0).into();
        let config = NodeConfig {
            name: "observer".to_owned(),
            listen,
            advertise: None,
            drain: Duration::ZERO,
            signer,
            cpus: NonZeroUsize::MIN,
        };
        let listening = Listening::bind(service, config, registry, &Metrics::default())
            .await
            .unwrap();
        (
            Self {
                node: listening.node(),
            },
            listening,
        )
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&View) -> bool) -> Arc<View> {
        eventually(what, async || {
            Some(self.node.view()).filter(|view| holds(view))
        })
        .await
    }

    pub async fn holding(&self, shard: ShardId) -> (Member, Holding) {
        let find = |view: &View| {
            let found = view
                .holdings()
                .find(|(_, holding)| holding.shard == shard.0);
            found.map(|(member, holding)| (member.clone(), holding.clone()))
        };
        eventually(&format!("an owner of {shard}"), async || {
            find(&self.node.view())
        })
        .await
    }

    pub async fn order_move(
        &self,
        shard: ShardId,
        from: &Member,
        to: &Member,
    ) -> Result<MoveResponse, Status> {
        let request = MoveRequest {
            shard: shard.0,
            target: to.id,
            pin: false,
        };
        Ok(HostClient::new(self.node.channel(from)?)
            .r#move(request)
            .await?
            .into_inner())
    }

    /// Makes one call without arguments to a space's own entity, and waits for its effect.
    pub async fn call_space(&self, cell: ShardId, name: &str, took_effect: impl AsyncFn() -> bool) {
        let call = payload::Body::Call(Call {
            name: name.to_owned(),
            ..Call::default()
        });
        self.write_to_space(cell, name, call, took_effect).await;
    }

    /// Closes an instance, as the game would.
    pub async fn close_space(&self, cell: ShardId, has_closed: impl AsyncFn() -> bool) {
        self.write_to_space(
            cell,
            "a closing",
            payload::Body::CloseSpace(Default::default()),
            has_closed,
        )
        .await;
    }

    async fn write_to_space(
        &self,
        cell: ShardId,
        name: &str,
        body: payload::Body,
        took_effect: impl AsyncFn() -> bool,
    ) {
        let body = Some(body);
        let to = Some(Id::of_shard(cell).part(Part::Cell));
        let payload = Some(Payload {
            body,
            ..Payload::default()
        });
        let mail = Mail {
            envelopes: vec![Envelope {
                from: Some(Id::of_shard(ShardId::OUTSIDE).part(Part::Outside)),
                to,
                stream: Some(Id::issued(ShardId::OUTSIDE, 1, 1)),
                number: 1,
                floor: 1,
                payload,
                ..Envelope::default()
            }],
            ..Mail::default()
        };

        let transport = Transport::new(&self.node);
        let send = async || {
            for batch in mail.clone().into_batches(Destination::Shard(cell)) {
                transport.send(batch);
            }
            took_effect().await.then_some(())
        };
        eventually(&format!("{name} to take effect"), send).await;
    }

    /// Moves a shard from wherever it is to another pod.
    pub async fn move_elsewhere(&self, shard: ShardId) -> Result<MoveResponse, Status> {
        let attempt = async || {
            let (owner, _) = self.holding(shard).await;
            let view = self.node.view();
            let target = view
                .members(owner.service())
                .find(|other| other.id != owner.id && !other.draining)?;
            // Retry if the view, or the source pod, has not caught up with the last move. Placement
            // also makes moves of its own.
            let is_early = |status: &Status| {
                status.code() == Code::NotFound || status.message().contains("already")
            };
            Some(self.order_move(shard, &owner, target).await)
                .filter(|result| !result.as_ref().is_err_and(is_early))
        };
        eventually(&format!("a move of {shard}"), attempt).await
    }
}
