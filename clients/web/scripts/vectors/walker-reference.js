// The walker's rules, written apart from the SDKs. A point is [x, z], and all that comes in is exact as an f32.

const norm = (x, z) => Math.sqrt(x * x + z * z);
const between = (value, low, high) => Math.min(Math.max(value, low), high);

/** Each obstacle near a point, as a box that the walker keeps `clearance` from. A body's box has no size. */
function obstaclesNear([x, z], radius, isOpen, bodies) {
  const boxes = [];
  for (let row = Math.floor(z - radius); row <= z + radius; row++) {
    for (let column = Math.floor(x - radius); column <= x + radius; column++) {
      if (!isOpen(column, row)) boxes.push({ corner: [column, row], size: 1, clearance: radius });
    }
  }
  for (const body of bodies) boxes.push({ corner: body.centre, size: 0, clearance: radius + body.radius });
  return boxes;
}

function awayFrom({ corner, size }, point) {
  return point.map((value, axis) => value - between(value, corner[axis], corner[axis] + size));
}

/** Its depth is 0 if nothing overlaps. */
function deepestOverlap(at, start, boxes) {
  let deepest = { depth: 0 };
  for (const box of boxes) {
    const away = awayFrom(box, at);
    const distance = norm(...away);
    const atStart = norm(...awayFrom(box, start));
    const depth = (atStart < box.clearance - 0.001 ? atStart : box.clearance) - distance;
    if (distance > 0 && depth > deepest.depth) {
      deepest = { depth, push: away.map((value) => value * (depth / distance)) };
    }
  }
  return deepest;
}

export function step({ speed, radius: wantedRadius, seconds, isOpen, bodies }, start, direction) {
  const radius = between(wantedRadius, 0.05, 4);
  const length = norm(...direction);
  const distance = Math.min(Math.min(length, 1) * speed * seconds, 32 * radius);
  const parts = Math.ceil(distance / (radius / 2));
  const overlapAt = (at) => deepestOverlap(at, start, obstaclesNear(at, radius, isOpen, bodies));

  let reached = start;
  for (let part = 0; part < parts; part++) {
    let at = reached.map((value, axis) => value + direction[axis] * (distance / parts / length));
    let overlap = overlapAt(at);
    for (let pushes = 0; pushes < 4 && overlap.depth > 0; pushes++) {
      at = [at[0] + overlap.push[0], at[1] + overlap.push[1]];
      overlap = overlapAt(at);
    }
    if (overlap.depth > 0.001) break;
    reached = at;
  }
  return reached.map(Math.fround);
}
