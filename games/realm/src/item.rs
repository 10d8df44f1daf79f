//! Things that a hero can own.

use cellmesh::prelude::*;

use crate::tables::ItemSort;

/// The only sort of item that can hold other items.
pub(crate) const POUCH: &str = "Pouch";

#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    #[default]
    Weapon,
    Head,
    Offhand,
}

/// Items by key. A key is unique in the whole bag, including its pouches.
pub(crate) type Items = Map<u32, Item>;

#[derive(Data, Clone, Debug, Default, PartialEq)]
pub(crate) struct Item {
    /// A key of the table `items`.
    pub(crate) sort: String,
    pub(crate) power: u32,
    /// Empty unless the item is a pouch.
    pub(crate) contents: Items,
}

impl Item {
    pub(crate) fn new(sort: &str, power: u32) -> Self {
        Self {
            sort: sort.to_owned(),
            power,
            contents: Items::new(),
        }
    }

    /// The slot that the item is worn in, if it can be worn.
    pub(crate) fn slot(&self, ctx: &Ctx) -> Option<Slot> {
        let name = ctx.table::<ItemSort>().get(&self.sort)?.slot.as_deref()?;
        [Slot::Weapon, Slot::Head, Slot::Offhand]
            .into_iter()
            .find(|slot| format!("{slot:?}") == name)
    }

    /// The health that drinking the item restores, if it can be drunk.
    pub(crate) fn healing(&self, ctx: &Ctx) -> Option<u32> {
        Some(
            ctx.table::<ItemSort>()
                .get(&self.sort)?
                .heals?
                .saturating_mul(self.power),
        )
    }

    /// The number of items, counting this one and everything inside it.
    pub(crate) fn count(&self) -> usize {
        1 + self.contents.values().map(Self::count).sum::<usize>()
    }

    /// How many levels of pouches the item has, counting itself.
    pub(crate) fn depth(&self) -> usize {
        usize::from(self.sort == POUCH) + self.contents.values().map(Self::depth).max().unwrap_or(0)
    }
}
