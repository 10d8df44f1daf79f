// The panels round the canvas: own wood, the tools, the gate and the open chest.
import { TOOLS } from './controls.js';
import { button, element, setText, show } from './dom.js';

/** @import { Controls } from './controls.js' */
/** @import { Scene } from './scene.js' */
/** @import { Session } from './session.js' */

/** @param {Controls} controls @param {() => Session | undefined} currentSession */
export function setUpHud(controls, currentSession) {
  const amount = element('amount', HTMLInputElement);

  /** @param {'Stash' | 'Fetch'} name */
  async function moveWood(name) {
    if (!amount.reportValidity()) return;
    await currentSession()?.ask(name, { chest: controls.chestId, wood: amount.valueAsNumber });
  }

  onPress('stash', () => moveWood('Stash'));
  onPress('fetch', () => moveWood('Fetch'));
  onPress('gate', async () => currentSession()?.ask('ToggleGate'));
}

/**
 * Ignores presses until the last one is answered. During an outage the SDK keeps a call and sends it later, so a player
 * who saw nothing happen and pressed again would otherwise have it run twice.
 * @param {string} id
 * @param {() => Promise<unknown>} act
 */
function onPress(id, act) {
  const target = button(id);
  target.onclick = async () => {
    if (target.ariaBusy === 'true') return;

    target.ariaBusy = 'true';
    try {
      await act();
    } finally {
      target.ariaBusy = 'false';
    }
  };
}

/** @param {Scene} scene @param {Controls} controls */
export function showHud(scene, controls) {
  setText('own-name', scene.own?.name ?? '');
  setText('own-wood', String(scene.ownWood));
  setText('gate', scene.isGateShut ? 'Open the gate' : 'Shut the gate');
  for (const tool of TOOLS) button(`tool-${tool}`).ariaPressed = String(tool === controls.tool);
  button('look-under').ariaPressed = String(controls.looksUnder);

  const chest = controls.openChest(scene);
  show('chest', chest !== undefined);
  if (!chest) return;

  const builder = scene.units.get(chest.owner ?? '')?.name;
  setText('chest-title', builder ? `${builder}’s chest` : 'Chest');
  setText('chest-wood', String(chest.wood));
}
