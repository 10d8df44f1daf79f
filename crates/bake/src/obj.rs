//! Wavefront OBJ. Only vertices, faces and the names of objects matter here, and an error must name
//! its line, which the OBJ libraries do not do.

use anyhow::{Context, Result, bail, ensure};
use earcut::{Earcut, utils3d::project3d_to_2d};
use glam::Vec3;

use crate::Level;

const FACE_VERTICES_MAX: usize = 10_000;

pub(crate) fn read(file: &[u8], is_ignored: &dyn Fn(&str) -> bool) -> Result<Level> {
    ensure!(!file.contains(&0), "this is not text in UTF-8");
    // Only names and comments can have other bytes than ASCII.
    let text = String::from_utf8_lossy(file);

    let mut reader = Reader::default();
    let mut statement = String::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        if let Some(continued) = line.strip_suffix('\\') {
            statement.extend([continued, " "]);
            continue;
        }
        statement.push_str(line);
        reader
            .read_statement(&statement, is_ignored)
            .with_context(|| format!("line {number}"))?;
        statement.clear();
    }
    Ok(reader.level)
}

#[derive(Default)]
struct Reader {
    level: Level,
    object: String,
    group: String,
    /// Decided at the first face under these names, since a name without faces leaves nothing out.
    skips_faces: Option<bool>,
}

impl Reader {
    fn read_statement(&mut self, statement: &str, is_ignored: &dyn Fn(&str) -> bool) -> Result<()> {
        let mut words = statement.split_whitespace();
        let keyword = words.next().unwrap_or_default();
        let name = || statement.trim_start()[keyword.len()..].trim_start();
        match keyword {
            "v" => {
                let mut next = || coordinate(words.next());
                let vertex = Vec3::new(next()?, next()?, next()?);
                self.level.vertices.push(vertex);
            }
            "f" => {
                // Both names are asked about, so that both count as matched.
                let has_ignored_name = || is_ignored(&self.object) | is_ignored(&self.group);
                if !*self.skips_faces.get_or_insert_with(has_ignored_name) {
                    let face = words.map(|word| self.vertex_index(word));
                    self.add_face(&face.collect::<Result<Vec<_>>>()?)?;
                }
            }
            "o" => {
                self.object = name().to_owned();
                self.group.clear();
                self.skips_faces = None;
            }
            "g" => {
                self.group = name().to_owned();
                self.skips_faces = None;
            }
            _ => {}
        }
        Ok(())
    }

    /// An index counts from 1, or backwards from the last vertex if it is negative.
    fn vertex_index(&self, word: &str) -> Result<u32> {
        let count = self.level.vertices.len() as i64;
        let position = word.split('/').next().unwrap_or_default();
        let Ok(number) = position.parse::<i64>() else {
            bail!("`{word:.32}` is not the number of a vertex");
        };
        let index = if number < 0 {
            count + number
        } else {
            number - 1
        };
        ensure!(
            (0..count).contains(&index),
            "the face names vertex {number}, and there are {count} so far"
        );
        Ok(index as u32)
    }

    /// A face may be concave, as Blender's n-gons often are.
    fn add_face(&mut self, face: &[u32]) -> Result<()> {
        ensure!(
            (3..=FACE_VERTICES_MAX).contains(&face.len()),
            "a face needs from 3 to {FACE_VERTICES_MAX} vertices, and this has {}",
            face.len()
        );
        if let &[a, b, c] = face {
            return self.level.add_triangle([a, b, c]);
        }

        let corner = |index: &u32| self.level.vertices[*index as usize].as_dvec3().to_array();
        let corners = Vec::from_iter(face.iter().map(corner));
        let mut flat = Vec::new();
        let mut triangles = Vec::<usize>::new();
        // A face without an area has no plane, and adds nothing.
        if project3d_to_2d(&corners, corners.len(), &mut flat) {
            Earcut::new().earcut(flat, &[], &mut triangles);
        }
        for &triangle in triangles.as_chunks::<3>().0 {
            // Corners that keep their order in the face keep its side too.
            let mut in_order = triangle;
            in_order.sort_unstable();
            self.level
                .add_triangle(in_order.map(|corner| face[corner]))?;
        }
        Ok(())
    }
}

fn coordinate(word: Option<&str>) -> Result<f32> {
    let word = word.context("a vertex needs three coordinates")?;
    match word.parse::<f32>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ if word.contains(',') => {
            bail!("`{word:.32}` has a comma; export the level with decimal points")
        }
        _ => bail!("`{word:.32}` is not a finite number"),
    }
}
