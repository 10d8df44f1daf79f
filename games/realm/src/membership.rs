//! A hero's side of a guild.

use cellmesh::prelude::*;

use crate::{
    guild::{Admit, Charter, Guild, Member, Membership, Presence, Speak},
    hero::Identity,
    text,
};

const CHAT_CHARS_MAX: usize = 200;

pub(crate) fn module(parts: &mut Parts) {
    let base = parts
        .uses::<Guild>()
        .base()
        .with::<Affiliation>()
        .with::<Application>();
    base.on(found)
        .on(founded)
        .on(join)
        .on(joined)
        .on(leave)
        .on(say);
    base.on(change_guild)
        .on(come_online)
        .on(go_offline)
        .on(learn_name);
    parts.cell().with::<Badge>().on(pin);
}

#[derive(Component, Default)]
pub(crate) struct Affiliation {
    #[sync(owner)]
    #[persist]
    pub(crate) guild: Option<EntityId>,
}

/// The client's pending call to found or join a guild, kept until the guild answers.
#[derive(Component, Default)]
struct Application {
    founding: Option<Responder<FoundGuild>>,
    joining: Option<Responder<JoinGuild>>,
}

/// The guild's name, as other players see it on the hero.
#[derive(Component, Default)]
pub(crate) struct Badge {
    #[sync(all_clients)]
    pub(crate) guild: String,
}

#[derive(Refusal)]
pub(crate) enum MembershipError {
    #[refusal("Leave your guild first.")]
    AlreadyAMember,
    #[refusal("You are in no guild.")]
    NotAMember,
    #[refusal("No guild has that name.")]
    NoSuchGuild,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct FoundGuild {
    pub(crate) name: String,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct JoinGuild {
    pub(crate) name: String,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct LeaveGuild;

#[derive(Call)]
#[call(exposed)]
pub(crate) struct SayToGuild {
    pub(crate) text: String,
}

/// Tells the cell part the hero's guild, which sets its badge and its team.
#[derive(Call)]
struct Pin {
    guild: Option<EntityId>,
    name: String,
}

impl Application {
    fn check_free(&self, ctx: &Ctx) -> Result<(), MembershipError> {
        let is_free = ctx.parent::<Membership>().is_none()
            && self.founding.is_none()
            && self.joining.is_none();
        if !is_free {
            return Err(MembershipError::AlreadyAMember);
        }
        Ok(())
    }
}

#[handler]
fn found(
    call: FoundGuild,
    ctx: &mut Ctx,
    identity: &Identity,
    application: &mut Application,
    responder: Responder<FoundGuild>,
) -> Result<(), Refusal> {
    let name = &text::new_name(&call.name)?;
    let leader = ctx.id();
    application.check_free(ctx)?;

    let members = [(
        leader,
        Member {
            name: identity.name.clone(),
            online: false,
        },
    )]
    .into();
    ctx.create_named::<Guild>(&text::key(name)).with(Charter {
        gold: 0,
        name: name.to_owned(),
        leader,
        members,
    });
    application.founding = Some(responder);
    Ok(())
}

#[handler]
fn founded(created: Created<Guild>, ctx: &mut Ctx, application: &mut Application) {
    ctx.respond(
        application.founding.take().unwrap_or_default(),
        created.result.map(drop),
    );
}

#[handler]
fn join(
    call: JoinGuild,
    ctx: &mut Ctx,
    identity: &Identity,
    application: &mut Application,
    responder: Responder<JoinGuild>,
) -> Result<(), Refusal> {
    let guild = EntityId::named::<Guild>(&text::key(text::known_name(&call.name)?));
    application.check_free(ctx)?;
    ctx.ask(
        guild.base(),
        Admit {
            hero: ctx.id(),
            name: identity.name.clone(),
        },
    );
    application.joining = Some(responder);
    Ok(())
}

#[handler]
fn joined(reply: Reply<Admit>, ctx: &mut Ctx, application: &mut Application) {
    let explain = |refusal: Refusal| match refusal.cause() {
        Some(Fault::NoSuchEntity) => MembershipError::NoSuchGuild.into(),
        _ => refusal,
    };
    ctx.respond(
        application.joining.take().unwrap_or_default(),
        reply.result.map_err(explain),
    );
}

#[handler]
fn leave(_: LeaveGuild, ctx: &mut Ctx) -> Result<(), MembershipError> {
    ctx.parent::<Membership>()
        .ok_or(MembershipError::NotAMember)?;
    ctx.leave_parent::<Membership>();
    Ok(())
}

#[handler]
fn say(call: SayToGuild, ctx: &mut Ctx) -> Result<(), Refusal> {
    let guild = ctx
        .parent::<Membership>()
        .ok_or(MembershipError::NotAMember)?;
    ctx.send(
        guild,
        Speak {
            text: text::within(&call.text, 1, CHAT_CHARS_MAX)?.to_owned(),
        },
    );
    Ok(())
}

#[handler]
fn change_guild(changed: ParentChanged<Membership>, ctx: &mut Ctx, affiliation: &mut Affiliation) {
    if let Some(old) =
        std::mem::replace(&mut affiliation.guild, changed.parent.map(Mailbox::entity))
    {
        ctx.unwatch(old);
        ctx.send(
            ctx.id().cell(),
            Pin {
                guild: None,
                name: String::new(),
            },
        );
    }
    report(ctx, affiliation);
}

#[handler]
fn come_online(_: Login, ctx: &mut Ctx, affiliation: &Affiliation) {
    report(ctx, affiliation);
}

/// If the hero is being played, watches its guild and tells the guild that the hero is online.
fn report(ctx: &mut Ctx, affiliation: &Affiliation) {
    if let Some(guild) = affiliation.guild
        && ctx.account().is_some()
    {
        ctx.watch(guild);
        ctx.ask(guild.base(), Presence { online: true });
    }
}

#[handler]
fn go_offline(_: Logout, ctx: &mut Ctx, affiliation: &Affiliation) {
    if let Some(guild) = affiliation.guild {
        ctx.send(guild.base(), Presence { online: false });
    }
}

/// Shows the guild's name, unless the hero has changed guilds since asking.
#[handler]
fn learn_name(reply: Reply<Presence>, ctx: &mut Ctx, affiliation: &Affiliation) {
    if affiliation.guild == Some(reply.from.entity())
        && let Ok(name) = reply.result
    {
        ctx.send(
            ctx.id().cell(),
            Pin {
                guild: affiliation.guild,
                name,
            },
        );
    }
}

#[handler]
fn pin(Pin { guild, name }: Pin, ctx: &mut Ctx, badge: &mut Badge) {
    badge.guild = name;
    ctx.set_team(guild.map(Team::from));
}
