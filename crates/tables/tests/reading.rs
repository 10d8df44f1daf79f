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
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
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
        _ if text.starts_with('!') => format!(r#"<c r="{column}{row}" t="e"><v>{}</v></c>"#, &text[1..]),
        _ if text.starts_with('=') => format!(r#"<c r="{column}{row}"><f>{}</f></c>"#, &text[1..]),
        _ => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut zip, mut list, mut links) = (zip::ZipWriter::new(Cursor::new(Vec::new())), String::new(), String::new());
    let mut add = |name: &str, text: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    };
    for (id, (name, text)) in sheets.iter().enumerate() {
        let rows = String::from_iter((1..).zip(text.lines()).map(|(row, line)| {
            let cells = String::from_iter(('A'..).zip(line.split(',')).map(|it| cell(it, row)));
            format!(r#"<row r="{row}">{cells}</row>"#)
        }));
        // A last cell `^` is merged with the one above.
        let merged =
            String::from_iter((1..).zip(text.lines()).filter(|(_, line)| line.ends_with('^')).map(|(row, line)| {
                let column = ('A'..).nth(line.matches(',').count()).unwrap();
                format!(r#"<mergeCell ref="{column}{}:{column}{row}"/>"#, row - 1)
            }));
        let sheet = format!("<worksheet><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>");
        add(&format!("xl/worksheets/{id}.xml"), sheet);
        list += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &format!(r#"<Relationship Id="r{id}" Type="{relations}/worksheet" Target="worksheets/{id}.xml"/>"#);
    }
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{relations}"><sheets>{list}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    let root = format!(r#"<Relationship Id="r" Type="{relations}/officeDocument" Target="xl/workbook.xml"/>"#);
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    zip.finish().unwrap().into_inner()
}

const CLEAN: &str = "name,max_hp,speed,boss\n늑대,1200,1.5,true\nImp,7,2,false\n";

#[test]
fn every_way_of_saving_a_table_gives_the_same_rows() {
    let expected = json!([
        {"name": "늑대", "max_hp": 1200, "speed": 1.5, "boss": true},
        {"name": "Imp", "max_hp": 7, "speed": 2.0, "boss": false},
    ]);
    let utf16 =
        Vec::from_iter(format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes));
    let xml = "<?xml version='1.0' encoding='EUC-KR'?><all><m name='늑대' max-hp='1200' speed='1.5' boss='true'/>\
        <m name='Imp'><max_hp>7</max_hp><speed> 2 </speed><boss>false</boss></m></all>";
    let ron = "[Monster(name: \"늑대\", max_hp: 1200, speed: 1.5, boss: true), (name: Imp, max_hp: 7, speed: 2, boss: false)]";
    let json = r#"{"all": [{"name": "늑대", "Max HP": 1200, "speed": 1.5, "boss": true}, {"name": "Imp", "max_hp": 7, "speed": 2, "boss": false}]}"#;
    let clean = folder(&[("m.csv", CLEAN.as_bytes())]).unwrap().generated();
    for (name, bytes) in [
        ("m.csv", CLEAN.as_bytes()),
        ("M.CSV", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).as_bytes()),
        ("m.csv", "name;max_hp;speed;boss\n늑대;1.200;1,5;TRUE\nImp;7;2,00;FALSE".as_bytes()),
        ("m.csv", "sep=;\nname;max_hp;speed;boss\n늑대;1 200;1.5;yes\nImp;7;2;no".as_bytes()),
        ("m.csv", "Monsters, 2nd draft\n\n Name ,Max HP,SPEED,Boss,# note,\n,,,\n늑대,\"1,200\", 1.5,true,x\n\nImp,7,2,false\n,,\n".as_bytes()),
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
        let (bytes, options) = (encoding.encode(CLEAN).0, format!(r#"{{"m": (encoding: "{}")}}"#, encoding.name()));
        assert_eq!(rows(&[("m.csv", &bytes), ("tables.ron", options.as_bytes())]), expected);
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
    let csv =
        "id,stats.hp,drops[1].item,drops[1].chance,drops.2.item,drops.2.chance,tags[]\n1,5,a,25%,b,,x|y\n2,6,,,c,1,";
    let xml = "<t><r id='1'><stats hp='5'/><drops><drop item='a' chance='.25'/><drop item='b'/></drops>\
        <tags>x</tags><tags>y</tags></r><r id='2'><stats><hp>6</hp></stats><drops><drop item='c' chance='1'/></drops></r></t>";
    assert_eq!(rows(&[("t.csv", csv.as_bytes())]), expected);
    assert_eq!(rows(&[("t.xml", xml.as_bytes())]), expected);
}

#[test]
fn every_error_is_reported_with_its_place() {
    let book = workbook(&[
        ("Items", "Items\nid,price,weight\nsword,10,1\naxe,1O,!#DIV/0!\nsword,30,=A1\n,40,4,stray"),
        ("Monsters", "id,drop,level\nwolf,axe,1\nimp,bow,300"),
    ]);
    let options = br#"{"monsters": (references: {"drop": "items"}, types: {"level": "u8", "colour": "String"})}"#;
    assert_eq!(
        Vec::from_iter(
            folder(&[("game.xlsx", &book), ("tables.ron", options), ("~$game.xlsx", b"lock")]).unwrap_err().lines()
        ),
        [
            "the tables have 9 problems",
            "game.xlsx, sheet Items, row 4, column B (price): `1O` is text among numbers; if the column is text, give it the type String in tables.ron",
            "game.xlsx, sheet Items, row 4, column C (weight): it shows the error #DIV/0!",
            "game.xlsx, sheet Items, row 5, column A (id): row 3 has the same key",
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
        ("t.csv", "id,price\n1,\"1,234\"", "`1,234` may have a decimal sign"),
        (
            "t.csv",
            "id;price\n1;1,5\n2;2,5\n3;3.5",
            "row 4, column B (price): `3.5` has a decimal point, and the table has decimal commas",
        ),
        ("t.csv", "1,Wolf\n2,Imp", "row 1: it is taken for the header, and `1` is no column's name"),
        ("t.csv", "id,HP,hp\n1,2,3", "row 1, column C (hp): an earlier column has this name"),
        ("t.csv", "id,name\n1,\"Wolf\n2,Imp\n", "row 2: a quote is opened and never closed"),
        ("t.csv", "id,name\n", "it has no rows"),
        ("t.csv", "speed,name\n1.5,Wolf", "a key is a whole number or text"),
        (
            "t.json",
            r#"[{"id": 1, "hp": 2}, {"id": 2, "hp": "3"}]"#,
            "t.json, row 2, column hp: `3` is text among numbers",
        ),
        ("t.json", r#"[{"id": 1, "id": 2}]"#, "each member needs a name of its own"),
        ("t.json", "[{\"id\": 1},\n]", "it is not JSON: trailing comma at line 2"),
        ("t.xml", "<t><r></t>", "it is not XML"),
        ("t.xlsx", "id,name", "it cannot be read as a workbook"),
        ("t.xls", "", "save it as one of: csv"),
        ("tables.ron", "{\n\"t\": (kye: \"id\")}", "tables.ron: on line 2, Unexpected field named `kye`"),
    ] {
        let message = folder(&[(name, text.as_bytes())]).unwrap_err();
        assert!(message.contains(expected), "{text}: {message}");
    }
    let options = br#"{"t": (decimal: Comma, types: {"id": "String"})}"#;
    assert_eq!(rows(&[("t.csv", b"id;price\n1;1.234"), ("tables.ron", options)]), json!([{"id": "1", "price": 1234}]));
}

#[test]
fn one_file_takes_its_options_from_the_caller() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("t.csv");
    fs::write(&file, encoding_rs::GB18030.encode("怪物,表\n名字,等级\n狼,007").0).unwrap();
    let reading = Reading { encoding: Some("gb18030".to_owned()), header: Some(2), decimal: None };
    let rows: Value = serde_json::from_str(&Tables::read_file(&file, reading).unwrap().to_json()).unwrap();
    assert_eq!(rows, json!([{"名字": "狼", "等级": "007"}]));
}

#[test]
fn a_merged_cell_holds_for_each_of_its_rows() {
    let book = workbook(&[("Sheet1", "id,made of\nbow,wood\nclub,^\nsword,iron")]);
    assert_eq!(rows(&[("m.xlsx", &book)])[1], json!({"id": "club", "made_of": "wood"}));
}
