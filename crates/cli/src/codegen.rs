//! `cellmesh codegen`.

use std::fs;

use anyhow::{Context, Result, ensure};
use cellmesh_codegen::{Api, File};

use crate::{
    Bundled,
    args::{Codegen, Language},
    games::Source,
};

pub(crate) async fn run(
    Codegen {
        game,
        lang,
        out,
        check,
    }: Codegen,
    games: &'static [Bundled],
) -> Result<()> {
    let api = Api::of(&cellmesh_host::manifest_of(
        &*Source::find(games, &game.game)?.load(None).await?,
    )?);
    let files = match lang {
        Language::Ts => cellmesh_codegen::typescript(&api),
        Language::Csharp => cellmesh_codegen::csharp(&api),
        Language::Rust => cellmesh_codegen::rust(&api),
    };
    for File { name, text } in files {
        let path = out.join(name);
        if check {
            let is_current =
                fs::read_to_string(&path).is_ok_and(|old| old.replace("\r\n", "\n") == text);
            ensure!(
                is_current,
                "{} is out of date; run this without --check",
                path.display()
            );
        } else {
            let written = fs::create_dir_all(&out).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
            println!("Wrote {}.", path.display());
        }
    }
    Ok(())
}
