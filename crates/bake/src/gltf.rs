//! glTF 2.0, as text or binary: the triangles of its scene, each where its node puts it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use glam::{Mat4, Vec3};
use gltf::{
    Document, Gltf, Node, Primitive, Semantic,
    accessor::{DataType, Dimensions},
    buffer::Source,
    mesh::Mode,
};
use percent_encoding::percent_decode_str;

use crate::{Level, level::read_file};

/// The extensions that change how geometry is stored or placed.
const UNSUPPORTED: [&str; 5] = [
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "KHR_draco_mesh_compression",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
];
const VERTICES_MAX: usize = 16_000_000;

pub(crate) fn read(path: &Path, is_ignored: &dyn Fn(&str) -> bool) -> Result<Level> {
    let file = read_file(path)?;
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file);
    if let Some(length) = file.strip_prefix(b"glTF").and_then(|rest| rest.get(4..8)) {
        let length = u32::from_le_bytes(length.try_into()?) as usize;
        ensure!(
            (12..=file.len()).contains(&length),
            "the file is cut short or damaged: it has {} bytes, and its header says {length}",
            file.len()
        );
    }
    let Gltf { document, mut blob } =
        Gltf::from_slice_without_validation(file).context("this is not glTF 2.0")?;
    let document = geometry_of(document)?;

    let mut buffers = Vec::new();
    for buffer in document.buffers() {
        buffers.push(match buffer.source() {
            Source::Bin => blob.take().context("the binary chunk is missing")?,
            Source::Uri(uri) => read_uri(path, uri)?,
        });
    }

    let scene = document.default_scene().or(document.scenes().next());
    let roots = scene.context("the file has no scene")?.nodes();
    let mut pending = Vec::<(Node<'_>, Mat4)>::from_iter(roots.map(|node| (node, Mat4::IDENTITY)));
    let mut is_visited = vec![false; document.nodes().len()];
    let mut level = Level::default();
    while let Some((node, parent)) = pending.pop() {
        let name = node.name().unwrap_or_default();
        let context = || format!("node {} `{name:.64}`", node.index());
        if std::mem::replace(&mut is_visited[node.index()], true) {
            bail!("{} is in the scene twice", context());
        }
        if is_ignored(name) {
            continue;
        }
        let transform = parent * Mat4::from_cols_array_2d(&node.transform().matrix());
        for primitive in node.mesh().iter().flat_map(gltf::Mesh::primitives) {
            add_primitive(&mut level, &primitive, transform, &buffers).with_context(context)?;
        }
        pending.extend(node.children().map(|child| (child, transform)));
    }
    Ok(level)
}

/// Drops all else before the document is validated, so that no material or animation can refuse it.
fn geometry_of(document: Document) -> Result<Document> {
    let mut root = document.into_json();
    let mut extensions = root.extensions_used.iter().chain(&root.extensions_required);
    if let Some(extension) = extensions.find(|name| UNSUPPORTED.contains(&name.as_str())) {
        bail!("the file uses {extension}; export it without compression and instancing");
    }
    root.extensions_required.clear();
    root.animations.clear();
    root.images.clear();
    root.materials.clear();
    root.skins.clear();
    root.textures.clear();
    for node in &mut root.nodes {
        node.skin = None;
    }
    for primitive in root.meshes.iter_mut().flat_map(|mesh| &mut mesh.primitives) {
        primitive.material = None;
        primitive.targets = None;
        primitive.attributes.retain(|semantic, _| {
            *semantic == gltf::json::validation::Checked::Valid(Semantic::Positions)
        });
        // The validation itself would panic on these.
        let accessors = primitive.attributes.values();
        ensure!(
            accessors
                .into_iter()
                .all(|index| index.value() < root.accessors.len()),
            "a mesh names an accessor that does not exist"
        );
    }
    Document::from_json(root).context("the file breaks the rules of glTF")
}

fn read_uri(level: &Path, uri: &str) -> Result<Vec<u8>> {
    if let Some(data) = uri.strip_prefix("data:") {
        let (_, encoded) = data
            .split_once(";base64,")
            .context("a buffer is not in base64")?;
        return BASE64_STANDARD
            .decode(encoded)
            .context("an embedded buffer is damaged");
    }
    let path = level.with_file_name(&*percent_decode_str(uri).decode_utf8_lossy());
    read_file(&path).with_context(|| format!("cannot read its buffer {}", path.display()))
}

fn add_primitive(
    level: &mut Level,
    primitive: &Primitive<'_>,
    transform: Mat4,
    buffers: &[Vec<u8>],
) -> Result<()> {
    let has_faces = matches!(
        primitive.mode(),
        Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan
    );
    let Some(positions) = primitive.get(&Semantic::Positions).filter(|_| has_faces) else {
        return Ok(());
    };
    ensure!(
        (positions.data_type(), positions.dimensions()) == (DataType::F32, Dimensions::Vec3),
        "its positions are not three floats each"
    );
    for accessor in primitive.indices().iter().chain([&positions]) {
        if accessor.count() == 0 {
            return Ok(());
        }
        ensure!(
            accessor.count() <= VERTICES_MAX - level.vertices.len(),
            "the level has more than {VERTICES_MAX} vertices"
        );
        let stride = accessor.view().and_then(|view| view.stride());
        ensure!(
            stride.is_none_or(|stride| stride >= accessor.size()),
            "a buffer's stride is shorter than its elements"
        );
    }

    let reader = primitive.reader(|buffer| buffers.get(buffer.index()).map(Vec::as_slice));
    let first = level.vertices.len() as u32;
    for position in reader
        .read_positions()
        .context("its positions lie outside their buffer")?
    {
        let vertex = transform.transform_point3(Vec3::from(position));
        ensure!(vertex.is_finite(), "a position is not finite");
        level.vertices.push(vertex);
    }
    let count = level.vertices.len() as u32 - first;
    let indexes: Vec<u32> = match primitive.indices() {
        None => (0..count).collect(),
        Some(accessor) => {
            ensure!(
                matches!(
                    accessor.data_type(),
                    DataType::U8 | DataType::U16 | DataType::U32
                ) && accessor.dimensions() == Dimensions::Scalar,
                "its indices are not whole numbers"
            );
            let indexes = reader
                .read_indices()
                .context("its indices lie outside their buffer")?;
            indexes.into_u32().collect()
        }
    };
    ensure!(
        indexes.iter().all(|index| *index < count),
        "an index names a vertex that does not exist"
    );

    // A transform that mirrors turns each triangle inside out.
    let is_mirrored = transform.determinant() < 0.0;
    for [a, b, c] in triangles(primitive.mode(), &indexes) {
        let triangle = if is_mirrored { [a, c, b] } else { [a, b, c] };
        level.add_triangle(triangle.map(|index| first + index))?;
    }
    Ok(())
}

fn triangles(mode: Mode, indexes: &[u32]) -> Vec<[u32; 3]> {
    let runs = indexes.array_windows();
    match mode {
        Mode::TriangleStrip => runs
            .enumerate()
            .map(|(number, &[a, b, c])| {
                if number % 2 == 0 {
                    [a, b, c]
                } else {
                    [a, c, b]
                }
            })
            .collect(),
        Mode::TriangleFan => runs.map(|&[_, b, c]| [indexes[0], b, c]).collect(),
        _ => indexes.as_chunks().0.to_vec(),
    }
}
