//! Checking the replica against the game's rules.

use cellmesh_client::{Entity, Event, Part, Replica, bots::Bot};

use crate::{is_friend, of_kind};

/// Two positions, each rounded to 2 cm.
const ROUNDING: f32 = 0.03;
/// A foe's last step, and one of the unit that saw it.
const STRIDES: f32 = 0.5;

fn distance(a: &Entity, b: &Entity) -> f32 {
    let ([ax, _, az], [bx, _, bz]) = (a.position(), b.position());
    (ax - bx).hypot(az - bz)
}

fn metres(body: &Entity, field: &str) -> f32 {
    body.field("Body", field).as_f64().unwrap_or_default() as f32
}

fn bodies(replica: &Replica) -> impl Iterator<Item = &Entity> + Clone {
    of_kind(replica, "Unit").chain(of_kind(replica, "Core"))
}

pub(crate) fn observe(event: &Event, replica: &Replica, bot: &mut Bot) {
    check_fog(event, replica, bot);
    match event {
        Event::Changed(change) if change.field() == ("Route", "detours") => bot.count("detours_seen", 1),
        Event::Changed(change) if change.field() == ("Troop", "strikes") => bot.count("strikes_seen", 1),
        Event::Frame(Part::Cell) => {
            let discs = Vec::from_iter(bodies(replica).map(|body| (body, metres(body, "radius"))));
            let overlaps = |(index, (a, radius)): (usize, &(&Entity, f32))| {
                discs[..index].iter().any(|(b, other)| distance(a, b) < radius + other - ROUNDING)
            };
            if discs.iter().enumerate().any(overlaps) {
                bot.complain("two units overlap".to_owned());
            }
        }
        _ => {}
    }
}

pub(crate) fn check_fog(event: &Event, replica: &Replica, bot: &mut Bot) {
    let Event::Entered(id) = event else { return };
    let Some(foe) = replica.entity(*id).filter(|it| it.kind() == "Unit" && !is_friend(replica, it)) else { return };
    bot.count("foes_sighted", 1);
    if !bodies(replica).any(|own| is_friend(replica, own) && distance(own, foe) <= metres(own, "sight") + STRIDES) {
        bot.complain("a foe shows through the fog".to_owned());
    }
}
