//! Presence: which of a player's friends are online.
//!
//! Mail would wake an entity that is offline, so none is sent to one. A player instead reads from
//! SQL who is online, and greets those. Two who have exchanged a greeting are *peers*, and each tells
//! the other when it logs out.
//!
//! | When a player | It |
//! |---|---|
//! | Logs in | Commits, and then reads. Of two friends who log in at once, one thus finds the other |
//! | Adds a friend | Reads |
//! | Has not read for `REFRESH_PERIOD` | Reads, which mends what a crash has left wrong, and finds a friend who does not list this player |
//! | Logs out | Commits, and tells its peers |

use cellmesh::{
    outside::{Profile, Profiles},
    prelude::*,
};

use crate::LobbyError;

/// As many as one request for profiles takes.
pub(crate) const FRIENDS_MAX: usize = 200;
const PEERS_MAX: usize = 1000;
const REFRESH_PERIOD: Duration = Duration::from_secs(15);
/// What a friend has said itself outweighs SQL for this long, since its commit may be under way.
const NEWS_LIFETIME: Duration = Duration::from_secs(5);

/// Adds [`Friends`] to the kind that plays, whether an account or an avatar. It needs nothing else of
/// the lobby.
pub fn friends(parts: &mut Parts) {
    let base = parts.base().with::<Friends>();
    base.on(come_online)
        .on(install)
        .on(go_offline)
        .on(refresh)
        .on(take_profiles)
        .on(take_news);
}

/// A player's friends. Who may become whose friend is for the game to decide.
#[derive(Component, Data, Clone, Default)]
pub struct Friends {
    /// Each friend, and whether it is online. The latter is kept true only while this player is.
    #[sync(owner)]
    #[persist]
    online: Map<EntityId, bool>,
    peers: Map<EntityId, ()>,
    /// When each friend has last sent news, for a while.
    heard_at: Map<EntityId, Duration>,
}

/// Published by a player when a friend is found to be online, or no longer so.
#[derive(Event, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PresenceChanged {
    /// Whose presence has changed.
    pub friend: EntityId,
    /// Whether the friend is online now.
    pub is_online: bool,
}

#[derive(Call)]
struct RefreshPresence;

#[derive(Call)]
#[call(reply = Vec<Profile<Friends>>)]
struct ReadPresence {
    friends: Vec<EntityId>,
}

#[derive(Call)]
struct PresenceNews {
    is_online: bool,
}

impl Friends {
    /// Adds a friend, who shows as offline for the moment that it takes to find out. A player has up
    /// to 200.
    pub fn add(&mut self, ctx: &mut Ctx, friend: EntityId) -> Result<(), LobbyError> {
        if self.online.contains_key(&friend) {
            return Ok(());
        } else if self.online.len() >= FRIENDS_MAX {
            return Err(LobbyError::TooManyFriends);
        }
        self.online.insert(friend, false);
        self.heard_at.remove(&friend);
        read(ctx, vec![friend]);
        Ok(())
    }

    /// Removes a friend.
    pub fn remove(&mut self, friend: EntityId) {
        self.online.remove(&friend);
    }

    /// Each friend, and whether it is online.
    pub fn iter(&self) -> impl Iterator<Item = (EntityId, bool)> {
        self.online
            .iter()
            .map(|(friend, is_online)| (*friend, *is_online))
    }

    fn show(&mut self, ctx: &mut Ctx, friend: EntityId, is_online: bool) {
        if self.online.get(&friend) == Some(&!is_online) {
            *self.online.get_or_default(friend) = is_online;
            ctx.publish(PresenceChanged { friend, is_online });
        }
    }
}

fn read(ctx: &mut Ctx, friends: Vec<EntityId>) {
    if ctx.account().is_some() && !friends.is_empty() {
        ctx.request(
            Profiles::<Friends>::of(friends.clone()),
            ReadPresence { friends },
        );
    }
}

fn start_refreshing(ctx: &mut Ctx, friends: &mut Friends) {
    for (_, is_online) in friends.online.iter_mut() {
        *is_online = false;
    }
    ctx.after_commit(RefreshPresence);
    ctx.every(REFRESH_PERIOD, RefreshPresence);
}

#[handler]
fn come_online(_: Login, ctx: &mut Ctx, friends: &mut Friends) {
    start_refreshing(ctx, friends);
}

#[handler]
fn install(_: Installed<Friends>, ctx: &mut Ctx, friends: &mut Friends) {
    if ctx.account().is_some() {
        start_refreshing(ctx, friends);
    }
}

#[handler]
fn go_offline(_: Logout, ctx: &mut Ctx, friends: &Friends) {
    ctx.commit();
    for peer in friends.peers.keys() {
        ctx.send(peer.base(), PresenceNews { is_online: false });
    }
}

#[handler]
fn refresh(_: RefreshPresence, ctx: &mut Ctx, friends: &Friends) {
    read(ctx, friends.online.keys().copied().collect());
}

/// While SQL is away, the friends stay as they were.
#[handler]
fn take_profiles(reply: Reply<ReadPresence>, ctx: &mut Ctx, friends: &mut Friends) {
    let (Ok(profiles), Some(_)) = (reply.result, ctx.account()) else {
        return;
    };
    let now = ctx.now();
    friends.heard_at.retain(|_, at| now < *at + NEWS_LIFETIME);

    for friend in reply.call.friends {
        if friends.heard_at.contains_key(&friend) {
            continue;
        }
        let is_online = profiles
            .iter()
            .any(|profile| profile.id == friend && profile.online);
        friends.show(ctx, friend, is_online);
        if !is_online {
            friends.peers.remove(&friend);
        } else if !friends.peers.contains_key(&friend) {
            friends.peers.insert(friend, ());
            ctx.send(friend.base(), PresenceNews { is_online });
        }
    }
}

#[handler]
fn take_news(PresenceNews { is_online }: PresenceNews, ctx: &mut Ctx, friends: &mut Friends) {
    let sender = ctx.caller().mailbox().unwrap_or_default().entity();
    if ctx.account().is_none() {
        // The sender has read SQL just before this player's logout got there.
        if is_online {
            ctx.send(sender.base(), PresenceNews { is_online: false });
        }
        return;
    }

    if !is_online {
        friends.peers.remove(&sender);
    } else if friends.peers.len() < PEERS_MAX {
        friends.peers.insert(sender, ());
    }
    if friends.online.contains_key(&sender) {
        friends.heard_at.insert(sender, ctx.now());
        friends.show(ctx, sender, is_online);
    }
}
