//! What players do.

use std::{ops::Index, time::Duration};

use cellmesh_proto::shard::{self, Id};
use cellmesh_replica::Value;

use super::{Client, ClientId, Ticket, World, client::Goodbye};
use crate::{Call, EntityId, Refusal, data, hooks::Visitor, ids};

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
        self.clients
            .push(Client::new(self.clients.len(), account, login, self.now));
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
        let ticket = self.clients[client.0].call::<()>(name, &args);
        self.wait_for(|world| world[client].outcome(&ticket))
    }

    /// Sends a call from a client. The call arrives as time passes.
    ///
    /// # Panics
    /// If the client is closed.
    #[track_caller]
    pub fn send_from<C: Call>(&mut self, client: ClientId, call: C) -> Ticket<C> {
        let args = cellmesh_replica::decode(&data::encode(&call)).expect("a call is MessagePack");
        self.clients[client.0].call(C::NAME, &args)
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

    /// Freezes a client's gate without telling the game, or unfreezes it.
    pub fn set_stalled(&mut self, client: ClientId, stalled: bool) {
        self.clients[client.0].stalled = stalled;
    }
}

impl Index<ClientId> for World {
    type Output = Client;

    fn index(&self, client: ClientId) -> &Client {
        &self.clients[client.0]
    }
}
