//! A game with every shape of value and some awkward names, for the clients' generated types.

use cellmesh::{Bytes, prelude::*};

pub(crate) fn game() -> Game {
    Game::new::<Keeper>("menagerie")
}

struct Keeper;

impl Kind for Keeper {
    const NAME: &str = "Keeper";

    fn define(parts: &mut Parts) {
        parts.base().with::<Cage>().on(keep).on(stock).on(object);
    }
}

#[derive(Data, Clone, Default)]
struct Beast {
    tame: bool,
    tiny: i8,
    byte: u8,
    count: u32,
    long: u64,
    signed_long: i64,
    huge: u128,
    signed_huge: i128,
    single: f32,
    double: f64,
    name: String,
    genome: Bytes,
    keeper: EntityId,
    tag: Tag,
    mood: Mood,
    mother: Option<Box<Beast>>,
    young: List<Beast>,
    age: Option<u16>,
    meals: Map<u32, String>,
    tricks: Map<String, Mood>,
    dens: Map<Spot, Vec<i32>>,
    burrow: Burrow,
    r#type: String,
    class: u8,
    beast: u8,
}

#[derive(Data, Clone, Default)]
struct Tag(u32);

#[derive(Data, Clone, Default)]
struct Burrow(Vec<Burrow>);

#[derive(Data, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    x: i16,
    z: i16,
}

#[derive(Data, Clone, Default)]
enum Mood {
    #[default]
    Calm,
    Unknown,
    Hungry(u8),
    Chasing {
        prey: EntityId,
        then: Option<Box<Mood>>,
    },
    Spot(Spot),
}

#[derive(Component, Default)]
struct Cage {
    #[sync(owner)]
    beast: Option<Beast>,
    #[sync(owner)]
    stock: u32,
}

/// The beast comes back three times: as the reply, in `Kept`, and in the cage.
#[derive(Call)]
#[call(exposed, reply = Beast)]
struct Keep {
    beast: Beast,
}

#[derive(Call)]
#[call(client)]
struct Kept {
    beast: Beast,
}

/// A call whose name is taken in most languages. It is always refused.
#[derive(Call)]
#[call(exposed)]
struct Object;

#[derive(Call)]
#[call(admin, reply = u32)]
struct Stock {
    add: u32,
}

#[derive(Refusal)]
#[refusal("Overruled, with {votes} votes.")]
struct Overruled {
    votes: u8,
}

#[handler]
fn keep(Keep { beast }: Keep, ctx: &mut Ctx, cage: &mut Cage) -> Beast {
    cage.beast = Some(beast.clone());
    ctx.tell(
        ctx.client(),
        Kept {
            beast: beast.clone(),
        },
    );
    beast
}

#[handler]
fn stock(call: Stock, cage: &mut Cage) -> u32 {
    cage.stock += call.add;
    cage.stock
}

#[handler]
fn object(_: Object) -> Result<(), Overruled> {
    Err(Overruled { votes: 3 })
}
