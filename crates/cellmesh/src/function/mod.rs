//! Handlers and systems, as the attributes describe them to the engine.

mod invocation;
mod outcome;
mod params;

use std::any::{TypeId, type_name};

use bytes::Bytes;
use cellmesh_proto::client::Shape;
pub use invocation::{Current, Inserter, Invocation, Source};
pub(crate) use invocation::{Incoming, Loan};
pub use outcome::{Failure, Insertion, Outcome};
pub use params::{Param, Shared};

use crate::{
    Message,
    component::{ComponentSpec, Fields},
    data::shape_of,
    message::Topic,
};

/// The shapes of a call's arguments and of its reply.
pub(crate) type Signature = [fn() -> Shape; 2];
/// A function's compiled code. For a handler, it returns the encoded reply.
type Run = fn(&mut Invocation<'_>) -> Result<Bytes, Failure>;

/// What [`#[handler]`](macro@crate::handler) makes of a function.
#[derive(Debug)]
pub struct Handler {
    pub(crate) topic: Topic,
    pub(crate) message: &'static str,
    pub(crate) message_type: TypeId,
    pub(crate) message_path: &'static str,
    pub(crate) is_exposed: bool,
    pub(crate) is_admin: bool,
    /// Absent for a hook or a reply.
    pub(crate) signature: Option<Signature>,
    pub(crate) function: Function,
}

impl Handler {
    #[doc(hidden)]
    pub fn new<M: Message, Identity: 'static>(
        name: &'static str,
        needs: Vec<Need>,
        run: Run,
    ) -> Self {
        Self {
            topic: M::TOPIC,
            message: M::NAME,
            message_type: TypeId::of::<M>(),
            is_exposed: M::EXPOSED,
            is_admin: M::ADMIN,
            signature: M::SHAPE.map(|args| [args, shape_of::<M::Reply>]),
            function: Function::new::<Identity>(name, needs, run),
            message_path: type_name::<M>(),
        }
    }
}

/// What [`#[system]`](macro@crate::system) makes of a function.
#[derive(Debug)]
pub struct System(pub(crate) Function);

impl System {
    #[doc(hidden)]
    pub fn new<Output: Insertion, Identity: 'static>(
        name: &'static str,
        mut needs: Vec<Need>,
        run: Run,
    ) -> Self {
        Output::needs(&mut needs);
        Self(Function::new::<Identity>(name, needs, run))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    /// Tells functions apart, however many kinds each is added to.
    pub(crate) identity: TypeId,
    pub(crate) path: &'static str,
    /// One need for each parameter, in order, and then one for each returned component.
    pub(crate) needs: Vec<Need>,
    pub(crate) run: Run,
}

/// One parameter of a function, or one component that it returns.
#[derive(Clone, Debug)]
pub struct Need(pub(crate) Access);

#[derive(Clone, Debug)]
pub(crate) enum Access {
    Ctx,
    Responder,
    Pose {
        writes: bool,
    },
    Component {
        spec: ComponentSpec,
        writes: bool,
        required: bool,
    },
    /// The poses of other entities, and these components of those entities.
    Query(Vec<TypeId>),
    Shared {
        spec: SharedSpec,
        writes: bool,
    },
    Returned(ComponentSpec),
}

/// Describes a `#[resource]` or a `#[state]`.
#[derive(Clone, Debug)]
pub(crate) struct SharedSpec {
    pub(crate) type_name: &'static str,
    pub(crate) stored_as: Option<&'static str>,
    pub(crate) type_id: TypeId,
    pub(crate) shape: fn() -> Shape,
    /// For a state, the name of its parameter. `None` for a resource.
    pub(crate) state: Option<&'static str>,
    pub(crate) new: fn() -> Box<dyn Fields>,
}

impl Function {
    fn new<Identity: 'static>(name: &'static str, needs: Vec<Need>, run: Run) -> Self {
        Self {
            name,
            identity: TypeId::of::<Identity>(),
            path: type_name::<Identity>(),
            needs,
            run,
        }
    }

    pub(crate) fn accesses(&self) -> impl Iterator<Item = &Access> + Clone {
        self.needs.iter().map(|need| &need.0)
    }

    /// Whether the function takes a `Responder`, and so replies later.
    pub(crate) fn defers(&self) -> bool {
        self.accesses()
            .any(|access| matches!(access, Access::Responder))
    }
}
