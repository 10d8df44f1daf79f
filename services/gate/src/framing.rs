//! Where one message ends and the next begins: a length on TCP, or WebSocket's frames.
//!
//! The WebSocket library only parses and formats frame headers. Its stream types are not used,
//! because they keep buffers for each connection.

use std::io::Cursor;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use cellmesh_proto::client::Close;
use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

/// The largest message from a client.
const MESSAGE_BYTES_MAX: usize = cellmesh_proto::client::Limit::MessageBytes as usize;
const CONTROL_BYTES_MAX: u64 = 125;
const NORMAL_CLOSURE: u16 = 1000;
pub(crate) const HEADER_BYTES_MAX: usize = 10;

pub(crate) enum Framing {
    Length,
    /// Holds the fragments so far of a message that comes in several frames.
    WebSocket(Option<Vec<u8>>),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Message(Bytes),
    Ping(Vec<u8>),
    /// A pong, or part of a message.
    Filler,
    End,
}

impl Framing {
    /// Takes the next piece off the front of `received`, if the whole piece has arrived.
    pub(crate) fn take(&mut self, received: &mut BytesMut) -> Result<Option<Piece>, Close> {
        match self {
            Self::Length => {
                let Some(length) = received.first_chunk().copied().map(u32::from_be_bytes) else {
                    return Ok(None);
                };
                Ok(cut(received, 4, length.into(), MESSAGE_BYTES_MAX)?
                    .map(|message| Piece::Message(message.into())))
            }
            Self::WebSocket(begun) => take_frame(begun, received),
        }
    }

    pub(crate) fn put_message(&self, message: &[u8], unsent: &mut BytesMut) {
        match self {
            Self::Length => {
                unsent.put_u32(message.len() as u32);
                unsent.put_slice(message);
            }
            Self::WebSocket(_) => put_frame(OpCode::Data(Data::Binary), message, unsent),
        }
    }

    pub(crate) fn put_pong(&self, ping: &[u8], unsent: &mut BytesMut) {
        put_frame(OpCode::Control(Control::Pong), ping, unsent);
    }

    pub(crate) fn put_end(&self, unsent: &mut BytesMut) {
        if matches!(self, Self::WebSocket(_)) {
            put_frame(
                OpCode::Control(Control::Close),
                &NORMAL_CLOSURE.to_be_bytes(),
                unsent,
            );
        }
    }
}

fn take_frame(
    begun: &mut Option<Vec<u8>>,
    received: &mut BytesMut,
) -> Result<Option<Piece>, Close> {
    let malformed = |reason: &str| Close::new("malformed", reason);
    let mut cursor = Cursor::new(&received[..]);
    let Some((header, length)) =
        FrameHeader::parse(&mut cursor).map_err(|error| malformed(&error.to_string()))?
    else {
        return Ok(None);
    };
    let mask = header
        .mask
        .ok_or_else(|| malformed("a WebSocket frame from a client must be masked"))?;

    let room = match (header.opcode, &begun) {
        _ if header.rsv1 || header.rsv2 || header.rsv3 => {
            return Err(malformed("no WebSocket extension was agreed"));
        }
        (OpCode::Control(_), _) if header.is_final && length <= CONTROL_BYTES_MAX => {
            MESSAGE_BYTES_MAX
        }
        (OpCode::Control(_), _) => {
            return Err(malformed(
                "a WebSocket control frame must be whole and short",
            ));
        }
        (OpCode::Data(Data::Binary), None) => MESSAGE_BYTES_MAX,
        (OpCode::Data(Data::Continue), Some(start)) => MESSAGE_BYTES_MAX - start.len(),
        (OpCode::Data(Data::Text), _) => {
            return Err(malformed("a WebSocket message must be binary"));
        }
        (OpCode::Data(_), _) => {
            return Err(malformed(
                "the frames of a WebSocket message are out of order",
            ));
        }
    };

    let header_bytes = cursor.position() as usize;
    let Some(mut payload) = cut(received, header_bytes, length, room)? else {
        return Ok(None);
    };
    for (place, byte) in payload.iter_mut().enumerate() {
        *byte ^= mask[place % 4];
    }

    Ok(Some(match header.opcode {
        OpCode::Control(Control::Ping) => Piece::Ping(payload),
        OpCode::Control(Control::Close) => Piece::End,
        OpCode::Control(_) => Piece::Filler,
        OpCode::Data(_) => {
            match begun {
                Some(start) => start.append(&mut payload),
                None => *begun = Some(payload),
            }
            begun
                .take_if(|_| header.is_final)
                .map_or(Piece::Filler, |message| Piece::Message(message.into()))
        }
    }))
}

/// Takes a header and its payload off the front of `received`, once both have arrived. The payload
/// is copied, so that a waiting call does not keep the read buffer alive.
fn cut(
    received: &mut BytesMut,
    header_bytes: usize,
    length: u64,
    room: usize,
) -> Result<Option<Vec<u8>>, Close> {
    if length > room as u64 {
        return Err(Close::new(
            "too_large",
            format!("a message has at most {MESSAGE_BYTES_MAX} bytes"),
        ));
    }
    let end = header_bytes + length as usize;
    Ok(received
        .get(header_bytes..end)
        .map(<[u8]>::to_vec)
        .inspect(|_| received.advance(end)))
}

fn put_frame(opcode: OpCode, payload: &[u8], unsent: &mut BytesMut) {
    let header = FrameHeader {
        opcode,
        ..FrameHeader::default()
    };
    header
        .format(payload.len() as u64, &mut unsent.writer())
        .expect("memory takes any write");
    unsent.put_slice(payload);
}

#[cfg(test)]
mod tests {
    use tungstenite::protocol::frame::Frame;

    use super::*;

    fn masked(mut frame: Frame) -> Vec<u8> {
        let mut bytes = Vec::new();
        frame.header_mut().mask = Some([1, 2, 3, 4]);
        frame.format(&mut bytes).unwrap();
        bytes
    }

    fn data(kind: Data, payload: &[u8], is_final: bool) -> Vec<u8> {
        masked(Frame::message(
            payload.to_vec(),
            OpCode::Data(kind),
            is_final,
        ))
    }

    fn read(mut framing: Framing, bytes: &[u8], at_a_time: usize) -> Result<Vec<Piece>, String> {
        let mut received = BytesMut::new();
        let mut pieces = Vec::new();
        for chunk in bytes.chunks(at_a_time) {
            received.put_slice(chunk);
            while let Some(piece) = framing.take(&mut received).map_err(|close| close.code)? {
                pieces.push(piece);
            }
        }
        Ok(pieces)
    }

    #[test]
    fn pieces_are_the_same_however_the_bytes_arrive() {
        let large = vec![7; MESSAGE_BYTES_MAX];
        let frames = [
            data(Data::Binary, b"abcde", false),
            masked(Frame::ping(b"?".to_vec())),
            data(Data::Continue, b"fg", true),
            data(Data::Binary, &large, true),
            masked(Frame::close(None)),
        ];
        for at_a_time in [1, 3, 4096, usize::MAX] {
            let pieces = [
                Piece::Filler,
                Piece::Ping(b"?".to_vec()),
                Piece::Message("abcdefg".into()),
                Piece::Message(large.clone().into()),
                Piece::End,
            ];
            assert_eq!(
                read(Framing::WebSocket(None), &frames.concat(), at_a_time).unwrap(),
                pieces
            );
            let lengths = read(Framing::Length, b"\0\0\0\x02hi\0\0\0\0\0\0", at_a_time).unwrap();
            assert_eq!(
                lengths,
                [Piece::Message("hi".into()), Piece::Message(Bytes::new())]
            );
        }
    }

    #[test]
    fn what_the_standard_or_the_limit_forbids_is_refused() {
        let start = data(Data::Binary, &[0; MESSAGE_BYTES_MAX], false);
        let cases = [
            (b"\x82\x01a".to_vec(), "malformed"),
            (b"\xc2\x80\0\0\0\0".to_vec(), "malformed"),
            (b"\x83\x80\0\0\0\0".to_vec(), "malformed"),
            (b"\x8b\x80\0\0\0\0".to_vec(), "malformed"),
            (b"\x09\x80\0\0\0\0".to_vec(), "malformed"),
            (masked(Frame::ping(vec![0; 126])), "malformed"),
            (data(Data::Text, b"a", true), "malformed"),
            (data(Data::Continue, b"a", true), "malformed"),
            (
                [start.clone(), data(Data::Binary, b"", true)].concat(),
                "malformed",
            ),
            (
                [start, data(Data::Continue, b"a", true)].concat(),
                "too_large",
            ),
            ([&[0x82][..], &[0xff; 13]].concat(), "too_large"),
        ];
        for (number, (bytes, code)) in cases.into_iter().enumerate() {
            assert_eq!(
                read(Framing::WebSocket(None), &bytes, 5),
                Err(code.to_owned()),
                "case {number}"
            );
        }
        assert_eq!(
            read(Framing::Length, &[0, 1, 0, 1], 1),
            Err("too_large".to_owned())
        );
    }

    #[test]
    fn damaged_frames_never_give_more_than_came() {
        let sound = [
            data(Data::Binary, &[5; 200], false),
            data(Data::Continue, b"end", true),
        ]
        .concat();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut bytes = sound.repeat(2);
            let place = [0, 1, 2, 3, 208, 209][random.usize(..6)];
            bytes[place] = random.u8(..);
            let pieces =
                read(Framing::WebSocket(None), &bytes, random.usize(1..99)).unwrap_or_default();
            let sizes = pieces.iter().map(|piece| {
                if let Piece::Message(message) = piece {
                    message.len()
                } else {
                    0
                }
            });
            assert!(sizes.sum::<usize>() < bytes.len());
        }
    }
}
