//! A game that has been checked, and the host's way into it.

use std::{any::TypeId, collections::BTreeSet, hash::BuildHasher, sync::Arc};

use bytes::Bytes;
use cellmesh_proto::{
    ShardId,
    client::{self, Schema},
    machine::{Library, Machine},
    shard::{Manifest, Records, Seed, manifest},
};
use prost::Message;

use crate::{
    Game, Part, Space,
    component::{Audience, ComponentSpec},
    game::KindSpec,
    handler::Function,
    hooks,
    shard::Shard,
};

/// The index of the player's kind.
pub(crate) const PLAYER: usize = 0;

#[derive(Debug)]
pub(crate) struct Blueprint {
    pub(crate) kinds: Vec<KindSpec>,
    pub(crate) spaces: Vec<Space>,
    pub(crate) schema: Schema,
    pub(crate) schema_digest: u64,
}

/// Checks a game and makes it ready to run, or says what is wrong with it.
pub fn link(game: Game) -> Result<Arc<dyn Library>, String> {
    let name = game.name.clone();
    let blueprint = Blueprint::new(game).map_err(|fault| format!("the game `{name}` is not valid: {fault}"))?;
    Ok(Arc::new(Linked(Arc::new(blueprint))))
}

struct Linked(Arc<Blueprint>);

impl Library for Linked {
    fn manifest(&self) -> Bytes {
        let cells = self.0.spaces.iter().map(|space| manifest::Cell {
            shard: ShardId::of_space(&space.name).0,
            space: space.name.clone(),
            grid: space.grid.as_ref().map(|grid| grid.0.clone()),
        });
        Manifest { game: self.0.schema.game.clone(), cells: cells.collect() }.encode_to_vec().into()
    }

    fn open(&self, seed: Bytes, records: Bytes) -> Result<Box<dyn Machine>, String> {
        let seed = Seed::decode(seed).map_err(|error| error.to_string())?;
        let records = Records::decode(records).map_err(|error| error.to_string())?;
        Ok(Box::new(Shard::open(Arc::clone(&self.0), seed, records).map_err(|error| error.to_string())?))
    }
}

impl Blueprint {
    fn new(Game { name, mut kinds, spaces }: Game) -> Result<Self, String> {
        if name.is_empty() {
            return Err("it has no name".to_owned());
        }
        distinct("kinds", kinds.iter().map(|kind| kind.name))?;
        distinct("spaces", spaces.iter().map(|space| space.name.as_str()))?;
        for (index, kind) in kinds.iter_mut().enumerate() {
            check_kind(kind, index == PLAYER).map_err(|fault| format!("in the kind {}, {fault}", kind.name))?;
        }
        for space in &spaces {
            check_space(space, &kinds[PLAYER]).map_err(|fault| format!("in the space `{}`, {fault}", space.name))?;
        }
        let schema = Schema { game: name, kinds: kinds.iter().map(describe).collect() };
        let schema_digest = rustc_hash::FxBuildHasher.hash_one(schema.encode_to_vec());
        Ok(Self { kinds, spaces, schema, schema_digest })
    }

    pub(crate) fn kind_of(&self, type_id: TypeId) -> Option<usize> {
        self.kinds.iter().position(|kind| kind.type_id == type_id)
    }

    pub(crate) fn has_space(&self, name: &str) -> bool {
        self.spaces.iter().any(|space| space.name == name)
    }
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(format!("`{name}` is twice among its {what}")))
}

fn check_space(space: &Space, player: &KindSpec) -> Result<(), String> {
    if !(1..=240).contains(&space.tick_hz) {
        return Err(format!("the tick rate {} is not between 1 and 240", space.tick_hz));
    }
    if ![space.view_radius, space.precision].iter().all(|metres| metres.is_finite() && *metres > 0.0) {
        return Err("the view radius and the precision must be above zero".to_owned());
    }
    if (space.kind)().type_id == player.type_id {
        return Err("the space's own entity has the player's kind".to_owned());
    }
    Ok(())
}

fn check_kind(kind: &mut KindSpec, is_player: bool) -> Result<(), String> {
    let (base, cell) = (&mut kind.parts.base, &mut kind.parts.cell);
    if !is_player && base.components.len() + base.handlers.len() > 0 {
        return Err("there is a base part, which only the player's kind can have".to_owned());
    }
    if let Some(system) = base.systems.first() {
        return Err(format!("the system `{}` is on the base part, which has no tick; use a timer", system.0.name));
    }
    distinct("components", base.components.iter().chain(&cell.components).map(|component| component.name))?;
    check_part(base).map_err(|fault| format!("in the base part, {fault}"))?;
    check_part(cell).map_err(|fault| format!("in the cell part, {fault}"))
}

fn check_part(part: &mut Part) -> Result<(), String> {
    let own = || part.handlers.iter().filter(|handler| !hooks::types().contains(&handler.call_type));
    if let Some(handler) = own().find(|handler| hooks::NAMES.contains(&handler.call)) {
        return Err(format!("the call {} has the name of one of the engine's hooks", handler.call));
    }
    distinct("handled calls", own().map(|handler| handler.call))?;
    part.handlers.iter_mut().try_for_each(|handler| resolve(&mut handler.function, &part.components))?;
    part.systems.iter_mut().try_for_each(|system| resolve(&mut system.0, &part.components))
}

fn resolve<F>(function: &mut Function<F>, components: &[ComponentSpec]) -> Result<(), String> {
    let name = function.name;
    distinct(&format!("parameters of `{name}`"), function.needs.iter().map(|need| need.name))?;
    for need in &mut function.needs {
        let slot = components.iter().position(|component| component.type_id == need.type_id);
        need.slot = slot.ok_or_else(|| format!("`{name}` needs {0}; add `.with::<{0}>()`", need.name))?;
    }
    Ok(())
}

fn describe(kind: &KindSpec) -> client::Kind {
    let mut described = client::Kind { name: kind.name.to_owned(), ..Default::default() };
    for (part, tag) in [(&kind.parts.base, client::Part::Base), (&kind.parts.cell, client::Part::Cell)] {
        described.fields.extend(synced_fields(part).map(|(slot, index)| {
            let (component, field) = (&part.components[slot], &part.components[slot].fields[index]);
            let (component, name) = (component.name.to_owned(), field.name.to_owned());
            client::Field { component, name, shape: Some((field.shape)()) }
        }));
        described.calls.extend(part.handlers.iter().filter(|handler| handler.exposed).map(|handler| {
            client::ExposedCall { name: handler.call.to_owned(), part: tag.into(), args: Some((handler.shape)()) }
        }));
    }
    described
}

/// The slot and index of each field that some client sees, in the schema's order.
pub(crate) fn synced_fields(part: &Part) -> impl Iterator<Item = (usize, usize)> + Clone {
    part.components.iter().enumerate().flat_map(|(slot, component)| {
        let fields = component.fields.iter().enumerate();
        fields.filter(|(_, field)| field.audience != Audience::Nobody).map(move |(index, _)| (slot, index))
    })
}
