//! The simulated network for gRPC calls between pods.
//!
//! A call is one packet there and one packet back. Each batch of mail is a packet of its own, which
//! has no answer and may be lost or repeated.
//!
//! | Stage | The call | Next |
//! |---|---|---|
//! | `There` | Travels to its target | `Served`, or `Back` if the store has answered it |
//! | `Served` | Runs on the target's runtime | `Back` |
//! | `Back` | Has an answer, which travels to the caller | Done |

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use cellmesh_mesh::{Channel, Network, lock};
use cellmesh_proto::{MemberId, mesh::Member};
use futures_util::FutureExt;
use http::{HeaderMap, Request, Response, request, response};
use http_body_util::{BodyExt, Full};
use tokio::{sync::oneshot, task::JoinHandle};
use tonic::{Code, Status, body::Body, service::Routes};
use tower::ServiceExt;

use super::pod::{Millis, Pod};

/// How long a real connection's pings would take to give up on a silent peer.
const KEEPALIVE: Millis = 7000;

type Caller = oneshot::Sender<Result<Response<Body>, Status>>;

/// One pod's end of the wire.
pub(super) struct Port {
    pub(super) id: MemberId,
    calls: Arc<Mutex<Vec<Sending>>>,
    routes: OnceLock<Routes>,
}

impl Port {
    pub(super) fn new(id: MemberId) -> Arc<Self> {
        Arc::new(Self {
            id,
            calls: Arc::default(),
            routes: OnceLock::new(),
        })
    }
}

impl Network for Port {
    fn connect(&self, member: &Member) -> Channel {
        let calls = Arc::clone(&self.calls);
        let to = MemberId(member.id);
        Channel::new(tower::service_fn(move |request: Request<Body>| {
            let (head, body) = request.into_parts();
            let (caller, answer) = oneshot::channel();
            lock(&calls).push(Sending {
                to,
                head,
                body,
                sent: Vec::new(),
                caller,
            });
            answer.map(|answer| {
                answer.unwrap_or_else(|_| Err(Status::unavailable("the connection has broken")))
            })
        }))
    }

    fn serve(&self, routes: Routes) {
        self.routes.get_or_init(|| routes);
    }
}

struct Sending {
    to: MemberId,
    head: request::Parts,
    body: Body,
    sent: Vec<u8>,
    caller: Caller,
}

pub(super) struct Call {
    pub(super) from: MemberId,
    pub(super) to: MemberId,
    head: request::Parts,
    pub(super) body: Bytes,
    /// `None` for mail, and once the connection has broken.
    caller: Option<Caller>,
    sent_at: Millis,
    pub(super) due_at: Millis,
    stage: Stage,
}

enum Stage {
    There,
    Served(JoinHandle<Answer>),
    Back(Answer),
}

pub(super) struct Answer {
    head: response::Parts,
    pub(super) body: Bytes,
    trailers: Option<HeaderMap>,
}

impl Call {
    fn is_for_storage(&self) -> bool {
        self.head.uri.path().starts_with("/cellmesh.persistence.")
    }

    pub(super) fn method(&self) -> &str {
        self.head.uri.path().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.caller
            .as_ref()
            .is_some_and(|caller| !caller.is_closed())
    }

    pub(super) fn serve(&self, routes: Routes) -> impl Future<Output = Answer> + use<> {
        let request =
            Request::from_parts(self.head.clone(), Body::new(Full::new(self.body.clone())));
        async move {
            let Ok(response) = routes.oneshot(request).await;
            let (head, body) = response.into_parts();
            let body = body.collect().await.unwrap();
            Answer {
                head,
                trailers: body.trailers().cloned(),
                body: body.to_bytes(),
            }
        }
    }
}

impl Answer {
    pub(super) fn code(&self) -> Code {
        Status::from_header_map(self.trailers.as_ref().unwrap_or(&self.head.headers))
            .map_or(Code::Ok, |it| it.code())
    }

    fn into_response(self) -> Response<Body> {
        let body = Full::new(self.body).with_trailers(std::future::ready(self.trailers.map(Ok)));
        Response::from_parts(self.head, Body::new(body))
    }
}

/// What becomes of a call that has reached the persistence service.
pub(super) enum Stored {
    Answered(Answer),
    /// The caller hears of a failure, whether or not the call has run.
    Failed,
    /// The call waits and runs later, unless its caller has given up by then.
    Hangs,
}

#[derive(Default)]
pub(super) struct Wire {
    calls: Vec<Call>,
    /// For each pair of pods that is cut off, the lower id first: until when nothing passes.
    pub(super) cuts: BTreeMap<(MemberId, MemberId), Millis>,
    /// Until when calls from one pod to another arrive, and their answers do not.
    pub(super) one_way_cuts: BTreeMap<(MemberId, MemberId), Millis>,
    /// The chance of each mishap: that mail is lost, that mail is repeated, and that a packet is
    /// late.
    pub(super) trouble: f32,
}

impl Wire {
    fn delay(&self, random: &mut fastrand::Rng) -> Millis {
        if random.f32() < self.trouble {
            random.u64(..1500)
        } else {
            random.u64(..15)
        }
    }

    /// Puts what a pod has sent on the wire, and returns the new calls for inspection.
    pub(super) fn collect(
        &mut self,
        pod: &Pod,
        is_alive: impl Fn(MemberId) -> bool,
        now: Millis,
        random: &mut fastrand::Rng,
    ) -> &mut [Call] {
        let before = self.calls.len();
        let mut open = std::mem::take(&mut *lock(&pod.port.calls));
        let call = |to, head: &request::Parts, body, caller, due_at| Call {
            from: pod.port.id,
            to,
            head: head.clone(),
            body,
            caller,
            sent_at: now,
            due_at,
            stage: Stage::There,
        };
        for mut sending in std::mem::take(&mut open)
            .into_iter()
            .filter(|it| !it.caller.is_closed() && is_alive(it.to))
        {
            let is_mail = sending.head.uri.path().ends_with("/Deliver");
            loop {
                let Poll::Ready(frame) = sending
                    .body
                    .frame()
                    .poll_unpin(&mut Context::from_waker(Waker::noop()))
                else {
                    break open.push(sending);
                };
                let Some(Ok(Ok(data))) = frame.map(|frame| frame.map(|frame| frame.into_data()))
                else {
                    let due_at = now + self.delay(random);
                    break self.calls.push(call(
                        sending.to,
                        &sending.head,
                        sending.sent.into(),
                        Some(sending.caller),
                        due_at,
                    ));
                };
                if is_mail {
                    for _ in 0..usize::from(random.f32() >= self.trouble)
                        + usize::from(random.f32() < self.trouble)
                    {
                        self.calls.push(call(
                            sending.to,
                            &sending.head,
                            data.clone(),
                            None,
                            now + self.delay(random),
                        ));
                    }
                } else {
                    sending.sent.extend_from_slice(&data);
                }
            }
        }

        lock(&pod.port.calls).splice(..0, open);
        &mut self.calls[before..]
    }

    /// Advances each call by a stage. A call that waits at a cut or a paused pod still lands later,
    /// even when its caller has long given up.
    pub(super) fn carry(
        &mut self,
        pods: &BTreeMap<MemberId, Pod>,
        now: Millis,
        random: &mut fastrand::Rng,
        mut store: impl FnMut(&mut Call) -> Stored,
    ) {
        for mut call in std::mem::take(&mut self.calls) {
            let Some(pod) = pods.get(&call.to) else {
                continue;
            };
            let is_cut = self
                .cuts
                .get(&(call.from.min(call.to), call.from.max(call.to)))
                .is_some_and(|until| now < *until);
            let is_answer_cut = matches!(call.stage, Stage::Back(_))
                && self
                    .one_way_cuts
                    .get(&(call.from, call.to))
                    .is_some_and(|until| now < *until);

            if is_cut || is_answer_cut || now < pod.paused_until {
                call.caller.take_if(|_| now >= call.sent_at + KEEPALIVE);
            } else if now >= call.due_at {
                call.stage = match std::mem::replace(&mut call.stage, Stage::There) {
                    Stage::There => match pod.port.routes.get() {
                        None => continue,
                        Some(_) if call.is_for_storage() => match store(&mut call) {
                            Stored::Answered(answer) => Stage::Back(answer),
                            Stored::Failed => continue,
                            Stored::Hangs => Stage::There,
                        },
                        Some(routes) => {
                            Stage::Served(pod.clockwork.runtime.spawn(call.serve(routes.clone())))
                        }
                    },
                    Stage::Served(task) if task.is_finished() => {
                        Stage::Back(task.now_or_never().unwrap().unwrap())
                    }
                    Stage::Back(answer) => {
                        call.caller
                            .map(|caller| caller.send(Ok(answer.into_response())));
                        continue;
                    }
                    served => served,
                };
                match call.stage {
                    _ if call.caller.is_none() => continue,
                    Stage::Back(_) => call.due_at = now + self.delay(random),
                    _ => {}
                }
            }
            self.calls.push(call);
        }
    }
}
