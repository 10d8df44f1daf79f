//! A span for each statement that a trace waits for, by OpenTelemetry's conventions for databases.
//! A statement's text has placeholders, and none of its values.

use cellmesh_mesh::telemetry::{Scope, Span};

/// SQLite's bulk statements have a placeholder for each value.
const TEXT_BYTES_MAX: usize = 1024;

/// The spans of one statement, which end with it.
pub(super) struct StatementSpans(Vec<Span>);

impl StatementSpans {
    pub(super) fn start(statement: &str, is_sqlite: bool) -> Self {
        let mut words = statement.split(|it: char| !it.is_ascii_alphabetic());
        let operation = match words.find(|word| !word.is_empty()) {
            // The first of these that writes says what the whole statement is for.
            Some("WITH") => words
                .find(|word| ["INSERT", "UPDATE", "DELETE"].contains(word))
                .unwrap_or("SELECT"),
            first => first.unwrap_or_default(),
        };
        let system = if is_sqlite { "sqlite" } else { "postgresql" };
        let text = || {
            let start = &statement[..statement.floor_char_boundary(TEXT_BYTES_MAX)];
            Vec::from_iter(start.split_whitespace()).join(" ")
        };
        let spans = Scope::current().spans(operation).into_iter().map(|span| {
            span.of_client()
                .with("db.system.name", || system)
                .with("db.operation.name", || operation.to_owned())
                .with("db.query.text", text)
        });
        Self(spans.collect())
    }

    pub(super) fn end<T>(mut self, result: sqlx::Result<T>) -> sqlx::Result<T> {
        if let Err(error) = &result {
            let code = error.as_database_error().and_then(|error| error.code());
            for span in &mut self.0 {
                span.fail(code.as_deref().unwrap_or("unavailable"));
            }
        }
        result
    }
}
