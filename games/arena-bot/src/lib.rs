//! A bot that plays Arena as a person at a screen does: it predicts its own walking, and shoots at
//! others where it draws them.
//!
//! | Figure | Is |
//! |---|---|
//! | `shots` | The rifle shots, all of which are aimed at a target that moves |
//! | `hit_agreement` | Of the shots that hit on the bot's screen, the share that the server counts as hits on the same target |
//! | `correction_cm_p99` | How far a frame moves the predicted position, over all frames in which the bot is alive and no other body touches it |

mod game;
mod ray;
mod shooter;

use cellmesh_client::bots::Script;

/// A new bot's script.
pub fn script() -> Box<dyn Script> {
    Box::new(shooter::Shooter::new())
}
