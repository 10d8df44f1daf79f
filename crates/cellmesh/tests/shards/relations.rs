//! Hierarchies and subscriptions.

use cellmesh::{prelude::*, testing::World};

use crate::{game::*, probe::*};

fn actors<const N: usize>(world: &mut World) -> [Mailbox; N] {
    let actors = act(world, SpaceId::named("a").cell(), |ctx| {
        [(); N].map(|()| ctx.create::<Actor>().id().base())
    });
    world.run(SECOND);
    heard_by_all();
    actors
}

fn family(world: &mut World, part: Mailbox) -> (Option<Mailbox>, Vec<Mailbox>) {
    act(world, part, |ctx| {
        (ctx.parent::<Clan>(), ctx.children::<Clan>())
    })
}

fn spread(world: &mut World, publisher: Mailbox, n: u32) {
    act(world, publisher, move |ctx| ctx.publish(Rumour { n }));
    world.run(SECOND);
}

fn rumours(part: Mailbox) -> Vec<String> {
    heard(part)
        .into_iter()
        .filter_map(|text| Some(text.strip_prefix("Rumour ")?.to_owned()))
        .collect()
}

#[test]
fn a_hierarchy_holds_across_shards_while_both_ends_are_in_storage() {
    let (mut world, []) = joined(0);
    let [guild, rival, member] = actors(&mut world);
    assert_ne!(world.shard_of(guild), world.shard_of(member));
    act(&mut world, guild, move |ctx| ctx.adopt::<Clan>(member));
    world.run_until(|world| population(world) == 0);
    world.restart(game(), SECOND);
    assert_eq!(
        [family(&mut world, guild), family(&mut world, member)],
        [(None, vec![member]), (Some(guild), vec![])]
    );
    heard_by_all();

    act(&mut world, rival, move |ctx| ctx.adopt::<Clan>(member));
    world.run(SECOND);
    assert_eq!([heard(guild), heard(member)], [["ChildLeft"], ["Adopted"]]);
    act(&mut world, rival, |ctx| ctx.destroy());
    world.run(SECOND);
    assert_eq!(
        (heard(member), family(&mut world, member)),
        (vec!["Orphaned".to_owned()], (None, vec![]))
    );

    act(&mut world, guild, move |ctx| ctx.adopt::<Clan>(rival));
    world.run(SECOND);
    assert_eq!(
        (heard(guild), family(&mut world, guild)),
        (vec!["ChildLeft".to_owned()], (None, vec![]))
    );
}

#[test]
fn pets_die_with_their_owner_in_whatever_space_unless_they_were_released() {
    let (mut world, [ada]) = joined(0);
    let hero = world[ada].entity();
    let [near, far, free] = [(); 3].map(|()| world.call(ada, Adopt {}).unwrap());
    act(&mut world, hero.cell(), move |ctx| {
        [near, far, free].map(|pet| ctx.adopt::<Pets>(pet.cell()))
    });
    let flea = act(&mut world, far.cell(), |ctx| {
        let flea = ctx.spawn::<Pet>(Vec3::default()).id();
        (ctx.adopt::<Pets>(flea.cell()), flea).1
    });
    world.ask(far.cell(), go("b", 0.0)).unwrap();
    act(&mut world, hero.cell(), move |ctx| {
        ctx.release::<Pets>(free.cell())
    });
    world.run(SECOND);
    world.move_all();
    assert_eq!(
        act(&mut world, flea.cell(), |ctx| ctx.parent::<Pets>()),
        Some(far.cell())
    );
    world.log_out(ada);
    world.run(2 * SECOND);
    assert_eq!(world.entities::<Pet>(), [free]);
}

#[test]
fn parents_and_children_agree_after_any_crossing_of_changes() {
    let mut ties = 0;
    for seed in 0..25 {
        let (mut world, []) = joined(seed);
        let mut random = fastrand::Rng::with_seed(seed);
        let parts: [Mailbox; 4] = actors(&mut world);
        world.set_network_faults(0.2);
        for _ in 0..30 {
            let which = random.usize(..4);
            let step = 1 + random.usize(..3);
            let deed = random.u8(..5);
            let other = parts[(which + step) % 4];
            act(&mut world, parts[which], move |ctx| match deed {
                0 => ctx.release::<Clan>(other),
                1 => ctx.leave_parent::<Clan>(),
                _ => ctx.adopt::<Clan>(other),
            });
            move_one(&mut world, &mut random);
        }
        world.set_network_faults(0.0);
        world.run(10 * SECOND);
        let families = parts.map(|part| family(&mut world, part));
        for (parent, child) in (0..16).map(|n| (n / 4, n % 4)) {
            let is_tied = families[child].0 == Some(parts[parent]);
            assert_eq!(
                families[parent].1.contains(&parts[child]),
                is_tied,
                "seed {seed}"
            );
            ties += usize::from(is_tied);
        }
    }
    assert!(ties > 25);
}

#[test]
fn an_event_reaches_both_parts_and_follows_its_subscribers_wherever_they_go() {
    let (mut world, [ada, grace]) = joined(0);
    let [publisher, subscriber] = [ada, grace].map(|client| world[client].entity());
    let subscribe = move |ctx: &mut Ctx| ctx.subscribe::<Rumour>(publisher.cell());
    spread(&mut world, publisher.cell(), 1);
    act(&mut world, subscriber.cell(), subscribe);
    spread(&mut world, publisher.cell(), 2);
    world.call(grace, go("b", 0.0)).unwrap();
    world.move_all();
    spread(&mut world, publisher.cell(), 3);
    world.call(ada, go("b", 0.0)).unwrap();
    world.restart(game(), SECOND);
    spread(&mut world, publisher.cell(), 4);
    spread(&mut world, publisher.base(), 5);
    act(&mut world, subscriber.cell(), move |ctx| {
        ctx.unsubscribe::<Rumour>(publisher.cell())
    });
    spread(&mut world, publisher.cell(), 6);
    assert_eq!(
        [publisher.base(), publisher.cell()].map(rumours),
        [["1", "2", "3", "4", "5", "6"]; 2]
    );
    assert_eq!(
        [subscriber.cell(), subscriber.base()].map(rumours),
        [vec!["2", "3", "4"], vec![]]
    );
}

#[test]
fn a_subscription_ends_when_its_subscriber_sleeps_but_not_when_its_publisher_does() {
    let (mut world, [ada]) = joined(0);
    let [publisher, sleeper] = actors(&mut world);
    let awake = world[ada].entity().base();
    for subscriber in [sleeper, awake] {
        act(&mut world, subscriber, move |ctx| {
            ctx.subscribe::<Rumour>(publisher)
        });
    }
    world.run_until(|world| world.entities::<Actor>().is_empty());
    spread(&mut world, publisher, 1);
    assert_eq!(
        (rumours(awake), world.entities::<Actor>()),
        (vec!["1".to_owned()], vec![publisher.entity()])
    );
}
