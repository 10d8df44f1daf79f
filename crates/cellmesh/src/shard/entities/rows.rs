//! The list of rows in a *delta*: a snapshot that leaves out the records which its reader has from
//! an earlier one.
//!
//! The list names every entity in the order of the rows, with the two things that may differ in an
//! entity whose record is left out: its pose, and the version that last changed it.

use bytes::{Buf, BufMut, Bytes};
use cellmesh_proto::shard::Id;

use super::{Entities, Key};
use crate::{Pose, Vec3, shard::domain::Version};

const ROW_BYTES: usize = 40;

pub(crate) struct Row {
    pub(crate) id: Id,
    pub(crate) pose: Pose,
    pub(crate) changed_version: Version,
}

pub(crate) fn decode_rows(list: &[u8]) -> impl Iterator<Item = Row> {
    list.as_chunks::<ROW_BYTES>().0.iter().map(|bytes| {
        let mut bytes = &bytes[..];
        Row {
            id: Id::from_bytes(bytes.get_u128().to_be_bytes()),
            pose: Pose {
                position: Vec3::new(bytes.get_f32(), bytes.get_f32(), bytes.get_f32()),
                facing: bytes.get_f32(),
            },
            changed_version: Version(bytes.get_u64()),
        }
    })
}

impl Entities {
    pub(crate) fn encode_rows(&self) -> Bytes {
        let mut list = Vec::with_capacity(self.len() * ROW_BYTES);
        for entity in self.iter() {
            let Pose { position, facing } = entity.pose();
            list.put_slice(&entity.id().to_bytes());
            for number in [position.x, position.y, position.z, facing] {
                list.put_f32(number);
            }
            list.put_u64(entity.changed_version().0);
        }
        list.into()
    }

    /// Updates the entities that `rows` name, and returns the ids of all others.
    pub(crate) fn update_rows(&mut self, rows: impl Iterator<Item = Row>) -> Vec<Id> {
        let tables = &mut self.tables[..self.kinds];
        let mut is_named = Vec::from_iter(tables.iter().map(|table| vec![false; table.len()]));
        for row in rows {
            let Some(key) = self.keys.get(&row.id) else {
                continue;
            };
            let table = &mut tables[key.table()];
            table.set_pose(key.row(), row.pose, self.version);
            table.versions.restore(key.row(), row.changed_version);
            is_named[key.table()][key.row()] = true;
        }

        let mut others = Vec::new();
        for (table, is_named) in tables.iter().zip(is_named) {
            for (id, is_named) in table.ids.iter().zip(is_named) {
                if !is_named {
                    others.push(*id);
                }
            }
        }
        others
    }

    /// Puts each table's rows into the order of `ids`. The shard must not have stepped yet.
    pub(crate) fn sort_rows(&mut self, ids: impl Iterator<Item = Id>) {
        let mut next_rows = vec![0; self.kinds];
        for id in ids {
            let Some(&key) = self.keys.get(&id) else {
                continue;
            };
            let place = Key::new(key.table(), next_rows[key.table()]);
            next_rows[key.table()] += 1;
            if place == key {
                continue;
            }

            let table = &mut self.tables[key.table()];
            if let Some(indexes) = &mut self.proximity {
                for key in [key, place] {
                    super::index_of(indexes, table).remove(key, table.indexed[key.row()].take());
                }
            }
            table.swap_unstepped(key.row(), place.row());
            self.keys.insert(id, place);
            self.keys.insert(table.ids[key.row()], key);
        }
    }
}
