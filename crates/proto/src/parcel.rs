//! Packing mail into parcels.

use prost::Message;

use crate::{
    Destination,
    shard::{Mail, Parcel},
};

/// Mail is split to stay near this size. A single larger item travels alone.
const PARCEL_BYTES_TARGET: usize = 1 << 20;

impl Mail {
    /// Whether it holds nothing but receipts for frames.
    pub fn is_routine(&self) -> bool {
        let Self {
            sender: _,
            frame_receipts: _,
            letters,
            receipts,
            transfers,
            settlements,
            frames,
            kicks,
            calls_wait,
            bulletins,
            doubted,
            voided,
        } = self;
        let counts = [
            letters.len(),
            receipts.len(),
            transfers.len(),
            settlements.len(),
            frames.len(),
            kicks.len(),
            bulletins.len(),
            doubted.len(),
            voided.len(),
        ];
        counts == [0; 9] && !calls_wait
    }

    /// Encodes the mail, in as many parcels as its size calls for.
    pub fn into_parcels(mut self, to: Destination) -> Vec<Parcel> {
        let items = self.letters.len() + self.transfers.len() + self.frames.len();
        if items > 1 && self.encoded_len() > PARCEL_BYTES_TARGET {
            let mut count = items / 2;
            let rest = Self {
                sender: self.sender,
                frames: split_off_last(&mut self.frames, &mut count),
                transfers: split_off_last(&mut self.transfers, &mut count),
                letters: split_off_last(&mut self.letters, &mut count),
                ..Self::default()
            };
            return [self, rest]
                .into_iter()
                .flat_map(|half| half.into_parcels(to))
                .collect();
        }
        let traced = self
            .letters
            .iter()
            .filter_map(|letter| letter.note.as_ref())
            .any(|note| !note.trace.is_empty())
            || self
                .transfers
                .iter()
                .any(|transfer| !transfer.trace.is_empty());
        vec![Parcel {
            route: to.route(),
            mail: self.encode_to_vec().into(),
            traced,
            ..Parcel::default()
        }]
    }
}

fn split_off_last<T>(items: &mut Vec<T>, count: &mut usize) -> Vec<T> {
    let taken = items.split_off(items.len().saturating_sub(*count));
    *count -= taken.len();
    taken
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ShardId, shard::NumberedFrame};

    #[test]
    fn large_mail_is_split_and_keeps_its_order() {
        let frame = |number| NumberedFrame {
            number,
            message: vec![0; 300_000].into(),
            ..Default::default()
        };
        let mail = Mail {
            frames: (0..20).map(frame).collect(),
            ..Mail::default()
        };
        let parcels = mail.into_parcels(Destination::Shard(ShardId(1)));
        assert!(
            parcels
                .iter()
                .all(|parcel| parcel.mail.len() <= PARCEL_BYTES_TARGET)
        );
        let frames = parcels
            .into_iter()
            .flat_map(|parcel| Mail::decode(parcel.mail).unwrap().frames);
        assert!(frames.map(|frame| frame.number).eq(0..20));
    }
}
