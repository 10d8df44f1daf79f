//! A level's triangles, whatever file they come from.

use std::{cell::RefCell, fs::File, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use glam::Vec3;

const FILE_BYTES_MAX: u64 = 256 << 20;
const TRIANGLES_MAX: usize = 4_000_000;

/// Triangles that run counter-clockwise when seen from outside.
#[derive(Debug, Default)]
pub struct Level {
    pub(crate) vertices: Vec<Vec3>,
    pub(crate) triangles: Vec<[u32; 3]>,
}

/// The axis that points up in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Up {
    /// As in Cellmesh and in glTF.
    Y,
    /// As inside Blender.
    Z,
}

impl Level {
    /// Reads a file in the format that its extension names. An object whose name starts with one of
    /// `ignored`, in any case, is left out.
    pub fn load(path: &Path, ignored: &[String]) -> Result<Self> {
        let unmatched = RefCell::new(ignored.to_vec());
        let is_ignored = |name: &str| {
            let name = name.to_lowercase();
            let matches = |start: &String| name.starts_with(&start.to_lowercase());
            unmatched.borrow_mut().retain(|start| !matches(start));
            ignored.iter().any(matches)
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let read = || {
            let level = match extension.to_str() {
                Some("obj") => crate::obj::read(&read_file(path)?, &is_ignored)?,
                Some("gltf" | "glb") => crate::gltf::read(path, &is_ignored)?,
                _ => bail!("a level's name must end in .obj, .gltf or .glb"),
            };
            if let Some(start) = unmatched.borrow().first() {
                bail!(
                    "no object with faces has a name that starts with `{start}`, so nothing would be left out"
                );
            }
            ensure!(!level.triangles.is_empty(), "the level has no triangles");
            Ok(level.without_unused_vertices())
        };
        read().with_context(|| path.display().to_string())
    }

    pub(crate) fn bounds(&self) -> [Vec3; 2] {
        let vertices = || self.vertices.iter().copied();
        [
            vertices().fold(Vec3::MAX, Vec3::min),
            vertices().fold(Vec3::MIN, Vec3::max),
        ]
    }

    pub(crate) fn size(&self) -> Vec3 {
        let [min, max] = self.bounds();
        max - min
    }

    /// Converts the level to metres, with y up.
    pub fn convert(&mut self, up: Up, scale: f32) {
        for vertex in &mut self.vertices {
            let upright = match up {
                Up::Y => *vertex,
                Up::Z => Vec3::new(vertex.x, vertex.z, -vertex.y),
            };
            *vertex = upright * scale;
        }
    }

    pub(crate) fn add_triangle(&mut self, triangle: [u32; 3]) -> Result<()> {
        ensure!(
            self.triangles.len() < TRIANGLES_MAX,
            "the level has more than {TRIANGLES_MAX} triangles; export its collision shapes instead"
        );
        self.triangles.push(triangle);
        Ok(())
    }

    pub(crate) fn corners(&self) -> impl Iterator<Item = [Vec3; 3]> {
        let corners = |triangle: &[u32; 3]| triangle.map(|index| self.vertices[index as usize]);
        self.triangles.iter().map(corners)
    }

    /// A stray vertex far away would otherwise count towards the level's size.
    fn without_unused_vertices(mut self) -> Self {
        let mut new_indexes = vec![None; self.vertices.len()];
        let mut vertices = Vec::new();
        for index in self.triangles.iter_mut().flatten() {
            let old = *index as usize;
            *index = *new_indexes[old].get_or_insert_with(|| {
                vertices.push(self.vertices[old]);
                vertices.len() as u32 - 1
            });
        }
        Self { vertices, ..self }
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let too_large = || format!("the file is larger than {} MiB", FILE_BYTES_MAX >> 20);
    ensure!(file.metadata()?.len() <= FILE_BYTES_MAX, too_large());
    let mut bytes = Vec::new();
    file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, too_large());
    Ok(bytes)
}
