// The gauges, the score, the kill feed and the banner.
import { element, make, refill, setText, show } from './dom.js';
import { read } from './fields.js';
import { formatClock } from './format.js';

/** @import { Actor } from './actor.js' */
/** @import { Scene } from './scene.js' */
/** @import { Session } from './session.js' */

const FEED_MS = 10_000;
const OWN_KILL_BANNER_MS = 1200;
const LOW_HEALTH = 0.4;

/** @param {Session} session @param {number} nowMs */
export function showHud({ client, pilot, scene }, nowMs) {
  const { roundTripMs } = client;
  setText('round-trip', roundTripMs === undefined ? '' : `${Math.round(roundTripMs)} ms`);
  setText('banner', bannerText(scene, nowMs));
  showScore(scene, client.serverTimeMs ?? 0);
  showFeed(scene, nowMs);
  if (scene) showGauges(scene, pilot.reload.rocket);
}

/** @param {Scene} scene @param {number} rocketTicksLeft */
function showGauges({ own, tuning, tickSeconds }, rocketTicksLeft) {
  const hp = own?.hp ?? 0;
  setText('health-text', String(hp));
  setGauge('health', hp / tuning.hpMax);
  element('health', HTMLElement).classList.toggle('low', hp / tuning.hpMax <= LOW_HEALTH);

  setText('rocket-text', rocketTicksLeft > 0 ? `${(rocketTicksLeft * tickSeconds).toFixed(1)} s` : 'Ready');
  setGauge('rocket', 1 - rocketTicksLeft / tuning.rocketReloadTicks);
}

/** @param {string} id @param {number} share */
function setGauge(id, share) {
  const gauge = element(id, HTMLProgressElement);
  if (gauge.value !== share) gauge.value = share;
}

/** @param {Scene | undefined} scene @param {number} serverTimeMs */
function showScore(scene, serverTimeMs) {
  const kills = read(scene?.stage, 'Score', 'kills') ?? [];
  show('score', kills.length > 0);
  if (kills.length === 0) return;

  const endsAtMs = (read(scene?.stage, 'Score', 'ends_at') ?? 0) / 1000;
  for (const [team, count] of kills.entries()) setText(`score-${team}`, String(count));
  setText('clock', formatClock(Math.ceil((endsAtMs - serverTimeMs) / 1000)));
  setText('goal', `First to ${read(scene?.stage, 'Score', 'goal')}`);
}

/** @param {Scene | undefined} scene @param {number} nowMs */
function showFeed(scene, nowMs) {
  const kills = scene?.kills.filter(({ atMs }) => nowMs - atMs < FEED_MS).reverse() ?? [];
  const facts = kills.map(({ victim, atMs }) => [victim.id, atMs]);
  refill('feed', facts, () =>
    kills.map(({ killer, victim }) => {
      const className = [killer, victim].includes(scene?.own) ? 'own' : '';
      if (!killer) return make('li', { className }, nameOf(victim), ' fell');
      return make('li', { className }, nameOf(killer), ' downed ', nameOf(victim));
    }),
  );
}

/** @param {Actor} actor */
function nameOf(actor) {
  const name = make('bdi', {}, actor.name);
  name.style.color = actor.colour;
  return name;
}

/** @param {Scene | undefined} scene @param {number} nowMs */
function bannerText(scene, nowMs) {
  const own = scene?.own;
  if (!scene || !own) return 'Entering the arena…';

  if (!own.isAlive) {
    const killer = scene.kills.findLast(({ victim }) => victim === own)?.killer;
    return killer ? `Downed by ${killer.name}. Back in a moment…` : 'Get ready…';
  }
  const kill = scene.kills.findLast(({ killer }) => killer === own);
  return kill && nowMs - kill.atMs < OWN_KILL_BANNER_MS ? `You downed ${kill.victim.name}` : '';
}
