//! Runs a handler or a system for rows of a table. This code is compiled into the game once for
//! each function, so a system's loop has no dynamic calls.
//!
//! The code that `#[handler]` or `#[system]` generates first takes a [`Source`], such as a column,
//! for each parameter from the [`Invocation`]. It then gives the invocation a closure that takes
//! one row's arguments from those sources.

use std::{ops::Range, slice};

use bytes::Bytes;

use super::{Failure, Insertion};
use crate::{
    Caller, Ctx, Message, Pose,
    data::Reader,
    shard::{Asker, Column, Effect, Probe, Resource},
};

/// The message that a function is run for. A system gets an empty input.
#[derive(Clone, Copy)]
pub(crate) struct Incoming<'a> {
    pub(crate) args: &'a [u8],
    pub(crate) caller: Caller,
    /// Who waits for the reply.
    pub(crate) asker: Option<Asker>,
    /// Whether the caller is a client that already has too much queued work. A handler that would
    /// queue more is undone.
    pub(crate) is_over_budget: bool,
    pub(crate) is_system: bool,
    pub(crate) is_traced: bool,
}

impl<'a> Incoming<'a> {
    pub(crate) fn new(args: &'a [u8], caller: Caller, asker: Option<Asker>) -> Self {
        Self {
            args,
            caller,
            asker,
            is_over_budget: false,
            is_system: false,
            is_traced: false,
        }
    }

    pub(crate) fn for_system() -> Self {
        Self {
            is_system: true,
            ..Self::from_engine(&[])
        }
    }

    pub(crate) fn from_engine(args: &'a [u8]) -> Self {
        Self::new(args, Caller::Engine, None)
    }
}

/// The data that is lent to a function to change. Components and resources are each in parameter
/// order.
pub(crate) struct Loan<'w> {
    pub(crate) components: slice::IterMut<'w, Option<(usize, Box<dyn Column>)>>,
    pub(crate) poses: Option<&'w mut [Pose]>,
    pub(crate) resources: slice::IterMut<'w, Resource>,
}

/// One entry into a function's compiled code.
pub struct Invocation<'w> {
    /// `ctx.row` is the row that is running, or the row at which the function stopped.
    pub(super) ctx: Ctx<'w>,
    pub(super) input: Incoming<'w>,
    pub(super) loan: Loan<'w>,
    /// For each need, the slot of its component or the index of its resource.
    places: slice::Iter<'w, Option<usize>>,
    rows: &'w [Range<usize>],
    probe: &'w Probe,
    is_finished: bool,
}

/// Where one parameter's arguments come from, or a list `(first, rest)` of such sources.
pub trait Source {
    /// Whether the function has left a row in a state that may be kept.
    #[inline]
    fn is_valid(&self, _row: usize) -> bool {
        true
    }

    /// Keeps what the function has done for one row, so that undoing a later row spares it.
    #[inline]
    fn keep(&mut self) {}
}

impl Source for () {}

impl<First: Source, Rest: Source> Source for (First, Rest) {
    #[inline]
    fn is_valid(&self, row: usize) -> bool {
        self.0.is_valid(row) && self.1.is_valid(row)
    }

    #[inline]
    fn keep(&mut self) {
        self.0.keep();
        self.1.keep();
    }
}

/// The entity that a function is about to run for.
pub struct Current<'a, 'w> {
    pub(super) row: usize,
    /// Taken by the function's `Ctx` parameter, of which there is at most one.
    pub(super) ctx: Option<&'a mut Ctx<'w>>,
}

impl<'w> Invocation<'w> {
    /// The function will start at the row of `ctx`, which is in the first of `rows`.
    pub(crate) fn new(
        ctx: Ctx<'w>,
        input: Incoming<'w>,
        loan: Loan<'w>,
        places: &'w [Option<usize>],
        rows: &'w [Range<usize>],
        probe: &'w Probe,
    ) -> Self {
        Self {
            ctx,
            input,
            loan,
            places: places.iter(),
            rows,
            probe,
            is_finished: false,
        }
    }

    /// The row at which the function stopped, and that row's effects. `None` if a system has
    /// finished all rows.
    pub(crate) fn into_stop(self) -> Option<(usize, Vec<Effect>)> {
        (!self.is_finished).then_some((self.ctx.row, self.ctx.effects))
    }

    /// Decodes the message. Empty input means no arguments.
    pub fn message<M: Message>(&self) -> Result<M, Failure> {
        const EMPTY_MAP: &[u8] = &[rmp::Marker::FixMap(0).to_u8()];

        let bytes = if self.input.args.is_empty() {
            EMPTY_MAP
        } else {
            self.input.args
        };
        let mut reader = match self.input.caller {
            Caller::Client(_) | Caller::Operator => Reader::untrusted(bytes),
            Caller::Entity(_) | Caller::Engine => Reader::new(bytes),
        };
        M::read(&mut reader).map_err(Failure::BadArguments)
    }

    /// Runs a handler for its one row.
    pub fn run_handler<S, O>(
        &mut self,
        mut sources: S,
        handler: impl for<'a> FnOnce(&'a mut S, &mut Current<'a, 'w>) -> O,
    ) -> O {
        let row = self.ctx.row;
        handler(
            &mut sources,
            &mut Current {
                row,
                ctx: Some(&mut self.ctx),
            },
        )
    }

    /// Runs a system for each row in turn. Stops at a row that the engine must look at: one with
    /// effects, or with a pose that is not finite. The engine then enters again at the next row.
    #[inline]
    pub fn run_system<S: Source, O: Insertion>(
        &mut self,
        mut sources: S,
        mut system: impl for<'a> FnMut(&'a mut S, &mut Current<'a, 'w>) -> O,
    ) -> Result<Bytes, Failure> {
        let ids = self.ctx.table.ids();
        let first_row = self.ctx.row;
        for range in self.rows {
            let rows = range.start.max(first_row)..range.end;
            for (row, id) in rows.clone().zip(&ids[rows]) {
                self.ctx.row = row;
                self.probe.set_entity(*id);
                let output = system(
                    &mut sources,
                    &mut Current {
                        row,
                        ctx: Some(&mut self.ctx),
                    },
                );
                output.insert(&mut Inserter {
                    slots: self.places.clone(),
                    effects: &mut self.ctx.effects,
                });

                if !self.ctx.effects.is_empty() || !sources.is_valid(row) {
                    return Ok(Bytes::new());
                }
                sources.keep();
            }
        }
        self.is_finished = true;
        Ok(Bytes::new())
    }

    /// Advances to the next need, and returns its component slot or resource index, if it has one.
    pub(super) fn next_place(&mut self) -> Option<usize> {
        *self
            .places
            .next()
            .expect("a function takes only what it has said that it needs")
    }
}

/// Turns the components that a system returns into effects that insert them.
pub struct Inserter<'a> {
    pub(super) slots: slice::Iter<'a, Option<usize>>,
    pub(super) effects: &'a mut Vec<Effect>,
}
