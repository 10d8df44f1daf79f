//! How much of what was written to a TCP socket has arrived, from Linux's `TCP_INFO`.

use std::time::Duration;

/// A socket's counts of bytes since it was opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct TcpProgress {
    /// What the kernel has taken.
    pub written: u64,
    /// What the other end has acknowledged.
    pub acknowledged: u64,
    /// The shortest recent round trip, which is the network's delay when nothing queues.
    pub round_trip: Duration,
}

/// `None` if the kernel does not tell.
#[cfg(target_os = "linux")]
pub fn progress(socket: &impl std::os::fd::AsRawFd) -> Option<TcpProgress> {
    use linux_raw_sys::net::tcp_info;

    // SAFETY: the struct has only integers, for which zero is a value.
    let mut info: tcp_info = unsafe { std::mem::zeroed() };
    let mut length = size_of::<tcp_info>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes to `info`, and both outlive the call.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &raw mut length,
        )
    };
    let has_counts = length as usize >= std::mem::offset_of!(tcp_info, tcpi_dsack_dups);
    if status != 0 || !has_counts {
        return None;
    }

    let sent = info.tcpi_bytes_sent.saturating_sub(info.tcpi_bytes_retrans);
    Some(TcpProgress {
        written: sent + u64::from(info.tcpi_notsent_bytes),
        acknowledged: info.tcpi_bytes_acked,
        round_trip: Duration::from_micros(info.tcpi_min_rtt.into()),
    })
}

/// `None` if the kernel does not tell.
#[cfg(not(target_os = "linux"))]
pub fn progress<Socket>(_: &Socket) -> Option<TcpProgress> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{
        io::Write,
        net::{TcpListener, TcpStream},
    };

    #[test]
    fn what_a_peer_has_no_room_for_is_written_and_not_acknowledged() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let _peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut socket, _) = listener.accept().unwrap();
        socket.set_nonblocking(true).unwrap();

        let mut written = 0;
        while let Ok(bytes) = socket.write(&[0; 4096]) {
            written += bytes as u64;
        }

        let progress = super::progress(&socket).unwrap();
        assert_eq!(progress.written, written);
        assert!(
            (1..written).contains(&progress.acknowledged),
            "{progress:?}"
        );
    }
}
