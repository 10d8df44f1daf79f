//! Each function, resource and state of a game, once, however many kinds have it.

use std::any::TypeId;

use crate::{
    component::ComponentSpec,
    function::{Access, Function, SharedSpec},
    ids::Side,
};

#[derive(Default)]
pub(super) struct Catalog {
    pub(super) functions: Vec<Function>,
    pub(super) shared: SharedTable,
}

/// A function in one part of one kind.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) function: usize,
    /// For each need, the slot of its component or the place of its resource.
    pub(crate) places: Vec<Option<usize>>,
}

impl Catalog {
    pub(super) fn bind(
        &mut self,
        function: &Function,
        side: Side,
        slots: &[ComponentSpec],
    ) -> Result<Binding, String> {
        let name = function.name;
        let mut taken = Vec::new();
        let slot_of =
            |wanted: &ComponentSpec| slots.iter().position(|slot| slot.type_id == wanted.type_id);
        let place_of = |access: &Access| {
            let (what, place) = match access {
                Access::Pose { .. } | Access::Query(_) if side == Side::Base => {
                    return Err(format!(
                        "`{name}` takes a Pose or a Query, which only a cell part has"
                    ));
                }
                Access::Query(_) => return Ok(None),
                Access::Ctx => ("Ctx", None),
                Access::Responder => ("Responder", None),
                Access::Pose { .. } => ("Pose", None),
                Access::Component {
                    spec,
                    required: true,
                    ..
                } if slot_of(spec).is_none() => {
                    return Err(format!(
                        "`{name}` needs {0}; add `.with::<{0}>()`",
                        spec.name
                    ));
                }
                Access::Component { spec, .. } | Access::Returned(spec) => {
                    (spec.name, slot_of(spec))
                }
                Access::Shared { spec, .. } => (
                    spec.type_name,
                    Some(self.shared.place_of(spec, Some(function))?),
                ),
            };
            // The attribute has compared the types' names, but not what aliases stand for.
            if taken.contains(&(what, place)) {
                return Err(format!("`{name}` takes `{what}` twice"));
            }
            taken.push((what, place));
            Ok(place)
        };
        let places = function
            .accesses()
            .map(place_of)
            .collect::<Result<_, String>>()?;
        let known = self
            .functions
            .iter()
            .position(|known| known.identity == function.identity);
        let function = known.unwrap_or_else(|| {
            self.functions.push(function.clone());
            self.functions.len() - 1
        });
        Ok(Binding { function, places })
    }
}

/// The resources and states, each with the name that it is stored by.
#[derive(Debug, Default)]
pub(crate) struct SharedTable(pub(crate) Vec<(String, SharedSpec, Option<TypeId>)>);

impl SharedTable {
    pub(crate) fn resource(&self, type_id: TypeId) -> Option<usize> {
        self.0
            .iter()
            .position(|(_, spec, _)| spec.type_id == type_id && spec.state.is_none())
    }

    pub(super) fn place_of(
        &mut self,
        spec: &SharedSpec,
        user: Option<&Function>,
    ) -> Result<usize, String> {
        let (name, owner) = match spec.state.zip(user) {
            Some((state, user)) => (format!("{}.{state}", user.name), Some(user.identity)),
            None => (
                spec.stored_as
                    .map_or_else(|| without_paths(spec.type_name), str::to_owned),
                None,
            ),
        };
        let Some(place) = self.0.iter().position(|(known, ..)| *known == name) else {
            self.0.push((name, spec.clone(), owner));
            return Ok(self.0.len() - 1);
        };
        let (_, known, known_owner) = &self.0[place];
        let is_same = known.type_id == spec.type_id && *known_owner == owner;
        is_same
            .then_some(place)
            .ok_or_else(|| format!("two resources or states would be stored as `{name}`"))
    }
}

/// `List<Wave>` for `cellmesh::List<game::waves::Wave>`, so that a type can move to another module.
fn without_paths(type_name: &str) -> String {
    let words = type_name.split_inclusive(|letter: char| "<>,() ".contains(letter));
    words.filter_map(|word| word.rsplit("::").next()).collect()
}
