//! Modules, and optional components.

use cellmesh::{
    prelude::*,
    testing::{World, replica::Event},
};

use crate::{probe, probe::*};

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
    parts.base().with::<Fame>().on(start_fading).on(fade).on(boast).on(be_talked_of);
}

#[handler]
fn start_fading(_: Login, ctx: &mut Ctx) {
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
    assert_eq!((world[ada].own::<Fame>().points, heard(noble.base()).pop().unwrap()), (49, "Rumour 50".to_owned()));

    world.expect_errors();
    world.restart(Game::new::<without_fame::Noble>("court"), SECOND);
    world.run(60 * SECOND);
    assert_eq!(world.call(ada, Boast {}).unwrap_err().cause(), Some(Fault::UnknownCall));
    assert_eq!(
        (world[ada].get::<Fame>(noble).is_none(), world.errors()),
        (true, &["Noble has no handler for Fade in this part".to_owned()][..])
    );
    world.log_out(ada);
    world.run_until(|world| population(world) == 0);

    world.restart(Game::new::<Noble>("court"), SECOND);
    let ada = world.log_in("ada");
    assert_eq!(world[ada].own::<Fame>().points, 49);
}

#[test]
fn an_optional_component_comes_and_goes_on_the_server_the_client_and_in_storage() {
    let mut world = World::new(Game::new::<Noble>("court"));
    let ada = world.log_in("ada");
    let noble = world[ada].entity();
    assert_eq!(world.call(ada, Greet {}).unwrap_err().reason(), "Greet: the entity has no Title");
    act(&mut world, noble.base(), |ctx| ctx.insert(Title { text: "Dame".to_owned() }));
    world.log_out(ada);
    world.run_until(|world| population(world) == 0);

    let ada = world.log_in("ada");
    assert_eq!(world.call(ada, Greet {}).unwrap(), "Dame");
    act(&mut world, noble.base(), |ctx| ctx.remove::<Title>());
    act(&mut world, noble.base(), |ctx| ctx.insert(Title::default()));
    act(&mut world, noble.base(), |ctx| ctx.remove::<Title>());
    let changes = world[ada]
        .events()
        .iter()
        .filter_map(|it| if let Event::Changed(change) = it { Some(format!("{change:?}")) } else { None });
    assert_eq!(Vec::from_iter(changes), ["Removed Title.text", "Added Title.text = \"\"", "Removed Title.text"]);
    world.restart(Game::new::<Noble>("court"), SECOND);
    assert!(world.get::<Title>(noble).is_none());
}
