//! Things that a hero can own.

use cellmesh::prelude::*;

#[derive(Data, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Sort {
    Sword,
    Axe,
    Helmet,
    Shield,
    Potion,
    Pouch,
    #[default]
    Gem,
}

#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    #[default]
    Weapon,
    Head,
    Offhand,
}

/// Items by keys, which are unique in a whole bag.
pub(crate) type Items = Map<u32, Item>;

#[derive(Data, Clone, Debug, Default, PartialEq)]
pub(crate) struct Item {
    pub(crate) sort: Sort,
    pub(crate) power: u32,
    /// Only a pouch has any.
    pub(crate) contents: Items,
}

impl Sort {
    pub(crate) const ALL: [Self; 7] =
        [Self::Sword, Self::Axe, Self::Helmet, Self::Shield, Self::Potion, Self::Pouch, Self::Gem];

    pub(crate) fn slot(self) -> Option<Slot> {
        match self {
            Self::Sword | Self::Axe => Some(Slot::Weapon),
            Self::Helmet => Some(Slot::Head),
            Self::Shield => Some(Slot::Offhand),
            Self::Potion | Self::Pouch | Self::Gem => None,
        }
    }
}

impl Item {
    pub(crate) fn new(sort: Sort, power: u32) -> Self {
        Self { sort, power, contents: Items::new() }
    }

    /// Itself and all that is in it.
    pub(crate) fn count(&self) -> usize {
        1 + self.contents.values().map(Self::count).sum::<usize>()
    }

    /// How many pouches deep it goes, counting itself.
    pub(crate) fn depth(&self) -> usize {
        usize::from(self.sort == Sort::Pouch) + self.contents.values().map(Self::depth).max().unwrap_or(0)
    }
}
