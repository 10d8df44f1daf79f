//! Map files, sound and broken.
#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};

use cellmesh_maps::{Map, load, load_mesh, load_mesh_scenarios, load_scenarios, parse, parse_with};
use cellmesh_nav::{DVec3, MeshPaths, MeshQuery, Query, Searcher, length};

const MAP: &str = "type octile\nheight 2\nwidth 3\nmap\n.@G\nST.\n";

const TMX: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<map version="1.10" orientation="orthogonal" width="8" height="5" tilewidth="10" tileheight="20" infinite="0">
 <tileset firstgid="1" name="t" tilewidth="10" tileheight="20"/>
 <layer name="ground &amp; grass" width="8" height="5">
  <properties><property name="collides" type="bool" value="true"/></properties>
  <data encoding="csv">
1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,2147483649
  </data>
 </layer>
 <group name="Obstacles" offsetx="10">
  <objectgroup name="things">
   <object name="wall" x="10" y="0" width="20" height="20"/>
   <object x="70" y="0" width="30" height="10" rotation="90"/>
   <object x="-10" y="40"><polygon points="0,0 30,60 0,60"/></object>
   <object x="30" y="60"><polyline points="0,0 20,0"/></object>
   <object name="hero" x="30" y="20" width="10" height="20"/>
   <object type="chest" gid="1" x="50" y="60" width="10" height="20"/>
  </objectgroup>
 </group>
</map>
"#;

const TMJ: &str = r#"{"orientation": "orthogonal", "width": 8, "height": 5, "tilewidth": 10, "tileheight": 20,
 "layers": [
  {"type": "tilelayer", "name": "ground & <grass>", "width": 8, "height": 5,
   "properties": [{"name": "collides", "type": "bool", "value": true}],
   "data": [1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,2147483649]},
  {"type": "group", "name": "Obstacles", "offsetx": 10, "layers": [{"type": "objectgroup", "name": "things", "objects": [
   {"name": "wall", "x": 10, "y": 0, "width": 20, "height": 20},
   {"x": 70, "y": 0, "width": 30, "height": 10, "rotation": 90},
   {"x": -10, "y": 40, "polygon": [{"x": 0, "y": 0}, {"x": 30, "y": 60}, {"x": 0, "y": 60}]},
   {"x": 30, "y": 60, "polyline": [{"x": 0, "y": 0}, {"x": 20, "y": 0}]},
   {"name": "hero", "x": 30, "y": 20, "width": 10, "height": 20},
   {"class": "chest", "gid": 1, "x": 50, "y": 60, "width": 10, "height": 20}]}]}]}
"#;

/// What reading a file of this name gives. An error is without the folder.
fn with_file<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    read: impl Fn(&Path) -> Result<T, cellmesh_maps::Error>,
) -> Result<T, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name))
        .map_err(|error| error.to_string()[folder.path().as_os_str().len() + 1..].to_owned())
}

fn drawn(Map { grid, spawns, .. }: &Map) -> Vec<String> {
    let row = |y| {
        (0..grid.width() as i32)
            .map(|x| if grid.is_open((x, y)) { '.' } else { '#' })
            .collect()
    };
    (0..grid.height() as i32)
        .map(row)
        .chain(
            spawns
                .iter()
                .map(|spawn| format!("{} {:?}", spawn.name, spawn.tile)),
        )
        .collect()
}

#[test]
fn each_format_gives_its_map_whatever_its_line_ends_mark_and_tail() {
    let tiled = [
        "#.##...#",
        ".......#",
        "#.......",
        "##..##..",
        "###....#",
        "hero (4, 1)",
        "chest (6, 2)",
    ];
    for (name, text, expected) in [
        ("a.map", MAP, &[".#.", ".#."][..]),
        ("a.TMX", TMX, &tiled),
        ("a.tmj", TMJ, &tiled),
    ] {
        let crlf = text.replace('\n', "\r\n");
        for variant in [
            text.to_owned(),
            text.trim_end().to_owned(),
            format!("\u{feff}{crlf}\r\n \r\n"),
            format!("{text}\n\n"),
            crlf,
        ] {
            assert_eq!(
                drawn(&with_file(name, &variant, load).unwrap()),
                expected,
                "{variant:?}"
            );
        }
    }
}

#[test]
fn a_broken_or_huge_map_is_refused_with_its_file_and_line() {
    let cases = [
        (
            "a.map",
            MAP.replace("width 3", "width 4000000000"),
            "3: the width is 4000000000, and must be from 1 to 4096".to_owned(),
        ),
        (
            "a.map",
            MAP.replace("height 2", "height two"),
            "2: `two` is not a height".into(),
        ),
        (
            "a.map",
            MAP.replace("height 2\n", ""),
            "3: the header lacks a width or a height".into(),
        ),
        (
            "a.map",
            MAP.replace("ST.", "ST"),
            "6: the row has 2 tiles, and the width is 3".into(),
        ),
        (
            "a.map",
            MAP.replace("ST.", "Sé."),
            "6: column 2 has 'é', which is none of `.GS@OTW`".into(),
        ),
        (
            "a.map",
            MAP.replace("ST.\n", ""),
            "5: the map ends after 1 of its 2 rows".into(),
        ),
        (
            "a.map",
            format!("{MAP}..."),
            "7: there are more rows than the height of 2".into(),
        ),
        (
            "a.map",
            String::new(),
            "1: the header lacks a width or a height".into(),
        ),
        (
            "a.tmx",
            TMX.replacen("width=\"8\"", "width=\"900000\"", 1),
            "2: the width is 900000, and must be from 1 to 4096".into(),
        ),
        (
            "a.tmx",
            TMX.replace("orthogonal", "isometric"),
            "2: the map must be orthogonal".into(),
        ),
        (
            "a.tmx",
            TMX.replace("1,0,0,", "1,"),
            "4: the layer `ground & grass` has 38 tiles, not 8 by 5".into(),
        ),
        (
            "a.tmx",
            TMX.replace("1,0,0,", "1,0,0,0,"),
            "4: the layer `ground & grass` has 41 tiles, not 8 by 5".into(),
        ),
        (
            "a.tmx",
            TMX.replace(
                "ground &amp; grass\" width=\"8\" height=\"5\"",
                "g\" width=\"5\" height=\"8\"",
            ),
            "4: the layer `g` does not have the map's 8 by 5 tiles".into(),
        ),
        (
            "a.tmx",
            TMX.replace("1,0,0,", "1,\nx,\n0,"),
            "8: `x` is not a tile's number".into(),
        ),
        (
            "a.tmx",
            TMX.replace("Obstacles", "decor")
                .replace("wall", "bush")
                .replace("\"true\"", "\"false\""),
            "2: no layer blocks: name one `collisions`".into(),
        ),
        (
            "a.tmx",
            TMX[..TMX.find("<object x=\"30\"").unwrap()].into(),
            "15: ".into(),
        ),
        (
            "a.tmj",
            TMJ.replace("\"rotation\": 90", "\"rotation\": left"),
            "8: expected value".into(),
        ),
        (
            "a.tmj",
            TMJ.replace("[1,0,0,", "[1,"),
            "3: the layer `ground & <grass>` has more or fewer tiles than its size".into(),
        ),
        (
            "a.tmj",
            TMJ.replacen("\"height\": 5", "\"height\": 5000000000", 1),
            "1: the height is 5000000000".into(),
        ),
        (
            "a.png",
            String::new(),
            " a map's name must end in .map, .tmx or .tmj".into(),
        ),
    ];
    for (name, text, expected) in cases {
        let error = with_file(name, text, load).unwrap_err();
        assert!(
            error.starts_with(&format!("{name}:{expected}")),
            "{error}, and not {expected}"
        );
    }
    assert_eq!(
        with_file("a.map", b"type octile\n\xff\xfe", load).unwrap_err(),
        "a.map:2: this is not UTF-8 text"
    );
}

#[test]
fn every_way_of_drawing_a_wall_closes_its_tiles() {
    let mut searcher = Searcher::default();
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut way_to = |name: &str, to| {
        searcher
            .find(
                &load(&cases.join(name)).unwrap().grid,
                &Query::new((0, 1), to),
            )
            .map(length)
    };
    for name in [
        "tile-property-beside-wall-layer.tmx",
        "tile-property.tmx",
        "walls-and-obstacles.tmx",
        "named-walls.tmx",
        "object-alignment.tmx",
        "zstd.tmx",
        "infinite.tmx",
        "template.tmj",
        "no-tilecount.tmx",
    ] {
        assert_eq!(
            (way_to(name, (2, 1)), way_to(name, (6, 1))),
            (Some(2.0), None),
            "{name}"
        );
    }
    assert_eq!(
        (
            way_to("tile-layer-offset.tmx", (4, 1)),
            way_to("tile-layer-offset.tmx", (6, 1))
        ),
        (Some(4.0), None)
    );
}

#[test]
fn a_start_in_a_wall_is_left_by_the_nearest_open_tile() {
    let map = parse(
        "a.map",
        "type octile\nheight 4\nwidth 4\nmap\n....\n.@..\n..@.\n....\n",
    )
    .unwrap();
    let mut query = Query::new((1, 1), (3, 3));
    assert_eq!(Searcher::default().find(&map.grid, &query), None);
    query.nearest = true;
    assert_eq!(
        Searcher::default().find(&map.grid, &query).map(length),
        Some(4.0)
    );
}

/// One row of four tiles, from a tileset in a file of its own.
fn row_of(tiles: &str, tileset: &str, layer_properties: &str) -> String {
    format!(
        r#"<map version="1.10" orientation="orthogonal" width="4" height="2" tilewidth="16" tileheight="16">
<tileset firstgid="1" source="../art/{tileset}"/>
<layer name="ground" width="4" height="2">{layer_properties}<data encoding="csv">0,0,0,0,{tiles}</data></layer>
<objectgroup name="collisions"/></map>"#
    )
}

#[test]
fn a_tileset_closes_tiles_by_a_property_of_any_type_or_by_shapes() {
    let property =
        |attributes: &str| format!(r#"<properties><property {attributes}/></properties>"#);
    let with_tile = |size: u32, inner: &str| {
        format!(
            r#"<tileset name="t" tilewidth="{size}" tileheight="{size}" tilecount="4000000000"><tile id="0">{inner}</tile></tileset>"#
        )
    };
    let read = |tiles: &str, name: &str, tileset: &str| {
        let files = [(&*format!("../art/{name}"), tileset)];
        parse_with("maps/a.tmx", &row_of(tiles, name, ""), &files)
            .map(|map| drawn(&map).join("/"))
            .map_err(|error| error.to_string())
    };
    for attributes in [
        r#"name="collides" type="bool" value="true""#,
        r#"name="Collides" value="True""#,
        r#"name="solid" type="int" value="1""#,
        r#"name="isWalkable" value="false""#,
    ] {
        assert_eq!(
            read("2,1,2,1", "t.tsx", &with_tile(16, &property(attributes))).unwrap(),
            "..../.#.#",
            "{attributes}"
        );
    }
    let unclear = read(
        "1,0,0,0",
        "t.tsx",
        &with_tile(16, &property(r#"name="collides" value="half""#)),
    )
    .unwrap_err();
    assert!(
        unclear.contains("tile 0 of the tileset `t` has the property `collides`"),
        "{unclear}"
    );

    // A tile of twice the size, with a shape in its upper left quarter, as it is and then mirrored.
    let corner = with_tile(
        32,
        r#"<objectgroup><object x="2" y="2" width="10" height="10"/></objectgroup>"#,
    );
    assert_eq!(
        read("1,0,2147483649,0", "t.tsx", &corner).unwrap(),
        "#..#/...."
    );
    let json = r#"{"name": "t", "tilewidth": 16, "tileheight": 16, "tiles": [
        {"id": 0, "properties": [{"name": "collides", "type": "string", "value": "true"}]},
        {"id": 1, "objectgroup": {"objects": [{"x": 4, "y": 4, "width": 8, "height": 8, "ellipse": true}]}}]}"#;
    assert_eq!(read("1,3,2,3", "t.tsj", json).unwrap(), "..../#.#.");
}

#[test]
fn a_missing_tileset_is_refused_only_where_it_could_hold_walls() {
    let error = parse("maps/a.tmx", &row_of("1,0,0,0", "t.tsx", ""))
        .unwrap_err()
        .to_string();
    let expected = "maps/a.tmx:3: the layer `ground` has tiles whose tileset `art/t.tsx` is missing, and could hold walls";
    assert!(
        error.starts_with(expected) && error.contains("parse_with"),
        "{error}"
    );
    for (collides, expected) in [(true, "#..."), (false, "....")] {
        let decided = format!(
            r#"<properties><property name="collides" type="bool" value="{collides}"/></properties>"#
        );
        assert_eq!(
            drawn(&parse("a.tmx", &row_of("1,0,0,0", "t.tsx", &decided)).unwrap())[1],
            expected
        );
    }
}

#[test]
fn an_infinite_map_may_reach_left_of_its_origin() {
    let map = r#"{"orientation": "orthogonal", "infinite": true, "width": 2, "height": 1, "tilewidth": 8, "tileheight": 8,
        "layers": [{"type": "tilelayer", "name": "walls", "width": 16, "height": 16,
                    "chunks": [{"x": -2, "y": 0, "width": 3, "height": 1, "data": [1, 0, 1]}]}]}"#;
    let map = parse("a.tmj", map).unwrap();
    assert_eq!(
        (drawn(&map), map.origin),
        (vec!["#.#.".to_owned()], (-2, 0))
    );
}

#[test]
fn scenarios_must_be_whole_and_for_their_map() {
    let map = with_file("a.map", MAP, load).unwrap();
    let read = |line: &str| {
        with_file(
            "a.scen",
            format!("\u{feff}version 1\r\n{line}\r\n\r\n"),
            |path| load_scenarios(path, &map.grid),
        )
    };
    let scenarios = read("0\tmy maps/a.map\t3\t2\t0\t0\t0\t1\t1.0").unwrap();
    assert_eq!(
        Vec::from_iter(scenarios.iter().map(|it| (it.from, it.to, it.length))),
        [((0, 0), (0, 1), 1.0)]
    );
    assert_eq!(
        read("0 a.map 9 9 0 0 0 1 1").unwrap_err(),
        "a.scen:2: this is for a map of 9 by 9, and the map is 3 by 2"
    );
    assert_eq!(
        read("0 a.map 3 2 0 0.5 0 1 1").unwrap_err(),
        "a.scen:2: `0.5` is not a number that fits here"
    );
    assert_eq!(read("").unwrap_err(), "a.scen:1: the file has no scenario");
    assert!(
        read("0 a.map 3 2")
            .unwrap_err()
            .starts_with("a.scen:2: expected a bucket")
    );
}

/// Maps that others have made are not in the repository. `CELLMESH_MAPS` names a folder with `grid`, `mesh` and `tiled` in it.
fn outside(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let root = std::env::var_os("CELLMESH_MAPS").expect("CELLMESH_MAPS names no folder");
    let paths = std::fs::read_dir(Path::new(&root).join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| {
        extensions
            .iter()
            .any(|extension| path.extension().unwrap_or_default() == *extension)
    }));
    assert!(!paths.is_empty());
    paths
}

#[test]
#[ignore = "needs outside maps: make test-maps"]
fn every_outside_scenario_has_its_published_length() {
    let mut searcher = Searcher::default();
    for path in outside("grid", &["map"]) {
        let map = load(&path).unwrap();
        let scenarios = load_scenarios(&path.with_added_extension("scen"), &map.grid).unwrap();
        assert!(!scenarios.is_empty());
        for scenario in scenarios {
            let found = searcher
                .find(&map.grid, &Query::new(scenario.from, scenario.to))
                .map(length)
                .unwrap();
            // Some lengths are published to six digits.
            assert!(
                (found - scenario.length).abs() <= 5.1e-6 * scenario.length,
                "{}: {scenario:?}: {found}",
                path.display()
            );
        }
    }
}

#[test]
#[ignore = "needs outside maps: make test-maps"]
fn every_outside_tiled_map_has_walls_room_and_spawn_points() {
    for path in outside("tiled", &["tmx", "tmj"]) {
        let map = load(&path).unwrap();
        let rows = drawn(&map)[..map.grid.height() as usize].join("\n");
        println!("{}\n{rows}", path.display());
        assert!(rows.matches('#').count() > 50 && rows.matches('.').count() > 50);
        assert!(
            map.spawns
                .iter()
                .filter(|spawn| map.grid.is_open(spawn.tile))
                .count()
                >= 4,
            "{:?}",
            map.spawns
        );
    }
}

#[test]
fn a_json_map_reads_the_tilesets_that_it_names() {
    let xml =
        r#"<tileset name="t" tilewidth="16" tileheight="16"><tile id="0" type="Solid"/></tileset>"#;
    let json = r#"{"name": "t", "tilewidth": 16, "tileheight": 16, "tiles": [
        {"id": 0, "properties": [{"name": "physics", "type": "class", "value": {"canWalk": false}}]}]}"#;
    for (name, tileset) in [("t.tsx", xml), ("t.tsj", json)] {
        let map = format!(
            r#"{{"orientation": "orthogonal", "width": 3, "height": 1, "tilewidth": 16, "tileheight": 16,
                "tilesets": [{{"firstgid": 1, "source": "{name}"}}],
                "layers": [{{"type": "tilelayer", "name": "ground", "width": 3, "height": 1, "data": [0, 1, 2]}}]}}"#
        );
        let grid = parse_with("a.tmj", &map, &[(name, tileset)]).unwrap().grid;
        assert_eq!(
            [0, 1, 2].map(|x| grid.is_open((x, 0))),
            [true, false, true],
            "{name}"
        );
    }
}

#[test]
fn a_whole_tile_blocks_where_it_is_drawn_and_a_doubtful_layer_is_refused() {
    let open_tiles = |layer: &str, tile_width: u32, offset: u32| {
        let map = format!(
            r#"<map version="1.10" orientation="orthogonal" width="4" height="1" tilewidth="16" tileheight="16">
               <tileset firstgid="1" name="t" tilewidth="{tile_width}" tileheight="16"><tileoffset x="{offset}" y="0"/></tileset>
               <layer name="{layer}" width="4" height="1"><data encoding="csv">0,1,0,0</data></layer></map>"#
        );
        parse("a.tmx", &map).map(|map| [0, 1, 2, 3].map(|x| map.grid.is_open((x, 0))))
    };
    assert_eq!(
        open_tiles("Walls 2", 16, 1).unwrap(),
        [true, false, true, true]
    );
    assert_eq!(
        open_tiles("Colliders", 16, 32).unwrap(),
        [true, true, true, false]
    );
    assert_eq!(
        open_tiles("Solid", 32, 0).unwrap(),
        [true, false, false, true]
    );
    assert!(
        open_tiles("walls_top", 16, 0)
            .unwrap_err()
            .to_string()
            .contains("may hold walls")
    );
}

fn mesh_length(
    name: &str,
    text: &str,
    from: [f64; 2],
    to: [f64; 2],
) -> Result<Option<f64>, String> {
    let file = with_file(name, text, load_mesh)?.unwrap();
    let paths = MeshPaths::new(file.mesh.into(), Vec::new(), Default::default());
    let [from, to] = [from, to].map(|[x, z]| DVec3::new(x, 0.0, z));
    let path = Searcher::default().find_on_mesh(&paths, &MeshQuery::new(from, to));
    Ok(path.map(|path| path.array_windows().map(|[a, b]| a.distance(*b)).sum()))
}

#[test]
fn both_versions_of_a_mesh_give_the_way_round_a_wall_between_two_open_faces() {
    // A square of four triangles. The edge from its centre to (4, 0) is a wall.
    let version_2 = "mesh\n2\n5 4\n0 0 0\n4 0 0\n4 4 0\n0 4 0\n2 2 0\n\
                     3 0 1 4 3 -1 -1\n3 1 2 4 -1 -1 2\n3 2 3 4 1 -1 3\n3 3 0 4 2 -1 0\n";
    let version_3 = "\u{feff}mesh 3 5 4 // a comment\r\n0 0 4 0 4 4 0 4 2 2\r\n\
                     1 3 1 2 5 4 0 -2\r\n1 3 2 3 5 -1 0 3\r\n1 3 3 4 5 2 0 4\r\n1 3 4 1 5 3 0 1\r\n";
    for text in [version_2, version_3] {
        let length = |to| mesh_length("a.mesh", text, [2.0, 0.5], to).unwrap();
        assert!((length([3.5, 2.0]).unwrap() - 3.0).abs() < 1e-9);
        assert_eq!(length([4.5, 2.0]), None);
    }

    for (broken, cause) in [
        (
            version_2.replace("\n2\n", "\n1\n"),
            "a.mesh:2: this is version 1",
        ),
        (version_2.replace("5 4", "4000000000 4"), "is not"),
        (
            version_2.replace("3 1 2 4", "3 1 2 5"),
            "a.mesh:10: there is no vertex 5",
        ),
        (
            version_2.replace("4 4 0", "4 nan 0"),
            "a.mesh:6: a coordinate is not finite",
        ),
        (
            version_2[..version_2.len() - 6].to_owned(),
            "a.mesh:12: the file ends",
        ),
        (
            version_2.replace("3 0 1 4 3 -1 -1", "4 0 2 1 3 -1 -1 -1 -1"),
            "polygon 0 is not convex",
        ),
    ] {
        let error = mesh_length("a.mesh", &broken, [0.0; 2], [0.0; 2]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs outside maps: make test-maps"]
fn no_path_on_an_outside_mesh_is_longer_than_on_its_grid_or_differs_from_its_way_back() {
    for scenarios in outside("mesh", &["scen"]) {
        let stem = scenarios.file_stem().unwrap().to_str().unwrap();
        let is_its_mesh = |path: &PathBuf| {
            path.file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .starts_with(stem)
        };
        let path = outside("mesh", &["mesh"])
            .into_iter()
            .find(is_its_mesh)
            .unwrap();
        let paths = MeshPaths::new(
            load_mesh(&path).unwrap().unwrap().mesh.into(),
            Vec::new(),
            Default::default(),
        );
        let mut searcher = Searcher::default();
        for scenario in load_mesh_scenarios(&scenarios).unwrap() {
            let [from, to] = [scenario.from, scenario.to].map(|it| DVec3::new(it.x, 0.0, it.z));
            let [there, back] = [(from, to), (to, from)].map(|(from, to)| {
                let path = searcher
                    .find_on_mesh(&paths, &MeshQuery::new(from, to))
                    .unwrap();
                path.array_windows()
                    .map(|[a, b]| a.distance(*b))
                    .sum::<f64>()
            });
            let is_right =
                there <= scenario.length.unwrap() * (1.0 + 1e-5) && (there - back).abs() < 1e-4;
            assert!(is_right, "{scenario:?} gave {there}, and {back} back");
        }
    }
}
