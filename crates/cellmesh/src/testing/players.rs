//! What players do.

use std::{ops::Index, time::Duration};

use cellmesh_proto::{
    CAN_SKIP_TICKS,
    shard::{self, Id},
};
use cellmesh_replica::{Latency, Value};

use super::{
    Client, ClientId, Ticket, World,
    client::{Goodbye, HeldInput},
};
use crate::{
    Call, EntityId, Input, Message, Refusal, blueprint::micros, data, hooks::Visitor, ids,
};

/// Long enough for an avatar to load and enter the world, on a network without faults.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// Players.
impl World {
    /// Opens a connection for a user, with a name in its hello. The same user always gets the same
    /// account.
    pub fn connect(&mut self, user: &str, name: &str) -> ClientId {
        self.connect_as(
            user,
            name,
            Visitor {
                address: "127.0.0.1".to_owned(),
                ..Visitor::default()
            },
        )
    }

    /// Like [`connect`](Self::connect), with an identity, an address or a region.
    pub fn connect_as(&mut self, user: &str, name: &str, visitor: Visitor) -> ClientId {
        let account = EntityId(Id::hashed(ids::digest(&[b"test user", user.as_bytes()])));
        self.connect_account(account, name, visitor)
    }

    fn connect_account(&mut self, account: EntityId, name: &str, visitor: Visitor) -> ClientId {
        let [subject, region] = [visitor.subject, visitor.region].map(Option::unwrap_or_default);
        let visitor = Some(shard::Visitor {
            subject,
            address: visitor.address,
            region,
        });
        let login = shard::Login {
            name: name.to_owned(),
            visitor,
            logged_in_at: self.now,
            ..shard::Login::default()
        };
        self.clients.push(Client::new(
            self.clients.len(),
            account,
            login,
            self.store.base_shards,
            self.now,
        ));
        ClientId(self.clients.len() - 1)
    }

    /// Connects with `user` as the name too. Lets time pass until the game has accepted the login,
    /// and then for half a second more.
    ///
    /// # Panics
    /// If the game refuses the login.
    #[track_caller]
    pub fn log_in(&mut self, user: &str) -> ClientId {
        let client = self.connect(user, user);
        self.await_login(client)
    }

    /// As [`log_in`](Self::log_in), for an account of a world that was [opened](Self::open). `name` is
    /// what the game's `Login` gets.
    #[track_caller]
    pub fn log_in_as(&mut self, account: EntityId, name: &str) -> ClientId {
        let client = self.connect_account(account, name, Visitor::default());
        self.await_login(client)
    }

    #[track_caller]
    fn await_login(&mut self, client: ClientId) -> ClientId {
        self.run_until(|world| {
            world[client].replica().account().is_some() || world[client].closed().is_some()
        });
        assert!(
            self[client].closed().is_none(),
            "the login has failed: {:?}",
            self[client].closed()
        );
        self.run(SETTLING_TIME);
        client
    }

    /// Sends a call from a client, and lets time pass until it is answered. By then the client has
    /// the changes that the handler made to its own part. Effects on other parts may take a little
    /// longer.
    #[track_caller]
    pub fn call<C: Call>(&mut self, client: ClientId, call: C) -> Result<C::Reply, Refusal> {
        let ticket = self.send_from(client, call);
        self.wait_for(|world| world[client].reply(&ticket))
    }

    /// Like [`call`](Self::call), but by name and with any arguments, as a client in another
    /// language might.
    #[track_caller]
    pub fn call_by_name(
        &mut self,
        client: ClientId,
        name: &str,
        args: Value,
    ) -> Result<Value, Refusal> {
        let ticket = self.clients[client.0].call::<()>(name, &args, self.now);
        self.wait_for(|world| world[client].outcome(&ticket))
    }

    /// Sends a call from a client. The call arrives as time passes.
    ///
    /// # Panics
    /// If the client is closed.
    #[track_caller]
    pub fn send_from<C: Call>(&mut self, client: ClientId, call: C) -> Ticket<C> {
        self.clients[client.0].call(C::NAME, &arguments_of(&call), self.now)
    }

    /// Has a client send an input for each tick from now on, as when a key is held down. `None` stops
    /// that. To send a single input, use [`send_from`](Self::send_from).
    pub fn hold_input<I: Input>(&mut self, client: ClientId, input: Option<I>) {
        let held = &mut self.clients[client.0].held_input;
        let due_at = held.as_ref().map_or(self.now, |held| held.due_at);
        *held = input.map(|input| HeldInput {
            name: <I as Message>::NAME,
            args: arguments_of(&input),
            due_at,
        });
    }

    /// Delays what a client sends and receives, as `cellmesh dev --latency-ms --jitter-ms` does. A round
    /// trip takes `round_trip` longer, and up to `jitter` more or less.
    pub fn set_latency(&mut self, client: ClientId, round_trip: Duration, jitter: Duration) {
        self.clients[client.0]
            .line
            .set_latency(Latency::new(round_trip, jitter));
    }

    /// Leaves at least `gap` between a client's frames, as a gate does for a slow network. The ticks in
    /// between are skipped. This lasts until the client resumes.
    pub fn set_frame_gap(&mut self, client: ClientId, gap: Duration) {
        self.clients[client.0]
            .session
            .set_frame_gap(micros(gap), self.now);
    }

    /// Closes a connection for good. The game learns of the logout as time passes.
    pub fn log_out(&mut self, client: ClientId) {
        self.clients[client.0]
            .goodbye
            .get_or_insert(Goodbye::Due { logout: true });
    }

    /// Breaks a connection, so that the game waits for the player to come back.
    pub fn disconnect(&mut self, client: ClientId) {
        self.clients[client.0]
            .goodbye
            .get_or_insert(Goodbye::Due { logout: false });
    }

    /// Reconnects a client through another gate, as a real client does by itself. Everything that
    /// the old gate held is lost. The game learns of the resume as time passes.
    pub fn resume(&mut self, client: ClientId) {
        self.clients[client.0].resume(self.now);
    }

    /// Like [`resume`](Self::resume), as a client that needs a frame for every tick.
    #[doc(hidden)]
    pub fn resume_without_skipping_ticks(&mut self, client: ClientId) {
        self.clients[client.0].capabilities &= !CAN_SKIP_TICKS;
        self.resume(client);
    }

    /// Freezes a client's gate without telling the game, or unfreezes it.
    pub fn set_stalled(&mut self, client: ClientId, stalled: bool) {
        self.clients[client.0].stalled = stalled;
    }
}

fn arguments_of(call: &impl Call) -> Value {
    cellmesh_replica::decode(&data::encode(call)).expect("a call is MessagePack")
}

impl Index<ClientId> for World {
    type Output = Client;

    fn index(&self, client: ClientId) -> &Client {
        &self.clients[client.0]
    }
}
