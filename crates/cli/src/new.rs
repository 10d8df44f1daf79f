//! `cellmesh new`.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use crate::{args::New, web::files};

static TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/template");
static PAGE: Dir<'_> = include_dir!("$WEB_FOLDER/starter");
/// What the template calls its game.
const PLACEHOLDER: &str = "mygame";
/// Files that the template stores under other names, because Cargo, Git and Docker would otherwise
/// apply them to the template itself.
const RENAMED: [(&str, &str); 3] = [
    ("Cargo.toml.in", "Cargo.toml"),
    ("gitignore", ".gitignore"),
    ("dockerignore", ".dockerignore"),
];

pub(crate) fn run(New { folder, engine }: New) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    ensure!(
        name.starts_with(char::is_alphabetic) && name.split(['-', '_']).all(is_word),
        "`{name}` cannot name a crate and an image: use lower-case letters, digits, and - or _ between them"
    );
    ensure!(
        name != "cellmesh",
        "a game cannot have the name of the engine's crate"
    );
    let is_free =
        fs::read_dir(&folder).map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is there already, and is not an empty folder",
        folder.display()
    );

    let engine = dependency(engine.as_deref())?;
    // A build in Docker sees nothing outside the project, so with a local engine the image takes a
    // prebuilt library.
    let source = if engine.contains("path =") || engine.contains("file://") {
        "prebuilt"
    } else {
        "compiled"
    };

    for (within, file) in files(&TEMPLATE)
        .map(|it| ("", it))
        .chain(files(&PAGE).map(|it| ("web", it)))
    {
        let renamed = RENAMED
            .iter()
            .find(|(from, _)| file.path() == Path::new(from));
        let path = folder
            .join(within)
            .join(renamed.map_or(file.path(), |(_, to)| Path::new(to)));
        let text = file.contents_utf8().map(|text| {
            let pieces = text
                .split(&format!("lib{PLACEHOLDER}"))
                .map(|it| it.replace(PLACEHOLDER, &name))
                .collect::<Vec<_>>();
            let text = pieces.join(&format!("lib{}", name.replace('-', "_")));
            text.replace("= ENGINE", &format!("= {engine}"))
                .replace("FROM compiled", &format!("FROM {source}"))
        });
        let written = fs::create_dir_all(path.parent().unwrap_or(&folder)).and_then(|()| {
            fs::write(
                &path,
                text.as_ref().map_or(file.contents(), String::as_bytes),
            )
        });
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }

    println!(
        "Made {name}, with cellmesh = {engine}. To play it:\n\n  cd {}\n  cellmesh dev",
        folder.display()
    );
    Ok(())
}

/// The engine's dependency line for Cargo.toml. The default is the checkout that this program was
/// built from, or its version if that checkout is gone.
fn dependency(engine: Option<&str>) -> Result<String> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let by_path = |folder: &Path| {
        let is_engine = |it: &Path| {
            fs::read_to_string(it.join("Cargo.toml"))
                .is_ok_and(|it| it.contains("name = \"cellmesh\"\n"))
        };
        let found = [folder.join("crates/cellmesh"), folder.to_owned()]
            .into_iter()
            .find(|it| is_engine(it))?;
        Some(format!(
            "{{ path = {} }}",
            quoted(&fs::canonicalize(found).ok()?.to_string_lossy())
        ))
    };
    match engine {
        Some(url) if url.contains("://") => Ok(format!("{{ git = {} }}", quoted(url))),
        Some(path) => by_path(Path::new(path)).with_context(|| {
            format!("--engine {path} is neither a checkout of Cellmesh nor a URL such as ssh://git@HOST/REPO")
        }),
        None => Ok(by_path(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../cellmesh")))
            .unwrap_or_else(|| quoted(env!("CARGO_PKG_VERSION")))),
    }
}
