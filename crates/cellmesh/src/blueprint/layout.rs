//! One part of one kind, checked and indexed.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use super::{Binding, catalog::Catalog, distinct};
use crate::{
    Caller, Message, Part,
    component::{ComponentSpec, FieldSpec},
    function::{Access, Handler, Signature},
    hooks::{
        ClientReturned, EnteredSpace, EnteredView, Evicted, LeftSpace, LeftView, Login, PathFound,
    },
    ids::Side,
    input::InputSpec,
    message::Topic,
    outside::keys,
    shard::Scope,
};

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) kind_name: &'static str,
    /// A component's position here is its *slot*.
    pub(crate) components: Vec<ComponentSpec>,
    /// The fields that some client sees, in the schema's order.
    pub(crate) synced: Vec<SyncedField>,
    /// The fields that have a revision: the synced ones, and then the other public ones.
    pub(crate) revised: Vec<RevisedField>,
    /// Keyed by message name.
    handlers: FxHashMap<&'static str, Vec<BoundHandler>>,
    pub(super) systems: Vec<Binding>,
    /// The calls that a client may send.
    pub(super) exposed: Vec<(&'static str, Signature)>,
    /// The calls and events that this part handles.
    pub(super) messages: Vec<((Topic, &'static str), Signature)>,
    pub(crate) has_view_hooks: bool,
    pub(crate) indexes: Vec<BoundIndex>,
    /// The `#[player_name]` fields, each as its slot and its position in the component.
    pub(crate) player_names: Vec<(usize, usize)>,
    pub(crate) input: Option<BoundInput>,
    /// Whether links keep a history of the poses in which their clients were shown this kind.
    pub(crate) rewinds: bool,
    pub(crate) is_building: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BoundInput {
    pub(crate) spec: InputSpec,
    pub(crate) slot: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RevisedField {
    pub(crate) slot: usize,
    /// The field's position in its component.
    pub(crate) index: usize,
}

impl RevisedField {
    /// The field's bit in a mask of its component's fields.
    pub(crate) fn bit(self) -> u64 {
        1 << self.index
    }
}

/// An `#[index]` of one of the components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BoundIndex {
    pub(crate) id: i64,
    pub(crate) slot: usize,
    /// The positions of the indexed fields in the component.
    pub(crate) fields: &'static [usize],
}

#[derive(Debug)]
pub(crate) struct SyncedField {
    pub(crate) slot: usize,
    pub(crate) index: usize,
    /// The field's number in the schema, which lists a kind's base fields before its cell fields.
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
    /// `first_number` is the schema's number for the part's first synced field.
    pub(super) fn new(
        kind_name: &'static str,
        part: &mut Part,
        side: Side,
        first_number: usize,
        catalog: &mut Catalog,
    ) -> Result<Self, String> {
        declare_returned_components(part)?;
        let components = &part.components;
        let handlers = bind_handlers(&part.handlers, side, components, catalog)?;
        let mut systems = Vec::new();
        for system in &part.systems {
            systems.push(catalog.bind(&system.0, side, components)?);
        }

        let mut exposed = Vec::new();
        let mut messages = Vec::new();
        for handler in &part.handlers {
            let Some(signature) = handler.signature else {
                continue;
            };
            messages.push(((handler.topic, handler.message), signature));
            if handler.is_exposed {
                exposed.push((handler.message, signature));
            }
        }

        let input = bind_input(part, side)?;
        if let Some(BoundInput { spec, .. }) = input {
            messages.push(((Topic::Call, spec.name), spec.signature));
            exposed.push((spec.name, spec.signature));
        }
        if part.rewinds && side == Side::Base {
            return Err("`rewind` is for a cell part, which has a pose".to_owned());
        }

        let synced = synced_fields(components, side, first_number)?;
        let mut layout = Self {
            kind_name,
            components: components.clone(),
            revised: revised_fields(components, &synced),
            synced,
            handlers,
            systems,
            exposed,
            messages,
            has_view_hooks: false,
            indexes: indexes(components, side)?,
            player_names: player_names(components, side)?,
            input,
            rewinds: part.rewinds,
            is_building: part.is_building,
        };
        layout.has_view_hooks = layout.takes::<EnteredView>() || layout.takes::<LeftView>();
        Ok(layout)
    }

    #[inline]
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

/// Adds each component that a system returns to the part, as an optional one.
fn declare_returned_components(part: &mut Part) -> Result<(), String> {
    let accesses = Vec::from_iter(
        part.systems
            .iter()
            .flat_map(|system| system.0.accesses().cloned()),
    );
    for access in accesses {
        let Access::Returned(spec) = access else {
            continue;
        };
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
    Ok(())
}

fn bind_input(part: &Part, side: Side) -> Result<Option<BoundInput>, String> {
    let spec = match part.inputs[..] {
        [] => return Ok(None),
        [only] => only,
        [first, second, ..] => {
            return Err(format!(
                "`{}` and `{}` are both its input; make them one struct",
                first.name, second.name
            ));
        }
    };
    let name = spec.name;
    if side == Side::Base {
        return Err(format!(
            "`{name}` is an input, which only a cell part takes"
        ));
    }
    let is_handled = |handler: &Handler| handler.message_type == spec.type_id;
    if part.handlers.iter().any(is_handled) {
        return Err(format!(
            "`{name}` is an input, so no handler gets it; take `&{name}` in a system"
        ));
    }
    let slot = part
        .components
        .iter()
        .position(|component| component.type_id == spec.type_id);
    Ok(slot.map(|slot| BoundInput { spec, slot }))
}

fn bind_handlers(
    handlers: &[Handler],
    side: Side,
    components: &[ComponentSpec],
    catalog: &mut Catalog,
) -> Result<FxHashMap<&'static str, Vec<BoundHandler>>, String> {
    let calls = handlers
        .iter()
        .filter(|handler| handler.topic == Topic::Call);
    distinct("handled calls", calls.map(|handler| handler.message))?;

    let mut by_name = FxHashMap::<_, Vec<BoundHandler>>::default();
    for handler in handlers {
        let Handler {
            topic,
            message,
            message_type,
            ..
        } = *handler;
        if topic == Topic::Hook && hooks_never_for(side).contains(&message) {
            return Err(format!(
                "`{message}` is handled, which only the other part gets"
            ));
        }
        let named = by_name.entry(message).or_default();
        if named
            .iter()
            .any(|known| known.topic == topic && known.message_type != message_type)
        {
            return Err(format!("two different messages are named `{message}`"));
        }
        named.push(BoundHandler {
            topic,
            message_type,
            message_path: handler.message_path,
            exposed: handler.is_exposed,
            admin: handler.is_admin,
            binding: catalog.bind(&handler.function, side, components)?,
        });
    }
    Ok(by_name)
}

fn revised_fields(components: &[ComponentSpec], synced: &[SyncedField]) -> Vec<RevisedField> {
    let mut revised = Vec::from_iter(synced.iter().map(|field| RevisedField {
        slot: field.slot,
        index: field.index,
    }));
    for (slot, component) in components.iter().enumerate() {
        for (index, field) in component.fields.iter().enumerate() {
            if field.public && field.scope == Scope::NOBODY {
                revised.push(RevisedField { slot, index });
            }
        }
    }
    revised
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
        for (index, spec) in component.fields.iter().enumerate() {
            if spec.scope == Scope::NOBODY {
                continue;
            }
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

/// Only base parts are indexed, though a cell part may have the same component.
fn indexes(components: &[ComponentSpec], side: Side) -> Result<Vec<BoundIndex>, String> {
    let mut all = Vec::new();
    if side != Side::Base {
        return Ok(all);
    }
    for (slot, spec) in components.iter().enumerate() {
        for &places in spec.indexes {
            let mut fields = places.iter().map(|place| &spec.fields[*place]);
            if let Some(field) = fields.find(|field| !keys::is_ordered(&(field.shape)())) {
                return Err(format!(
                    "`{}.{}` is in an index, and its type has no order",
                    spec.name, field.name
                ));
            }
            all.push(BoundIndex {
                id: keys::index_id(spec.name, spec.fields, places),
                slot,
                fields: places,
            });
        }
    }
    all.sort_unstable();
    all.dedup();
    Ok(all)
}

fn player_names(components: &[ComponentSpec], side: Side) -> Result<Vec<(usize, usize)>, String> {
    let mut all = Vec::new();
    for (slot, spec) in components.iter().enumerate() {
        for (index, field) in spec.fields.iter().enumerate() {
            if !field.is_player_name {
                continue;
            }
            if side != Side::Base || !field.persist || (field.shape)().r#type != "string" {
                return Err(format!(
                    "`{}.{}` is a `#[player_name]`, so it must be a persisted `String` of a base part",
                    spec.name, field.name
                ));
            }
            all.push((slot, index));
        }
    }
    Ok(all)
}
