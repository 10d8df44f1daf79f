//! The packed movement in a frame, as docs/protocol.md describes it.

use bytes::{Buf, BufMut};
use prost::encoding::{decode_varint, encode_varint};

use crate::client::{HeadBits, MoveFlag, Pose};

const AXES: [u8; 3] = [MoveFlag::X as u8, MoveFlag::Y as u8, MoveFlag::Z as u8];
const FACING: u64 = MoveFlag::Facing as u64;
const FLAG_BITS: u32 = HeadBits::MoveFlags as u32;

/// How one entity moved in one tick, encoded once for all who see it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delta {
    mask: u8,
    len: u8,
    /// At most three varints and a facing byte.
    body: [u8; 16],
}

impl Delta {
    /// The step from one pose to another.
    pub fn between(from: Pose, to: Pose) -> Self {
        let mut mask = 0;
        let mut body = [0; 16];
        let mut rest = &mut body[..];
        let changes = [
            to.x.wrapping_sub(from.x),
            to.y.wrapping_sub(from.y),
            to.z.wrapping_sub(from.z),
        ];

        for (axis, change) in AXES.into_iter().zip(changes) {
            if change == 0 {
                continue;
            }
            mask |= axis;
            encode_varint(
                u64::from(((change << 1) ^ (change >> 31)).cast_unsigned()),
                &mut rest,
            );
        }

        if to.facing != from.facing {
            mask |= FACING as u8;
            rest.put_u8(to.facing as u8);
        }

        Self {
            mask,
            len: 16 - rest.len() as u8,
            body,
        }
    }

    /// The bytes that this delta adds to a frame, assuming that its short id is close enough to the
    /// previous one for a one-byte head.
    #[inline]
    pub fn packed_len(&self) -> usize {
        usize::from(self.len + self.mask.min(1))
    }
}

/// Builds [`Frame::moves`](crate::client::Frame::moves).
#[derive(Debug, Default)]
pub struct Packer {
    next_id: u32,
    bytes: Vec<u8>,
}

impl Packer {
    /// Adds an entity, if it moved. Short ids must rise.
    #[inline]
    pub fn push(&mut self, short_id: u32, delta: &Delta) {
        if delta.mask != 0 {
            match u64::from(short_id - self.next_id) << FLAG_BITS | u64::from(delta.mask) {
                head @ ..0x80 => self.bytes.push(head as u8),
                head => encode_varint(head, &mut self.bytes),
            }
            // Copy the whole body and then truncate, because a fixed-size copy is one instruction.
            let end = self.bytes.len() + usize::from(delta.len);
            self.bytes.extend_from_slice(&delta.body);
            self.bytes.truncate(end);
            self.next_id = short_id + 1;
        }
    }

    /// Moves the packed bytes to the end of a buffer, and begins anew.
    pub fn drain_into(&mut self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.bytes);
        self.bytes.clear();
        self.next_id = 0;
    }

    /// The packed bytes.
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }
}

/// One entry of packed movement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The short id of the entity that moved.
    pub short_id: u32,
    change: [i32; 3],
    facing: Option<u8>,
}

impl Move {
    /// Brings a pose up to date.
    pub fn apply(self, pose: &mut Pose) {
        for (axis, change) in [&mut pose.x, &mut pose.y, &mut pose.z]
            .into_iter()
            .zip(self.change)
        {
            *axis = axis.wrapping_add(change);
        }
        pose.facing = self.facing.map_or(pose.facing, u32::from);
    }
}

/// Reads packed movement, or gives `None` if it is cut short or out of range.
pub fn unpack(mut bytes: &[u8]) -> Option<Vec<Move>> {
    let mut moves: Vec<Move> = Vec::new();
    while !bytes.is_empty() {
        let head = decode_varint(&mut bytes).ok()?;
        let next_id = moves.last().map_or(0, |last| u64::from(last.short_id) + 1);

        let mut change = [0; 3];
        for (axis, change) in AXES.into_iter().zip(&mut change) {
            if head & u64::from(axis) == 0 {
                continue;
            }
            let zigzag = u32::try_from(decode_varint(&mut bytes).ok()?).ok()?;
            *change = (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed();
        }

        let facing = if head & FACING == 0 {
            None
        } else {
            Some(bytes.try_get_u8().ok()?)
        };

        moves.push(Move {
            short_id: u32::try_from(next_id + (head >> FLAG_BITS)).ok()?,
            change,
            facing,
        });
    }
    Some(moves)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack(steps: &[(u32, Pose, Pose)]) -> Vec<u8> {
        let mut packer = Packer::default();
        for &(short_id, from, to) in steps.iter() {
            packer.push(short_id, &Delta::between(from, to));
        }
        packer.finish()
    }

    #[test]
    fn packs_the_documented_example() {
        let still = Pose::default();
        let steps = [
            (
                0,
                still,
                Pose {
                    x: 4,
                    z: -2,
                    ..still
                },
            ),
            (1, still, still),
            (
                3,
                still,
                Pose {
                    facing: 64,
                    ..still
                },
            ),
        ];
        assert_eq!(pack(&steps), [0x05, 0x08, 0x03, 0x28, 0x40]);
    }

    #[test]
    fn survives_the_widest_jump() {
        let mut pose = Pose {
            x: i32::MIN,
            y: i32::MAX,
            z: 0,
            facing: 0,
        };
        let goal = Pose {
            x: i32::MAX,
            y: i32::MIN,
            z: i32::MIN,
            facing: 255,
        };
        let moves = unpack(&pack(&[(900, pose, goal)])).unwrap();
        moves[0].apply(&mut pose);
        assert_eq!((moves[0].short_id, pose), (900, goal));
    }

    #[test]
    fn refuses_an_entry_that_is_cut_short() {
        assert_eq!(unpack(&[0x05, 0x08]), None);
    }
}
