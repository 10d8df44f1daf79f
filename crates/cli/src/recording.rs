//! Writing a recording's file, for `cellmesh ctl record` and `cellmesh dev --record`.

use std::{
    fs::{self, File},
    io::BufWriter,
    path::{Path, PathBuf},
    pin::pin,
};

use anyhow::{Context, Result, bail};
use cellmesh_proto::{
    recording::{Entry, Header, entry::Body},
    sealed::{RECORDING, Writer},
};
use futures_util::{Stream, StreamExt};
use prost::Message;

/// Room for the first line, the header and the seal.
const FRAMING_BYTES: usize = 1024;

/// A new file that is removed again unless a shard's snapshot gets into it.
pub(crate) struct RecordingFile {
    path: PathBuf,
    writer: Option<Writer<BufWriter<File>>>,
    max_mib: u16,
    is_kept: bool,
}

impl RecordingFile {
    pub(crate) fn create(path: &Path, max_mib: u16) -> Result<Self> {
        let file =
            File::create_new(path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            writer: Some(Writer::new(RECORDING, BufWriter::new(file))?),
            max_mib,
            is_kept: false,
        })
    }

    /// Writes entries until they end or the file is full, and says what it has. After an error in
    /// the entries, the file is sound as far as it goes.
    pub(crate) async fn fill(
        mut self,
        game: &str,
        entries: impl Stream<Item = Result<Entry>>,
    ) -> Result<String> {
        let mut writer = self.writer.take().expect("a file is filled once");
        let header = Header {
            format: RECORDING.version,
            game: game.to_owned(),
            is_whole: false,
        };
        writer.put(&Entry {
            now: 0,
            body: Some(Body::Header(header)),
        })?;

        let mut entries = pin!(entries);
        let mut bytes = FRAMING_BYTES;
        let mut times = None;
        let ending = loop {
            let entry = match entries.next().await {
                None => break Ok(""),
                Some(Err(error)) => break Err(error),
                Some(Ok(entry)) => entry,
            };
            let size = 4 + entry.encoded_len();
            if bytes + size > usize::from(self.max_mib) << 20 {
                break Ok(" The file is full.");
            }
            writer.put(&entry)?;
            bytes += size;
            let [first, last] = times.get_or_insert([entry.now; 2]);
            (*first, *last) = (entry.now.min(*first), entry.now.max(*last));
        };

        let Some([first, last]) = times else {
            match ending? {
                "" => bail!("nothing was recorded"),
                _ => bail!("the first snapshot alone has over {} MiB", self.max_mib),
            }
        };
        writer.seal()?;
        self.is_kept = true;
        let summary = format!(
            "Recorded {:.1} s in {} ({:.1} MiB).",
            (last - first) as f64 / 1e6,
            self.path.display(),
            bytes as f64 / f64::from(1 << 20)
        );
        let ending = ending.with_context(|| format!("{summary} It has ended early"))?;
        Ok(summary + ending)
    }
}

impl Drop for RecordingFile {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
        }
    }
}
