import { shape } from '../../test/support/wire.js';
import { bin, entity, float, hex, int, map, pack, struct } from './notation.js';

const spot = shape('struct', { x: 'i16', z: 'i16' }, 'Spot');
const order = shape('enum', { Halt: 'unit', Follow: 'entity', Go: spot }, 'Order');
const tree = shape('struct', { leaf: 'u8', twigs: shape('list', { item: shape('ref', {}, 'Tree') }) }, 'Tree');
const mapOf = (key, value) => shape('map', { key, value });
const upTo = (length) => Array.from({ length }, (_, index) => index);

/** A name, a shape, the value, and its other encodings. */
const CASES = [
  ['unit', 'unit', null],
  ['false', 'bool', false],
  ['true', 'bool', true],
  ['zero', 'u8', 0],
  ['a small number in every width', 'u8', 5, 'cc05', 'cd0005', 'ce00000005', 'cf0000000000000005', 'd005', 'd30000000000000005'],
  ['the largest fixint', 'u8', 127],
  ['the largest u8', 'u8', 255, 'd100ff'],
  ['the largest u16', 'u16', 65_535],
  ['the largest u32', 'u32', 2 ** 32 - 1],
  ['beyond 32 bits', 'u64', 2 ** 32],
  ['beyond what a double holds', 'u64', int(2n ** 53n + 1n)],
  ['the largest u64', 'u64', int(2n ** 64n - 1n)],
  ['minus one in every width', 'i8', -1, 'd0ff', 'd1ffff', 'd2ffffffff', 'd3ffffffffffffffff'],
  ['the smallest fixint', 'i8', -32],
  ['below the smallest fixint', 'i8', -33],
  ['the smallest i8', 'i8', -128],
  ['the smallest i16', 'i16', -32_768],
  ['the smallest i32', 'i32', -(2 ** 31)],
  ['the smallest i64', 'i64', int(-(2n ** 63n))],
  ['a small u128', 'u128', 7],
  ['beyond 64 bits', 'u128', int(2n ** 64n)],
  ['a u128 whose bytes all differ', 'u128', int(0x0102030405060708090a0b0c0d0e0f10n)],
  ['the largest u128', 'u128', int(2n ** 128n - 1n)],
  ['a small i128', 'i128', -7],
  ['below 64 bits', 'i128', int(-(2n ** 63n) - 1n)],
  ['the smallest i128', 'i128', int(-(2n ** 127n))],
  ['the largest i128', 'i128', int(2n ** 127n - 1n), `d8037f${'ff'.repeat(15)}`],
  ['an f32', 'f32', float(-1.5), 'cbbff8000000000000'],
  ['a whole f32', 'f32', float(3)],
  ['an f64', 'f64', float(0.1)],
  ['an empty string', 'string', ''],
  ['a string in every width', 'string', 'hi', 'd9026869', 'da00026869', 'db000000026869'],
  ['UTF-8 of every length', 'string', 'aż€🐺'],
  ['a leading U+FEFF and a NUL', 'string', '\ufeffa\0b'],
  ['a string of 32 bytes', 'string', 'x'.repeat(32)],
  ['a string of 256 bytes', 'string', 'x'.repeat(256)],
  ['no bytes', 'bytes', bin('')],
  ['bytes in every width', 'bytes', bin('00ff'), 'c5000200ff', 'c60000000200ff'],
  ['an entity', 'entity', entity(0xa1)],
  ['an empty option', shape('option', { item: 'u8' }), null],
  ['a full option', shape('option', { item: 'u8' }), 0],
  ['an empty list', shape('list', { item: 'u8' }), []],
  ['a list in every width', shape('list', { item: 'u8' }), [1, 2], 'dc00020102', 'dd000000020102'],
  ['a list of 16', shape('list', { item: 'u8' }), upTo(16)],
  ['a list of options', shape('list', { item: shape('option', { item: 'bool' }) }), [null, true]],
  ['an empty map', mapOf('u8', 'u8'), map()],
  ['a map in every width', mapOf('u8', 'bool'), map([1, true]), 'de000101c3', 'df0000000101c3'],
  ['a map of 16', mapOf('u8', 'i8'), map(...upTo(16).map((key) => [key, -1 - key]))],
  ['keys that are strings', mapOf('string', 'u8'), map(['', 1], ['__proto__', 2], ['7', 3])],
  ['keys that are wide integers', mapOf('i128', 'u8'), map([-1, 1], [int(-(2n ** 100n)), 2])],
  ['keys that are entities', mapOf('entity', 'u8'), map([entity(0xa1), 1], [entity(0xb1), 2])],
  ['keys that are structs', mapOf(spot, 'u8'), map([struct({ x: 1, z: -2 }), 1], [struct({ x: 0, z: 0 }), 2])],
  ['keys that are variants', mapOf(order, 'u8'), map(['Halt', 1], [struct({ Follow: entity(0xa1) }), 2])],
  ['a struct, in either order', spot, struct({ x: 1, z: -2 }), '82a17afea17801'],
  ['a variant of unit', order, 'Halt'],
  ['a variant with a value', order, struct({ Follow: entity(0xa1) })],
  ['a variant with a struct', order, struct({ Go: struct({ x: 1, z: 2 }) })],
  ['a type that contains itself', tree, struct({ leaf: 1, twigs: [struct({ leaf: 2, twigs: [] })] })],
];

export const values = CASES.map(([name, type, value, ...also]) => ({
  name,
  shape: typeof type === 'string' ? shape(type) : type,
  value,
  encodings: [hex(pack(value)), ...also],
}));
