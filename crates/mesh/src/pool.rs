//! Calling a service that has no state: any of its replicas will do.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_proto::{
    MemberId,
    mesh::{Member, Service},
};
use tokio::time::{self, Instant};
use tonic::{Code, Status};

use crate::{Channel, Node, lock};

const ATTEMPTS_MAX: usize = 3;
/// A replica that failed is the last choice for this long.
const SUSPICION: Duration = Duration::from_secs(10);
/// How often a waiting call checks that its replica is still a member. It polls because a watch
/// would wake the calls in a random order, which the simulator could not replay.
const MEMBERSHIP_CHECK_PERIOD: Duration = Duration::from_millis(250);

/// Spreads calls over a service's replicas round-robin, and retries a failed call on the next
/// replica.
#[derive(Clone)]
pub struct Pool {
    node: Node,
    service: Service,
    /// If set, picks the replica instead of the round-robin counter.
    key: Option<usize>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    turn: usize,
    suspect_until: HashMap<u64, Instant>,
}

impl Pool {
    /// A pool of all the replicas that the node sees, now or later.
    pub fn new(node: &Node, service: Service) -> Self {
        Self {
            node: node.clone(),
            service,
            key: None,
            state: Arc::default(),
        }
    }

    /// This pool, for calls that should all go to the same replica for as long as it answers.
    #[must_use]
    pub fn keyed(&self, key: u64) -> Self {
        Self {
            key: Some(key as usize),
            ..self.clone()
        }
    }

    /// Makes a call that is safe to repeat. Each attempt ends at the deadline.
    pub async fn call<T, F>(
        &self,
        deadline: Duration,
        attempt: impl Fn(Channel) -> F,
    ) -> Result<T, Status>
    where
        F: Future<Output = Result<T, Status>>,
    {
        let mut failure = Status::unavailable(format!("no {} pod is running", self.service.name()));
        for member in self.candidates() {
            let channel = match self.node.channel(&member) {
                Ok(channel) => channel,
                // One replica's unusable address must not keep a call from the others.
                Err(status) => {
                    failure = status;
                    continue;
                }
            };
            let outcome = tokio::select! {
                biased;
                answer = attempt(channel) => answer,
                status = self.give_up_on(&member, deadline) => Err(status),
            };
            match outcome {
                Err(status) if status.code() == Code::ResourceExhausted => failure = status,
                Err(status) if is_outage(&status) => {
                    lock(&self.state)
                        .suspect_until
                        .insert(member.id, Instant::now() + SUSPICION);
                    failure = status;
                }
                answer => return answer,
            }
        }
        Err(failure)
    }

    /// Returns at the deadline, or sooner if the replica loses its lease.
    async fn give_up_on(&self, member: &Member, deadline: Duration) -> Status {
        let has_left = async {
            loop {
                time::sleep(MEMBERSHIP_CHECK_PERIOD).await;
                if self.node.view().member(MemberId(member.id)).is_none() {
                    break;
                }
            }
        };
        match time::timeout(deadline, has_left).await {
            Ok(()) => Status::unavailable(format!("{} has gone without an answer", member.name)),
            Err(_) => Status::deadline_exceeded(format!(
                "{} did not answer within {deadline:?}",
                member.name
            )),
        }
    }

    fn candidates(&self) -> Vec<Member> {
        let view = self.node.view();
        let mut state = lock(&self.state);
        state
            .suspect_until
            .retain(|_, until| *until > Instant::now());
        state.turn = state.turn.wrapping_add(1);

        let rank = |member: &Member| {
            (
                state.suspect_until.contains_key(&member.id),
                member.draining,
            )
        };
        let mut members: Vec<&Member> = view.members(self.service).collect();
        // When a paused etcd leader wakes, it can end the leases of live pods, which take a moment
        // to rejoin.
        if members.is_empty() {
            members.extend(
                view.just_departed()
                    .filter(|member| member.service() == self.service && !member.draining),
            );
        }

        members.sort_by_key(|member| rank(member));
        if let Some(best) = members.chunk_by_mut(|a, b| rank(a) == rank(b)).next() {
            best.rotate_left(self.key.unwrap_or(state.turn) % best.len());
        }
        members.into_iter().take(ATTEMPTS_MAX).cloned().collect()
    }
}

/// Whether the status means that the peer or the network failed, rather than being the peer's
/// answer.
pub(crate) fn is_outage(status: &Status) -> bool {
    use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
    matches!(
        status.code(),
        Unavailable | DeadlineExceeded | Unknown | Cancelled | Internal
    )
}
