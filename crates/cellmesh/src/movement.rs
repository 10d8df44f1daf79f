//! Movement that a client reports and the server checks.
//!
//! Plug [`reported`] into a kind. Its client then moves at once on its own screen, and sends
//! [`ReportMove`] as it goes. A move that is too fast or crosses a wall is rejected, and the client
//! gets [`Corrected`]. The client also gets a correction when the server moves the entity, by a
//! knock-back or a teleport.
//!
//! Each correction starts a new round. Reports from an earlier round are ignored, since the client
//! sent them before it saw the correction.
//!
//! Vertical movement counts towards the speed. On a grid nothing else limits height. On a mesh, a
//! move must stay within the agent's height of the ground, or run along a link.

use std::time::Duration;

use crate::{
    Call, Component, Ctx, Parts, Pose, Vec3, handler,
    hooks::{EnteredSpace, Ready},
    system,
};

/// How much unused travel time a client may save up, so that reports which the network has bunched
/// up are not refused.
const SLACK: Duration = Duration::from_secs(1);

/// The module, for [`Parts::add`].
pub fn reported(parts: &mut Parts) {
    parts
        .cell()
        .with::<Stride>()
        .on(start)
        .on(arrive)
        .on(take_report)
        .system(notice_pushes);
}

/// How fast a client may move its entity.
#[derive(Component, Debug, Default)]
pub struct Stride {
    /// In metres a second. It starts at zero, which holds the entity still: set it in `Ready`, and
    /// whenever it changes.
    #[sync(owner)]
    pub speed: f32,
    /// The `round` of the last correction.
    #[sync(owner)]
    round: u32,
    /// Where the client last knew the entity to be.
    agreed: Vec3,
    /// The travel time of the accepted moves reaches up to this moment. A move that would take it
    /// more than a tick past now is too fast.
    spent_until: Duration,
}

/// From the client: it has moved in a straight line since its last report.
#[derive(Call, Debug)]
#[call(exposed)]
#[non_exhaustive]
pub struct ReportMove {
    /// Where it is now.
    pub position: Vec3,
    /// Which way it faces, as in [`Pose`].
    pub facing: f32,
    /// The `round` of the last [`Corrected`]. A report with another round is ignored.
    pub round: u32,
}

impl ReportMove {
    /// For a game's tests.
    pub fn new(position: Vec3, facing: f32, round: u32) -> Self {
        Self {
            position,
            facing,
            round,
        }
    }
}

/// To the client: the entity is here, whatever the client thought. Also sent on entering each
/// space.
#[derive(Call, Debug)]
#[call(client)]
#[non_exhaustive]
pub struct Corrected {
    /// Where the entity is.
    pub position: Vec3,
    /// The `round` that reports must carry from now on.
    pub round: u32,
}

impl Stride {
    fn correct(&mut self, ctx: &mut Ctx<'_>, position: Vec3) {
        self.agreed = position;
        self.round = self.round.wrapping_add(1);
        ctx.tell(
            ctx.client(),
            Corrected {
                position,
                round: self.round,
            },
        );
    }
}

#[handler]
fn start(_: Ready, ctx: &Ctx, stride: &mut Stride) {
    stride.spent_until = ctx.now();
}

#[handler]
fn arrive(_: EnteredSpace, ctx: &mut Ctx, pose: &Pose, stride: &mut Stride) {
    stride.correct(ctx, pose.position);
}

#[system]
fn notice_pushes(ctx: &mut Ctx, pose: &Pose, stride: &mut Stride) {
    if pose.position != stride.agreed {
        stride.correct(ctx, pose.position);
    }
}

#[handler]
fn take_report(report: ReportMove, ctx: &mut Ctx, pose: &mut Pose, stride: &mut Stride) {
    if report.round != stride.round {
        return;
    }

    let distance = pose.position.distance(report.position);
    let takes = if distance == 0.0 {
        Ok(Duration::ZERO)
    } else {
        Duration::try_from_secs_f32(distance / stride.speed)
    };
    let until = takes.ok().map(|takes| {
        stride
            .spent_until
            .max(ctx.now().saturating_sub(SLACK))
            .saturating_add(takes)
    });

    match until.filter(|until| *until <= ctx.now() + Duration::from_secs_f32(ctx.tick_seconds())) {
        Some(until)
            if pose.position == stride.agreed
                && ctx.world.ground.can_move(pose.position, report.position) =>
        {
            stride.spent_until = until;
            stride.agreed = report.position;
            *pose = Pose {
                position: report.position,
                facing: report.facing,
            };
        }
        _ => stride.correct(ctx, pose.position),
    }
}
