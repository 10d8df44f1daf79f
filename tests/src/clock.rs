//! A wall clock that a test can set, for the processes that it is given to. Their monotonic clocks
//! stay true.

use std::fs;

use tempfile::TempDir;

pub struct FakeClock(TempDir);

impl FakeClock {
    /// A clock that is so many seconds ahead.
    pub fn ahead_by(seconds: i64) -> Self {
        let clock = Self(TempDir::new().unwrap());
        // PostgreSQL runs as another user.
        fs::set_permissions(
            clock.0.path(),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        clock.set(seconds);
        clock
    }

    pub fn set(&self, seconds_ahead: i64) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, format!("{seconds_ahead:+}\n")).unwrap();
        fs::rename(draft, self.0.path().join("offset")).unwrap();
    }

    /// The environment variables that make a process use this clock. It follows each change within
    /// a second.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let libraries = fs::read_dir("/usr/lib")
            .unwrap()
            .flatten()
            .map(|it| it.path().join("faketime/libfaketimeMT.so.1"));
        let library = libraries
            .into_iter()
            .find(|path| path.exists())
            .expect("`make test` installs libfaketime");
        vec![
            ("LD_PRELOAD", library.display().to_string()),
            (
                "FAKETIME_TIMESTAMP_FILE",
                self.0.path().join("offset").display().to_string(),
            ),
            ("FAKETIME_CACHE_DURATION", "1".to_owned()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".to_owned()),
        ]
    }
}
