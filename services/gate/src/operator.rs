//! What an operator may ask of a gate.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use cellmesh_mesh::lock;
use cellmesh_proto::{
    client::{Close, Notice, server_message},
    network_of,
    operations::{Count, Expulsion, ListPlayersRequest, Player, Players, gate_server},
};
use tokio::time::{self, Instant};
use tonic::{Request, Response, Status};

use crate::{
    Gate, HANDOVER_TIME,
    connection::shutting_down,
    line::{Line, Session},
};

/// Longer than any login that storage has let pass before the ban can still be under way.
const BAN_MEMORY: Duration = Duration::from_secs(60);
const HANDOVER_ROUNDS: u32 = 20;

/// By their targets.
#[derive(Default)]
pub(crate) struct RecentBans(Mutex<HashMap<String, (Close, Instant)>>);

fn targets(line: &Line) -> [String; 2] {
    [line.player.account.unwrap_or_default().to_string(), network_of(line.address)]
}

impl RecentBans {
    pub(crate) fn against(&self, line: &Line) -> Option<Close> {
        let mut bans = lock(&self.0);
        bans.retain(|_, (_, until)| *until > Instant::now());
        targets(line).iter().find_map(|target| bans.get(target)).map(|(close, _)| close.clone())
    }
}

pub(crate) struct Service(pub(crate) Arc<Gate>);

#[tonic::async_trait]
impl gate_server::Gate for Service {
    async fn list_players(&self, request: Request<ListPlayersRequest>) -> Result<Response<Players>, Status> {
        let ListPlayersRequest { search, limit } = request.into_inner();
        let (search, mut players) = (search.to_lowercase(), Vec::new());
        for line in self.0.switchboard.open_lines() {
            let playing = line.look(|session| session.is_welcome().then(|| session.subject()));
            if playing.is_some()
                && (search.is_empty() || mentions(&Player { playing, ..Player::clone(&line.player) }, &search))
            {
                players.push((line, playing));
            }
        }
        players.sort_by_key(|(line, _)| std::cmp::Reverse(line.player.since));
        let first = players
            .iter()
            .take(limit as usize)
            .map(|(line, playing)| Player { playing: *playing, ..Player::clone(&line.player) });
        Ok(Response::new(Players { total: players.len() as u32, players: first.collect() }))
    }

    async fn expel(&self, request: Request<Expulsion>) -> Result<Response<Count>, Status> {
        let Expulsion { target, seconds, close } = request.into_inner();
        let Some(close) = close else {
            lock(&self.0.recent_bans.0).remove(&target);
            return Ok(Response::new(Count::default()));
        };
        let until = Instant::now() + seconds.map_or(BAN_MEMORY, Duration::from_secs).min(BAN_MEMORY);
        lock(&self.0.recent_bans.0).insert(target.clone(), (close.clone(), until));
        let mut lines = self.0.switchboard.open_lines();
        lines.retain(|line| targets(line).contains(&target));
        lines.iter().for_each(|line| self.0.close(line, &close));
        Ok(Response::new(Count { count: lines.len() as u32 }))
    }

    async fn notify(&self, request: Request<Notice>) -> Result<Response<Count>, Status> {
        let (notice, mut lines) = (request.into_inner(), self.0.switchboard.open_lines());
        lines.retain(|line| line.look(Session::is_welcome));
        for line in &lines {
            self.0.act_on(line, |session| session.say(server_message::Body::Notice(notice.clone())));
        }
        Ok(Response::new(Count { count: lines.len() as u32 }))
    }
}

fn mentions(player: &Player, search: &str) -> bool {
    let visitor = player.visitor.clone().unwrap_or_default();
    let ids = [player.account, player.playing].map(|id| id.unwrap_or_default().to_string());
    let texts = [&player.name, &visitor.subject, &visitor.address, &visitor.region].into_iter().chain(&ids);
    texts.into_iter().any(|text| text.to_lowercase().contains(search))
}

impl Gate {
    fn close(&self, line: &Line, close: &Close) {
        self.act_on(line, |session| _ = session.close.get_or_insert_with(|| close.clone()));
    }

    /// While an operator has drained this gate, sends its clients to the others, a few at a time.
    pub(crate) async fn keep_cordon(&self) {
        let mut cordoned = self.node.cordoned();
        loop {
            for left in (1..=HANDOVER_ROUNDS as usize).rev() {
                if cordoned.wait_for(|cordoned| *cordoned).await.is_err() {
                    return;
                }
                time::sleep(HANDOVER_TIME / HANDOVER_ROUNDS).await;
                let lines = self.switchboard.open_lines();
                lines.iter().take(lines.len().div_ceil(left)).for_each(|line| self.close(line, &shutting_down()));
            }
        }
    }
}
