//! The traces that a task works for, so that deep code, such as an SQL statement, can add its spans.

use std::fmt::Display;

use super::{Span, Trace, Tracer};

/// Work that many traces share, such as a group commit, shows in at most so many.
const TRACES_MAX: usize = 32;

tokio::task_local! {
    static CURRENT: Scope;
}

/// The spans that some work is done for.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    tracer: Tracer,
    parents: Vec<Trace>,
}

impl Scope {
    /// The scope of those of these traces that are sampled.
    pub fn new(tracer: &Tracer, parents: impl IntoIterator<Item = Trace>) -> Self {
        let sampled = parents.into_iter().filter(Trace::is_sampled);
        Self {
            tracer: tracer.clone(),
            parents: sampled.take(TRACES_MAX).collect(),
        }
    }

    /// The scope of the running task, which is empty outside [`enter`](Self::enter).
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// A scope with the same tracer, for other traces.
    #[must_use]
    pub fn with_parents(self, parents: impl IntoIterator<Item = Trace>) -> Self {
        Self::new(&self.tracer, parents)
    }

    /// The scope of work that is done for several others at once.
    pub fn joined<'a>(scopes: impl IntoIterator<Item = &'a Self>) -> Self {
        let traced = Vec::from_iter(scopes.into_iter().filter(|it| !it.parents.is_empty()));
        let parents = traced.iter().flat_map(|scope| scope.parents.clone());
        traced
            .first()
            .map_or_else(Self::default, |first| Self::new(&first.tracer, parents))
    }

    /// Makes this the current scope while `work` runs.
    pub fn enter<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// Starts a span in each trace.
    pub fn spans(&self, name: impl Display) -> Vec<Span> {
        let parents = self.parents.iter();
        parents
            .map(|parent| self.tracer.child(parent, &name))
            .collect()
    }
}
