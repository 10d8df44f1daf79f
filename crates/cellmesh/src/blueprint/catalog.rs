//! A game's functions, resources and states, each listed once however many kinds use it.

use std::{any::TypeId, ops::Deref};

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

/// Where a function's arguments are found, in one part of one kind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Binding {
    /// An index into the blueprint's functions.
    pub(crate) function: usize,
    /// For each need, the slot of its component or the index of its resource.
    pub(crate) places: Vec<Option<usize>>,
    /// The optional components that an entity must have for the function to run.
    pub(crate) required_slots: Vec<usize>,
    /// The components that the function returns. It runs only for entities that lack them all.
    pub(crate) returned_slots: Vec<usize>,
    /// The slot of each component that the function may change, or `None` if the kind lacks it.
    pub(crate) changed_slots: Vec<Option<usize>>,
    pub(crate) changed_resources: Vec<usize>,
    pub(crate) changes_pose: bool,
}

impl Catalog {
    pub(super) fn bind(
        &mut self,
        function: &Function,
        side: Side,
        slots: &[ComponentSpec],
    ) -> Result<Binding, String> {
        let name = function.name;
        let slot_of =
            |wanted: &ComponentSpec| slots.iter().position(|slot| slot.type_id == wanted.type_id);
        let mut binding = Binding {
            function: self.index_of(function),
            ..Binding::default()
        };
        let mut taken = Vec::new();

        for access in function.accesses() {
            let (what, place) = match access {
                Access::Pose { .. } | Access::Query(_) if side == Side::Base => {
                    return Err(format!(
                        "`{name}` takes a Pose or a Query, which only a cell part has"
                    ));
                }
                Access::Query(_) => {
                    binding.places.push(None);
                    continue;
                }
                Access::Ctx => ("Ctx", None),
                Access::Responder => ("Responder", None),
                Access::Pose { writes } => {
                    binding.changes_pose = *writes;
                    ("Pose", None)
                }
                Access::Component {
                    spec,
                    writes,
                    required,
                } => {
                    let slot = slot_of(spec);
                    if *required {
                        let Some(slot) = slot else {
                            return Err(format!(
                                "`{name}` needs {0}; add `.with::<{0}>()`",
                                spec.name
                            ));
                        };
                        if slots[slot].optional {
                            binding.required_slots.push(slot);
                        }
                    }
                    if *writes {
                        binding.changed_slots.push(slot);
                    }
                    (spec.name, slot)
                }
                Access::Returned(spec) => {
                    binding.returned_slots.extend(slot_of(spec));
                    (spec.name, slot_of(spec))
                }
                Access::Shared { spec, writes } => {
                    let index = self.shared.add(spec, Some(function))?;
                    if *writes {
                        binding.changed_resources.push(index);
                    }
                    (spec.type_name, Some(index))
                }
            };

            // The macro rejects repeated type names, but cannot see through type aliases.
            if taken.contains(&(what, place)) {
                return Err(format!("`{name}` takes `{what}` twice"));
            }
            taken.push((what, place));
            binding.places.push(place);
        }
        Ok(binding)
    }

    /// Returns the function's index, adding the function if it is new.
    fn index_of(&mut self, function: &Function) -> usize {
        if let Some(index) = self
            .functions
            .iter()
            .position(|known| known.identity == function.identity)
        {
            return index;
        }
        self.functions.push(function.clone());
        self.functions.len() - 1
    }
}

/// The game's resources and states.
#[derive(Debug, Default)]
pub(crate) struct SharedTable(Vec<SharedEntry>);

#[derive(Debug)]
pub(crate) struct SharedEntry {
    /// The name under which the value is stored.
    pub(crate) name: String,
    pub(crate) spec: SharedSpec,
    /// For a state, the identity of the function that owns it. `None` for a resource.
    owner: Option<TypeId>,
}

impl Deref for SharedTable {
    type Target = [SharedEntry];

    fn deref(&self) -> &[SharedEntry] {
        &self.0
    }
}

impl SharedTable {
    /// The index of the resource of a type.
    pub(crate) fn resource(&self, type_id: TypeId) -> Option<usize> {
        self.iter()
            .position(|entry| entry.spec.type_id == type_id && entry.spec.state.is_none())
    }

    /// Adds a resource or a state if it is new, and returns its index.
    pub(super) fn add(
        &mut self,
        spec: &SharedSpec,
        user: Option<&Function>,
    ) -> Result<usize, String> {
        let (name, owner) = match (spec.state, user, spec.stored_as) {
            (Some(state), Some(user), _) => (format!("{}.{state}", user.name), Some(user.identity)),
            (_, _, Some(stored_as)) => (stored_as.to_owned(), None),
            _ => (without_paths(spec.type_name), None),
        };
        let Some(index) = self.iter().position(|known| known.name == name) else {
            self.0.push(SharedEntry {
                name,
                spec: spec.clone(),
                owner,
            });
            return Ok(self.len() - 1);
        };

        let known = &self[index];
        if known.spec.type_id != spec.type_id || known.owner != owner {
            return Err(format!(
                "two resources or states would be stored as `{name}`"
            ));
        }
        Ok(index)
    }
}

/// Strips module paths, so that a type can move to another module and keep its stored name:
/// `cellmesh::List<game::waves::Wave>` becomes `List<Wave>`.
fn without_paths(type_name: &str) -> String {
    let words = type_name.split_inclusive(|letter: char| "<>,() ".contains(letter));
    words.filter_map(|word| word.rsplit("::").next()).collect()
}
