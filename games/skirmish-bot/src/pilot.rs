//! Gives each unit a connection of its own, called a pilot. A pilot whose unit has died is reused.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use cellmesh_client::{
    Entity, EntityId, Event, Part, Replica,
    bots::{Bot, Script},
    named,
};

use crate::{army, inspector, of_kind};

/// For how many calls of `act` a pilot counts as busy after it has been given a unit.
const BOARDING_ACTS: u32 = 10;

#[derive(Default)]
pub(crate) struct Pilots {
    /// Each connection's account, once it has volunteered.
    accounts: Vec<Arc<OnceLock<EntityId>>>,
    /// For each pilot that has just been given a unit: the unit, and the calls of `act` since then.
    boarding: BTreeMap<EntityId, (EntityId, u32)>,
}

fn pilot_of(unit: &Entity) -> Option<EntityId> {
    EntityId::of(unit.field("Troop", "pilot"))
}

impl Pilots {
    pub(crate) fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        let Some(owner) = replica.account().map(Entity::id) else {
            return;
        };
        let units = Vec::from_iter(army::own_units(replica));
        if self.accounts.len() < units.len() {
            let account = Arc::default();
            self.accounts.push(Arc::clone(&account));
            bot.connect_companion(Box::new(Pilot {
                owner,
                account,
                has_asked: false,
                fog: inspector::Fog::default(),
            }));
        }

        for (_, acts) in self.boarding.values_mut() {
            *acts += 1;
        }
        self.boarding.retain(|_, (_, acts)| *acts < BOARDING_ACTS);

        let is_free = |pilot: &&EntityId| {
            !self.boarding.contains_key(pilot)
                && units.iter().all(|unit| pilot_of(unit) != Some(**pilot))
        };
        let is_alone = |unit: &&&Entity| {
            pilot_of(unit).is_none() && self.boarding.values().all(|(id, _)| *id != unit.id())
        };
        let pilot = self
            .accounts
            .iter()
            .filter_map(|account| account.get())
            .find(is_free)
            .copied();
        if let Some((pilot, unit)) = pilot.zip(units.iter().find(is_alone)) {
            self.boarding.insert(pilot, (unit.id(), 0));
            bot.call_unordered(
                "GiveConnection",
                named([("unit", unit.id().into()), ("pilot", pilot.into())]),
            );
        }
    }
}

struct Pilot {
    owner: EntityId,
    account: Arc<OnceLock<EntityId>>,
    has_asked: bool,
    fog: inspector::Fog,
}

impl Script for Pilot {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        army::command(
            replica,
            of_kind(replica, "Unit").filter(|unit| pilot_of(unit) == self.account.get().copied()),
            bot,
        );
    }

    fn idle(&mut self, _: &Replica, bot: &mut Bot) {
        if !std::mem::replace(&mut self.has_asked, true) {
            bot.call("Volunteer", named([("owner", self.owner.into())]));
        }
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        match (event, replica.account()) {
            (
                Event::Reply {
                    part: Part::Base,
                    outcome: Ok(_),
                    ..
                },
                Some(account),
            ) => {
                self.account.get_or_init(|| account.id());
                bot.count("unit_connections", 1);
            }
            (
                Event::Reply {
                    part: Part::Cell,
                    outcome: Ok(_),
                    ..
                },
                _,
            ) => bot.count("orders_by_units", 1),
            _ => self.fog.observe(event, replica, bot),
        }
    }
}
