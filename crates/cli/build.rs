//! Rebuilds the binary when a file that it embeds changes.

fn main() {
    println!("cargo::rerun-if-changed=../../clients/web/sdk");
    println!("cargo::rerun-if-changed=../../clients/web/realm");
    println!("cargo::rerun-if-changed=../../clients/web/skirmish");
}
