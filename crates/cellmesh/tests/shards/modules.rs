//! Modules, and optional components.

use cellmesh::{
    prelude::*,
    testing::{World, replica::Event},
};

use crate::{game::game, probe, probe::*};

#[derive(Component, Default)]
struct Fame {
    #[sync(owner)]
    #[persist]
    points: u32,
}

#[derive(Component, Default)]
struct Title {
    #[sync(owner)]
    #[persist]
    text: String,
}

calls! {
    #[call(exposed)] Boast {}
    #[call(exposed, reply = String)] Greet {}
    Fade {}
}

/// A field, a call, a timer, an event and a hook.
fn fame(parts: &mut Parts) {
    parts
        .base()
        .with::<Fame>()
        .on(start_fading)
        .on(catch_up)
        .on(fade)
        .on(boast)
        .on(be_talked_of);
}

#[handler]
fn start_fading(_: Login, ctx: &mut Ctx) {
    ctx.every(10 * SECOND, Fade {});
}

#[handler]
fn catch_up(_: Installed<Fame>, ctx: &mut Ctx) {
    ctx.every(10 * SECOND, Fade {});
}

#[handler]
fn fade(_: Fade, fame: &mut Fame) {
    fame.points -= 1;
}

#[handler]
fn boast(_: Boast, ctx: &mut Ctx) {
    ctx.publish(Rumour { n: 50 });
}

#[handler]
fn be_talked_of(rumour: Rumour, fame: &mut Fame) {
    fame.points += rumour.n;
}

#[handler]
fn greet(_: Greet, title: &Title) -> String {
    title.text.clone()
}

kinds! { Noble: |parts| parts.add(probe::module).add(fame).add(fame).base().optional::<Title>().on(greet); }

mod without_fame {
    crate::probe::kinds! { Noble: |parts| parts.add(crate::probe::module); }
}

#[test]
fn a_module_can_be_taken_out_of_a_stored_world_and_put_back() {
    let mut world = World::new(Game::new::<Noble>("court"));
    let ada = world.log_in("ada");
    let noble = world[ada].entity();
    world.call(ada, Boast {}).unwrap();
    world.run(10 * SECOND);
    assert_eq!(
        (
            world[ada].own::<Fame>().points,
            heard(noble.base()).pop().unwrap()
        ),
        (49, "Rumour 50".to_owned())
    );

    world.restart(Game::new::<without_fame::Noble>("court"), SECOND);
    world.run(60 * SECOND);
    assert_eq!(
        world.call(ada, Boast {}).unwrap_err().cause(),
        Some(Fault::UnknownCall)
    );
    assert!(world[ada].get::<Fame>(noble).is_none());

    world.restart(Game::new::<Noble>("court"), SECOND);
    world.run(10 * SECOND);
    assert_eq!(world[ada].own::<Fame>().points, 48);
}

#[test]
fn a_module_that_is_new_in_a_live_world_is_told_once() {
    let mut world = World::new(Game::new::<without_fame::Noble>("court"));
    let ada = world.log_in("ada");
    for _ in 0..2 {
        world.restart(Game::new::<Noble>("court"), SECOND);
        world.move_all();
        world.run(SECOND);
    }
    world.call(ada, Boast {}).unwrap();
    world.run(10 * SECOND);
    assert_eq!(world[ada].own::<Fame>().points, 49);
}

#[test]
fn the_entities_of_a_kind_that_is_taken_out_wait_for_its_return() {
    kinds! {
        Herald: |parts| parts.service().add(probe::module).add(fame);
        Wolf: |parts| parts.add(probe::module);
        Page: |parts| parts.add(probe::module).add(fame);
    }
    let full = || game().kind::<Herald>().kind::<Wolf>().kind::<Page>();
    let mut world = World::new(full());
    let herald = EntityId::service::<Herald>();
    let (wolf, page) = act(&mut world, SpaceId::named("a").cell(), |ctx| {
        (
            ctx.spawn::<Wolf>(Vec3::default()).id(),
            ctx.create::<Page>().with(Fame { points: 3 }).id(),
        )
    });
    world.ask(herald.base(), Boast {}).unwrap();
    world.run(100 * SECOND);

    world.restart(game(), SECOND);
    let ada = world.log_in("ada");
    world.move_all();
    for part in [herald.base(), wolf.cell(), page.base()] {
        assert_eq!(
            world.ask(part, Run {}).unwrap_err().cause(),
            Some(Fault::NoSuchEntity)
        );
    }

    world.restart(full(), SECOND);
    world.ask(page.base(), Boast {}).unwrap();
    world.run(SECOND);
    assert!(world[ada].sees(wolf));
    assert_eq!(
        [herald, page].map(|entity| world.get::<Fame>(entity).unwrap().points),
        [50, 53]
    );
}

#[test]
fn an_optional_component_comes_and_goes_on_the_server_the_client_and_in_storage() {
    let mut world = World::new(Game::new::<Noble>("court"));
    let ada = world.log_in("ada");
    let noble = world[ada].entity();
    assert_eq!(
        world.call(ada, Greet {}).unwrap_err().reason(),
        "Greet: the entity has no Title"
    );
    act(&mut world, noble.base(), |ctx| {
        ctx.insert(Title {
            text: "Dame".to_owned(),
        })
    });
    world.log_out(ada);
    world.run_until(|world| population(world) == 0);

    let ada = world.log_in("ada");
    assert_eq!(world.call(ada, Greet {}).unwrap(), "Dame");
    act(&mut world, noble.base(), |ctx| ctx.remove::<Title>());
    act(&mut world, noble.base(), |ctx| ctx.insert(Title::default()));
    act(&mut world, noble.base(), |ctx| ctx.remove::<Title>());
    let changes = world[ada].events().iter().filter_map(|it| {
        if let Event::Changed(change) = it {
            Some(format!("{change:?}"))
        } else {
            None
        }
    });
    assert_eq!(
        Vec::from_iter(changes),
        [
            "Removed Title.text",
            "Added Title.text = \"\"",
            "Removed Title.text"
        ]
    );
    world.restart(Game::new::<Noble>("court"), SECOND);
    assert!(world.get::<Title>(noble).is_none());
}
