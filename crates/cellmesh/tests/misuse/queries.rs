use cellmesh::prelude::*;

#[derive(Component, Default)]
struct Health {
    #[sync(all_clients)]
    hp: u32,
    #[sync(owner)]
    mana: u32,
}

#[system]
fn reads_a_private_field(others: Query<Health>) {
    let _ = others.iter().map(|other| *other.mana);
}

#[system]
fn changes_another_entity(others: Query<Health>) {
    others.iter().for_each(|other| *other.hp = 0);
}

fn main() {}
