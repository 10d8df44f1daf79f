//! Compiles `proto/` with protox, so that no `protoc` is needed.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
};

const FILES: [&str; 6] = [
    "cellmesh/archive/v1/archive.proto",
    "cellmesh/bot/v1/bot.proto",
    "cellmesh/mesh/v1/mesh.proto",
    "cellmesh/operations/v1/operations.proto",
    "cellmesh/shard/v1/stored.proto",
    "cellmesh/studio/v1/studio.proto",
];

fn main() -> Result<(), Box<dyn Error>> {
    // The link puts the files into the crate's package. A checkout on Windows may have no links.
    let root = if Path::new("proto").is_dir() {
        "proto"
    } else {
        "../../proto"
    };
    println!("cargo::rerun-if-changed={root}");
    let mut compiler = protox::Compiler::new([root])?;
    compiler
        .include_imports(true)
        .include_source_info(true)
        .open_files(FILES)?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;

    let mut config = prost_build::Config::new();
    config
        .bytes(["."])
        .btree_map(["."])
        .include_file("packages.rs");
    for ordered in ["Id", "Address", "Relation", "TileChange.Number"] {
        config.type_attribute(
            format!(".cellmesh.shard.v1.{ordered}"),
            "#[derive(PartialOrd, Ord)]",
        );
    }
    // The Rust client hands these to games, and the protocol may add to them.
    for public in ["Close", "Outcome", "Part", "Refusal"] {
        config.type_attribute(format!(".cellmesh.client.v1.{public}"), "#[non_exhaustive]");
    }
    config.boxed(".cellmesh.shard.v1.Payload.body.border");
    // Most entities have none of these, and a move copies each state several times.
    for field in [
        "path",
        "link",
        "control",
        "base",
        "cell_link",
        "failure",
        "crossing",
    ] {
        config.boxed(format!(".cellmesh.shard.v1.EntityState.{field}"));
    }
    config.boxed(".cellmesh.shard.v1.Timer.relay");
    config
        .boxed(".cellmesh.shard.v1.Stored.body.shard")
        .boxed(".cellmesh.shard.v1.Stored.body.call");
    #[cfg(feature = "grpc")]
    config.service_generator(tonic_prost_build::configure().service_generator());
    Ok(config.compile_fds(compiler.file_descriptor_set())?)
}
