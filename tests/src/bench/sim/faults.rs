//! The simulator's faults.

use std::sync::atomic::Ordering::Relaxed;

use cellmesh_proto::{
    MemberId,
    mesh::Service::{self, Base, GameCell, Gate, Persistence},
    persistence::ClaimRequest,
};

use super::{
    pod::Millis,
    referee::{self, Referee},
    wire::Call,
    world::World,
};
use crate::marks::{Mark, mark};

const DAY: Millis = 24 * 3600 * 1000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Kill(Service),
    KillBaseAndCell,
    Drain(Service),
    Pause(Service),
    /// The pod is cut off from one other pod.
    Cut(Service),
    /// The pod is cut off from etcd alone, so that it plays on while it is taken for dead.
    CutFromEtcd(Service),
    /// The pod's calls reach one other pod, but the answers do not come back.
    CutOneWay(Service),
    /// The pod's wall clock jumps a day ahead, or back to where it should be.
    StepClock(Service),
    BadNetwork,
    BreakSockets,
    EtcdOutage,
    SqlOutage,
    SqlHangs,
    LostAnswers,
    WipeRedis,
    SlowSwaps,
    /// Kills one end of the next hand-off or move, as the mark says.
    Ambush(Mark),
}

/// The faults that roll no shard back, so that each call must arrive exactly once.
const GENTLE: [Fault; 17] = [
    Fault::CutOneWay(Base),
    Fault::StepClock(Base),
    Fault::StepClock(GameCell),
    Fault::StepClock(Gate),
    Fault::SqlHangs,
    Fault::Kill(Gate),
    Fault::Drain(Gate),
    Fault::Drain(Base),
    Fault::Drain(GameCell),
    Fault::Pause(Gate),
    Fault::Cut(Base),
    Fault::BadNetwork,
    Fault::BreakSockets,
    Fault::EtcdOutage,
    Fault::SqlOutage,
    Fault::WipeRedis,
    Fault::SlowSwaps,
];

const HARSH: [Fault; 16] = [
    Fault::CutOneWay(GameCell),
    Fault::Kill(Base),
    Fault::Kill(GameCell),
    Fault::Kill(Persistence),
    Fault::KillBaseAndCell,
    Fault::Pause(Base),
    Fault::Pause(GameCell),
    Fault::Pause(Persistence),
    Fault::Cut(GameCell),
    Fault::CutFromEtcd(Base),
    Fault::CutFromEtcd(GameCell),
    Fault::LostAnswers,
    Fault::Ambush(Mark::SourceDiesInHandOff),
    Fault::Ambush(Mark::TargetDiesInHandOff),
    Fault::Ambush(Mark::SourceDiesInMove),
    Fault::Ambush(Mark::TargetDiesInMove),
];

/// The faults in force. Each time is when that fault ends.
#[derive(Default)]
pub(super) struct Weather {
    pub(super) bad_network: Millis,
    pub(super) no_etcd: Millis,
    pub(super) no_sql: Millis,
    pub(super) hanging_sql: Millis,
    pub(super) lost_answers: Millis,
    slow_swaps: Millis,
    pub(super) ambush: Option<Mark>,
    /// Pods that are to be killed, and when.
    pub(super) doomed: Vec<(Millis, MemberId)>,
}

impl Weather {
    /// Inspects a call that has just been sent, to delay a swap or to trigger an ambush. An ambush
    /// kills its pod a random moment later, so that it can hit any step of the hand-off or move.
    pub(super) fn watch(
        &mut self,
        call: &mut Call,
        referee: &Referee,
        now: Millis,
        random: &mut fastrand::Rng,
    ) {
        if call.method() == "Swap" && now < self.slow_swaps {
            call.due_at += random.u64(3100..5000);
        }
        let victim = match (self.ambush, call.method()) {
            (Some(Mark::SourceDiesInHandOff), "Claim") => {
                referee.owner(referee::message::<ClaimRequest>(&call.body).claims[0].source)
            }
            (Some(Mark::TargetDiesInHandOff), "Claim")
            | (Some(Mark::SourceDiesInMove), "Receive") => Some(call.from),
            (Some(Mark::TargetDiesInMove), "Receive") => Some(call.to),
            _ => None,
        };
        if let Some(victim) = victim {
            if let Some(ambush) = self.ambush.take() {
                mark(ambush);
            }
            self.doomed.push((now + random.u64(..50), victim));
        }
    }
}

impl World<'_> {
    pub(super) fn choose_fault(&mut self, is_gentle: bool) -> Fault {
        let faults = if is_gentle || self.random.bool() {
            &GENTLE[..]
        } else {
            &HARSH[..]
        };
        faults[self.random.usize(..faults.len())]
    }

    pub(super) fn inject(&mut self, fault: Fault) -> Option<()> {
        let until = self.now + self.random.u64(1000..10_000);
        let host = [Base, GameCell][self.random.usize(..2)];
        match fault {
            Fault::Kill(service) => self
                .pick(Some(service))
                .map(|id| self.weather.doomed.push((self.now, id)))?,
            Fault::KillBaseAndCell => {
                self.inject(Fault::Kill(Base))
                    .and(self.inject(Fault::Kill(GameCell)))?;
                mark(Mark::BaseAndCellDieTogether);
            }
            Fault::Drain(service) => self
                .pick(Some(service))
                .map(|id| self.pods[&id].node.stop())?,
            Fault::Pause(service) => {
                let id = self.pick(Some(service))?;
                let deaf_for = self.random.u64(..2000);
                let pod = self.pods.get_mut(&id)?;
                pod.paused_until = until;
                pod.cut_from_etcd_until = until + deaf_for;
                self.referee.paused.insert(id);
            }
            Fault::Cut(service) => {
                let a = self.pick(Some(service))?;
                let b = self.pick(None)?;
                self.wire.cuts.insert((a.min(b), a.max(b)), until);
            }
            Fault::CutFromEtcd(service) => {
                self.pick(Some(service))
                    .and_then(|id| self.pods.get_mut(&id))?
                    .cut_from_etcd_until = until
            }
            Fault::CutOneWay(service) => {
                let pair = (self.pick(Some(service))?, self.pick(None)?);
                self.wire.one_way_cuts.insert(pair, until);
            }
            Fault::StepClock(service) => {
                let pod = self.pick(Some(service))?;
                let error = &self.pods[&pod].clock_error;
                error.store(if error.load(Relaxed) < DAY { DAY } else { 0 }, Relaxed);
            }
            Fault::SqlHangs => self.weather.hanging_sql = until,
            Fault::BadNetwork => self.weather.bad_network = until,
            Fault::BreakSockets => self.sockets.cut(self.random.bool(), &mut self.random),
            Fault::EtcdOutage => self.weather.no_etcd = until,
            Fault::SqlOutage => self.weather.no_sql = until,
            Fault::LostAnswers => self.weather.lost_answers = until,
            Fault::WipeRedis => self.stores.wipe_redis(),
            Fault::SlowSwaps => self
                .inject(Fault::Drain(host))
                .map(|()| self.weather.slow_swaps = until)?,
            Fault::Ambush(ambush) => {
                self.weather.ambush = Some(ambush);
                if matches!(ambush, Mark::SourceDiesInMove | Mark::TargetDiesInMove) {
                    self.inject(Fault::Drain(host))?;
                }
            }
        }
        Some(())
    }

    fn pick(&mut self, service: Option<Service>) -> Option<MemberId> {
        let pods = self
            .pods
            .iter()
            .filter(|(_, pod)| service.is_none_or(|service| pod.service == service));
        self.random.choice(Vec::from_iter(pods.map(|(id, _)| *id)))
    }
}
