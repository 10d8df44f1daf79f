//! The root spans of clients' calls and logins.

use std::{collections::VecDeque, fmt::Display};

use cellmesh_mesh::{feeds::OpenFeeds, telemetry::Span};
use cellmesh_proto::{
    ECHO,
    operations::TracedCall,
    shard::{Id, TracedReply},
};

use crate::Gate;

/// With more traced calls of one client waiting, the oldest span ends without its reply.
const AWAITING_MAX: usize = 64;

/// The spans of one client's calls that wait for their replies.
#[derive(Default)]
pub(crate) struct AwaitingReplies(VecDeque<Span>);

impl AwaitingReplies {
    pub(crate) fn add(&mut self, span: Span) {
        if self.0.len() == AWAITING_MAX {
            self.0.pop_front();
        }
        self.0.push_back(span);
    }

    pub(crate) fn end(&mut self, reply: &TracedReply) {
        let index = self.0.iter().position(|span| span.is_in(&reply.trace));
        let span = index.and_then(|index| self.0.remove(index));
        if let (Some(mut span), Some(code)) = (span, &reply.refusal) {
            span.fail(code);
        }
    }
}

impl Gate {
    /// Starts a call's span if the sampler picks the call, or an operator traces its account. A bot's
    /// echoes are no part of its play.
    pub(crate) fn trace_call(&self, account: Id, call: &str) -> Span {
        let name = format_args!("call {call:.64}");
        let operators = self
            .traced_accounts
            .wishing(|traced| *traced == account && call != ECHO);
        let span = if operators.is_empty() {
            self.node.tracer().sample(name)
        } else {
            self.node.tracer().force(name)
        };
        self.tell(&operators, name, &span);
        span.with("user.id", || account.to_string())
    }

    /// A login's span is started before its account is known. If sampling is off, an operator who
    /// traces the account gets one that starts now.
    pub(crate) fn trace_login(&self, account: Id, name: &str, mut span: Span) -> Span {
        let operators = self.traced_accounts.wishing(|traced| *traced == account);
        if !operators.is_empty() && !span.is_sampled() {
            span = self.node.tracer().force(name);
        }
        self.tell(&operators, name, &span);
        span
    }

    fn tell(&self, operators: &OpenFeeds<Id, TracedCall>, name: impl Display, span: &Span) {
        for operator in operators {
            operator.send(TracedCall {
                name: name.to_string(),
                trace: span.trace().id().unwrap_or_default(),
                at: self.node.now(),
            });
        }
    }
}
