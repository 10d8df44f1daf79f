//! The spans of a shard's requests.

use cellmesh_mesh::telemetry::{Span, Trace};
use cellmesh_proto::shard::{
    Answer, ExternalRequest, answer, external_request, external_result, request,
};
use prost::Message;

use crate::Host;

pub(crate) fn start(host: &Host, trace: &Trace, request: &request::Body) -> Span {
    if !trace.is_sampled() {
        return Span::default();
    }
    host.node.tracer().child(trace, name_of(request))
}

fn name_of(request: &request::Body) -> &'static str {
    use external_request::Body as External;

    match request {
        request::Body::Path(_) => "find path",
        request::Body::Load(_) => "load entity",
        request::Body::Claim(_) => "claim entity",
        request::Body::Open(_) => "open space",
        request::Body::Inquire(_) => "find space",
        request::Body::Fetch(_) => "fetch calls",
        request::Body::Scan(_) => "scan entities",
        request::Body::ExternalRequest(encoded) => {
            let request = ExternalRequest::decode(encoded.clone()).unwrap_or_default();
            match request.body {
                Some(External::Http(_)) => "request endpoint",
                Some(External::Lookup(_)) => "query profiles",
                Some(External::Ranking(_)) => "query leaderboard",
                _ => "query index",
            }
        }
    }
}

/// Ends a request's span with its answer, and has the answer continue the trace.
pub(crate) async fn until_answered(
    mut span: Span,
    answers: impl Future<Output = Vec<Answer>>,
) -> Vec<Answer> {
    let mut answers = answers.await;
    let Some(answer) = answers.first_mut() else {
        span.fail("timeout");
        return answers;
    };
    answer.trace = span.trace().0;
    match &answer.body {
        Some(answer::Body::PathFailed(_)) => span.fail("unavailable"),
        Some(answer::Body::ExternalResult(result)) => {
            if let Some(external_result::Body::Denial(denial)) = &result.body {
                let cause = denial.cause().as_str_name();
                span.fail(&cause.trim_start_matches("CAUSE_").to_lowercase());
            }
        }
        _ => {}
    }
    answers
}
