//! Analytics statistics, from the events that persistence has collected.

use axum::Json;
use cellmesh_proto::operations::ReadStatsRequest;
use serde::Deserialize;

use crate::{Answer, State, access::Reader, failure::Failure, request::Parameters};

#[derive(Deserialize)]
pub(crate) struct Span {
    days: Option<u32>,
}

pub(crate) async fn show(admin: State, _: Reader, Parameters(span): Parameters<Span>) -> Answer {
    let days = Some(span.days.unwrap_or(7)).filter(|days| (1..=365).contains(days));
    let request = ReadStatsRequest {
        now: admin.node.now(),
        days: days.ok_or_else(|| Failure::bad_input("`days` is from 1 to 365"))?,
    };
    Ok(Json(
        admin
            .admin_store(|mut admin_store| async move { admin_store.read_stats(request).await })
            .await?
            .text
            .parse()
            .unwrap_or_default(),
    ))
}
