//! The grids and meshes that callers have sent, ready to search.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use cellmesh_mesh::lock;
use cellmesh_nav::Terrain;
use cellmesh_proto::pathfinding::{self as wire, Cached};
use lru::LruCache;
use prost::Message;
use sha2::{Digest, Sha256};
use tonic::Status;

/// Each building that is placed makes a new version of its terrain, so the limit is in bytes.
const BYTES_MAX: usize = 128 << 20;

/// The digest of a terrain, and that of its changes if it has them.
type Key = (Bytes, Option<Bytes>);

#[derive(Clone)]
pub(crate) struct Terrains(Arc<Mutex<Cache>>);

struct Cache {
    /// Each with its size.
    by_key: LruCache<Key, (Arc<Terrain>, usize)>,
    bytes: usize,
}

impl Default for Terrains {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Cache {
            by_key: LruCache::unbounded(),
            bytes: 0,
        })))
    }
}

impl Terrains {
    /// Finds or builds a terrain with its changes. Building reads all of it, so call this on a pool
    /// thread.
    pub(crate) fn get(&self, terrain: Cached, changes: Cached) -> Result<Arc<Terrain>, Status> {
        // Asking for the original first keeps it in the cache, with its landmarks.
        let original = self.get_or_build((terrain.digest.clone(), None), || {
            Terrain::new(&decode::<wire::Terrain>(&terrain)?).map_err(Status::invalid_argument)
        })?;
        if changes.content.as_ref().is_some_and(Bytes::is_empty) {
            return Ok(original);
        }
        self.get_or_build((terrain.digest, Some(changes.digest.clone())), || {
            Ok(original.changed(&decode(&changes)?))
        })
    }

    fn get_or_build(
        &self,
        key: Key,
        build: impl FnOnce() -> Result<Terrain, Status>,
    ) -> Result<Arc<Terrain>, Status> {
        if let Some((known, _)) = lock(&self.0).by_key.get(&key) {
            return Ok(Arc::clone(known));
        }
        let terrain = Arc::new(build()?);
        let bytes = terrain.bytes();

        let mut cache = lock(&self.0);
        cache.bytes += bytes;
        if let Some((_, replaced)) = cache.by_key.put(key, (Arc::clone(&terrain), bytes)) {
            cache.bytes -= replaced;
        }
        // A terrain and its latest changes stay, however large they are.
        while cache.bytes > BYTES_MAX
            && cache.by_key.len() > 2
            && let Some((_, (_, evicted))) = cache.by_key.pop_lru()
        {
            cache.bytes -= evicted;
        }
        Ok(terrain)
    }
}

fn decode<M: Message + Default>(cached: &Cached) -> Result<M, Status> {
    let Some(content) = &cached.content else {
        return Err(Status::not_found("send the terrain and its changes"));
    };
    if Sha256::digest(content)[..] != cached.digest {
        return Err(Status::invalid_argument(
            "a digest is not that of its content",
        ));
    }
    M::decode(content.clone()).map_err(|error| Status::invalid_argument(error.to_string()))
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    fn cached(message: &impl Message, is_sent: bool) -> Cached {
        let content = message.encode_to_vec();
        Cached {
            digest: Sha256::digest(&content).to_vec().into(),
            content: is_sent.then(|| content.into()),
        }
    }

    #[test]
    fn a_grid_is_sent_once_and_its_changes_touch_no_other_caller() {
        let terrains = Terrains::default();
        let grid = wire::Terrain {
            shape: Some(wire::terrain::Shape::Grid(wire::Grid {
                width: 2,
                height: 1,
                open: vec![0b01].into(),
            })),
        };
        let get = |terrain: Cached, toggled: &[u32]| {
            let changes = wire::Changes {
                toggled: toggled.to_vec(),
                ..Default::default()
            };
            match &*terrains
                .get(terrain, cached(&changes, true))
                .map_err(|status| status.code())?
            {
                Terrain::Grid(grid) => Ok([0, 1].map(|x| grid.is_open((x, 0)))),
                Terrain::Mesh(_) => panic!("a grid has become a mesh"),
            }
        };
        assert_eq!(get(cached(&grid, false), &[1]), Err(Code::NotFound));
        let misnamed = Cached {
            digest: Bytes::new(),
            ..cached(&grid, true)
        };
        assert_eq!(get(misnamed, &[]), Err(Code::InvalidArgument));
        assert_eq!(get(cached(&grid, true), &[1, u32::MAX]), Ok([true, true]));
        assert_eq!(get(cached(&grid, false), &[0]), Ok([false, false]));
        assert_eq!(get(cached(&grid, false), &[]), Ok([true, false]));
    }
}
