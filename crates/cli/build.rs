//! Finds the files that the binary embeds, and rebuilds it when one changes.

use std::path::{self, Path};

fn main() -> std::io::Result<()> {
    // The links put the pages into the crate's package. A checkout on Windows may have no links.
    let web = path::absolute(if Path::new("web/sdk").is_dir() {
        "web"
    } else {
        "../../clients/web"
    })?;
    println!("cargo::rustc-env=WEB_FOLDER={}", web.display());
    for folder in [
        "sdk", "console", "realm", "skirmish", "arena", "keep", "starter",
    ] {
        println!("cargo::rerun-if-changed={}", web.join(folder).display());
    }
    println!("cargo::rerun-if-changed=template");
    Ok(())
}
