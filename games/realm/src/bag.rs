//! A hero's bag, which can hold nested pouches. The bag is in the base part, which does not move
//! when the hero travels.

use cellmesh::prelude::*;

use crate::{
    hero::Heal,
    item::{Item, Items, POUCH},
    purse::Purse,
};

const ITEMS_MAX: usize = 60;
const POUCH_DEPTH_MAX: usize = 3;

pub(crate) fn module(parts: &mut Parts) {
    parts
        .base()
        .with::<Bag>()
        .on(pack)
        .on(stow)
        .on(drink)
        .on(discard)
        .on(collect);
}

#[derive(Component, Default)]
pub(crate) struct Bag {
    #[sync(owner)]
    #[persist]
    pub(crate) items: Items,
    #[persist]
    last_key: u32,
}

#[derive(Refusal)]
pub(crate) enum BagError {
    #[refusal("You have no such item.")]
    NoSuchItem,
    #[refusal("Your bag holds {ITEMS_MAX} items, and has no room for that.")]
    NoRoom,
    #[refusal("Only a pouch holds other things, and not itself.")]
    NotAPouch,
    #[refusal("Pouches go only {POUCH_DEPTH_MAX} deep.")]
    TooDeep,
    #[refusal("You cannot drink that.")]
    NotAPotion,
}

/// Moves an item into a pouch, or with `None` to the top level of the bag.
#[derive(Call)]
#[call(exposed)]
pub(crate) struct Stow {
    pub(crate) item: u32,
    pub(crate) pouch: Option<u32>,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Drink {
    pub(crate) item: u32,
}

#[derive(Call)]
#[call(exposed)]
pub(crate) struct Discard {
    pub(crate) item: u32,
}

/// Sent by loot to the hero who picks it up.
#[derive(Call)]
#[call(reply = Collected)]
pub(crate) struct Collect {
    pub(crate) gold: u32,
    pub(crate) item: Option<Item>,
}

#[derive(Data, Clone, Debug, Default, PartialEq)]
pub(crate) enum Collected {
    #[default]
    All,
    /// The bag has no room for the item.
    GoldAlone,
}

#[derive(Call)]
#[call(client)]
struct Looted {
    gold: u32,
}

#[derive(Call)]
#[call(client)]
struct Found {
    sort: String,
    power: u32,
}

#[derive(Call)]
#[call(client)]
struct BagFull;

impl Bag {
    pub(crate) fn get(&self, key: u32) -> Result<&Item, BagError> {
        let mut items = &self.items;
        for pouch in self.way_to(key)? {
            items = &items[&pouch].contents;
        }
        Ok(&items[&key])
    }

    pub(crate) fn take(&mut self, key: u32) -> Result<Item, BagError> {
        let pouches = self.way_to(key)?;
        self.open(&pouches).remove(&key).ok_or(BagError::NoSuchItem)
    }

    pub(crate) fn check_room(&self, item: &Item) -> Result<(), BagError> {
        let count: usize = self.items.values().map(Item::count).sum();
        if count + item.count() <= ITEMS_MAX {
            Ok(())
        } else {
            Err(BagError::NoRoom)
        }
    }

    /// Adds an item at the top level, even if the bag is full.
    pub(crate) fn add(&mut self, item: Item) {
        let (key, item) = self.label(item);
        self.items.insert(key, item);
    }

    /// Gives new keys to an item and to everything inside it.
    fn label(&mut self, item: Item) -> (u32, Item) {
        self.last_key += 1;
        let key = self.last_key;
        let mut contents = Items::default();
        for inner in item.contents.values() {
            let (inner_key, inner) = self.label(inner.clone());
            contents.insert(inner_key, inner);
        }
        (key, Item { contents, ..item })
    }

    /// The pouches that an item is in, outermost first.
    fn way_to(&self, key: u32) -> Result<Vec<u32>, BagError> {
        search(&self.items, key).ok_or(BagError::NoSuchItem)
    }

    /// The contents of the innermost pouch of a path from `way_to`.
    fn open(&mut self, pouches: &[u32]) -> &mut Items {
        let mut items = &mut self.items;
        for pouch in pouches {
            items = &mut items.get_or_default(*pouch).contents;
        }
        items
    }
}

/// The pouches among `items` that an item is in, outermost first.
fn search(items: &Items, key: u32) -> Option<Vec<u32>> {
    if items.contains_key(&key) {
        return Some(Vec::new());
    }
    for (pouch, item) in items.iter() {
        if let Some(mut pouches) = search(&item.contents, key) {
            pouches.insert(0, *pouch);
            return Some(pouches);
        }
    }
    None
}

/// Gives a new hero its starting items.
#[handler]
fn pack(ready: Ready, bag: &mut Bag) {
    if ready.first {
        bag.add(Item::new("Sword", 1));
        bag.add(Item {
            contents: [1, 2].map(|key| (key, Item::new("Potion", 2))).into(),
            ..Item::new(POUCH, 0)
        });
    }
}

#[handler]
fn stow(Stow { item, pouch }: Stow, bag: &mut Bag) -> Result<(), BagError> {
    let mut pouches = Vec::new();
    if let Some(pouch) = pouch {
        pouches = bag.way_to(pouch)?;
        pouches.push(pouch);
        if bag.get(pouch)?.sort != POUCH || pouches.contains(&item) {
            return Err(BagError::NotAPouch);
        }
        if pouches.len() + bag.get(item)?.depth() > POUCH_DEPTH_MAX {
            return Err(BagError::TooDeep);
        }
    }

    let taken = bag.take(item)?;
    bag.open(&pouches).insert(item, taken);
    Ok(())
}

#[handler]
fn drink(Drink { item }: Drink, ctx: &mut Ctx, bag: &mut Bag) -> Result<(), BagError> {
    let hp = bag.get(item)?.healing(ctx).ok_or(BagError::NotAPotion)?;
    bag.take(item)?;
    ctx.send(ctx.id().cell(), Heal { hp });
    Ok(())
}

#[handler]
fn discard(Discard { item }: Discard, bag: &mut Bag) -> Result<(), BagError> {
    bag.take(item).map(drop)
}

#[handler]
fn collect(
    Collect { gold, item }: Collect,
    ctx: &mut Ctx,
    bag: &mut Bag,
    purse: &mut Purse,
) -> Collected {
    if gold > 0 {
        purse.gold += u64::from(gold);
        ctx.tell(ctx.client(), Looted { gold });
    }

    let Some(item) = item else {
        return Collected::All;
    };
    if bag.check_room(&item).is_err() {
        ctx.tell(ctx.client(), BagFull);
        return Collected::GoldAlone;
    }

    ctx.tell(
        ctx.client(),
        Found {
            sort: item.sort.clone(),
            power: item.power,
        },
    );
    bag.add(item);
    Collected::All
}
