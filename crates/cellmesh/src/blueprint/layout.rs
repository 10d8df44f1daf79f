//! One part of one kind, checked and indexed.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use super::{Binding, catalog::Catalog, distinct};
use crate::{
    Caller, Message, Part,
    component::{ComponentSpec, FieldSpec, Scope},
    function::{Access, Signature},
    hooks::{
        ClientReturned, EnteredSpace, EnteredView, Evicted, LeftSpace, LeftView, Login, PathFound,
    },
    ids::Side,
    message::Topic,
    outside::keys,
};

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) components: Vec<ComponentSpec>,
    /// The fields that some client sees, in the schema's order.
    pub(crate) synced: Vec<SyncedField>,
    /// The slot and index of each field that has a revision: those, and then the other public ones.
    pub(crate) revised: Vec<(usize, usize)>,
    handlers: FxHashMap<&'static str, Vec<BoundHandler>>,
    pub(super) systems: Vec<Binding>,
    pub(super) exposed: Vec<(&'static str, Signature)>,
    /// The calls and events that it handles.
    pub(super) messages: Vec<((Topic, &'static str), Signature)>,
    pub(crate) has_view_hooks: bool,
    pub(crate) indexes: Vec<BoundIndex>,
}

/// Its id, the slot of its component, and the places of its fields.
type BoundIndex = (i64, usize, &'static [usize]);

#[derive(Debug)]
pub(crate) struct SyncedField {
    pub(crate) slot: usize,
    pub(crate) index: usize,
    /// In the schema, which lists a kind's base fields before its cell fields.
    pub(crate) number: usize,
    pub(crate) spec: &'static FieldSpec,
}

#[derive(Debug)]
pub(crate) struct BoundHandler {
    topic: Topic,
    message_type: TypeId,
    pub(super) message_path: &'static str,
    exposed: bool,
    pub(super) admin: bool,
    pub(crate) binding: Binding,
}

impl BoundHandler {
    pub(crate) fn is_open_to(&self, caller: Caller) -> bool {
        match caller {
            Caller::Client(_) => self.exposed,
            Caller::Operator => self.admin,
            Caller::Entity(_) | Caller::Engine => true,
        }
    }
}

impl Layout {
    pub(super) fn new(
        part: &mut Part,
        side: Side,
        first_number: usize,
        catalog: &mut Catalog,
    ) -> Result<Self, String> {
        let accesses = part
            .systems
            .iter()
            .flat_map(|system| system.0.accesses().cloned());
        for access in accesses.collect::<Vec<_>>() {
            if let Access::Returned(spec) = access {
                if part
                    .components
                    .iter()
                    .any(|known| known.type_id == spec.type_id && !known.optional)
                {
                    return Err(format!(
                        "a system returns {}, which no entity lacks; make it `.optional()`",
                        spec.name
                    ));
                }
                part.declare(spec);
            }
        }
        let Part {
            components,
            handlers,
            systems,
        } = part;
        let calls = handlers
            .iter()
            .filter(|handler| handler.topic == Topic::Call);
        distinct("handled calls", calls.map(|handler| handler.message))?;
        let mut by_name = FxHashMap::<_, Vec<BoundHandler>>::default();
        for handler in handlers.iter() {
            let topic = handler.topic;
            let message_type = handler.message_type;
            if topic == Topic::Hook && hooks_never_for(side).contains(&handler.message) {
                return Err(format!(
                    "`{}` is handled, which only the other part gets",
                    handler.message
                ));
            }
            let named = by_name.entry(handler.message).or_default();
            if named
                .iter()
                .any(|known| known.topic == topic && known.message_type != message_type)
            {
                return Err(format!(
                    "two different messages are named `{}`",
                    handler.message
                ));
            }
            let binding = catalog.bind(&handler.function, side, components)?;
            let message_path = handler.message_path;
            let exposed = handler.is_exposed;
            let admin = handler.is_admin;
            named.push(BoundHandler {
                topic,
                message_type,
                message_path,
                exposed,
                admin,
                binding,
            });
        }
        let systems = systems
            .iter()
            .map(|system| catalog.bind(&system.0, side, components));
        let synced = synced_fields(components, side, first_number)?;
        let unsynced = components.iter().enumerate().flat_map(|(slot, component)| {
            let is_only_public =
                |index: &usize| (component.public & !component.synced) >> index & 1 == 1;
            (0..component.fields.len())
                .filter(is_only_public)
                .map(move |index| (slot, index))
        });
        let mut layout = Self {
            revised: synced
                .iter()
                .map(|field| (field.slot, field.index))
                .chain(unsynced)
                .collect(),
            systems: systems.collect::<Result<_, _>>()?,
            synced,
            components: components.clone(),
            handlers: by_name,
            exposed: handlers
                .iter()
                .filter(|handler| handler.is_exposed)
                .filter_map(|handler| Some((handler.message, handler.signature?)))
                .collect(),
            messages: handlers
                .iter()
                .filter_map(|handler| Some(((handler.topic, handler.message), handler.signature?)))
                .collect(),
            has_view_hooks: false,
            indexes: indexes(components, side)?,
        };
        layout.has_view_hooks = layout.takes::<EnteredView>() || layout.takes::<LeftView>();
        Ok(layout)
    }

    pub(crate) fn slot_of(&self, component: TypeId) -> Option<usize> {
        self.components
            .iter()
            .position(|spec| spec.type_id == component)
    }

    pub(crate) fn handlers(
        &self,
        topic: Topic,
        name: &str,
    ) -> impl Iterator<Item = &BoundHandler> + use<'_> {
        self.handlers
            .get(name)
            .into_iter()
            .flatten()
            .filter(move |handler| handler.topic == topic)
    }

    pub(crate) fn handles(&self, topic: Topic, name: &str) -> bool {
        self.handlers(topic, name).next().is_some()
    }

    pub(crate) fn takes<M: Message>(&self) -> bool {
        self.handles(M::TOPIC, M::NAME)
    }
}

fn hooks_never_for(side: Side) -> &'static [&'static str] {
    match side {
        Side::Base => &[
            EnteredSpace::NAME,
            LeftSpace::NAME,
            EnteredView::NAME,
            LeftView::NAME,
            PathFound::NAME,
        ],
        Side::Cell => &[Login::NAME, ClientReturned::NAME, Evicted::NAME],
    }
}

fn synced_fields(
    components: &[ComponentSpec],
    side: Side,
    first_number: usize,
) -> Result<Vec<SyncedField>, String> {
    let mut synced = Vec::new();
    for (slot, component) in components.iter().enumerate() {
        for (index, spec) in component
            .fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.scope != Scope::NOBODY)
        {
            if side == Side::Base && spec.scope == Scope::TEAM {
                return Err(format!(
                    "`{}.{}` is for a team, which only a cell part has",
                    component.name, spec.name
                ));
            }
            synced.push(SyncedField {
                slot,
                index,
                number: first_number + synced.len(),
                spec,
            });
        }
    }
    Ok(synced)
}

/// A cell part may have an indexed component too, and is in no index.
fn indexes(components: &[ComponentSpec], side: Side) -> Result<Vec<BoundIndex>, String> {
    let mut all = Vec::new();
    for (slot, spec) in components.iter().enumerate().filter(|_| side == Side::Base) {
        for &places in spec.indexes {
            let mut fields = places.iter().map(|place| &spec.fields[*place]);
            if let Some(field) = fields.find(|field| !keys::is_ordered(&(field.shape)())) {
                return Err(format!(
                    "`{}.{}` is in an index, and its type has no order",
                    spec.name, field.name
                ));
            }
            all.push((keys::index_id(spec.name, spec.fields, places), slot, places));
        }
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}
