//! Sends an admin call so that running the command again after a lost answer cannot run it twice.
//!
//! A call without `--key` gets a random idempotency key, which is kept in a file until the outcome
//! is known.
//!
//! | The file for an equal call is | The command |
//! |---|---|
//! | Missing | Makes a new key and file |
//! | There and unlocked: an earlier run had no answer | Reuses that key |
//! | There and locked: another run is under way | Is a separate call, with a new key and file |

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use cellmesh_mesh::random_bytes;
use etcetera::BaseStrategy;
use reqwest::Method;
use serde_json::Value;

use super::api::{Api, Rejected};

/// How long a key's file is kept. The server remembers a key for 30 days.
const KEY_LIFETIME: Duration = Duration::from_hours(29 * 24);

pub(super) async fn send(api: &Api, mut call: Value, given_key: Option<String>) -> Result<Value> {
    let request = api.request(Method::POST, &["call"]).json(&call);
    if let Some(key) = given_key {
        return api.send(request.header("idempotency-key", key)).await;
    }

    call.sort_all_objects();
    let new_key = hex::encode(random_bytes::<16>());
    // Where no file can be kept, as in a pod, the error below still names the key.
    let kept = KeptKey::open(api.digest_of(&call), &new_key).ok();
    let key = kept.as_ref().map_or(&new_key, |kept| &kept.key).clone();
    let is_retry = key != new_key;
    if is_retry {
        eprintln!(
            "An equal call has had no answer, so this is sent with its key, {key}. It runs once in all."
        );
    }

    let answer = api.send(request.header("idempotency-key", &key)).await;
    // A rejected retry settles nothing, because the earlier attempt may still have run.
    let is_settled = answer
        .as_ref()
        .map_or_else(|error| error.is::<Rejected>() && !is_retry, |_| true);
    if !is_settled {
        let advice = format!(
            "the call may have run; to be sure that it runs once, send it again with --key {key}"
        );
        return answer.map_err(|error| error.context(advice));
    }
    if let Some(kept) = kept {
        kept.forget();
    }
    answer
}

struct KeptKey {
    key: String,
    path: PathBuf,
    /// Holds the lock.
    _file: File,
}

impl KeptKey {
    /// Adopts the key of an equal call that is unsettled and not running, or else stores `new_key`.
    fn open(call: [u8; 16], new_key: &str) -> io::Result<Self> {
        let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
        let folder = folders
            .state_dir()
            .unwrap_or_else(|| folders.data_dir())
            .join("cellmesh/unsettled-calls");
        fs::create_dir_all(&folder)?;
        let prefix = hex::encode(call);
        for entry in fs::read_dir(&folder)? {
            let path = entry?.path();
            if let Ok(Some(kept)) = Self::adopt(path, &prefix) {
                return Ok(kept);
            }
        }

        let path = folder.join(format!("{prefix}-{new_key}"));
        let mut file = File::create_new(&path)?;
        file.lock()?;
        file.write_all(new_key.as_bytes())?;
        file.sync_all()?;
        Ok(Self {
            key: new_key.to_owned(),
            path,
            _file: file,
        })
    }

    /// Locks and reads a key's file, if its name starts with `prefix`. Deletes any file that is so
    /// old that the server may have forgotten its key.
    fn adopt(path: PathBuf, prefix: &str) -> io::Result<Option<Self>> {
        if fs::metadata(&path)?
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > KEY_LIFETIME)
        {
            return fs::remove_file(path).map(|()| None);
        }
        if !path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(prefix))
        {
            return Ok(None);
        }

        let mut file = File::open(&path)?;
        file.try_lock()?;
        let mut key = String::new();
        file.read_to_string(&mut key)?;
        // Two races: the file is empty until its creator has locked it, and it is gone if its
        // creator settled the call after it was opened here.
        Ok((!key.is_empty() && path.exists()).then_some(Self {
            key,
            path,
            _file: file,
        }))
    }

    fn forget(self) {
        if let Err(error) = fs::remove_file(&self.path) {
            eprintln!(
                "Delete {}, or the next equal call will not run: {error}",
                self.path.display()
            );
        }
    }
}
