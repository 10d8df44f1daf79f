use cellmesh::prelude::*;

#[derive(Component, Default)]
struct Scoped {
    #[sync(everyone)]
    hp: u32,
}

#[derive(Component, Default)]
struct Rated {
    #[sync(owner, hz = 0)]
    hp: u32,
}

#[derive(Data, Clone)]
struct Pair(u32, u32);

#[derive(Refusal)]
enum Shop {
    Closed,
}

#[derive(Component, Default)]
struct Untracked {
    items: std::collections::HashMap<u32, u32>,
}

fn main() {}
