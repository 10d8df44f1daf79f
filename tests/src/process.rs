//! A child process with a log.

use std::{
    net::TcpListener,
    ops::{Deref, DerefMut, Range},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;

use crate::eventually;

pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
    stop_signal: Signal,
}

/// Processes that are paused until this guard is dropped.
pub struct Paused(Vec<Pid>);

impl Paused {
    fn signal(&self, signal: Signal) {
        for process in &self.0 {
            // It may have ended meanwhile.
            let _ = kill_process(*process, signal);
        }
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.signal(Signal::CONT);
    }
}

/// A store's process, which can be started again on the data that it has left.
pub struct Server {
    process: Process,
    command: Command,
    /// The text that the server logs when it is ready.
    ready: &'static str,
}

/// A free port, for a server that cannot ask the system for one. The port is below Linux's
/// ephemeral range, so no other socket gets it before the server has started.
pub fn free_port() -> u16 {
    const PORTS: Range<u32> = 10_000..32_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(PORTS)));
    let next = || (PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % PORTS.len() as u32) as u16;
    std::iter::repeat_with(next)
        .take(PORTS.len())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

impl Process {
    pub fn start(name: &str, command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let output = log.as_file().try_clone().unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn();
        let child = child.unwrap_or_else(|error| {
            panic!("cannot start {name} ({error}); `make test` installs it")
        });
        Self {
            name: name.to_owned(),
            child,
            log,
            stop_signal: Signal::KILL,
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Waits for a whole line of the log that contains `text`.
    pub async fn logs(&self, text: &str) -> String {
        let is_wanted = |line: &&str| line.contains(text) && line.ends_with('\n');
        let find = async || {
            self.log()
                .split_inclusive('\n')
                .find(is_wanted)
                .map(|line| line.trim_end().to_owned())
        };
        eventually(&format!("{} to log `{text}`", self.name), find).await
    }

    /// Runs `action`, and waits for new lines of the log that contain `text`.
    pub async fn logs_after(&self, text: &str, action: impl FnOnce()) -> String {
        let seen = self.log().len();
        action();
        let find = async || {
            Some(self.log()[seen..].to_owned())
                .filter(|new| new.contains(text) && new.ends_with('\n'))
        };
        eventually(&format!("{} to log `{text}` again", self.name), find).await
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The processor time that the process and its children have used, in the kernel too.
    pub fn cpu(&self) -> Duration {
        let ticks = |process: &str| {
            let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
            // utime and stime, and the same two for the children that have ended.
            let ticks = stat
                .rsplit(')')
                .next()
                .unwrap()
                .split_whitespace()
                .skip(11)
                .take(4);
            ticks
                .map(|ticks| ticks.parse::<u64>().unwrap())
                .sum::<u64>()
        };
        let own = self.child.id().to_string();
        let children = std::fs::read_to_string(format!("/proc/{own}/task/{own}/children")).unwrap();
        Duration::from_millis(
            10 * children
                .split_whitespace()
                .chain([&*own])
                .map(ticks)
                .sum::<u64>(),
        )
    }

    /// Pauses the process and its children until the guard is dropped. Each child is signalled by
    /// itself, since PostgreSQL's children are in process groups of their own.
    #[must_use]
    pub fn pause(&self) -> Paused {
        self.signal(Signal::STOP);
        let own = self.child.id();
        let children = std::fs::read_to_string(format!("/proc/{own}/task/{own}/children")).unwrap();
        let children = children
            .split_whitespace()
            .filter_map(|id| Pid::from_raw(id.parse().ok()?));
        let paused = Paused(children.chain([Pid::from_child(&self.child)]).collect());
        paused.signal(Signal::STOP);
        paused
    }

    pub fn threads(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .unwrap()
            .count()
    }

    pub fn resident_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status
            .split_once("VmRSS:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || {
            self.child.try_wait().unwrap()
        })
        .await
    }

    /// Ends it at once, as a crash would.
    pub fn stop(&mut self) {
        if self.is_running() {
            self.signal(self.stop_signal);
            self.signal(Signal::CONT);
            while self.is_running() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub async fn terminate(&mut self) {
        self.signal(Signal::TERM);
        assert!(
            self.exited().await.success(),
            "{} did not exit cleanly",
            self.name
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.name,
                lines[lines.len().saturating_sub(12)..].join("\n")
            );
        }
    }
}

impl Server {
    pub(crate) async fn start(
        name: &str,
        mut command: Command,
        ready: &'static str,
        stop_signal: Signal,
    ) -> Self {
        let mut process = Process::start(name, &mut command);
        process.stop_signal = stop_signal;
        process.logs(ready).await;
        Self {
            process,
            command,
            ready,
        }
    }

    /// Stops it, and starts it again when `outage` is over.
    pub async fn restart_after(&mut self, outage: impl Future<Output = ()>) {
        self.process.stop();
        outage.await;
        let mut process = Process::start(&self.process.name, &mut self.command);
        process.stop_signal = self.process.stop_signal;
        self.process = process;
        self.process.logs(self.ready).await;
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
