import { FIRE, OWN_COLOUR, RIVAL_COLOURS } from './colours.js';
import { element } from './dom.js';
import { drawFighter, drawRocket } from './figures.js';
import { ahead, bearing } from './geometry.js';
import { glow, line, penOf } from './pen.js';

const PIXELS_PER_METRE = 96;

/** Paints the duel over the login form. */
export function paintPoster() {
  const pen = penOf(element('poster', HTMLCanvasElement));
  pen.scale(PIXELS_PER_METRE, PIXELS_PER_METRE);

  const hero = { x: 1.5, z: 1.65 };
  const rival = { x: 8.5, z: 1.5 };
  const miss = { x: 9.6, z: 0.35 };
  const aim = bearing(hero, miss);
  const muzzle = ahead(hero, aim, 0.85);
  line(pen, muzzle, miss, 0.12, `${OWN_COLOUR}50`);
  line(pen, muzzle, miss, 0.03, '#fff');
  glow(pen, muzzle, 0.7, FIRE);

  const rivalAim = bearing(rival, { x: 1.5, z: 2.9 });
  drawRocket(pen, { ...ahead(rival, rivalAim, 3.4), facing: rivalAim });
  drawFighter(pen, { ...hero, facing: aim }, { radius: 0.45, colour: OWN_COLOUR, recoil: 0.5 });
  drawFighter(pen, { ...rival, facing: rivalAim }, { radius: 0.45, colour: RIVAL_COLOURS[0], recoil: 0 });
}
