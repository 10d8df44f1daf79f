//! The phases of a step, in order, and why they have that order.
//!
//! A base shard steps whenever something comes or falls due. A cell changes only in whole ticks:
//! its host holds its mail until the next one. An early step counts as a tick if it brings mail,
//! answers or queued hooks, and otherwise only sends what is due.
//! A cell that nobody sees, and whose last tick has changed nothing, is *idle*: its host may leave
//! out its ticks until mail comes or something falls due.
//!
//! After any step nothing waits in a queue and every change has its frame. A snapshot can
//! therefore be taken between any two steps.

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Answer, Inputs, Mail, Outputs, ShardState, answer},
};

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
    let has_work =
        !inputs.mail.is_empty() || !inputs.answers.is_empty() || shard.execution.has_queued_work();
    let is_between_ticks =
        shard.world.side() == Side::Cell && shard.world.now < shard.schedule.next_tick_at;
    if has_work || !is_between_ticks {
        work(shard, inputs);
    }
    finish(shard)
}

fn work(shard: &mut Shard, inputs: Inputs) {
    let has_mail = !inputs.mail.is_empty();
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
    for batch in inputs.mail {
        match batch.open() {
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

    // 5. Systems see what the handlers did, and one input of each player, which may have come in
    //    this step. The inputs end before the handlers that the systems have called, as they
    //    would for a handler in another cell. The view hooks see where the systems moved things.
    let mut are_systems_repeatable = false;
    if take_tick(shard) {
        shard.world.entities.index_positions();
        let players = replication::begin_player_inputs(&mut shard.world);
        are_systems_repeatable = execution::run_systems(shard);
        replication::end_player_inputs(&mut shard.world, players);
        mail::deliver_local(shard);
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

    // 9. An entity crosses a border after its frame, and so has one frame for every tick. A
    //    crossing sends that frame and the mail early, so that they do not wait in the hand-off. A
    //    base shard has no borders, and goes on adding stored entities to any new index.
    match shard.role {
        Role::Cell(_) => cell::end_tick(shard, needs_save),
        Role::Base(_) => base::continue_reprojection(shard),
    }

    // 10. Scores and events must be in the same commit as the functions that made them. A cell
    //     that is closing may have no later upkeep to file them in.
    if shard.storage.last_commit() == shard.world.version() || cell::is_closing(&shard.role) {
        storage::file_journal(shard);
    }

    let has_changed = shard.world.entities.last_change() == shard.world.version();
    shard.schedule.is_idle = are_systems_repeatable && !has_changed && !has_mail && can_idle(shard);
}

/// Whether a cell has nothing under way that needs its ticks.
fn can_idle(shard: &Shard) -> bool {
    shard.role.as_cell().is_some_and(|cell| !cell.is_split())
        && !cell::is_closing(&shard.role)
        && !shard.world.entities.has_linked()
        && shard.handoffs.len() == 0
        && shard.storage.backlog() == 0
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
    shard.observation.begin_step(&shard.world, inputs);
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
            Body::PathFailed(host_lacks_changes) => {
                if host_lacks_changes {
                    shard.world.ground.doubt_host();
                }
                execution::search_again(shard, id, ticket?, trace)
            }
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
        shard.schedule.count_tick(now, space.period());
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

/// Sends what the step has made, and tells the host when to come back. It runs between ticks too,
/// since an offer or a message can fall due again at any time.
fn finish(shard: &mut Shard) -> Outputs {
    let closed = cell::finish_closing(shard);
    handoff::send_offers(shard);
    mail::send_envelopes(shard);
    replication::send_frames(shard);

    let world = &mut shard.world;
    let side = world.side();
    let now = world.now;
    let own_shard = world.shard;
    let base_shards = world.base_shards;
    let is_service = |kind: usize| world.blueprint.kinds[kind].is_service;
    world.entities.end_step(|entity| {
        let is_guest = entity.id().home(base_shards) != own_shard;
        deadlines(entity, now, side, is_guest, is_service(entity.kind()))
    });

    let mut outputs = Outputs {
        wake_after: wake_at(shard).map(|at| at.saturating_sub(shard.world.now)),
        idle_for: idle_until(shard).map(|at| at.saturating_sub(shard.world.now)),
        version: shard.world.version().0,
        changed_version: shard.world.entities.last_change().0,
        commit_version: shard.storage.last_commit().0,
        entities: shard.world.entities.len() as u32,
        closed,
        area: shard
            .role
            .as_cell()
            .and_then(|cell| cell.area(&shard.world)),
        ..shard.out.finish(shard.world.shard)
    };
    shard.observation.end_step(&shard.world, &mut outputs);
    outputs
}

/// When an entity next needs a look, if nothing touches it before. One that needs none costs nothing.
fn deadlines(
    entity: EntityRef<'_>,
    now: Micros,
    side: Side,
    is_guest: bool,
    is_service: bool,
) -> Deadlines {
    let upkeep_at = if entity.runtime.links.any() {
        Some(now)
    } else if side == Side::Base {
        base::upkeep_at(&entity, is_service, now)
    } else if is_guest {
        Some(mail::next_report_at(&entity, now))
    } else {
        None
    };
    Deadlines {
        upkeep_at,
        wake_at: replication::wake_at(&entity, side),
    }
}

/// The first tick of an idle cell in which something falls due.
fn idle_until(shard: &Shard) -> Option<Micros> {
    if !shard.schedule.is_idle {
        return None;
    }
    let times = [
        shard.execution.next_timer_at(),
        shard.world.entities.next_wake_at(),
        shard.mail.retry_at(),
    ];
    let due_at = times
        .into_iter()
        .flatten()
        .fold(shard.schedule.upkeep_at(), Micros::min);
    let next_tick_at = shard.schedule.next_tick_at;
    let period = shard.world.space()?.period();
    Some(next_tick_at + due_at.saturating_sub(next_tick_at).next_multiple_of(period))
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
        shard
            .handoffs
            .next_offer_at(shard.storage.stored_version(), shard.world.now),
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
    is_idle: bool,
}

impl Schedule {
    pub(super) fn restore(state: &ShardState, host_time: Micros) -> Self {
        Self {
            lead_over_host: state.now.saturating_sub(host_time),
            tick: state.tick,
            next_tick_at: state.next_tick_at,
            upkept_at: state.upkept_at,
            is_idle: false,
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

    /// The ticks that an idle cell has left out count as run.
    fn count_tick(&mut self, now: Micros, period: Micros) {
        if self.is_idle {
            let left_out = now.saturating_sub(self.next_tick_at) / period;
            self.tick += left_out;
            self.next_tick_at += left_out * period;
        }
        self.tick += 1;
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
