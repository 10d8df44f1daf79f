//! What a hero wears. The base part owns the items. The cell part has a copy, which other players
//! see and which combat uses.

use cellmesh::prelude::*;

use crate::{
    bag::{Bag, BagError},
    item::{Item, Slot},
};

pub(crate) fn module(parts: &mut Parts) {
    parts
        .base()
        .with::<Equipment>()
        .on(dress_at_login)
        .on(equip)
        .on(unequip);
    parts.cell().with::<Outfit>().on(wear);
}

#[derive(Component, Default)]
pub(crate) struct Equipment {
    #[sync(owner)]
    #[persist]
    pub(crate) worn: Map<Slot, Item>,
}

/// The cell part's copy of what is worn.
#[derive(Component, Default)]
pub(crate) struct Outfit {
    #[sync(all_clients)]
    pub(crate) worn: Map<Slot, Gear>,
}

#[derive(Data, Clone, Debug, Default, PartialEq)]
pub(crate) struct Gear {
    pub(crate) sort: String,
    pub(crate) power: u32,
}

#[derive(Refusal)]
#[refusal("You cannot wear that.")]
struct NotWearable;

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Equip {
    pub(crate) item: u32,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Unequip {
    pub(crate) slot: Slot,
}

#[derive(Call)]
struct Wear {
    slot: Slot,
    gear: Option<Gear>,
}

impl Equipment {
    /// Tells the cell part what is now in a slot.
    fn show(&self, ctx: &mut Ctx, slot: Slot) {
        let gear = self.worn.get(&slot).map(|item| Gear {
            sort: item.sort.clone(),
            power: item.power,
        });
        ctx.send(ctx.id().cell(), Wear { slot, gear });
    }
}

impl Outfit {
    pub(crate) fn strength(&self) -> u32 {
        self.worn
            .get(&Slot::Weapon)
            .map_or(0, |weapon| weapon.power)
    }

    pub(crate) fn armour(&self) -> u32 {
        self.worn
            .values()
            .map(|gear| gear.power)
            .sum::<u32>()
            .saturating_sub(self.strength())
            / 3
    }
}

/// `Outfit` is not persisted, so the base part sends it again at each login.
#[handler]
fn dress_at_login(_: Login, ctx: &mut Ctx, equipment: &Equipment) {
    for slot in equipment.worn.keys() {
        equipment.show(ctx, *slot);
    }
}

#[handler]
fn equip(
    Equip { item }: Equip,
    ctx: &mut Ctx,
    bag: &mut Bag,
    equipment: &mut Equipment,
) -> Result<(), Refusal> {
    let slot = bag.get(item)?.slot(ctx).ok_or(NotWearable)?;
    if let Some(old) = equipment.worn.insert(slot, bag.take(item)?) {
        bag.add(old);
    }
    equipment.show(ctx, slot);
    Ok(())
}

#[handler]
fn unequip(
    Unequip { slot }: Unequip,
    ctx: &mut Ctx,
    bag: &mut Bag,
    equipment: &mut Equipment,
) -> Result<(), BagError> {
    bag.check_room(equipment.worn.get(&slot).ok_or(BagError::NoSuchItem)?)?;
    if let Some(item) = equipment.worn.remove(&slot) {
        bag.add(item);
    }
    equipment.show(ctx, slot);
    Ok(())
}

#[handler]
fn wear(Wear { slot, gear }: Wear, outfit: &mut Outfit) {
    match gear {
        Some(gear) => outfit.worn.insert(slot, gear),
        None => outfit.worn.remove(&slot),
    };
}
