//! A guild: an entity with only a base part, addressed by its name. Its members are its children in
//! the `Membership` hierarchy, and their clients watch the guild.

use cellmesh::{
    prelude::*,
    transfer::{self, Transfers},
};

use crate::treasury::TakeGold;

const MEMBERS_MAX: usize = 50;

pub(crate) struct Guild;

impl Kind for Guild {
    const NAME: &str = "Guild";

    fn define(parts: &mut Parts) {
        transfer::holder::<Charter>(parts.base())
            .on(take_founder)
            .on(admit)
            .on(strike_off)
            .on(note_presence)
            .on(pass_on);
    }
}

pub(crate) struct Membership;

impl Hierarchy for Membership {
    const NAME: &str = "Membership";
}

#[derive(Component, Default)]
pub(crate) struct Charter {
    #[sync(all_clients)]
    #[persist]
    pub(crate) name: String,
    #[sync(all_clients)]
    #[persist]
    pub(crate) leader: EntityId,
    #[sync(all_clients)]
    #[persist]
    pub(crate) members: Map<EntityId, Member>,
    /// The treasury.
    #[sync(all_clients)]
    #[persist]
    pub(crate) gold: u64,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) online: bool,
}

#[derive(Refusal)]
#[refusal("That guild has {MEMBERS_MAX} members already.")]
struct GuildFull;

#[derive(Call)]
pub(crate) struct Admit {
    pub(crate) hero: EntityId,
    pub(crate) name: String,
}

/// Says that a member has logged in or out. The reply is the guild's name.
#[derive(Call)]
#[call(reply = String)]
pub(crate) struct Presence {
    pub(crate) online: bool,
}

#[derive(Call)]
pub(crate) struct Speak {
    pub(crate) text: String,
}

#[derive(Call)]
#[call(client)]
pub(crate) struct GuildSaid {
    pub(crate) from: String,
    pub(crate) text: String,
}

impl Charter {
    fn caller(&mut self, ctx: &Ctx) -> Option<&mut Member> {
        self.members.get_mut(&ctx.caller().mailbox()?.entity())
    }
}

#[handler]
fn take_founder(ready: Ready, ctx: &mut Ctx, charter: &Charter) {
    if ready.first {
        ctx.adopt::<Membership>(charter.leader.base());
    }
}

#[handler]
fn admit(
    Admit { hero, name }: Admit,
    ctx: &mut Ctx,
    charter: &mut Charter,
) -> Result<(), GuildFull> {
    if charter.members.len() >= MEMBERS_MAX {
        return Err(GuildFull);
    }
    charter.members.get_or_default(hero).name = name;
    ctx.adopt::<Membership>(hero.base());
    Ok(())
}

/// Removes a member who has left. Another member replaces a leader, and an empty guild ends.
/// Its last member gets the treasury.
#[handler]
fn strike_off(
    left: ChildLeft<Membership>,
    ctx: &mut Ctx,
    charter: &mut Charter,
    transfers: &mut Transfers,
) -> Result<(), Refusal> {
    charter.members.remove(&left.child.entity());
    let successor = charter.members.keys().next().copied();
    match successor {
        Some(successor) if charter.leader == left.child.entity() => charter.leader = successor,
        Some(_) => {}
        None => {
            if charter.gold > 0 {
                let all = TakeGold {
                    amount: charter.gold,
                };
                transfers.give(ctx, charter, all, charter.leader.base())?;
            }
            ctx.destroy();
        }
    }
    Ok(())
}

#[handler]
fn note_presence(Presence { online }: Presence, ctx: &Ctx, charter: &mut Charter) -> String {
    if let Some(member) = charter.caller(ctx) {
        member.online = online;
    }
    charter.name.clone()
}

#[handler]
fn pass_on(Speak { text }: Speak, ctx: &mut Ctx, charter: &mut Charter) {
    if let Some(member) = charter.caller(ctx) {
        ctx.tell(
            ctx.viewers(),
            GuildSaid {
                from: member.name.clone(),
                text,
            },
        );
    }
}
