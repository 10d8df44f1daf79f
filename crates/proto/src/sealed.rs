//! The framing of an exported world and of a recording.
//!
//! A file is a line that names its kind, and then entries, each after its length in four big-endian
//! bytes. The last entry is a seal: the SHA-256 of all earlier entries with their lengths.

use std::io::{self, Read, Write};

use prost::Message;
use sha2::{Digest, Sha256};

use crate::archive::{Entry, Seal, entry::Body};

/// The size of the largest entry.
pub const ENTRY_BYTES_MAX: usize = 128 << 20;

/// A kind of file.
#[derive(Clone, Copy)]
pub struct Format {
    first_line: &'static [u8],
    /// For an error message.
    writer: &'static str,
    /// The version that the file's header has. A reader refuses a higher one.
    pub version: u32,
}

/// A whole world, as in `archive.proto`.
pub const ARCHIVE: Format = Format {
    first_line: b"cellmesh world\n",
    writer: "`cellmesh ctl export`",
    version: 1,
};

/// The steps of some shards, as in `recording.proto`.
pub const RECORDING: Format = Format {
    first_line: b"cellmesh recording\n",
    writer: "`cellmesh ctl record` or `--record`",
    version: 1,
};

impl Format {
    /// Refuses the version in a header if it is too new.
    pub fn check_version(self, version: u32) -> io::Result<()> {
        if version > self.version {
            return Err(invalid(format!(
                "it has format {version}, and this version of Cellmesh reads up to {}",
                self.version
            )));
        }
        Ok(())
    }
}

/// Of any file's entry, only the field that holds a seal.
#[derive(Message)]
struct MaybeSeal {
    #[prost(message, optional, tag = "5")]
    seal: Option<Seal>,
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// The error for a file that is not as it was written.
pub fn damaged(cause: impl std::fmt::Display) -> io::Error {
    invalid(format!("the file is damaged or cut short: {cause}"))
}

/// An entry after its length.
pub fn frame(entry: &impl Message) -> Vec<u8> {
    let mut framed = Vec::with_capacity(4 + entry.encoded_len());
    framed.extend((entry.encoded_len() as u32).to_be_bytes());
    entry.encode(&mut framed).expect("a Vec takes any bytes");
    framed
}

/// Writes a file.
pub struct Writer<W> {
    output: W,
    hash: Sha256,
}

impl<W: Write> Writer<W> {
    /// Writes the first line.
    pub fn new(format: Format, mut output: W) -> io::Result<Self> {
        output.write_all(format.first_line)?;
        Ok(Self {
            output,
            hash: Sha256::new(),
        })
    }

    /// Writes an entry.
    pub fn put(&mut self, entry: &impl Message) -> io::Result<()> {
        let framed = frame(entry);
        if framed.len() > ENTRY_BYTES_MAX {
            let limit = ENTRY_BYTES_MAX >> 20;
            return Err(invalid(format!("an entry has over {limit} MiB")));
        }
        self.hash.update(&framed);
        self.output.write_all(&framed)
    }

    /// Writes the seal, and gives the flushed output back.
    pub fn seal(mut self) -> io::Result<W> {
        let seal = Seal {
            sha256: self.hash.clone().finalize().to_vec().into(),
        };
        self.put(&Entry {
            body: Some(Body::Seal(seal)),
        })?;
        self.output.flush()?;
        Ok(self.output)
    }
}

/// Reads a file.
pub struct Reader<R> {
    input: R,
    hash: Sha256,
}

impl<R: Read> Reader<R> {
    /// Checks the first line.
    pub fn new(format: Format, mut input: R) -> io::Result<Self> {
        let mut first_line = Vec::new();
        let length = format.first_line.len() as u64;
        input.by_ref().take(length).read_to_end(&mut first_line)?;
        if first_line != format.first_line {
            return Err(invalid(format!(
                "it is not a file that {} wrote",
                format.writer
            )));
        }
        Ok(Self {
            input,
            hash: Sha256::new(),
        })
    }

    /// `None` at the seal. Only then are the earlier entries known to be sound.
    pub fn next_entry<M: Message + Default>(&mut self) -> io::Result<Option<M>> {
        let mut length = [0; 4];
        self.fill(&mut length)?;
        let size = u32::from_be_bytes(length) as usize;
        if size > ENTRY_BYTES_MAX {
            return Err(damaged("an entry is too large"));
        }
        let mut entry = vec![0; size];
        self.fill(&mut entry)?;

        if let Some(seal) = MaybeSeal::decode(&entry[..]).map_err(damaged)?.seal {
            if seal.sha256[..] != self.hash.finalize_reset()[..] {
                return Err(damaged("its checksum does not fit"));
            }
            return Ok(None);
        }
        self.hash.update(length);
        self.hash.update(&entry);
        M::decode(bytes::Bytes::from(entry))
            .map(Some)
            .map_err(damaged)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self.input.read_exact(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(damaged("it has no end"))
            }
            result => result,
        }
    }
}
