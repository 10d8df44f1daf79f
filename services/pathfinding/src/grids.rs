//! The grids that callers have sent, ready to search.

use std::{
    num::NonZero,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use cellmesh_mesh::lock;
use cellmesh_nav::Grid;
use cellmesh_proto::pathfinding as wire;
use lru::LruCache;
use prost::Message;
use sha2::{Digest, Sha256};
use tonic::Status;

const GRIDS_MAX: NonZero<usize> = NonZero::new(256).unwrap();

/// The digest of a grid as it was sent, and the tiles that have been toggled since.
type Key = (Bytes, Vec<u32>);

#[derive(Clone)]
pub(crate) struct Grids(Arc<Mutex<LruCache<Key, Arc<Grid>>>>);

impl Default for Grids {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(GRIDS_MAX))))
    }
}

impl Grids {
    /// Finds or builds a grid with the given tiles toggled. Building reads the whole grid, so call
    /// this on a pool thread.
    pub(crate) fn get(
        &self,
        digest: Bytes,
        given: Option<wire::Grid>,
        toggled: Vec<u32>,
    ) -> Result<Arc<Grid>, Status> {
        let key = (digest, toggled);
        if let Some(known) = lock(&self.0).get(&key) {
            return Ok(Arc::clone(known));
        }
        let grid = match given {
            _ if !key.1.is_empty() => self.get(key.0.clone(), given, Vec::new())?.toggled(&key.1),
            None => return Err(Status::not_found("send the grid")),
            Some(grid) if grid.width.max(grid.height) > Grid::SIDE_MAX => {
                return Err(Status::invalid_argument(format!(
                    "a grid's side is at most {}",
                    Grid::SIDE_MAX
                )));
            }
            Some(grid) if Sha256::digest(grid.encode_to_vec())[..] != key.0 => {
                return Err(Status::invalid_argument(
                    "the digest is not that of the grid",
                ));
            }
            Some(grid) => Grid::from_wire(&grid),
        };
        Ok(Arc::clone(
            lock(&self.0).get_or_insert(key, || Arc::new(grid)),
        ))
    }
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    #[test]
    fn a_grid_is_sent_once_and_its_changes_touch_no_other_caller() {
        let grids = Grids::default();
        let sent = wire::Grid {
            width: 2,
            height: 1,
            open: vec![0b01].into(),
        };
        let digest = Bytes::from(Sha256::digest(sent.encode_to_vec()).to_vec());
        let get = |digest: &Bytes, given: Option<&wire::Grid>, toggled: &[u32]| {
            let grid = grids
                .get(digest.clone(), given.cloned(), toggled.to_vec())
                .map_err(|status| status.code())?;
            Ok([0, 1].map(|x| grid.is_open((x, 0))))
        };
        assert_eq!(get(&digest, None, &[1]), Err(Code::NotFound));
        assert_eq!(
            get(&Bytes::new(), Some(&sent), &[]),
            Err(Code::InvalidArgument)
        );
        assert_eq!(get(&digest, Some(&sent), &[1, u32::MAX]), Ok([true, true]));
        assert_eq!(
            [get(&digest, None, &[0]), get(&digest, None, &[])],
            [Ok([false, false]), Ok([true, false])]
        );
    }
}
