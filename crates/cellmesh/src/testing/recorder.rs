//! A recording of a simulated world, in memory.

use std::{
    fs::File,
    io::{self, BufWriter},
    path::Path,
};

use cellmesh_proto::{
    Micros,
    recording::{Entry, Header, Stored, entry::Body},
    sealed::{RECORDING, Writer},
    shard::{Record, Residence},
};

use super::World;

/// Keeps each entry far below the size that a file allows.
const RECORDS_PER_ENTRY: usize = 256;

#[derive(Default)]
pub(super) struct Recorder {
    /// `None` while nothing is recorded.
    entries: Option<Vec<Entry>>,
}

impl Recorder {
    pub(super) fn is_on(&self) -> bool {
        self.entries.is_some()
    }

    pub(super) fn note(&mut self, now: Micros, body: impl FnOnce() -> Body) {
        if let Some(entries) = &mut self.entries {
            let body = Some(body());
            entries.push(Entry { now, body });
        }
    }

    /// A shard that runs a part has it in its own records, so only the others are kept.
    pub(super) fn note_stored<'a>(
        &mut self,
        now: Micros,
        records: impl Iterator<Item = &'a Record>,
    ) {
        if !self.is_on() {
            return;
        }
        let resting = records.filter(|record| record.residence() != Residence::Live);
        for chunk in Vec::from_iter(resting.cloned()).chunks(RECORDS_PER_ENTRY) {
            let records = chunk.to_vec();
            self.note(now, || Body::Stored(Stored { records }));
        }
    }
}

impl World {
    /// Drops any earlier recording. Each shard is moved, so that it starts from a snapshot.
    pub(super) fn start_recording(&mut self) {
        self.recorder.entries = Some(Vec::new());
        self.recorder
            .note_stored(self.now, self.store.all_records());
        self.move_all();
    }

    pub(super) fn write_recording(&self, path: &Path) -> io::Result<()> {
        let mut file = Writer::new(RECORDING, BufWriter::new(File::create_new(path)?))?;
        let header = Header {
            format: RECORDING.version,
            game: self.code.manifest.game.clone(),
            is_whole: true,
        };
        file.put(&Entry {
            now: 0,
            body: Some(Body::Header(header)),
        })?;
        for entry in self.recorder.entries.iter().flatten() {
            file.put(entry)?;
        }
        file.seal().map(drop)
    }
}
