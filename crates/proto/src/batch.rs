//! Packing mail into batches.

use prost::{DecodeError, Message};

use crate::{
    Destination,
    shard::{Mail, MailBatch},
};

/// Mail is split to stay near this size. A single larger item travels alone.
const BATCH_BYTES_TARGET: usize = 1 << 20;

impl Mail {
    /// Whether the mail holds nothing but frame receipts.
    pub fn is_routine(&self) -> bool {
        let Self {
            sender: _,
            frame_receipts: _,
            envelopes,
            receipts,
            transfers,
            handoff_acks,
            frames,
            kicks,
            calls_wait,
            location_reports,
            wanted_locations,
            voided,
            traced_replies: _,
        } = self;
        let counts = [
            envelopes.len(),
            receipts.len(),
            transfers.len(),
            handoff_acks.len(),
            frames.len(),
            kicks.len(),
            location_reports.len(),
            wanted_locations.len(),
            voided.len(),
        ];
        counts == [0; 9] && !calls_wait
    }

    /// Encodes the mail, in as many batches as its size calls for.
    pub fn into_batches(mut self, to: Destination) -> Vec<MailBatch> {
        let items = self.envelopes.len() + self.transfers.len() + self.frames.len();
        if items > 1 && self.encoded_len() > BATCH_BYTES_TARGET {
            let mut count = items / 2;
            let rest = Self {
                sender: self.sender,
                traced_replies: std::mem::take(&mut self.traced_replies),
                frames: split_off_last(&mut self.frames, &mut count),
                transfers: split_off_last(&mut self.transfers, &mut count),
                envelopes: split_off_last(&mut self.envelopes, &mut count),
                ..Self::default()
            };
            return [self, rest]
                .into_iter()
                .flat_map(|half| half.into_batches(to))
                .collect();
        }

        vec![MailBatch {
            route: to.route(),
            mail: self.encode_to_vec().into(),
            ..MailBatch::default()
        }]
    }
}

impl MailBatch {
    /// Decodes the mail.
    pub fn open(self) -> Result<Mail, DecodeError> {
        Mail::decode(self.mail)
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
        let batches = mail.into_batches(Destination::Shard(ShardId(1)));
        assert!(
            batches
                .iter()
                .all(|batch| batch.mail.len() <= BATCH_BYTES_TARGET)
        );
        let frames = batches
            .into_iter()
            .flat_map(|batch| Mail::decode(batch.mail).unwrap().frames);
        assert!(frames.map(|frame| frame.number).eq(0..20));
    }
}
