//! What an operator may ask of a gate.

use std::{collections::BTreeSet, sync::Arc};

use cellmesh_mesh::feeds::FeedStream;
use cellmesh_proto::{
    client::{Notice, server_message},
    operations::{Count, Expulsion, ListPlayersRequest, Player, Players, TracedCall, gate_server},
    shard::Id,
};
use tonic::{Request, Response, Status};

use crate::{Gate, connection::Session};

pub(crate) struct Service(pub(crate) Arc<Gate>);

#[tonic::async_trait]
impl gate_server::Gate for Service {
    type TraceStream = FeedStream<TracedCall>;

    async fn trace(&self, account: Request<Id>) -> Result<Response<Self::TraceStream>, Status> {
        if !self.0.node.tracer().is_exporting() {
            return Err(Status::failed_precondition(
                "this world exports no traces; set OTEL_EXPORTER_OTLP_ENDPOINT",
            ));
        }
        self.0.traced_accounts.open(account.into_inner())
    }

    async fn list_players(
        &self,
        request: Request<ListPlayersRequest>,
    ) -> Result<Response<Players>, Status> {
        let ListPlayersRequest {
            search,
            limit,
            accounts,
        } = request.into_inner();
        let search = search.to_lowercase();
        let accounts = BTreeSet::from_iter(accounts.into_iter().map(Some));
        let mut matches = Vec::new();
        for connection in self.0.registry.open_connections() {
            let playing =
                connection.look(|session| session.is_welcome().then(|| session.subject()));
            let is_wanted = || {
                search.is_empty()
                    || accounts.contains(&connection.player.account)
                    || mentions(&connection.player, playing, &search)
            };
            if playing.is_some() && is_wanted() {
                matches.push((connection, playing));
            }
        }

        matches.sort_by_key(|(connection, _)| std::cmp::Reverse(connection.player.since));
        let mut players = Vec::new();
        for (place, (connection, playing)) in (0..).zip(&matches) {
            if place < limit || accounts.contains(&connection.player.account) {
                players.push(Player {
                    playing: *playing,
                    ..Player::clone(&connection.player)
                });
            }
        }
        Ok(Response::new(Players {
            total: matches.len() as u32,
            players,
        }))
    }

    async fn expel(&self, request: Request<Expulsion>) -> Result<Response<Count>, Status> {
        let Expulsion {
            target,
            seconds,
            close,
        } = request.into_inner();
        let count = match close {
            Some(close) => self.0.ban(&target, seconds, &close),
            None => {
                self.0.bans.lift(target);
                0
            }
        };
        Ok(Response::new(Count {
            count: count as u32,
        }))
    }

    async fn notify(&self, request: Request<Notice>) -> Result<Response<Count>, Status> {
        let notice = request.into_inner();
        let mut connections = self.0.registry.open_connections();
        connections.retain(|connection| connection.look(Session::is_welcome));
        for connection in &connections {
            self.0.act_on(connection, |session| {
                session.say(server_message::Body::Notice(notice.clone()))
            });
        }
        Ok(Response::new(Count {
            count: connections.len() as u32,
        }))
    }
}

fn mentions(player: &Player, playing: Option<Id>, search: &str) -> bool {
    let visitor = player.visitor.clone().unwrap_or_default();
    let ids = [player.account, playing].map(|id| id.unwrap_or_default().to_string());
    let texts = [
        &player.name,
        &visitor.subject,
        &visitor.address,
        &visitor.region,
    ]
    .into_iter()
    .chain(&ids);
    texts
        .into_iter()
        .any(|text| text.to_lowercase().contains(search))
}
