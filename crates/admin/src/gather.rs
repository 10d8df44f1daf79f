//! One stream from all pods of some services, with those that join while it lasts.

use std::{collections::BTreeMap, time::Duration};

use cellmesh_mesh::{Channel, Node};
use cellmesh_proto::mesh::{Member, Service};
use futures_util::future::{BoxFuture, join_all};
use tokio::{sync::mpsc, task::JoinSet, time};
use tonic::{Code, Response, Status, Streaming};

use crate::DEADLINE;

/// How soon a pod that has joined, or whose stream has broken, is asked.
const ROUND_PERIOD: Duration = Duration::from_millis(100);
/// A slow reader makes the pods' own queues fill, and those have limits.
const WAITING_MAX: usize = 16;

pub(crate) type Opening<T> = BoxFuture<'static, Result<Response<Streaming<T>>, Status>>;

/// The pods' items. An error is the last item.
pub(crate) type Gathered<T> = mpsc::Receiver<Result<T, Status>>;

/// Returns once each pod that answers has opened its stream. Dropping the result closes them all.
pub(crate) async fn gather<T: Send + 'static>(
    node: &Node,
    services: &'static [Service],
    open: impl Fn(Channel) -> Opening<T> + Send + Sync + 'static,
) -> Result<Gathered<T>, Status> {
    let (items, gathered) = mpsc::channel(WAITING_MAX);
    let mut gathering = Gathering {
        node: node.clone(),
        services,
        open,
        items: items.clone(),
        streams: JoinSet::new(),
        by_member: BTreeMap::new(),
    };
    gathering.open_missing().await?;
    tokio::spawn(async move {
        tokio::select! {
            () = items.closed() => {}
            status = gathering.keep_open() => drop(items.send(Err(status)).await),
        }
    });
    Ok(gathered)
}

struct Gathering<T, Open> {
    node: Node,
    services: &'static [Service],
    open: Open,
    items: mpsc::Sender<Result<T, Status>>,
    streams: JoinSet<()>,
    by_member: BTreeMap<u64, tokio::task::AbortHandle>,
}

impl<T: Send + 'static, Open: Fn(Channel) -> Opening<T>> Gathering<T, Open> {
    async fn keep_open(&mut self) -> Status {
        loop {
            time::sleep(ROUND_PERIOD).await;
            if let Err(status) = self.open_missing().await {
                return status;
            }
        }
    }

    async fn open_missing(&mut self) -> Result<(), Status> {
        while self.streams.try_join_next().is_some() {}
        self.by_member.retain(|_, stream| !stream.is_finished());
        let view = self.node.view();
        let is_missing = |pod: &&Member| {
            self.services.contains(&pod.service()) && !self.by_member.contains_key(&pod.id)
        };
        let pods = Vec::from_iter(view.all().iter().filter(is_missing).cloned());
        let openings = pods.iter().map(|pod| {
            let opening = self.node.channel(pod).map(&self.open);
            async { time::timeout(DEADLINE, opening.ok()?).await.ok() }
        });

        for (pod, opened) in pods.iter().zip(join_all(Vec::from_iter(openings)).await) {
            match opened {
                Some(Ok(stream)) => {
                    let forwarding = forward(stream.into_inner(), self.items.clone());
                    self.by_member
                        .insert(pod.id, self.streams.spawn(forwarding));
                }
                Some(Err(status)) if is_refusal(&status) => return Err(status),
                _ => {}
            }
        }
        Ok(())
    }
}

async fn forward<T>(mut stream: Streaming<T>, items: mpsc::Sender<Result<T, Status>>) {
    while let Some(item) = stream.message().await.transpose() {
        let is_broken = item.as_ref().is_err_and(|status| !is_refusal(status));
        if is_broken || items.send(item).await.is_err() {
            return;
        }
    }
}

/// Whether a pod itself has said no. Any other error means that the pod is out of reach.
fn is_refusal(status: &Status) -> bool {
    matches!(
        status.code(),
        Code::ResourceExhausted | Code::FailedPrecondition
    )
}
