//! The game's web page.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use axum::{
    Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;

/// The files that the gate serves to browsers. `/` is `index.html`.
#[derive(Debug, Default)]
pub struct Page {
    /// A folder that is read on each request, and overrides `embedded`. Hidden files are not
    /// served.
    pub folder: Option<PathBuf>,
    /// Files that are built into the binary, keyed by path without a leading slash.
    pub embedded: HashMap<String, &'static [u8]>,
}

impl Page {
    pub(crate) fn routes(self) -> Router {
        Router::new()
            .route("/", get(serve))
            .route("/{*path}", get(serve))
            .with_state(Arc::new(self))
    }

    async fn read(&self, path: &str) -> Option<Bytes> {
        let is_plain =
            |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains(['\\', ':']);
        if let Some(folder) = &self.folder
            && path.split('/').all(is_plain)
            && let Ok(file) = tokio::fs::read(folder.join(path)).await
        {
            return Some(file.into());
        }
        self.embedded.get(path).map(|file| Bytes::from_static(file))
    }
}

async fn serve(State(page): State<Arc<Page>>, path: Option<Path<String>>) -> Response {
    let path = path.as_ref().map_or("index.html", |path| path.as_str());
    match page.read(path).await {
        Some(file) => cellmesh_mesh::file_response(path, file),
        None => (StatusCode::NOT_FOUND, "no such file\n").into_response(),
    }
}
