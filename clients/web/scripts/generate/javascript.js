// Writes sdk/protocol.js: the enums, a JSDoc type for each message, and the layouts that sdk/protobuf.js follows.

/** The codec's name for each protobuf scalar. A uint64 becomes a number, which is exact up to 2^53. */
const SCALARS = {
  uint32: 'uint',
  uint64: 'uint',
  sint32: 'sint',
  bool: 'bool',
  float: 'float',
  string: 'string',
  bytes: 'bytes',
};

/** The uint64 fields that may use all their bits, and so must be read as a bigint. */
const BIGINT_FIELDS = new Set(['Control.stamp']);

const JSDOC_TYPES = { uint: 'number', sint: 'number', float: 'number', bool: 'boolean', bytes: 'Uint8Array' };

export function generateJavaScript({ messages, enums }) {
  const layouts = [
    "/** @type {Record<string, import('./protobuf.js').Layout>} */",
    'export const LAYOUTS = {',
    ...messages.flatMap(layoutLines),
    '};',
  ];
  const blocks = [...enums.map(enumLines), ...messages.map(typedefLines), layouts];
  return blocks.map((lines) => `${lines.join('\n')}\n`).join('\n');
}

function enumLines({ name, values }) {
  return [`export const ${name} = {`, ...values.map((value) => `  ${value.name}: ${value.number},`), '};'];
}

function typedefLines(message) {
  const properties = message.fields.map((field) => {
    const type = codecType(message, field);
    const rule = ruleOf(field);
    const jsdocType = (JSDOC_TYPES[type] ?? type) + (rule === 'repeated' ? '[]' : '');
    const name = rule === 'optional' ? `[${field.name}]` : field.name;
    return ` * @property {${jsdocType}} ${name}`;
  });
  return ['/**', ` * @typedef {object} ${message.name}`, ...properties, ' */'];
}

function layoutLines(message) {
  if (message.fields.length === 0) return [`  ${message.name}: {},`];

  const fields = message.fields.map(
    (field) =>
      `    ${field.number}: { name: '${field.name}', type: '${codecType(message, field)}', rule: '${ruleOf(field)}' },`,
  );
  return [`  ${message.name}: {`, ...fields, '  },'];
}

function codecType(message, field) {
  const fullName = `${message.name}.${field.name}`;
  if (field.isMessage) return field.type;
  if (field.isEnum) return 'uint';
  if (BIGINT_FIELDS.has(fullName)) return 'bigint';
  if (field.type in SCALARS) return SCALARS[field.type];
  throw new Error(`${fullName} has the type ${field.type}, which sdk/protobuf.js cannot read`);
}

function ruleOf({ isRepeated, isMessage, isInOneof }) {
  if (isRepeated) return 'repeated';
  return isMessage || isInOneof ? 'optional' : 'plain';
}
