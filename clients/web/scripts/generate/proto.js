// Reads client.proto into the plain lists that the generators of both languages work from.
import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';

export const PROTO_PATH = 'proto/cellmesh/client/v1/client.proto';

/**
 * Returns `{ messages, enums }`. A nested message is listed under its own name.
 *
 * A message is `{ name, fields }`, and a field is `{ number, name, type, isMessage, isEnum, isRepeated, isInOneof }`.
 * An enum is `{ name, values, isFieldType }`, and a value is `{ name, number }`.
 */
export function readProto(repositoryUrl) {
  const root = protobuf.loadSync(fileURLToPath(new URL(PROTO_PATH, repositoryUrl))).resolveAll();
  const declarations = declarationsIn(root.lookup('cellmesh.client.v1'));

  const messages = declarations.filter((declaration) => declaration instanceof protobuf.Type).map(describeMessage);
  const fieldTypes = new Set(messages.flatMap(({ fields }) => fields.map(({ type }) => type)));
  const enums = declarations
    .filter((declaration) => declaration instanceof protobuf.Enum)
    .map((declaration) => describeEnum(declaration, fieldTypes));
  return { messages, enums };
}

function declarationsIn(namespace) {
  const declarations = namespace.nestedArray ?? [];
  return declarations.flatMap((declaration) => [declaration, ...declarationsIn(declaration)]);
}

function describeMessage({ name, fieldsArray }) {
  const fields = fieldsArray.map((field) => ({
    number: field.id,
    name: field.name,
    type: field.type,
    isMessage: field.resolvedType instanceof protobuf.Type,
    isEnum: field.resolvedType instanceof protobuf.Enum,
    isRepeated: field.repeated,
    isInOneof: Boolean(field.partOf),
  }));
  return { name, fields };
}

/** Protobuf's style starts each value with the name of its enum, as in `PART_BASE`. That prefix is dropped. */
function describeEnum({ name, values }, fieldTypes) {
  const prefix = `${name.replace(/(?<=.)[A-Z]/g, '_$&').toUpperCase()}_`;
  const named = Object.entries(values).map(([valueName, number]) => ({ name: valueName.replace(prefix, ''), number }));
  return { name, values: named.filter((value) => value.name !== 'UNSPECIFIED'), isFieldType: fieldTypes.has(name) };
}
