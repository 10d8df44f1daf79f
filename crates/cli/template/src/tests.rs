use cellmesh::testing::World;

use super::*;

#[test]
fn a_hunter_keeps_its_gold_through_a_move_and_a_logout() {
    let mut world = World::new(game());
    let ada = world.log_in("ada");
    let monster = world.entities::<Monster>()[0];
    let lair = world.position(monster).unwrap();
    world
        .call(
            ada,
            RunTo {
                x: lair.x,
                z: lair.z,
            },
        )
        .unwrap();
    world.run(Duration::from_secs(30));

    while world.position(monster).is_some() {
        world.call(ada, Strike).unwrap();
        world.move_all();
    }
    world.log_out(ada);
    let ada = world.log_in("ada");
    assert!(world[ada].own::<Purse>().gold > 0);
}
