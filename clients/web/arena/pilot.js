// The player's own fighter. Its walking and its shots are shown at once, a round trip before the server confirms them.
// Damage is never predicted.
import { read } from './fields.js';
import { bearing, castRay } from './geometry.js';
import { Prediction } from './sdk/index.js';

/** @import { Controls } from './controls.js' */
/** @import { Input, Point } from './fields.js' */
/** @import { Scene } from './scene.js' */
/** @import { Client } from './sdk/index.js' */

/** @typedef {{ x: number, y: number, z: number }} Place */

export class Pilot {
  /** How many inputs until each weapon can fire again. The server counts ticks, and plays at most one input in each. */
  reload = { rifle: 0, rocket: 0 };
  /** @type {{ number: number, target: string | undefined }} The latest shot of the rifle, as it was drawn. */
  lastShot = { number: 0, target: undefined };
  /** @type {Scene | undefined} */
  #scene;
  #client;
  #controls;
  #prediction;

  /** @param {Client} client @param {Controls} controls */
  constructor(client, controls) {
    this.#client = client;
    this.#controls = controls;
    this.#prediction = new Prediction(client, 'Controls', {
      step: (place, input, seconds) => this.#walk(place, /** @type {Input} */ (input), seconds),
    });
  }

  /** Sends the inputs that are due, and puts the own fighter where they lead. @param {Scene} scene */
  update(scene) {
    this.#scene = scene;
    this.#prediction.update(() => this.#nextInput(scene));

    const { own } = scene;
    const { position } = this.#prediction;
    if (!own || !position) return;
    own.x = position.x;
    own.z = position.z;
    own.facing = bearing(position, this.#controls.target);
  }

  /** The server's `walk` system. @param {Place} place @param {Point} direction @param {number} seconds */
  #walk(place, direction, seconds) {
    const scene = this.#scene;
    if (!scene || !read(this.#client.player, 'Body', 'radius')) return place;
    return scene.walker.step(place, direction, seconds, scene.walls, scene.obstacles);
  }

  /** @param {Scene} scene @returns {Input} */
  #nextInput(scene) {
    const { x, z, rifle, rocket } = this.#controls.take();
    const input = { x, z, aim: 0, rifle: false, rocket: false, shot: 0 };
    const { reload } = this;
    reload.rifle = Math.max(reload.rifle - 1, 0);
    reload.rocket = Math.max(reload.rocket - 1, 0);

    const { own, tuning } = scene;
    const place = this.#prediction.state;
    if (!own?.isAlive || !place) return { ...input, x: 0, z: 0, aim: own?.facing ?? 0 };

    // The server walks before it fires. Aiming from the end of this step sends the shot through the crosshair.
    const from = this.#walk(place, input, scene.tickSeconds);
    input.aim = bearing(from, this.#controls.target);

    if (rifle && reload.rifle === 0) {
      reload.rifle = tuning.rifleReloadTicks;
      const { to, target } = castRay(from, input.aim, tuning.range, scene.walls, scene.foes);
      this.lastShot = { number: this.lastShot.number + 1, target: target?.id };
      input.rifle = true;
      input.shot = this.lastShot.number;
      scene.showTracer(own, to);
    }
    if (rocket && reload.rocket === 0) {
      reload.rocket = tuning.rocketReloadTicks;
      input.rocket = true;
      scene.showLaunch(own);
    }
    return input;
  }
}
