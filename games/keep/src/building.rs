//! Walls and chests. The yard's own entity places them, so two builders never get the same tile.

use cellmesh::{
    Footprint,
    prelude::*,
    transfer::{self, Transfers},
};

use crate::wood::Stock;

/// For the space's own entity.
pub(crate) fn site(parts: &mut Parts) {
    parts.uses::<Wall>().uses::<Chest>().cell().on(raise);
}

pub(crate) struct Wall;

impl Kind for Wall {
    const NAME: &str = "Wall";

    fn define(parts: &mut Parts) {
        parts.building().cell().with::<Deed>().on(raze);
    }
}

pub(crate) struct Chest;

impl Kind for Chest {
    const NAME: &str = "Chest";

    fn define(parts: &mut Parts) {
        transfer::holder::<Stock>(parts.building().cell())
            .with::<Deed>()
            .on(raze);
    }
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Design {
    #[default]
    Wall,
    /// Two tiles along x.
    Chest,
}

impl Design {
    /// In wood.
    pub(crate) fn cost(self) -> u32 {
        match self {
            Self::Wall => 2,
            Self::Chest => 5,
        }
    }
}

#[derive(Component, Default)]
pub(crate) struct Deed {
    #[sync(all_clients)]
    owner: EntityId,
}

/// From a settler who has paid, to the yard. The reply is the building.
#[derive(Call)]
#[call(reply = EntityId)]
pub(crate) struct Raise {
    pub(crate) design: Design,
    pub(crate) at: Vec3,
    pub(crate) owner: EntityId,
}

#[derive(Call)]
pub(crate) struct Raze {
    pub(crate) by: EntityId,
}

#[derive(Refusal)]
enum RazeError {
    #[refusal("Only its builder may pull that down.")]
    NotYours,
    #[refusal("Empty the chest first.")]
    NotEmpty,
}

#[handler]
fn raise(Raise { design, at, owner }: Raise, ctx: &mut Ctx) -> Result<EntityId, Refusal> {
    let centre = Vec3::new(at.x.floor() + 0.5, at.y, at.z.floor() + 0.5);
    // Beside a deck, the ground is that of the floor below.
    let height = ctx
        .ground_height(centre)
        .filter(|height| (height - at.y).abs() < 1.0);
    let position = Vec3 {
        y: height.unwrap_or(at.y),
        ..centre
    };
    let building = match design {
        Design::Wall => ctx.place::<Wall>(position, &Footprint::tile())?,
        Design::Chest => ctx.place::<Chest>(position, &Footprint::rectangle(2, 1))?,
    };
    Ok(building.with(Deed { owner }).id())
}

#[handler]
fn raze(
    Raze { by }: Raze,
    ctx: &mut Ctx,
    deed: &Deed,
    stock: Option<&Stock>,
    transfers: Option<&Transfers>,
) -> Result<(), RazeError> {
    if deed.owner != by {
        return Err(RazeError::NotYours);
    }
    if stock.is_some_and(|stock| stock.wood > 0) || !transfers.is_none_or(Transfers::are_settled) {
        return Err(RazeError::NotEmpty);
    }
    ctx.destroy();
    Ok(())
}
