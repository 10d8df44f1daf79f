//! Who a client is.

use std::{fmt, time::Duration};

use cellmesh_proto::{
    CAN_RESUME, CAN_SKIP_TICKS, PROTOCOL_VERSION,
    client::{Hello, Resume},
};

const RESUME_WINDOW: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Who to log in as.
#[derive(Clone)]
pub struct Login {
    name: String,
    pub(crate) guest_token: String,
    id_token: String,
    pub(crate) resume_window: Duration,
    pub(crate) call_timeout: Duration,
    pub(crate) on_queued: fn(u32),
}

impl Login {
    /// A new guest.
    pub fn guest(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            guest_token: String::new(),
            id_token: String::new(),
            resume_window: RESUME_WINDOW,
            call_timeout: CALL_TIMEOUT,
            on_queued: drop,
        }
    }

    /// The player whom a JWT from the studio's identity provider stands for.
    pub fn identity(name: impl Into<String>, jwt: impl Into<String>) -> Self {
        Self {
            id_token: jwt.into(),
            ..Self::guest(name)
        }
    }

    /// Logs in as the guest that [`Client::guest_token`](crate::Client::guest_token) gave this
    /// token for. With an [`identity`](Self::identity), links that guest's account to the identity
    /// for good.
    #[must_use]
    pub fn with_token(self, guest_token: impl Into<String>) -> Self {
        Self {
            guest_token: guest_token.into(),
            ..self
        }
    }

    /// How long the client tries to resume when its connection breaks. The default is 60 s, and
    /// zero never tries.
    #[must_use]
    pub fn resume_for(self, resume_window: Duration) -> Self {
        Self {
            resume_window,
            ..self
        }
    }

    /// How long a call waits for its reply before it is refused with `timeout`. The default is 30
    /// s. The timeout starts afresh at each resume, and does not run while the client is away.
    /// `Duration::MAX` waits for as long as the session lasts.
    #[must_use]
    pub fn call_timeout(self, call_timeout: Duration) -> Self {
        Self {
            call_timeout,
            ..self
        }
    }

    /// Sets a callback that gets the login's position each second while it waits in a gate's queue.
    #[must_use]
    pub fn on_queued(self, on_queued: fn(u32)) -> Self {
        Self { on_queued, ..self }
    }

    /// The first message of a connection. A resume has a token of its own, so the login's tokens
    /// are left out.
    pub(crate) fn hello(&self, resume: Option<Resume>) -> Hello {
        let [guest_token, id_token] = [&self.guest_token, &self.id_token]
            .map(|it| if resume.is_some() { "" } else { it }.to_owned());
        let capabilities = if self.resume_window.is_zero() {
            0
        } else {
            CAN_RESUME
        };
        Hello {
            version: PROTOCOL_VERSION,
            capabilities: capabilities | CAN_SKIP_TICKS,
            guest_token,
            id_token,
            name: self.name.clone(),
            resume,
        }
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
