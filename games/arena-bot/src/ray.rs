//! What a shot hits on a bot's screen. It shares no code with the server, whose hits it checks.

use cellmesh_client::Walls;

/// A line on the ground, in x and z.
pub(crate) struct Ray {
    from: [f32; 2],
    direction: [f32; 2],
}

impl Ray {
    pub(crate) fn new(from: [f32; 2], aim: f32) -> Self {
        Self {
            from,
            direction: [aim.sin(), aim.cos()],
        }
    }

    pub(crate) fn distance_to_circle(&self, centre: [f32; 2], radius: f32) -> Option<f32> {
        let [x, z] = [centre[0] - self.from[0], centre[1] - self.from[1]];
        let along = x * self.direction[0] + z * self.direction[1];
        let aside = x * self.direction[1] - z * self.direction[0];
        (along > 0.0 && aside.abs() <= radius)
            .then(|| along - (radius * radius - aside * aside).sqrt())
    }

    /// Goes from tile to tile, up to `range`.
    pub(crate) fn distance_to_wall(&self, walls: Walls<'_>, range: f32) -> f32 {
        let mut tile = self.from.map(|metres| metres.floor() as i32);
        let mut distance = 0.0;
        while distance < range && walls.is_transparent(tile[0], tile[1]) {
            let exits = [0, 1].map(|axis| {
                let edge = tile[axis] + i32::from(self.direction[axis] >= 0.0);
                ((edge as f32 - self.from[axis]) / self.direction[axis]).abs()
            });
            let axis = usize::from(exits[1] < exits[0] || exits[0].is_nan());
            distance = exits[axis];
            tile[axis] += if self.direction[axis] >= 0.0 { 1 } else { -1 };
        }
        distance.min(range)
    }
}
