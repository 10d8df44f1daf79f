//! From a connection's first message to its session: the hello, the queue, and the bans.
//!
//! A login goes through these steps in order. A resume checks its token and the gate's own list of
//! banned addresses, and then skips to step 5.
//!
//! 1. Read the `Hello`.
//! 2. Check the guest token or the JWT.
//! 3. Wait in the login queue.
//! 4. Ask storage for the account. Storage refuses a banned account or address.
//! 5. Register the connection, check the recent bans, and send the login to the account.
//!
//! During steps 2 to 4 the client may send only pings, which are answered. The connection is
//! registered before the last check of the bans, so that no concurrent ban can miss it.

use std::{net::IpAddr, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use cellmesh_mesh::telemetry::Span;
use cellmesh_proto::{
    CAN_RESUME, CAN_SKIP_TICKS, PROTOCOL_VERSION,
    client::{Close, Hello, Pong, Queued, Resume, Welcome, client_message, server_message},
    network_of,
    operations::Player,
    persistence::{AdmitRequest, admission::Outcome},
    shard::{Id, Login, ResumeToken, Visitor},
};
use futures_util::FutureExt;
use tokio::{
    sync::SemaphorePermit,
    time::{self, Instant},
};

use crate::{
    Gate,
    connection::{Connection, Session, UnderWay},
    lifecycle::LINGER,
    login,
    queue::PERMIT_TIME_MAX,
    traffic::{decode, encode},
    wire::{Incoming, Wire},
};

/// The time allowed for the `Hello`, from when a socket is accepted or upgraded to a WebSocket.
const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a login waits for the identity provider's keys, and then again for storage.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Where and when a connection came from.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) address: IpAddr,
    pub(crate) hello_by: Instant,
}

impl Arrival {
    pub(crate) fn now(address: IpAddr) -> Self {
        Self {
            address: address.to_canonical(),
            hello_by: Instant::now() + HELLO_TIMEOUT,
        }
    }
}

/// A login's permit from the login queue. `None` for a resume, and for a login that took too long.
pub(crate) type LoginPermit<'a> = Option<SemaphorePermit<'a>>;
/// The result of a handshake step. The error is the `Close` to send, or `None` if the client has
/// gone.
type Entering<T> = Result<T, Option<Close>>;

pub(crate) struct Handshake<'a, 'b> {
    pub(crate) gate: &'a Gate,
    pub(crate) arrival: Arrival,
    pub(crate) wire: &'b mut Wire,
}

impl<'a> Handshake<'a, '_> {
    /// Logs the client in, or resumes its session. A resuming client is in the game already, so it
    /// skips the login queue and storage.
    pub(crate) async fn enter(
        mut self,
        hello: Hello,
    ) -> Entering<(u64, Arc<Connection>, LoginPermit<'a>)> {
        let gate = self.gate;
        login::check(&hello)?;

        if let Some(resume) = &hello.resume {
            gate.metrics.resumes.inc();
            if hello.capabilities & CAN_RESUME == 0 || resume.attempt == 0 {
                return Err(Some(Close::new(
                    "malformed",
                    "a Resume needs the capability and an attempt",
                )));
            }
            let pass = login::read_resume_token(&gate.resume_signer, &resume.token)?;
            if let Some(close) = gate
                .bans
                .against_address(self.arrival.address, gate.node.now())
            {
                return Err(Some(close));
            }
            let span = gate.node.tracer().always("resume");
            let (number, connection) = self.open(hello, pass, String::new(), span)?;
            return Ok((number, connection, None));
        }

        let (request, guest_token) = self
            .attend(gate.policy.logins.identify(&hello, gate.node.now()))
            .await??;
        let mut turn = Some(self.queue().await?);

        let span = gate.node.tracer().always("login");
        let time = gate.node.clock().read();
        let logged_in_at = time.utc + time.lead;
        let request = AdmitRequest {
            address: network_of(self.arrival.address),
            now: time.utc,
            ..request
        };
        let admission = async {
            let trace = span.trace();
            let mut admitting = pin!(gate.storage.admit(&request, &trace));
            if let Ok(admission) = time::timeout(PERMIT_TIME_MAX, &mut admitting).await {
                return admission;
            }
            turn = None;
            admitting.await
        };
        let account = match self.attend(admission).await?.outcome.ok_or(None)? {
            Outcome::Account(account) => Some(account),
            Outcome::Refusal(close) => return Err(Some(close)),
        };

        let pass = ResumeToken {
            account,
            origin: None,
            attempt: 0,
            subject: request.subject,
            logged_in_at,
        };
        let (number, connection) = self.open(hello, pass, guest_token, span)?;
        Ok((number, connection, turn))
    }

    pub(crate) async fn hello(&mut self) -> Entering<Hello> {
        let first = time::timeout_at(
            self.arrival.hello_by,
            self.wire.next(self.gate.registry.now()),
        )
        .await;
        match decode(
            first
                .map_err(|_| Close::new("timeout", "no Hello came"))?
                .ok_or(None)?,
        )? {
            client_message::Body::Hello(hello) => Ok(hello),
            _ => Err(Some(Close::new(
                "malformed",
                "the first message must be Hello",
            ))),
        }
    }

    /// Awaits `work`, and answers the client's pings meanwhile.
    async fn attend<T>(&mut self, work: impl Future<Output = T>) -> Entering<T> {
        let mut work = pin!(time::timeout(ANSWER_TIMEOUT, work));
        loop {
            tokio::select! {
                biased;
                // Check the socket first. A client that gave up while this gate was stalled may be
                // playing through another gate by now, and a stale login would displace it.
                message = self.wire.next(self.gate.registry.now()) => self.answer(message).await?,
                done = &mut work => return done.map_err(|_| Some(Close::new("unavailable", "the login cannot be checked now"))),
            }
        }
    }

    async fn queue(&mut self) -> Entering<SemaphorePermit<'a>> {
        let mut ticket = self.gate.queue.join();
        loop {
            let position = match ticket.wait().await {
                Ok(turn) => return Ok(turn),
                Err(position) => position,
            };
            self.gate.metrics.queued_seconds.inc();
            while let Some(message) = self.wire.next(self.gate.registry.now()).now_or_never() {
                self.answer(message).await?;
            }
            self.say(server_message::Body::Queued(Queued { position }))
                .await?;
        }
    }

    async fn answer(&mut self, message: Incoming) -> Entering<()> {
        let client_message::Body::Ping(ping) = decode(message.ok_or(None)?)? else {
            return Err(Some(Close::new(
                "malformed",
                "only a Ping may come before the Welcome",
            )));
        };
        self.say(server_message::Body::Pong(Pong {
            nonce: ping.nonce,
            server_micros: self.gate.node.now(),
        }))
        .await
    }

    async fn say(&mut self, body: server_message::Body) -> Entering<()> {
        self.gate.queue_for(self.wire, &[encode(body)]);
        time::timeout(LINGER, self.wire.flush())
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(None)
    }

    fn open(
        &self,
        hello: Hello,
        pass: ResumeToken,
        guest_token: String,
        span: Span,
    ) -> Result<(u64, Arc<Connection>), Close> {
        let gate = self.gate;
        let address = self.arrival.address;
        let account = pass.account.unwrap_or_default();
        let doing = if hello.resume.is_some() {
            "resume"
        } else {
            "login"
        };
        let span = gate
            .trace_login(account, doing, span)
            .with("user.id", || account.to_string());
        tracing::info!(entity = %account, trace_id = span.trace().id(), "{doing}");

        let id = Id {
            high: gate.node.id().0,
            low: gate.registry.next_number(),
        };
        let Resume {
            attempt, control, ..
        } = hello.resume.unwrap_or_default();
        let capabilities = hello.capabilities & (CAN_RESUME | CAN_SKIP_TICKS);
        let origin = (capabilities & CAN_RESUME != 0).then(|| pass.origin.unwrap_or(id));
        let renewed = origin.map(|_| {
            login::resume_token(
                &gate.resume_signer,
                &ResumeToken {
                    origin,
                    attempt,
                    ..pass.clone()
                },
            )
        });
        let welcome = Welcome {
            version: PROTOCOL_VERSION,
            capabilities,
            guest_token,
            entity: Bytes::copy_from_slice(&account.to_bytes()),
            resume_token: renewed.unwrap_or_default(),
            server_micros: gate.node.now(),
            calls_per_second: gate.policy.limits.calls_per_second,
        };

        let region = gate.policy.regions.of(address).unwrap_or_default();
        let visitor = Some(Visitor {
            subject: pass.subject,
            address: address.to_string(),
            region,
        });
        let player = Player {
            account: Some(account),
            playing: None,
            name: hello.name.clone(),
            visitor: visitor.clone(),
            since: pass
                .logged_in_at
                .saturating_sub(gate.node.clock().read().lead),
            trace: span.trace().id(),
        };
        let session = Session::new(id, account, gate.base_shards, welcome, gate.registry.now());
        let queue = Arc::clone(&gate.ready_queues[id.low as usize % gate.ready_queues.len()]);
        let connection = gate
            .registry
            .insert(id.low, Connection::new(session, player, address, queue));

        let token_attempt = pass.attempt;
        let logged_in_at = pass.logged_in_at;
        let login = Login {
            name: hello.name,
            origin,
            attempt,
            token_attempt,
            visitor,
            turn: 0,
            logged_in_at,
        };

        // Checked after the connection is registered, so that a concurrent ban either finds the
        // connection or is found here.
        let asked = match gate.bans.recent_against(&connection) {
            Some(ban) => Err(ban),
            None => gate.act_on(&connection, |session| {
                session.log_in(login, control, UnderWay::new(span))
            }),
        };
        asked
            .inspect_err(|_| gate.registry.remove(id.low))
            .map(|()| (id.low, connection))
    }
}
