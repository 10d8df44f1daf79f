//! Connections between clients and gates. The bytes pass through here, so that the seed decides
//! their order.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Waker},
};

use cellmesh_client::GateAddress;
use cellmesh_mesh::lock;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf, duplex};

use super::pod::Pod;

/// More than a client or a gate ever has in flight here, so that a write never blocks.
const BUFFER_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Sockets {
    dialled: Arc<Mutex<Vec<DuplexStream>>>,
    open: Vec<[DuplexStream; 2]>,
    /// Connections that carry nothing any more, without either end being told.
    silent: Vec<[DuplexStream; 2]>,
}

impl Sockets {
    /// A load balancer in front of the gates.
    pub(super) fn address(&self) -> GateAddress {
        let dialled = Arc::clone(&self.dialled);
        GateAddress::dialled("a simulated gate", move || {
            let (client, other_end) = duplex(BUFFER_BYTES);
            lock(&dialled).push(other_end);
            std::future::ready(io::Result::Ok(client))
        })
    }

    pub(super) fn carry(&mut self, gates: &[&Pod], random: &mut fastrand::Rng) {
        for client in lock(&self.dialled).drain(..) {
            let (gate, other_end) = duplex(BUFFER_BYTES);
            if random
                .choice(gates)
                .is_some_and(|pod| pod.clients.try_send(other_end).is_ok())
            {
                self.open.push([client, gate]);
            }
        }
        self.open
            .retain_mut(|[client, gate]| pump(client, gate) & pump(gate, client));
    }

    /// Breaks about half of the connections, and loses the bytes in flight.
    pub(super) fn cut(&mut self, silently: bool, random: &mut fastrand::Rng) {
        let cut = Vec::from_iter(self.open.extract_if(.., |_| random.bool()));
        if silently {
            self.silent.extend(cut);
        }
    }
}

/// Copies the waiting bytes across, and returns whether `from` is still open.
fn pump(from: &mut DuplexStream, to: &mut DuplexStream) -> bool {
    let mut context = Context::from_waker(Waker::noop());
    let mut bytes = [0; 1024];
    loop {
        let mut read = ReadBuf::new(&mut bytes);
        match Pin::new(&mut *from).poll_read(&mut context, &mut read) {
            Poll::Pending => return true,
            Poll::Ready(_) if read.filled().is_empty() => return false,
            Poll::Ready(_) => assert!(
                Pin::new(&mut *to)
                    .poll_write(&mut context, read.filled())
                    .is_ready()
            ),
        }
    }
}
