//! What an operator may see of a shard. Looking changes nothing, and wakes nothing.

use cellmesh_proto::shard::{Address, InspectionResult, Part, inspection_result, stored::Body};

use super::{
    Shard,
    delivery::Whereabouts,
    records::{self, Detail},
};

const MARKS_MAX: usize = 2000;

impl Shard {
    pub(super) fn sight(&self, address: Address) -> InspectionResult {
        let stowed = self
            .residence
            .stowed
            .get(&address.id())
            .filter(|_| address.part() == Part::Cell);
        let part = match (self.world.resident(address), stowed, self.locate(address)) {
            (Some(entity), ..) => {
                let state = self.entity_state(entity, Detail::Checkpoint);
                Some(inspection_result::Part::Running(records::encode(
                    Body::Entity(state),
                    0,
                )))
            }
            (_, Some(stowed), _) => Some(inspection_result::Part::Resting(records::encode(
                Body::Entity(stowed.state.clone()),
                0,
            ))),
            (.., Whereabouts::Elsewhere(shard)) => {
                Some(inspection_result::Part::Elsewhere(shard.0))
            }
            (.., Whereabouts::InTransit) => Some(inspection_result::Part::InTransit(true)),
            (.., Whereabouts::Unloaded) => Some(inspection_result::Part::Unloaded(true)),
            // A cell part that is in no space is stored with its base part.
            _ if address.part() == Part::Cell
                && matches!(
                    self.locate(address.id().part(Part::Base)),
                    Whereabouts::Unloaded
                ) =>
            {
                Some(inspection_result::Part::Unloaded(true))
            }
            (.., Whereabouts::Here | Whereabouts::Nowhere) => None,
        };
        InspectionResult {
            part,
            ..InspectionResult::default()
        }
    }

    pub(super) fn survey(&self) -> InspectionResult {
        let placed = || {
            self.world
                .entities
                .iter()
                .filter(|(id, _)| **id != self.world.space_id())
        };
        let [players, others] = [true, false]
            .map(|it| placed().filter(move |(_, entity)| entity.control.is_some() == it));
        let marks =
            players
                .chain(others)
                .take(MARKS_MAX)
                .map(|(id, entity)| inspection_result::Mark {
                    entity: Some(*id),
                    kind: self.world.blueprint.kinds[entity.kind].name.to_owned(),
                    x: entity.pose.position.x,
                    z: entity.pose.position.z,
                    player: entity.control.is_some(),
                });
        InspectionResult {
            part: None,
            marks: marks.collect(),
            total: placed().count() as u32,
        }
    }
}
