//! Files as designers save them.
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    io::{Cursor, Write},
};

use cellmesh_tables::{Reading, Tables};
use serde_json::{Value, json};
use tempfile::TempDir;

fn folder(files: &[(&str, &[u8])]) -> Result<Tables, String> {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files.iter() {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let prefix = format!("{}/", folder.path().display());
    Tables::read_folder(folder.path()).map_err(|problems| problems.to_string().replace(&prefix, ""))
}

fn rows(files: &[(&str, &[u8])]) -> Value {
    serde_json::from_str(&folder(files).unwrap().to_json()).unwrap()
}

/// Sheets by name. A cell is a number, `!ERROR`, `=FORMULA` or text, with commas between them.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let cell = |(column, text): (char, &str), row: usize| match text {
        "" | "^" => String::new(),
        _ if text.parse::<f64>().is_ok() => format!(r#"<c r="{column}{row}"><v>{text}</v></c>"#),
        _ if text.starts_with('!') => {
            format!(r#"<c r="{column}{row}" t="e"><v>{}</v></c>"#, &text[1..])
        }
        _ if text.starts_with('=') => format!(r#"<c r="{column}{row}"><f>{}</f></c>"#, &text[1..]),
        _ => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut list = String::new();
    let mut links = String::new();
    let mut add = |name: &str, text: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    };
    for (id, (name, text)) in sheets.iter().enumerate() {
        let rows = String::from_iter((1..).zip(text.lines()).map(|(row, line)| {
            let cells = String::from_iter(('A'..).zip(line.split(',')).map(|it| cell(it, row)));
            format!(r#"<row r="{row}">{cells}</row>"#)
        }));
        // A last cell `^` is merged with the one above.
        let merged = String::from_iter(
            (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.ends_with('^'))
                .map(|(row, line)| {
                    let column = ('A'..).nth(line.matches(',').count()).unwrap();
                    format!(r#"<mergeCell ref="{column}{}:{column}{row}"/>"#, row - 1)
                }),
        );
        let sheet = format!(
            "<worksheet><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>"
        );
        add(&format!("xl/worksheets/{id}.xml"), sheet);
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &format!(
            r#"<Relationship Id="r{id}" Type="{relations}/worksheet" Target="worksheets/{id}.xml"/>"#
        );
    }
    add(
        "xl/workbook.xml",
        format!(r#"<workbook xmlns:r="{relations}"><sheets>{list}</sheets></workbook>"#),
    );
    add(
        "xl/_rels/workbook.xml.rels",
        format!("<Relationships>{links}</Relationships>"),
    );
    let root = format!(
        r#"<Relationship Id="r" Type="{relations}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    add(
        "_rels/.rels",
        format!("<Relationships>{root}</Relationships>"),
    );
    zip.finish().unwrap().into_inner()
}

const CLEAN: &str = "name,max_hp,speed,boss\n늑대,1200,1.5,true\nImp,7,2,false\n";

#[test]
fn every_way_of_saving_a_table_gives_the_same_rows() {
    let expected = json!([
        {"name": "늑대", "max_hp": 1200, "speed": 1.5, "boss": true},
        {"name": "Imp", "max_hp": 7, "speed": 2.0, "boss": false},
    ]);
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", CLEAN.replace(',', "\t"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let xml = "<?xml version='1.0' encoding='EUC-KR'?><all><m name='늑대' max-hp='1200' speed='1.5' boss='true'/>\
        <m name='Imp'><max_hp>7</max_hp><speed> 2 </speed><boss>false</boss></m></all>";
    let ron = "[Monster(name: \"늑대\", max_hp: 1200, speed: 1.5, boss: true), (name: Imp, max_hp: 7, speed: 2, boss: false)]";
    let json = r#"{"all": [{"name": "늑대", "Max HP": 1200, "speed": 1.5, "boss": true}, {"name": "Imp", "max_hp": 7, "speed": 2, "boss": false}]}"#;
    let clean = folder(&[("m.csv", CLEAN.as_bytes())]).unwrap().generated();
    for (name, bytes) in [
        ("m.csv", CLEAN.as_bytes()),
        ("M.CSV", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).as_bytes()),
        ("m.csv", "name;max_hp;speed;boss\n늑대;1200;1,5;TRUE\nImp;7;2,00;FALSE".as_bytes()),
        ("m.csv", "sep=;\nname;max_hp;speed;boss\n늑대;1 200;1.5;yes\nImp;7;2;no".as_bytes()),
        ("m.csv", "Monsters, 2nd draft\n\n Name ,Max HP,SPEED,Boss,# note,\n,,,\n늑대,1 200, 1.5,true,x\n\nImp,7,2,false\n,,\n".as_bytes()),
        ("m.csv", CLEAN.replace("Imp", "# small ones, for the first zone\nImp").as_bytes()),
        ("m.csv", &utf16),
        ("m.xlsx", &workbook(&[("Sheet1", &format!("Monsters\n\n{CLEAN}")), ("Sheet2", ""), ("#Notes", "x")])),
        ("m.xml", &encoding_rs::EUC_KR.encode(xml).0),
        ("m.json", json.as_bytes()),
        ("m.ron", ron.as_bytes()),
    ] {
        let shown = String::from_utf8_lossy(bytes);
        assert_eq!(rows(&[(name, bytes)]), expected, "{shown}");
        assert_eq!(folder(&[(name, bytes)]).unwrap().generated(), clean, "{shown}");
    }
    for encoding in [encoding_rs::EUC_KR, encoding_rs::GB18030] {
        let bytes = encoding.encode(CLEAN).0;
        let options = format!(r#"{{"m": (encoding: "{}")}}"#, encoding.name());
        assert_eq!(
            rows(&[("m.csv", &bytes), ("tables.ron", options.as_bytes())]),
            expected
        );
        let refusal = "m.csv: line 2 is not UTF-8 text; save it as UTF-8, or name its `encoding` in tables.ron";
        assert_eq!(folder(&[("m.csv", &bytes)]).unwrap_err(), refusal);
    }
}

#[test]
fn columns_group_into_structs_and_lists() {
    let expected = json!([
        {"id": 1, "stats": {"hp": 5}, "drops": [{"item": "a", "chance": 0.25}, {"item": "b", "chance": null}], "tags": ["x", "y"]},
        {"id": 2, "stats": {"hp": 6}, "drops": [{"item": "c", "chance": 1.0}], "tags": []},
    ]);
    let csv = "id,stats.hp,drops[1].item,drops[1].chance,drops.2.item,drops.2.chance,tags[]\n1,5,a,25%,b,,x|y\n2,6,,,c,1,";
    let xml = "<t><r id='1'><stats hp='5'/><drops><drop item='a' chance='.25'/><drop item='b'/></drops>\
        <tags>x</tags><tags>y</tags></r><r id='2'><stats><hp>6</hp></stats><drops><drop item='c' chance='1'/></drops></r></t>";
    assert_eq!(rows(&[("t.csv", csv.as_bytes())]), expected);
    assert_eq!(rows(&[("t.xml", xml.as_bytes())]), expected);
}

#[test]
fn every_error_is_reported_with_its_place() {
    let book = workbook(&[
        (
            "Items",
            "Items\nid,price,weight\nsword,10,1\naxe,1O,!#DIV/0!\nsword,30,=A1\n,40,4,stray",
        ),
        ("Monsters", "id,drop,level\nwolf,axe,1\nimp,bow,300"),
    ]);
    let options = br#"{"monsters": (references: {"drop": "items"}, types: {"level": "u8", "colour": "String"})}"#;
    assert_eq!(
        Vec::from_iter(
            folder(&[
                ("game.xlsx", &book),
                ("tables.ron", options),
                ("~$game.xlsx", b"lock")
            ])
            .unwrap_err()
            .lines()
        ),
        [
            "the tables have 9 problems",
            "game.xlsx, sheet Items, row 4, column B (price): `1O` is text among numbers; if the column is text, give it the type String in tables.ron",
            "game.xlsx, sheet Items, row 4, column C (weight): it shows the error #DIV/0!",
            "game.xlsx, sheet Items, row 5, column A (id): row 3 has the same key; if that is meant, give the table a `key` of several columns in tables.ron, or `key: []` for none",
            "game.xlsx, sheet Items, row 5, column C (weight): its formula has no result; open the workbook in a spreadsheet, and save it",
            "game.xlsx, sheet Items, row 6, column A (id): the row has no key",
            "game.xlsx, sheet Items, row 6, column D: `stray` is in a column that has no name in the header, row 2",
            "game.xlsx, sheet Monsters: it has no column `colour`, which tables.ron names",
            "game.xlsx, sheet Monsters, row 3, column B (drop): the table `items` has no row `bow`",
            "game.xlsx, sheet Monsters, row 3, column C (level): `300` does not fit the column's type, u8",
        ]
    );
}

#[test]
fn what_is_ambiguous_or_broken_is_named_and_not_guessed() {
    for (name, text, expected) in [
        (
            "t.csv",
            "id;price\n\n1;1.234",
            "t.csv, row 3, column B (price): `1.234` may have a decimal sign or a sign for thousands",
        ),
        (
            "t.csv",
            "id,price\n1,\"1,234\"",
            "`1,234` may have a decimal sign",
        ),
        (
            "t.csv",
            "id;price\n1;1,5\n2;2,5\n3;3.5",
            "row 4, column B (price): `3.5` has a decimal point, and the column has decimal commas",
        ),
        (
            "t.csv",
            "1,Wolf\n2,Imp",
            "row 1: it is taken for the header, and `1` is no column's name",
        ),
        (
            "t.csv",
            "id,HP,hp\n1,2,3",
            "row 1, column C (hp): an earlier column has this name",
        ),
        (
            "t.csv",
            "id,name\n1,\"Wolf\n2,Imp\n",
            "row 2: a quote is opened and never closed",
        ),
        ("t.csv", "id,name\n", "it has no rows"),
        (
            "t.csv",
            "speed,name\n1.5,Wolf",
            "a key is a whole number or text",
        ),
        (
            "t.json",
            r#"[{"id": 1, "hp": 2}, {"id": 2, "hp": "3"}]"#,
            "t.json, row 2, column hp: `3` is text among numbers",
        ),
        (
            "t.json",
            r#"[{"id": 1, "id": 2}]"#,
            "each member needs a name of its own",
        ),
        (
            "t.json",
            "[{\"id\": 1},\n]",
            "it is not JSON: trailing comma at line 2",
        ),
        ("t.xml", "<t><r></t>", "it is not XML"),
        ("t.xlsx", "id,name", "it cannot be read as a workbook"),
        ("t.xls", "", "save it as one of: csv"),
        (
            "tables.ron",
            "{\n\"t\": (kye: \"id\")}",
            "tables.ron: on line 2, Unexpected field named `kye`",
        ),
    ] {
        let message = folder(&[(name, text.as_bytes())]).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
    let options = br#"{"t": (decimal: Comma, types: {"id": "String"})}"#;
    assert_eq!(
        rows(&[("t.csv", b"id;price\n1;1.234"), ("tables.ron", options)]),
        json!([{"id": "1", "price": 1234}])
    );
}

#[test]
fn one_file_takes_its_options_from_the_caller() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("t.csv");
    fs::write(
        &file,
        encoding_rs::GB18030.encode("怪物,表\n名字,等级\n狼,007").0,
    )
    .unwrap();
    let reading = Reading {
        encoding: Some("gb18030".to_owned()),
        header: Some(2),
        ..Reading::default()
    };
    let rows: Value =
        serde_json::from_str(&Tables::read_file(&file, reading).unwrap().to_json()).unwrap();
    assert_eq!(rows, json!([{"名字": "狼", "等级": "007"}]));
}

#[test]
fn a_merged_cell_holds_for_each_of_its_rows() {
    let book = workbook(&[("Sheet1", "id,made of\nbow,wood\nclub,^\nsword,iron")]);
    assert_eq!(
        rows(&[("m.xlsx", &book)])[1],
        json!({"id": "club", "made_of": "wood"})
    );
}

fn case(name: &str) -> Result<Tables, String> {
    folder(&[(
        name,
        &fs::read(format!("{}/tests/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap(),
    )])
}

fn types_of(tables: &Tables) -> String {
    String::from_utf8(tables.generated()[1].1.clone()).unwrap()
}

#[test]
fn workbooks_are_read_as_a_spreadsheet_shows_them() {
    let first_rows = [
        (
            "hash-rows.xlsx",
            0,
            json!({"id": 1, "name": "rat", "hp": 10}),
        ),
        (
            "merged-across.xlsx",
            1,
            json!({"id": "bat", "min": 9, "max": 9}),
        ),
        (
            "merged-header.xlsx",
            0,
            json!({"id": 1, "rewards": [10, 11, 12], "gold": 5, "xp": 6, "name": "a"}),
        ),
        (
            "two-level-header.xlsx",
            0,
            json!({"id": 1, "name": "club", "damage": {"min": 2, "max": 4}}),
        ),
        (
            "midnight.xlsx",
            1,
            json!({"id": 2, "opens": "2030-02-01 00:00:00"}),
        ),
    ];
    for (name, index, expected) in first_rows {
        let rows: Value = serde_json::from_str(&case(name).unwrap().to_json()).unwrap();
        assert_eq!(rows[index], expected, "{name}");
    }
    let padded = include_bytes!("cases/zero-format.xlsx");
    let as_text = br#"{"t": (types: {"id": "String"})}"#;
    assert_eq!(
        rows(&[("t.xlsx", padded), ("tables.ron", as_text)])[0],
        json!({"id": "007", "zone": 12})
    );
}

#[test]
fn rows_of_types_and_comments_may_stand_anywhere_above_the_data() {
    let names = "id,name,hp,drops";
    let types = "int,string,float,int[]";
    let comments = "Number,Shown name,Hit points,掉落";
    let data = "1,007,10,\"1001,1002\"";
    let marked = |marks: [&str; 3]| {
        format!(
            "{},{names}\n{},{types}\n{},{comments}\n,{data}\n##,2,x,3,4",
            marks[0], marks[1], marks[2]
        )
    };
    for text in [
        [names, types, data].join("\n"),
        [types, names, data].join("\n"),
        [names, types, comments, data].join("\n"),
        [comments, names, types, data].join("\n"),
        [comments, types, names, "cs,c,cs,s", data].join("\n"),
        ["Monsters", names, comments, types, data].join("\n"),
        [names, &format!("#{types}"), &format!("## {comments}"), data].join("\n"),
        marked(["##var", "##type", "##"]),
        marked(["#", "#", "#"]),
        "#,Monsters\n#,id,,name,hp,drops\n#,int,,string,float,int[]\n#,No.,Remark,Name,HP,Drops\n,1,weak,007,10,1001|1002".to_string(),
    ] {
        let tables = folder(&[("t.csv", text.as_bytes())]).unwrap_or_else(|problem| panic!("{text}: {problem}"));
        let rows: Value = serde_json::from_str(&tables.to_json()).unwrap();
        assert_eq!(rows, json!([{"id": 1, "name": "007", "hp": 10.0, "drops": [1001, 1002]}]), "{text}");
        assert!(
            types_of(&tables)
                .contains("pub id: i32,\n    pub name: String,\n    pub hp: f32,\n    pub drops: Vec<i32>")
        );
    }
    assert_eq!(
        rows(&[("t.csv", "编号,生命\nid,hp\n1,10".as_bytes())]),
        json!([{"id": 1, "hp": 10}])
    );
    assert_eq!(
        rows(&[("t.csv", b"number,text\n1,string")]),
        json!([{"number": 1, "text": "string"}])
    );
}

#[test]
fn the_advice_in_an_error_leads_to_the_right_rows() {
    for (text, advice, options, expected) in [
        (
            "name,hp\nstring,int\nrat,ten\nbat,2",
            "`data: 4`",
            "data: 4",
            json!([{"name": "bat", "hp": 2}]),
        ),
        (
            "id,drops\n1,\"1001,1002\"",
            "type String",
            r#"types: {"drops": "String"}"#,
            json!([{"id": 1, "drops": "1001,1002"}]),
        ),
        (
            "id;drops\n1;1001,1002",
            "one number or several",
            r#"types: {"drops": "String"}"#,
            json!([{"id": 1, "drops": "1001,1002"}]),
        ),
        (
            "id,drops[]\n1,\"101,102,103\"",
            "`separator",
            r#"separator: ",""#,
            json!([{"id": 1, "drops": [101, 102, 103]}]),
        ),
        (
            "id,tags\nint,string[]\n1,\"a,b\"",
            "`separator",
            r#"separator: ",""#,
            json!([{"id": 1, "tags": ["a", "b"]}]),
        ),
        (
            "id,speed\n1,\"1,5\"",
            "`decimal`",
            "decimal: Comma",
            json!([{"id": 1, "speed": 1.5}]),
        ),
        (
            "id,cell,speed\n1,\"10,20\",1.250",
            "column B",
            r#"types: {"cell": "String"}"#,
            json!([{"id": 1, "cell": "10,20", "speed": 1.25}]),
        ),
        (
            "id,hp\n1,2\n1,3",
            "`key: []`",
            "key: []",
            json!([{"id": 1, "hp": 2}, {"id": 1, "hp": 3}]),
        ),
    ] {
        let message = folder(&[("t.csv", text.as_bytes())]).unwrap_err();
        assert!(
            message.contains(advice) && message.lines().count() == 1,
            "{text}: {message}"
        );
        let options = format!(r#"{{"t": ({options})}}"#);
        assert_eq!(
            rows(&[
                ("t.csv", text.as_bytes()),
                ("tables.ron", options.as_bytes())
            ]),
            expected,
            "{text}"
        );
    }
    assert!(
        folder(&[("t.csv", b"id,skill,skill\n1,2,3")])
            .unwrap_err()
            .contains("`skill[1]`")
    );
}

#[test]
fn no_value_is_changed_by_the_type_that_is_chosen_for_it() {
    let types = |text: &str| types_of(&folder(&[("t.csv", text.as_bytes())]).unwrap());
    assert!(types("level,xp\n1,12.5\n2,123456789").contains("xp: f64"));
    assert!(types("level,xp\n1,0.1\n2,0.123456789").contains("xp: f64"));
    assert!(types("level,xp\n1,0.1\n2,1234567").contains("xp: f32"));
    assert!(
        folder(&[("t.csv", b"level,xp\n1,0.5\n2,9007199254740993")])
            .unwrap_err()
            .contains("would be rounded")
    );
    assert_eq!(
        rows(&[("t.csv", "name,heals\nTonic,２０".as_bytes())]),
        json!([{"name": "Tonic", "heals": 20}])
    );
    let empty = json!([{"id": 1, "title": "", "tags": ["", "a"]}]);
    assert_eq!(rows(&[("t.json", empty.to_string().as_bytes())]), empty);
}

#[test]
fn rows_may_stand_under_their_keys_and_a_key_may_have_several_columns() {
    let expected = json!([{"id": "Giant Rat", "hp": 10}, {"id": "bat", "hp": 20}]);
    assert_eq!(
        rows(&[("t.json", br#"{"Giant Rat": {"hp": 10}, "bat": {"hp": 20}}"#)]),
        expected
    );
    assert_eq!(
        rows(&[(
            "t.json",
            br#"{"all": {"Giant Rat": {"hp": 10}, "bat": {"hp": 20}}}"#
        )]),
        expected
    );
    assert_eq!(
        rows(&[(
            "t.ron",
            br#"{"Giant Rat": Monster(hp: 10), "bat": Monster(hp: 20)}"#
        )]),
        expected
    );

    let tables = folder(&[(
        "t.csv",
        b"attacker,defender,factor\nfire,ice,200\nfire,fire,50\nice,fire,50",
    )])
    .unwrap();
    assert!(
        types_of(&tables)
            .contains("fn find<'w>(ctx: &cellmesh::Ctx<'w>, by_attacker: &str, by_defender: &str)")
    );
}

#[test]
fn no_row_is_dropped_or_taken_in_on_a_guess() {
    for (text, problem) in [
        ("name,min,max\nFist,-,-\nSword,1,5\nAxe,2,6", "row 2"),
        (
            "name,min,max\nstring,int,int\nFist,none,TBD\nSword,1,5",
            "row 3",
        ),
        ("id,name\nint,string\nA1,rat\n102,bat", "`A1`"),
        (
            "glyph,name,solid\n#,wall,true\n.,floor,false",
            "may begin a comment",
        ),
        ("name,hp\nrat,1\n//dog,2\ncat,3", "may begin a comment"),
        (
            "name,kind,rarity,text\nstring,Kind,Rarity,string\na,b,c,d",
            "row of types or of data",
        ),
        ("level,life\nint,int\nrank,hp\n1,2", "row 1 or row 3"),
        (
            "item_id,price,weight\n1,10,3\n1,20,4\n2,10,5",
            "the same key",
        ),
        ("id,drops\nint,int[]\n1,\"1001,2;1002,5\"", "`separator"),
    ] {
        let message = folder(&[("t.csv", text.as_bytes())]).unwrap_err();
        assert!(message.contains(problem), "{text}: {message}");
    }
    for text in [
        "id,hp\nclient,both\nint,int\n1,3",
        "#id,hp\n1,3",
        "id,hp\n1,3\n#2,4\n// the end",
    ] {
        assert_eq!(
            rows(&[("t.csv", text.as_bytes())]),
            json!([{"id": 1, "hp": 3}]),
            "{text}"
        );
    }
    let glyphs = rows(&[
        ("t.csv", b"glyph,name\n#,wall"),
        ("tables.ron", br#"{"t": (data: 2)}"#),
    ]);
    assert_eq!(glyphs, json!([{"glyph": "#", "name": "wall"}]));
    let sorted = br#"[{"atk": 3, "id": 1}, {"atk": 5, "id": 1}]"#;
    assert!(
        folder(&[("t.json", sorted)])
            .unwrap_err()
            .contains("the same key")
    );
}

#[test]
fn a_list_keeps_its_items_as_they_were_written() {
    let as_numbers = br#"{"t": (types: {"drops": "f32"}, decimal: Comma)}"#;
    let message = folder(&[
        ("t.csv", b"id,drops[]\n1,\"101,102\""),
        ("tables.ron", as_numbers),
    ])
    .unwrap_err();
    assert!(message.contains("`separator"), "{message}");
    let titles = rows(&[("t.csv", b"id,titles\nint,string[]\n1,[VIP] Sword [x]")]);
    assert_eq!(titles, json!([{"id": 1, "titles": ["[VIP] Sword [x]"]}]));
    let gaps = json!([{"id": 1, "slots": [5, null, 7], "waves": [[1, 2], [], [3]]}]);
    assert_eq!(rows(&[("t.json", gaps.to_string().as_bytes())]), gaps);
    let types = types_of(&folder(&[("t.json", gaps.to_string().as_bytes())]).unwrap());
    assert!(types.contains("pub slots: Vec<Option<u32>>,"), "{types}");
    assert!(types.contains("pub waves: Vec<Vec<u32>>,"), "{types}");
    let typed_in_excel = rows(&[("t.xlsx", include_bytes!("cases/list-as-number.xlsx"))]);
    assert_eq!(typed_in_excel[0]["drops"], json!([101, 102, 103]));
}
