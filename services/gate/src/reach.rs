//! Noticing that a gate cannot reach the game, and passing its clients on to one that can.
//!
//! | State | Condition | Effect |
//! |---|---|---|
//! | Sound | Every base and game-cell pod answers, and some persistence pod | None |
//! | Impaired | One of those probes fails | Announced in the registry at once |
//! | Cut off | Impaired for `PATIENCE`, and another gate is sound | Unready; sheds its clients |
//!
//! Cutting off needs a sound gate, because a pod that no gate reaches must not make all gates
//! unready. While the registry is down, a gate is cut off only if it reaches no base or game-cell
//! pod at all.

use std::{convert::Infallible, time::Duration};

use cellmesh_mesh::{Node, View};
use cellmesh_proto::mesh::{Member, Service};
use futures_util::future::join_all;
use tokio::time::{self, Instant};

use crate::{Gate, HANDOVER_TIME, lifecycle::shutting_down};

const PROBE_PERIOD: Duration = Duration::from_secs(1);
/// How long a gate is impaired before it may be cut off. If the cause is a dead pod, every other
/// gate has reported being impaired by then too.
const PATIENCE: Duration = Duration::from_secs(4);
const HANDOVER_ROUNDS: u32 = 20;

/// What one round of probes has found.
struct Reach {
    /// The name of something that is needed and does not answer.
    missing: Option<String>,
    any_host_answers: bool,
}

async fn probe(node: &Node, view: &View) -> Reach {
    let answers = async |pod: &Member| node.probe(pod).await.is_ok();
    let hosts = Vec::from_iter(view.hosts());
    let storage = Vec::from_iter(view.members(Service::Persistence));
    let (from_hosts, from_storage) = tokio::join!(
        join_all(hosts.iter().map(|pod| answers(pod))),
        join_all(storage.iter().map(|pod| answers(pod)))
    );

    let mut missing = hosts
        .iter()
        .zip(&from_hosts)
        .find(|(_, answered)| !**answered)
        .map(|(pod, _)| pod.name.clone());
    if !storage.is_empty() && !from_storage.contains(&true) {
        missing.get_or_insert_with(|| "persistence".to_owned());
    }
    Reach {
        missing,
        any_host_answers: from_hosts.contains(&true),
    }
}

async fn another_gate_does_better(node: &Node, any_host_answers: bool) -> bool {
    let view = node.view();
    // While the registry is down, the other gates' entries are out of date.
    if view.outage().is_some() {
        return !any_host_answers;
    }

    let is_sound = |gate: &&Member| gate.id != node.id().0 && !gate.draining && !gate.impaired;
    let sound_gates = Vec::from_iter(view.members(Service::Gate).filter(is_sound));
    if !any_host_answers {
        return !sound_gates.is_empty();
    }
    // A hung gate never reports that it is impaired, so trust a gate's entry only if the gate
    // answers a probe.
    let answers = join_all(sound_gates.into_iter().map(|gate| node.probe(gate))).await;
    answers.iter().any(Result::is_ok)
}

impl Gate {
    pub(crate) async fn keep_checking_reach(&self) -> Infallible {
        let node = &self.node;
        let mut impaired_since = None;
        loop {
            time::sleep(PROBE_PERIOD).await;
            let began = Instant::now();
            let Reach {
                missing,
                any_host_answers,
            } = probe(node, &node.view()).await;
            node.amend(|member| member.impaired = missing.is_some());
            impaired_since = missing.as_ref().map(|_| impaired_since.unwrap_or(began));

            let has_lasted = impaired_since.is_some_and(|since| since.elapsed() >= PATIENCE);
            let is_cut_off = has_lasted && another_gate_does_better(node, any_host_answers).await;
            let fault = match missing {
                Some(name) if is_cut_off => Some(format!("cannot reach {name}")),
                _ => None,
            };
            self.is_cut_off.send_replace(is_cut_off);
            node.health().set_fault("game", fault);
        }
    }

    /// While this gate is cut off, or an operator has drained it, sends its clients to the others,
    /// a few at a time.
    pub(crate) async fn keep_passing_on(&self) -> Infallible {
        let cordoned = self.node.cordoned();
        let mut rounds_left = HANDOVER_ROUNDS;
        loop {
            time::sleep(HANDOVER_TIME / HANDOVER_ROUNDS).await;
            if !*cordoned.borrow() && !*self.is_cut_off.borrow() {
                rounds_left = HANDOVER_ROUNDS;
                continue;
            }
            let connections = self.registry.open_connections();
            for connection in connections
                .iter()
                .take(connections.len().div_ceil(rounds_left as usize))
            {
                self.close(connection, &shutting_down());
            }
            rounds_left = if rounds_left > 1 {
                rounds_left - 1
            } else {
                HANDOVER_ROUNDS
            };
        }
    }
}
