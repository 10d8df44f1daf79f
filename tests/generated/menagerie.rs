// The game "menagerie", as `cellmesh codegen` has written it. Do not edit.

/// The names of the kinds of entity.
#[allow(dead_code, missing_docs, unreachable_pub)]
pub mod kinds {
    pub const KEEPER: &str = "Keeper";
}

::cellmesh_client::define! {
    struct Cage {
        "beast" => beast: Option<Beast>,
        "stock" => stock: u32,
    } is component "Cage"
}

::cellmesh_client::define! {
    struct Beast {
        "tame" => tame: bool,
        "tiny" => tiny: i8,
        "byte" => byte: u8,
        "count" => count: u32,
        "long" => long: u64,
        "signed_long" => signed_long: i64,
        "huge" => huge: u128,
        "signed_huge" => signed_huge: i128,
        "single" => single: f32,
        "double" => double: f64,
        "name" => name: String,
        "genome" => genome: ::cellmesh_client::Bytes,
        "keeper" => keeper: ::cellmesh_client::EntityId,
        "tag" => tag: u32,
        "mood" => mood: Mood,
        "mother" => mother: Option<Box<Beast>>,
        "young" => young: Vec<Beast>,
        "age" => age: Option<u16>,
        "meals" => meals: ::std::collections::BTreeMap<u32, String>,
        "tricks" => tricks: ::std::collections::BTreeMap<String, Mood>,
        "dens" => dens: ::std::collections::BTreeMap<Spot, Vec<i32>>,
        "burrow" => burrow: Vec<::cellmesh_client::Untyped>,
        "type" => type_: String,
        "class" => class: u8,
        "beast" => beast: u8,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    enum Mood {
        "Calm" => Calm,
        "Unknown" => Unknown_,
        "Hungry" => Hungry(u8),
        "Chasing" => Chasing(Box<MoodChasing>),
        "Spot" => Spot(Spot),
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct MoodChasing {
        "prey" => prey: ::cellmesh_client::EntityId,
        "then" => then: Option<Box<Mood>>,
    }
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Spot {
        "x" => x: i16,
        "z" => z: i16,
    }
}

::cellmesh_client::define! {
    struct Keep {
        "beast" => beast: Beast,
    } is call "Keep" -> Beast
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Object {
    } is call "Object" -> ()
}

::cellmesh_client::define! {
    struct Kept {
        "beast" => beast: Beast,
    } is server_call "Kept"
}

::cellmesh_client::define! {
    #[derive(Eq, Hash, Ord, PartialOrd)]
    struct Traded {
        "number" => number: u64,
    } is server_call "Traded"
}
