//! The phases of a step, in order, and why they have that order.
//!
//! A base shard steps whenever something comes or falls due. A cell changes only in whole ticks:
//! its host holds its mail until the next one. An early step counts as a tick if it brings mail,
//! answers or queued hooks, and otherwise only sends what is due.
//! After any step nothing waits in a queue and every change has its frame. A snapshot can
//! therefore be taken between any two steps.

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Answer, Inputs, Mail, Outputs, ShardState, answer},
};
use prost::Message;

use super::{
    Role, Shard, base, cell,
    domain::{Malformed, NO_TRACE, Version, required},
    entities::{Deadlines, EntityRef},
    execution, handoff, mail, replication, storage,
};
use crate::ids::Side;

/// How often a shard looks for what has gone stale.
const UPKEEP_PERIOD: Micros = SECOND;
/// Two hosts' readings of the world's time differ by less than this.
const CLOCK_JITTER_MAX: Micros = 2 * SECOND;

pub(super) fn run(shard: &mut Shard, inputs: Inputs) -> Outputs {
    begin(shard, &inputs);
    let has_input =
        !inputs.mail.is_empty() || !inputs.answers.is_empty() || shard.execution.has_queued_work();
    let is_between_ticks =
        shard.world.side() == Side::Cell && shard.world.now < shard.schedule.next_tick_at;
    if has_input || !is_between_ticks {
        work(shard, inputs);
    }
    finish(shard)
}

fn work(shard: &mut Shard, inputs: Inputs) {
    // Routine mail, such as a gate's receipts, is no reason to save a cell.
    let mut needs_save = shard.execution.has_queued_work() || !inputs.answers.is_empty();

    // 1. A shard that was just opened has the hooks of its new entities to run.
    mail::deliver_local(shard);

    // 2. Answers come before mail, since one may load or admit the entity that the mail is for.
    for answer in inputs.answers {
        if let Err(malformed) = take_answer(shard, answer) {
            shard.out.log_error(
                None,
                &NO_TRACE,
                format!("an answer is dropped: {malformed}"),
            );
        }
    }

    // 3. What has waited for SQL is older than the mail, and so goes first.
    storage::release_committed(shard);
    if let Role::Cell(_) = shard.role {
        cell::adopt_committed_plan(shard);
    }
    mail::deliver_local(shard);

    // 4. Mail comes before timers, so that a reply which is here in time beats its timeout.
    for encoded in inputs.mail {
        match Mail::decode(encoded) {
            Ok(mail) => {
                needs_save |= !mail.is_routine();
                take_mail(shard, mail);
            }
            Err(error) => {
                shard
                    .out
                    .log_error(None, &NO_TRACE, format!("a batch is not mail: {error}"))
            }
        }
    }
    execution::fire_timers(shard);

    // 5. Systems see what the handlers did, and the view hooks see where the systems moved things.
    if take_tick(shard) {
        execution::run_systems(shard);
        replication::run_view_hooks(shard);
    }

    // 6. Upkeep can log players out and close the space, which makes entities leave.
    if shard.world.now >= shard.schedule.upkeep_at() {
        upkeep(shard);
    }
    mail::deliver_local(shard);

    // 7. Entities leave only now, so that their rows hold still while game code runs. Their last
    //    hooks are the last game code of the step.
    if let Role::Cell(_) = shard.role {
        cell::evacuate_if_closing(shard);
    }
    execution::remove_leavers(shard);
    handoff::send_out_entering(shard);

    // 8. With no more changes to come, each is encoded once for all clients.
    replication::make_frames(shard);

    // 9. An entity crosses a border after its frame, and so has one frame for every tick. That
    //    frame and its mail are sent first, so that they do not wait in the hand-off. A base shard
    //    has no borders, and goes on adding stored entities to any new index.
    match shard.role {
        Role::Cell(_) => cell::end_tick(shard, needs_save),
        Role::Base(_) => base::continue_reprojection(shard),
    }

    // 10. Scores and events must be in the same commit as the functions that made them. A cell
    //     that is closing may have no later upkeep to file them in.
    if shard.storage.last_commit() == shard.world.version() || cell::is_closing(&shard.role) {
        storage::file_journal(shard);
    }
}

fn begin(shard: &mut Shard, inputs: &Inputs) {
    let lead_over_host = shard.schedule.lead_over_host;
    shard.world.now = shard.world.now.max(inputs.now + lead_over_host);
    shard.world.utc_lag = inputs.clock_lead;
    if lead_over_host > CLOCK_JITTER_MAX {
        // So large a lead means that an earlier host's clock was wrong. `now` keeps the lead, since it
        // never goes back, but the date that games see is corrected.
        shard.world.utc_lag += lead_over_host;
    }

    shard.world.entities.begin_step(shard.world.now);
    shard.storage.begin_step(Version(inputs.stored_version));
    shard.mail.begin_step();
    if let Role::Cell(cell) = &mut shard.role {
        cell.begin_step(inputs);
    }
}

fn take_answer(shard: &mut Shard, answer: Answer) -> Result<(), Malformed> {
    use answer::Body;

    let id = required(answer.entity, "its entity")?;
    let ticket = answer.ticket.ok_or(Malformed("its ticket"));
    let trace = &answer.trace;
    let body = required(answer.body, "its body")?;
    storage::on_account_of(shard, id, |shard| {
        match body {
            Body::Path(path) => execution::take_path(shard, id, ticket?, &path.waypoints, trace),
            Body::PathFailed(_) => execution::search_again(shard, id, ticket?, trace),
            Body::ExternalResult(result) => {
                execution::take_external_result(shard, id, ticket?, result, trace)
            }
            Body::Loaded(records) => base::take_loaded(shard, id, records),
            Body::Scanned(scanned) => base::take_scanned(shard, scanned.entities),
            Body::Claimed(won) => handoff::take_claim_result(shard, id, ticket?, won),
            Body::Fetched(fetched) => storage::take_fetched(shard, fetched),
            Body::InstanceStatus(status) => {
                let status = status.try_into().map_err(|_| Malformed("a known status"))?;
                mail::take_instance_status(shard, ShardId(id.high), status);
            }
        }
        mail::deliver_local(shard);
        Ok(())
    })
}

/// Hand-offs come last, so that an acknowledgement frees an entity before an offer brings it back.
fn take_mail(shard: &mut Shard, mail: Mail) {
    let mut malformed = Vec::new();
    if mail.calls_wait {
        storage::fetch_calls(shard);
    }
    for receipt in mail.frame_receipts {
        malformed.extend(replication::take_frame_receipt(shard, receipt).err());
    }
    for envelope in mail.envelopes {
        malformed.extend(mail::take_envelope(shard, envelope).err());
    }

    if let Some(cellmesh_proto::Destination::Shard(sender)) =
        cellmesh_proto::Destination::of(mail.sender)
    {
        for report in mail.location_reports {
            malformed.extend(mail::check_location(shard, sender, report).err());
        }
        for id in mail.wanted_locations {
            mail::report_location_again(shard, id);
        }
        for receipt in mail.receipts {
            malformed.extend(mail::take_receipt(shard, sender, receipt).err());
        }
        for ack in mail.handoff_acks {
            malformed.extend(handoff::take_ack(shard, ack).err());
        }
        for offer in mail.transfers {
            malformed.extend(handoff::take_offer(shard, sender, offer).err());
        }
    }

    for error in malformed {
        shard
            .out
            .log_error(None, &NO_TRACE, format!("a message is dropped: {error}"));
    }
}

/// Says whether the systems run in this step, and if so plans the next tick.
fn take_tick(shard: &mut Shard) -> bool {
    let now = shard.world.now;
    if let (Role::Cell(cell), Some(space)) = (&mut shard.role, shard.world.space()) {
        shard.schedule.tick += 1;
        shard
            .schedule
            .plan_next_tick(now, space.period(), cell.shared_tick_at());
        return true;
    }

    let is_due = shard.schedule.next_tick_at <= now && execution::has_system_work(&mut shard.world);
    if is_due {
        shard
            .schedule
            .plan_next_tick(now, shard.world.blueprint.base_tick, None);
    }
    is_due
}

/// Looks at the entities whose [upkeep](deadlines) is due, and at the shard's own affairs.
fn upkeep(shard: &mut Shard) {
    let now = shard.world.now;
    let time_stopped = (now - shard.schedule.upkept_at).saturating_sub(UPKEEP_PERIOD);
    shard.schedule.upkept_at = now;
    let due = shard.world.entities.take_due_for_upkeep(now);

    shard.mail.forget_stale(now);
    replication::check_links(shard, &due, time_stopped);
    match shard.role {
        Role::Base(_) => {
            storage::release_parked_outcomes(shard, &due);
            base::check_sessions(shard, &due);
        }
        Role::Cell(_) => {
            mail::report_locations(shard, &due);
            cell::upkeep(shard);
        }
    }
    mail::deliver_local(shard);

    // Sleep comes after the hooks above, which may have given an entity something to wait for.
    storage::file_journal(shard);
    shard.storage.forget_stored();
    if let Role::Base(_) = shard.role {
        base::sleep_and_unload(shard, &due);
    }
}

/// Sends what the step has made, and tells the host when to come back.
fn finish(shard: &mut Shard) -> Outputs {
    let closed = cell::finish_closing(shard);
    handoff::send_offers(shard);
    mail::send_envelopes(shard);
    replication::send_frames(shard);

    let world = &mut shard.world;
    let side = world.side();
    let own_shard = world.shard;
    let base_shards = world.base_shards;
    let is_service = |kind: usize| world.blueprint.kinds[kind].is_service;
    world.entities.end_step(|entity| {
        let is_guest = entity.id().home(base_shards) != own_shard;
        deadlines(entity, side, is_guest, is_service(entity.kind()))
    });

    Outputs {
        wake_after: wake_at(shard).map(|at| at.saturating_sub(shard.world.now)),
        changed_version: shard.world.entities.last_change().0,
        commit_version: shard.storage.last_commit().0,
        entities: shard.world.entities.len() as u32,
        closed,
        area: shard
            .role
            .as_cell()
            .and_then(|cell| cell.area(&shard.world)),
        ..shard.out.finish(shard.world.shard)
    }
}

/// When an entity next needs a look, if nothing touches it before. One that needs none costs nothing.
fn deadlines(entity: EntityRef<'_>, side: Side, is_guest: bool, is_service: bool) -> Deadlines {
    let upkeep_at = if entity.runtime.links.any() {
        Some(0)
    } else if side == Side::Base {
        base::upkeep_at(&entity, is_service)
    } else if is_guest {
        Some(entity.runtime.report_at)
    } else {
        None
    };
    Deadlines {
        upkeep_at,
        wake_at: replication::wake_at(&entity, side),
    }
}

fn wake_at(shard: &mut Shard) -> Option<Micros> {
    let Role::Base(base) = &shard.role else {
        return Some(shard.schedule.next_tick_at);
    };
    let is_empty = shard.world.entities.len() == 0
        && base.is_empty()
        && shard.mail.is_empty()
        && shard.replication.is_empty()
        && shard.storage.is_empty();
    let times = [
        shard.execution.next_timer_at(),
        shard.world.entities.next_wake_at(),
        shard.mail.retry_at(),
        shard.replication.retry_at(),
        shard.handoffs.next_offer_at(shard.storage.stored_version()),
        execution::has_system_work(&mut shard.world).then_some(shard.schedule.next_tick_at),
        (!is_empty).then_some(shard.schedule.upkeep_at()),
    ];
    times.into_iter().flatten().min()
}

/// When ticks and upkeep fall due.
pub(super) struct Schedule {
    /// Added to the host's clock, which may be behind that of the shard's last host.
    lead_over_host: Micros,
    tick: u64,
    next_tick_at: Micros,
    upkept_at: Micros,
}

impl Schedule {
    pub(super) fn restore(state: &ShardState, host_time: Micros) -> Self {
        Self {
            lead_over_host: state.now.saturating_sub(host_time),
            tick: state.tick,
            next_tick_at: state.next_tick_at,
            upkept_at: state.upkept_at,
        }
    }

    pub(super) fn save(&self, state: &mut ShardState) {
        state.tick = self.tick;
        state.next_tick_at = self.next_tick_at;
        state.upkept_at = self.upkept_at;
    }

    pub(super) fn tick(&self) -> u64 {
        self.tick
    }

    pub(super) fn next_tick_at(&self) -> Micros {
        self.next_tick_at
    }

    pub(super) fn upkept_at(&self) -> Micros {
        self.upkept_at
    }

    /// The same for all shards of a pod, so that they wake together and their mail travels together.
    fn upkeep_at(&self) -> Micros {
        (self.upkept_at + 1).next_multiple_of(UPKEEP_PERIOD)
    }

    /// A shard that has fallen behind skips the ticks that it missed. The cells of a split space
    /// keep in step with `shared_tick_at`.
    fn plan_next_tick(&mut self, now: Micros, period: Micros, shared_tick_at: Option<Micros>) {
        let on_time = self.next_tick_at.saturating_add(period);
        self.next_tick_at = if let Some(shared) = shared_tick_at {
            let latest = now.max(self.next_tick_at) + period;
            latest - (latest - shared % period) % period
        } else if on_time > now {
            on_time
        } else {
            now.saturating_add(period)
        };
    }
}
