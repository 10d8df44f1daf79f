//! A game that has been checked, and indexed for the shard to run.

mod catalog;
mod declarations;
mod layout;
mod library;
mod schedule;
mod schema;

use std::{any::TypeId, collections::BTreeSet, sync::Arc, time::Duration};

use cellmesh_proto::{Micros, SECOND, ShardId, client::Schema};

use self::catalog::Catalog;
pub use self::library::{check_overflow, link};
pub(crate) use self::{
    catalog::{Binding, SharedTable},
    layout::{BoundInput, Layout, SyncedField},
    schedule::{Planned, Schedule},
};
use crate::{
    Game, Kind, LiveTables, Parts, Space, Tables,
    bot::NewBot,
    census::Invariant,
    function::Function,
    game::{GiftSpec, Preset},
    ids::Side,
    kind::KindSpec,
    table::Contents,
};

/// The index of the kind that clients log in as.
pub(crate) const ACCOUNT: usize = 0;

#[derive(Debug)]
pub(crate) struct Blueprint {
    pub(crate) kinds: Vec<KindPlan>,
    pub(crate) spaces: Vec<Space>,
    /// Stands in for a space that only another version of the game has.
    pub(crate) missing_space: Space,
    tables: Tables,
    pub(crate) built_in_tables: Arc<Contents>,
    pub(crate) functions: Vec<Function>,
    pub(crate) shared: SharedTable,
    pub(crate) presets: Vec<Preset>,
    /// Indexed by `Side`.
    schedules: [Schedule; 2],
    pub(crate) schema: Schema,
    pub(crate) schema_digest: u64,
    pub(crate) projection_digest: u64,
    /// The sorted ids of the game's indexes and public profile fields.
    pub(crate) projections: Vec<i64>,
    gift: Option<GiftSpec>,
    bot: Option<NewBot>,
    pub(crate) invariants: Vec<Invariant>,
    /// Whether any kind takes inputs.
    pub(crate) has_inputs: bool,
    /// Whether any kind rewinds.
    has_rewind: bool,
    pub(crate) reconnect_window: Micros,
    pub(crate) sleep_after: Micros,
    pub(crate) base_tick: Micros,
}

#[derive(Debug)]
pub(crate) struct KindPlan {
    pub(crate) name: &'static str,
    type_id: TypeId,
    pub(crate) is_service: bool,
    /// Indexed by `Side`.
    layouts: [Arc<Layout>; 2],
}

/// The kind of the own entity of a space that this version of the game lacks. No entity of this
/// kind is ever made.
struct Absent;

impl Kind for Absent {
    const NAME: &str = "";

    fn define(_: &mut Parts) {}
}

impl Blueprint {
    pub(crate) fn check(game: Game) -> Result<Arc<Self>, String> {
        let name = game.name.clone();
        Self::new(game)
            .map(Arc::new)
            .map_err(|fault| format!("the game `{name}` is not valid: {fault}"))
    }

    fn new(game: Game) -> Result<Self, String> {
        let Game {
            name,
            kinds: mut specs,
            spaces,
            presets,
            orders,
            tables,
            reconnect_window,
            sleep_after,
            base_tick,
            gift,
            bot,
            invariants,
        } = game;
        if name.is_empty() {
            return Err("it has no name".to_owned());
        } else if base_tick < Duration::from_millis(10) {
            return Err(format!(
                "the base tick of {base_tick:?} is shorter than 10 ms"
            ));
        } else if specs[ACCOUNT].parts.is_service {
            return Err("the kind that clients log in as is a service".to_owned());
        }
        distinct("kinds", specs.iter().map(|kind| kind.name))?;
        distinct("spaces", spaces.iter().map(|space| space.name.as_str()))?;
        for space in &spaces {
            check_space(space, &specs[ACCOUNT])
                .map_err(|fault| format!("in the space `{}`, {fault}", space.name))?;
        }
        let mut catalog = Catalog::default();
        for preset in presets
            .iter()
            .chain(spaces.iter().flat_map(|space| &space.presets))
        {
            catalog.shared.add(&preset.spec, None)?;
        }
        let kinds = specs.iter_mut().map(|spec| {
            KindPlan::new(spec, &mut catalog)
                .map_err(|fault| format!("in the kind {}, {fault}", spec.name))
        });
        let kinds = kinds.collect::<Result<Vec<_>, _>>()?;
        let schedules = schedule::plan(&kinds, &orders, &catalog.functions)?;
        let schema = Schema {
            game: name,
            kinds: kinds.iter().map(schema::describe).collect(),
        };
        let cell_layouts = || kinds.iter().map(|kind| kind.layout(Side::Cell));
        Ok(Self {
            has_inputs: cell_layouts().any(|layout| layout.input.is_some()),
            has_rewind: cell_layouts().any(|layout| layout.rewinds),
            schema_digest: schema::digest(&schema, &kinds, &spaces),
            projection_digest: schema::projection_digest(&kinds),
            projections: schema::projections(&kinds),
            gift,
            bot,
            invariants,
            missing_space: Space {
                is_template: true,
                ..Space::new::<Absent>("")
            }
            .tick_hz(2),
            built_in_tables: tables.read(tables.built_in)?,
            tables,
            functions: catalog.functions,
            shared: catalog.shared,
            reconnect_window: micros(reconnect_window),
            sleep_after: micros(sleep_after),
            base_tick: micros(base_tick),
            kinds,
            spaces,
            presets,
            schedules,
            schema,
        })
    }

    pub(crate) fn check_gift(&self, reward: &[u8], tables: &Contents) -> Result<(), String> {
        match &self.gift {
            Some(gift) => (gift.check)(reward, &LiveTables(tables)),
            None => Ok(()),
        }
    }

    /// Whether the links in a space keep a history of poses.
    pub(crate) fn rewinds_in(&self, space: &Space) -> bool {
        self.has_rewind && space.rewind_max > 0
    }

    pub(crate) fn schedule(&self, side: Side) -> &Schedule {
        &self.schedules[side as usize]
    }

    /// # Panics
    /// If the game does not have the kind.
    pub(crate) fn kind_of<K: Kind>(&self) -> usize {
        let kind = self
            .kinds
            .iter()
            .position(|kind| kind.type_id == TypeId::of::<K>());
        kind.unwrap_or_else(|| {
            panic!(
                "the game has no kind {}: add it with `Game::kind` or `Parts::uses`",
                K::NAME
            )
        })
    }

    pub(crate) fn kind_named(&self, name: &str) -> Option<usize> {
        self.kinds.iter().position(|kind| kind.name == name)
    }

    pub(crate) fn kind_of_space(&self, space: &Space) -> usize {
        self.kind_named((space.kind)().name)
            .expect("a space adds its kind to the game")
    }

    pub(crate) fn permanent_space(&self, shard: ShardId) -> Option<usize> {
        self.spaces
            .iter()
            .position(|space| !space.is_template && ShardId::of_space(&space.name) == shard)
    }

    pub(crate) fn template(&self, name: &str) -> Option<usize> {
        self.spaces
            .iter()
            .position(|space| space.is_template && space.name == name)
    }

    pub(crate) fn space_named(&self, name: &str) -> Option<usize> {
        self.spaces.iter().position(|space| space.name == name)
    }

    /// Whether `shard` is the cell of a permanent space, or could be the cell of an instance.
    pub(crate) fn may_have_cell(&self, shard: ShardId) -> bool {
        shard.is_instance() || self.permanent_space(shard).is_some()
    }
}

impl KindPlan {
    fn new(spec: &mut KindSpec, catalog: &mut Catalog) -> Result<Self, String> {
        let base = Layout::new(spec.name, &mut spec.parts.base, Side::Base, 0, catalog);
        let base = base.map_err(|fault| format!("in the base part, {fault}"))?;
        let cell = Layout::new(
            spec.name,
            &mut spec.parts.cell,
            Side::Cell,
            base.synced.len(),
            catalog,
        );
        let cell = cell.map_err(|fault| format!("in the cell part, {fault}"))?;
        distinct(
            "components",
            base.components
                .iter()
                .chain(&cell.components)
                .map(|component| component.name),
        )?;
        distinct(
            "exposed calls",
            base.exposed
                .iter()
                .chain(&cell.exposed)
                .map(|(name, _)| *name),
        )?;
        Ok(Self {
            name: spec.name,
            type_id: spec.type_id,
            is_service: spec.parts.is_service,
            layouts: [Arc::new(base), Arc::new(cell)],
        })
    }

    pub(crate) fn layout(&self, side: Side) -> &Arc<Layout> {
        &self.layouts[side as usize]
    }
}

pub(crate) fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in names {
        if !seen.insert(name) {
            return Err(format!("`{name}` is twice among its {what}"));
        }
    }
    Ok(())
}

fn check_space(space: &Space, account: &KindSpec) -> Result<(), String> {
    let own = (space.kind)();
    if !(1..=240).contains(&space.tick_hz) {
        Err(format!(
            "the tick rate {} is not between 1 and 240",
            space.tick_hz
        ))
    } else if ![space.view_radius, space.precision]
        .iter()
        .all(|metres| metres.is_finite() && *metres > 0.0)
    {
        Err("the view radius and the precision must be above zero".to_owned())
    } else if !(0.0..=1.0).contains(&space.hysteresis) {
        Err(format!(
            "the hysteresis {} is not between 0 and 1",
            space.hysteresis
        ))
    } else if space.rewind_max > SECOND {
        Err("a rewind can go back one second at most".to_owned())
    } else if own.type_id == account.type_id || own.parts.is_service {
        Err(format!(
            "the space's own entity cannot be a {}, which is an account or a service",
            own.name
        ))
    } else {
        Ok(())
    }
}
