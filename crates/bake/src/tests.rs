use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use cellmesh_nav::{DVec3, Mesh};
use serde_json::{Value, json};

use super::*;

const AGENT: Agent = Agent {
    radius: 0.4,
    height: 1.8,
    step: 0.4,
    slope: 45.0,
};
/// One concave face, shaped like an L, that starts at a vertex from which a fan would fill its notch.
const ELL: &str = "v 10 1 4\nv 10 1 0\nv 0 1 0\nv 0 1 10\nv 4 1 10\nv 4 1 4\nf 1 2 3 4 5 6\n";

fn load(name: &str, file: impl AsRef<[u8]>) -> anyhow::Result<Level> {
    let folder = tempfile::tempdir()?;
    let has_door = String::from_utf8_lossy(file.as_ref())
        .to_lowercase()
        .contains("door");
    fs::write(folder.path().join(name), file)?;
    fs::write(folder.path().join("my floor.bin"), square())?;
    Level::load(
        &folder.path().join(name),
        has_door.then(|| "door".to_owned()).as_slice(),
    )
}

fn baked(level: &Level) -> Mesh {
    Mesh::new(&bake(level, AGENT, 0.2, |_| {}).unwrap()).unwrap()
}

fn height(mesh: &Mesh, x: f64, z: f64) -> Option<f64> {
    mesh.height_under(DVec3::new(x, 100.0, z))
}

/// A strip of two triangles, from (0, 0) to (1, 1).
fn square() -> Vec<u8> {
    let corners = [0f32, 0., 0., 0., 0., 1., 1., 0., 0., 1., 0., 1.];
    corners.iter().flat_map(|it| it.to_le_bytes()).collect()
}

fn scene(uri: Option<String>) -> Value {
    json!({
        "asset": {"version": "2.0"},
        "extensionsRequired": ["GODOT_single_root"],
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"translation": [0, 2, 0], "children": [1, 2]},
            {"mesh": 0, "scale": [-10, 1, 10]},
            {"name": "Door.001", "mesh": 0, "scale": [50, 1, 50]},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 5, "material": 0}]}],
        "materials": [{}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3",
                       "min": [0, 0, 0], "max": [1, 0, 1]}],
        "bufferViews": [{"buffer": 0, "byteLength": 48}],
        "buffers": [uri.map_or(json!({"byteLength": 48}), |uri| json!({"byteLength": 48, "uri": uri}))],
    })
}

fn binary(scene: &Value) -> Vec<u8> {
    let mut text = scene.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let word = |number: usize| (number as u32).to_le_bytes();
    let chunks = [
        &word(text.len())[..],
        b"JSON",
        &text,
        &word(48),
        b"BIN\0",
        &square(),
    ]
    .concat();
    [b"glTF", &word(2)[..], &word(12 + chunks.len()), &chunks].concat()
}

#[test]
fn an_obj_gives_the_same_ground_however_it_is_saved() {
    let decorated = ELL
        .replace(
            "f 1 2 3 4 5 6",
            "vn 0 1 0\ns off\nf -6//1 -5//1 -4//1 \\\n -3//1 -2//1 -1//1",
        )
        .replace("v 0 1 0", "v 0 1.0e0 0 0.5 0.5 0.5 # coloured")
        .replace('\n', "\r\n");
    let door = b"v 9e4 0 0\no Door\nv 0 5 0\nv 0 5 9\nv 9 5 0\nf 8 9 10\nl 1 2\n# caf\xe9";
    let saved = [
        "\u{feff}mtllib missing.mtl\r\n".as_bytes(),
        decorated.as_bytes(),
        door,
    ]
    .concat();
    for file in [ELL.as_bytes(), &saved] {
        let mesh = baked(&load("level.OBJ", file).unwrap());
        assert!((height(&mesh, 2.0, 2.0).unwrap() - 1.0).abs() < 1e-4);
        assert!(height(&mesh, 8.0, 2.0).is_some() && height(&mesh, 2.0, 8.0).is_some());
        assert_eq!(
            [height(&mesh, 5.5, 5.5), height(&mesh, 0.2, 5.0)],
            [None, None]
        );
    }
}

#[test]
fn a_gltf_is_placed_by_its_nodes_in_each_of_its_three_forms() {
    let embedded = format!(
        "data:application/octet-stream;base64,{}",
        BASE64_STANDARD.encode(square())
    );
    for (name, file) in [
        ("a.gltf", scene(Some(embedded)).to_string().into_bytes()),
        (
            "b.gltf",
            scene(Some("my%20floor.bin".to_owned()))
                .to_string()
                .into_bytes(),
        ),
        ("c.glb", binary(&scene(None))),
    ] {
        let mesh = baked(&load(name, file).unwrap());
        assert!(
            (height(&mesh, -5.0, 5.0).unwrap() - 2.0).abs() < 1e-4,
            "{name}"
        );
        assert_eq!(height(&mesh, 5.0, 5.0), None, "{name}");
    }
}

/// Blender 5.0 exported these with its defaults. The level has an L-shaped floor, a wall under a
/// moved parent, a mirrored platform, pillars that are instances of a collection, and a door.
#[test]
fn blenders_own_exports_give_the_ground_of_their_level() {
    for (name, file) in [
        ("a.glb", &include_bytes!("../cases/blender.glb")[..]),
        ("a.obj", include_bytes!("../cases/blender.obj")),
    ] {
        let mesh = baked(&load(name, file).unwrap());
        let metres = |x, z| height(&mesh, x, z).map(f64::round);
        assert_eq!(metres(15.0, -8.0), Some(0.0), "the doorway in {name}");
        assert_eq!(metres(8.0, -26.0), Some(2.0), "the platform in {name}");
        assert_eq!(metres(14.4, -3.0), None, "beside the wall in {name}");
        assert_eq!(metres(22.4, -5.0), None, "beside a pillar in {name}");
        assert_eq!(metres(12.0, -12.0), None, "the notch in {name}");
    }
}

/// Blender writes such groups when it is asked for both object groups and vertex groups.
#[test]
fn an_ignored_name_that_has_no_faces_is_an_error() {
    let error = load("a.obj", format!("g Door\ng off\n{ELL}")).unwrap_err();
    assert!(
        format!("{error:#}").contains("no object with faces has a name that starts with `door`")
    );
}

#[test]
fn a_bad_level_is_refused_with_its_cause() {
    let changed = |pointer: &str, value: Value| {
        let mut scene = scene(None);
        *scene.pointer_mut(pointer).unwrap() = value;
        binary(&scene)
    };
    let cases: [(&str, Vec<u8>, &str); 13] = [
        ("a.fbx", ELL.into(), "must end in .obj"),
        ("a.obj", "v 0 0 0\n".into(), "no triangles"),
        (
            "a.obj",
            "v 0 0 0\nv 1,5 0 0".into(),
            "line 2: `1,5` has a comma",
        ),
        ("a.obj", "v 0 0 nan".into(), "line 1: `nan` is not a finite"),
        (
            "a.obj",
            "v 0 0 0\nf 1 1 2".into(),
            "line 2: the face names vertex 2",
        ),
        (
            "a.obj",
            ELL.replace("10", "90000").into(),
            "too large for voxels",
        ),
        (
            "a.obj",
            ELL.replace("1 2 3 4 5 6", "6 5 4 3 2 1").into(),
            "floors face up",
        ),
        ("a.glb", binary(&scene(None))[..200].into(), "cut short"),
        (
            "a.gltf",
            scene(Some("gone.bin".to_owned())).to_string().into(),
            "gone.bin",
        ),
        (
            "a.glb",
            changed("/extensionsRequired/0", json!("KHR_draco_mesh_compression")),
            "without compression",
        ),
        (
            "a.glb",
            changed("/nodes/0/children/0", json!(0)),
            "in the scene twice",
        ),
        (
            "a.glb",
            changed("/accessors/0/count", json!(5)),
            "outside their buffer",
        ),
        (
            "a.glb",
            changed("/meshes/0/primitives/0/attributes/POSITION", json!(3)),
            "does not exist",
        ),
    ];
    for (name, file, cause) in cases {
        let error = load(name, file)
            .and_then(|level| bake(&level, AGENT, 0.2, |_| {}))
            .unwrap_err();
        assert!(
            format!("{error:#}").contains(cause),
            "{error:#} lacks {cause}"
        );
    }
}

#[test]
fn the_bundled_mesh_is_what_its_level_bakes_to() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../games/keep/level");
    let level = Level::load(&folder.join("keep.obj"), &[]).unwrap();
    let fresh = bake(&level, AGENT, 0.2, |_| {}).unwrap();
    let bundled =
        cellmesh_nav::decode_baked(&fs::read(folder.join("keep.navmesh")).unwrap()).unwrap();
    assert!(
        fresh == bundled,
        "run `cellmesh nav bake games/keep/level/keep.obj --cell-size 0.2`"
    );
}

#[test]
fn stairs_with_short_treads_can_be_climbed() {
    let mut file = String::new();
    let mut add_tread = |from: f32, to: f32, y: f32| {
        file +=
            &format!("v {from} {y} 0\nv {from} {y} 4\nv {to} {y} 4\nv {to} {y} 0\nf -4 -3 -2 -1\n");
    };
    add_tread(0.0, 5.0, 0.0);
    for step in 0..8_u8 {
        let step = f32::from(step);
        add_tread(5.0 + 0.25 * step, 5.25 + 0.25 * step, 0.25 * (step + 1.0));
    }
    add_tread(7.0, 12.0, 2.0);

    let mesh = baked(&load("stairs.obj", file).unwrap());
    let paths = cellmesh_nav::MeshPaths::new(mesh.into(), Vec::new(), Default::default());
    let query = cellmesh_nav::MeshQuery::new(DVec3::new(2.0, 0.0, 2.0), DVec3::new(10.0, 2.0, 2.0));
    assert!(
        cellmesh_nav::Searcher::default()
            .find_on_mesh(&paths, &query)
            .is_some()
    );
}
