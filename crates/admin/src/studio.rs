//! Admin calls over gRPC.

use std::sync::Arc;

use axum::http::StatusCode;
use cellmesh_proto::studio::{
    CallRequest, CallResponse,
    call_response::{Outcome, Refusal},
    studio_server::{Studio, StudioServer},
};
use tonic::{Code, Request, Response, Status};

use crate::{Admin, BODY_BYTES_MAX, access::Operator, calls::AdminCall, failure::Failure};

pub(crate) struct Service(Arc<Admin>);

pub(crate) fn service(admin: &Arc<Admin>) -> StudioServer<Service> {
    StudioServer::new(Service(Arc::clone(admin))).max_decoding_message_size(BODY_BYTES_MAX)
}

fn status(Failure(status, reason): Failure) -> Status {
    let code = match status {
        StatusCode::BAD_REQUEST => Code::InvalidArgument,
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::CONFLICT => Code::AlreadyExists,
        _ => Code::Unavailable,
    };
    Status::new(code, reason)
}

#[tonic::async_trait]
impl Studio for Service {
    async fn call(&self, request: Request<CallRequest>) -> Result<Response<CallResponse>, Status> {
        let (
            metadata,
            _,
            CallRequest {
                entity,
                name,
                args_json,
                idempotency_key,
            },
        ) = request.into_parts();
        let operator = Operator::of(&self.0, &metadata.into_headers())
            .await
            .map_err(status)?;
        let args = (!args_json.is_empty())
            .then(|| serde_json::from_str(&args_json))
            .transpose();
        let args = args.map_err(|error| Status::invalid_argument(format!("args_json: {error}")))?;

        let answer = self
            .0
            .call(
                operator,
                AdminCall { entity, name, args },
                idempotency_key.as_bytes(),
            )
            .await
            .map_err(status)?;

        let text = |key: &str| answer["refusal"][key].as_str().map(str::to_owned);
        let outcome = match text("code").zip(text("reason")) {
            Some((code, reason)) => Outcome::Refusal(Refusal { code, reason }),
            None => Outcome::ReplyJson(answer["reply"].to_string()),
        };
        Ok(Response::new(CallResponse {
            outcome: Some(outcome),
        }))
    }
}
