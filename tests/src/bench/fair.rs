//! A game that queries SQL and an endpoint as its client asks. Its stalls have an index only in its
//! later version.

use cellmesh::{
    outside::{Cursor, Find, Http, HttpResponse, Page},
    prelude::*,
};

/// If this environment variable is set, the game is the later version.
const INDEXED_VARIABLE: &str = "CELLMESH_FAIR_INDEXED";

pub(crate) fn game() -> Game {
    if std::env::var_os(INDEXED_VARIABLE).is_some() {
        version::<true>()
    } else {
        version::<false>()
    }
}

fn version<const INDEXED: bool>() -> Game {
    Game::new::<Visitor<INDEXED>>("fair")
        .kind::<Stall<INDEXED>>()
        .sleep_after(Duration::from_millis(100))
}

struct Visitor<const INDEXED: bool>;

impl<const INDEXED: bool> Kind for Visitor<INDEXED> {
    const NAME: &str = "Visitor";

    fn define(parts: &mut Parts) {
        let base = parts.base().on(search).on(fetch);
        if INDEXED {
            base
        } else {
            base.on(build)
        };
    }
}

struct Stall<const INDEXED: bool>;

impl<const INDEXED: bool> Kind for Stall<INDEXED> {
    const NAME: &str = "Stall";

    fn define(parts: &mut Parts) {
        if INDEXED {
            parts.base().with::<Wares>()
        } else {
            parts.base().with::<OldWares>()
        };
    }
}

#[derive(Component, Data, Clone, Default)]
#[index(ByPrice: sort, price)]
struct Wares {
    #[persist]
    sort: String,
    #[persist]
    #[public]
    price: i32,
}

#[derive(Component, Default)]
#[was("Wares")]
struct OldWares {
    #[persist]
    sort: String,
    #[persist]
    price: i32,
}

/// Creates one stall for each price.
#[derive(Call)]
#[call(exposed)]
struct Build {
    sort: String,
    prices: Vec<i32>,
}

/// Finds the fish whose price is from -150 to 150.
#[derive(Call)]
#[call(exposed, reply = Page<Wares>)]
struct Search {
    descending: bool,
    after: Option<Cursor>,
}

/// Makes an HTTP request with `text` in its path, in a parameter and in any body.
#[derive(Call)]
#[call(exposed, reply = HttpResponse)]
struct Fetch {
    method: String,
    text: String,
}

#[handler]
fn build(Build { sort, prices }: Build, ctx: &mut Ctx) {
    for price in prices {
        ctx.create_named::<Stall<false>>(&format!("{sort} {price}"))
            .with(OldWares {
                sort: sort.clone(),
                price,
            })
            .durably();
    }
}

#[handler]
fn search(call: Search, ctx: &mut Ctx, responder: Responder<Search>) {
    let find = Find::<ByPrice>::all()
        .equal("fish".to_owned())
        .within(-150..=150)
        .limit(64)
        .after(call.after.clone());
    ctx.request(
        if call.descending {
            find.descending()
        } else {
            find
        },
        call,
    )
    .answering(responder);
}

#[handler]
fn fetch(call: Fetch, ctx: &mut Ctx, responder: Responder<Fetch>) {
    let text = &call.text;
    let path = &["stalls", &call.text];
    let request = match &*call.method {
        "POST" => Http::post("echo", path).json(text),
        "PUT" => Http::put("echo", path).body("text/plain", text.clone()),
        "PATCH" => Http::patch("echo", path).body("", text.clone()),
        "DELETE" => Http::delete("echo", path).deadline(Duration::from_millis(100)),
        _ => Http::get("echo", path),
    };
    ctx.request(request.query("q", text), call)
        .answering(responder);
}
