/**
 * Lists of shades run from dark to light.
 * @typedef {object} Theme
 * @property {string} accent The colour of a portal that leads here.
 * @property {string[]} ground Four shades; the second is the commonest.
 * @property {'grass' | 'ripples' | 'cracks'} texture
 * @property {string[]} road Edge, surface, stone.
 * @property {boolean} [paved]
 * @property {'water' | 'ice' | 'lava'} liquid
 * @property {string[]} pool Shore, bank, rim, shallows, depths.
 * @property {(keyof typeof import('./decor.js').DECOR)[]} decor
 * @property {string[]} petals
 * @property {(keyof typeof import('./props.js').TREES)[]} trees
 * @property {string[][]} leaves Four shades for each kind of foliage.
 * @property {string[]} stone Four shades.
 * @property {string} [cap] Moss or snow on top of stone.
 * @property {boolean} [cliffs] Walls are living rock, not masonry.
 * @property {string} beyond The tile that fills the world outside the zone.
 * @property {string} shadow
 * @property {{ colour: string, count: number, size: number, wind: [number, number], glows?: boolean }} motes
 * @property {string} haze The colour of the screen's edges.
 */

/** @type {Record<string, Theme>} */
const THEMES = {
  meadow: {
    accent: '#8fe86a',
    ground: ['#69ab4b', '#74b652', '#80c05a', '#8fca63'],
    texture: 'grass',
    road: ['#a99a5c', '#d9bf86', '#ead6a6'],
    liquid: 'water',
    pool: ['#dccf94', '#8d7549', '#c8f3ee', '#56bfd8', '#3a9bcb'],
    decor: ['flowers', 'flowers', 'flowers', 'tufts'],
    petals: ['#ffffff', '#ffd94f', '#ff8fb0', '#b9a2ff'],
    trees: ['oak'],
    leaves: [
      ['#1f5a3a', '#2f7d43', '#4a9f4a', '#7cc55a'],
      ['#28603a', '#3f8a40', '#62ab47', '#9bd25d'],
      ['#1f5a3a', '#2f7d43', '#4a9f4a', '#7cc55a'],
      ['#1c5540', '#28744a', '#3d9552', '#6cbd66'],
      ['#28603a', '#3f8a40', '#62ab47', '#9bd25d'],
      ['#1c5540', '#28744a', '#3d9552', '#6cbd66'],
      ['#3a632f', '#5a8f38', '#80b344', '#b9d95f'],
      ['#93446b', '#cf7098', '#f09dbb', '#ffd0df'],
    ],
    stone: ['#4f5468', '#7c8194', '#a6aab6', '#cfd1d4'],
    cap: '#79b453',
    beyond: 'T',
    shadow: '#12402e47',
    motes: { colour: '#fffbd6', count: 26, size: 1.5, wind: [0.5, -0.1] },
    haze: '#0c2c2a66',
  },
  forest: {
    accent: '#35d69a',
    ground: ['#356c43', '#3d7948', '#47854d', '#569355'],
    texture: 'grass',
    road: ['#5c6039', '#96794e', '#b09465'],
    liquid: 'water',
    pool: ['#72804c', '#4a3d2c', '#a4e0d4', '#3a97a5', '#26728f'],
    decor: ['toadstools', 'tufts', 'flowers', 'tufts'],
    petals: ['#e9584c', '#f2b95a', '#bcd4ff'],
    trees: ['pine', 'pine', 'oak'],
    leaves: [
      ['#0e3430', '#17503d', '#25704a', '#479558'],
      ['#123a2c', '#1f5c38', '#357d42', '#62a450'],
    ],
    stone: ['#343f48', '#59676d', '#7f8d8c', '#a7b3aa'],
    cap: '#5c9c4c',
    beyond: 'T',
    shadow: '#06201e59',
    motes: { colour: '#e6ff8a', count: 26, size: 1.5, wind: [0.1, -0.1], glows: true },
    haze: '#031516a6',
  },
  marsh: {
    accent: '#c4dd55',
    ground: ['#4d6343', '#586f48', '#647b4d', '#738754'],
    texture: 'grass',
    road: ['#4f5138', '#7d6d4b', '#97865d'],
    liquid: 'water',
    pool: ['#4a5238', '#34342a', '#86ad86', '#417a6c', '#2d5d5c'],
    decor: ['reeds', 'reeds', 'tufts', 'toadstools'],
    petals: ['#b583e0', '#e3d67a'],
    trees: ['willow', 'willow', 'snag'],
    leaves: [
      ['#233c30', '#3a5c3c', '#587e48', '#89a65c'],
      ['#203a36', '#325846', '#4b7856', '#77a06c'],
    ],
    stone: ['#333c3d', '#55615c', '#768279', '#9aa596'],
    cap: '#6d8f47',
    beyond: 'T',
    shadow: '#0c1e1a54',
    motes: { colour: '#a8ffd8', count: 22, size: 1.8, wind: [-0.15, -0.12], glows: true },
    haze: '#0f1c22b3',
  },
  desert: {
    accent: '#ffc857',
    ground: ['#dcb271', '#e5bf7e', '#ecca8b', '#f3d79d'],
    texture: 'ripples',
    road: ['#d0a367', '#c3925c', '#dcb47c'],
    liquid: 'water',
    pool: ['#a3b85f', '#a47d48', '#dcfaf0', '#4fd0cf', '#2aa8c4'],
    decor: ['scrub', 'scrub', 'scrub', 'bones'],
    petals: ['#a08a4a', '#8b9a52'],
    trees: ['cactus', 'cactus', 'palm'],
    leaves: [['#24553c', '#377a49', '#55a056', '#8cc76c']],
    stone: ['#77432f', '#ab6a42', '#cf9158', '#e9b878'],
    cliffs: true,
    beyond: '#',
    shadow: '#6b35243d',
    motes: { colour: '#fff3d4', count: 46, size: 1.1, wind: [3.2, 0.4] },
    haze: '#6b2f1459',
  },
  ruins: {
    accent: '#c79bff',
    ground: ['#76794f', '#828456', '#8f8f5e', '#9e9a68'],
    texture: 'grass',
    road: ['#63624e', '#75716a', '#a6a094'],
    paved: true,
    liquid: 'water',
    pool: ['#8b8674', '#4f4b4c', '#b4d8d6', '#568fa3', '#3e6c8d'],
    decor: ['tufts', 'bones', 'flowers', 'rubble', 'rubble'],
    petals: ['#c9a7ff', '#f2e8d0'],
    trees: ['column', 'oak'],
    leaves: [
      ['#63281f', '#a1452a', '#d0702f', '#f2a644'],
      ['#6b4120', '#a86e28', '#d59c34', '#f3cd5c'],
    ],
    stone: ['#433e52', '#736d7f', '#a09aa3', '#cdc7c2'],
    cap: '#7f9450',
    beyond: 'T',
    shadow: '#231a384d',
    motes: { colour: '#f2a644', count: 20, size: 2, wind: [0.9, 0.6] },
    haze: '#1c1030a0',
  },
  cavern: {
    accent: '#6fa8ff',
    ground: ['#3b3858', '#434062', '#4b486c', '#555277'],
    texture: 'cracks',
    road: ['#4c466a', '#655c80', '#7d7397'],
    liquid: 'water',
    pool: ['#3c5578', '#211f3a', '#92f2f2', '#2a9cbd', '#1c6597'],
    decor: ['glowcaps', 'glowcaps', 'rubble'],
    petals: ['#6ff0e6', '#c08cff'],
    trees: ['crystal'],
    leaves: [
      ['#1d4f8a', '#2b8bc4', '#5cd0ec', '#ccfbff'],
      ['#44278a', '#7446c6', '#ab7cf0', '#ecd9ff'],
    ],
    stone: ['#14122a', '#2a2748', '#57527f', '#7d77a6'],
    cliffs: true,
    beyond: '#',
    shadow: '#0a081e66',
    motes: { colour: '#8fe6ff', count: 24, size: 1.2, wind: [0.05, -0.25], glows: true },
    haze: '#04030fd9',
  },
  tundra: {
    accent: '#a5ecff',
    ground: ['#cfdeee', '#dde9f4', '#e9f1f9', '#f6fafd'],
    texture: 'ripples',
    road: ['#c2d0e2', '#a9b6cb', '#ccd6e4'],
    liquid: 'ice',
    pool: ['#ffffff', '#8fb2d4', '#e2f7ff', '#a6dbf0', '#83c2e6'],
    decor: ['scrub', 'scrub', 'rubble'],
    petals: ['#7d7586', '#6d8c8e'],
    trees: ['pine'],
    leaves: [['#173a46', '#23565a', '#36756c', '#5b9784']],
    stone: ['#3d4a68', '#64749a', '#8e9fbf', '#bccae0'],
    cap: '#f3f8fd',
    cliffs: true,
    beyond: 'T',
    shadow: '#35558f3d',
    motes: { colour: '#ffffff', count: 90, size: 2, wind: [-0.7, 1.5] },
    haze: '#1f3c7066',
  },
  volcano: {
    accent: '#ff7a3c',
    ground: ['#3a2f36', '#44373c', '#4e3f42', '#5a4848'],
    texture: 'cracks',
    road: ['#4f3d3c', '#6f564d', '#8a6d5f'],
    liquid: 'lava',
    pool: ['#6b2c26', '#2a171c', '#d93a1a', '#ff7a1f', '#ffb62e'],
    decor: ['embers', 'embers', 'rubble', 'bones'],
    petals: ['#ff8a2a'],
    trees: ['snag'],
    leaves: [['#171116', '#2b2026', '#4a3636', '#ff8a2a']],
    stone: ['#171118', '#30242c', '#594549', '#7d6260'],
    cliffs: true,
    beyond: '#',
    shadow: '#10060c66',
    motes: { colour: '#ff9a3c', count: 40, size: 1.4, wind: [0.4, -1.2], glows: true },
    haze: '#200404bf',
  },
  crypt: {
    accent: '#6ff0c0',
    ground: ['#25262f', '#2b2d37', '#31343e', '#393c46'],
    texture: 'cracks',
    road: ['#23242c', '#34353f', '#4d4e59'],
    paved: true,
    liquid: 'water',
    pool: ['#2b3a3a', '#12141a', '#5fcfa5', '#1f6a5a', '#134840'],
    decor: ['bones', 'bones', 'rubble', 'glowcaps'],
    petals: ['#6ff0c0'],
    trees: ['column'],
    leaves: [['#1b2a28', '#4b4d5c', '#35594d', '#4c7a66']],
    stone: ['#0e0e15', '#272833', '#434554', '#5b5d6e'],
    cap: '#2f5548',
    beyond: '#',
    shadow: '#03030880',
    motes: { colour: '#7dffcf', count: 18, size: 1.3, wind: [0.08, -0.2], glows: true },
    haze: '#010204f2',
  },
};

/** @param {string} name A newer server may have themes that this page lacks. */
export const themeOf = (name) => (Object.hasOwn(THEMES, name) ? THEMES[name] : THEMES.meadow);
