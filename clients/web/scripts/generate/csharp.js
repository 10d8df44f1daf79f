// Writes Wire/Protocol.g.cs: the enums, and the field numbers of each message.

export function generateCSharp({ messages, enums }) {
  const types = [...enums.map(enumLines), ...messages.filter(({ fields }) => fields.length > 0).map(fieldNumberLines)];
  const body = types.map((lines) => lines.map((line) => `    ${line}\n`).join('')).join('\n');
  return `namespace Cellmesh.Wire\n{\n${body}}\n`;
}

/** An enum that is no field's type only names numbers. It becomes constants, so that arithmetic needs no casts. */
function enumLines({ name, values, isFieldType }) {
  const members = values.map((value) => ({ name: pascalCase(value.name.toLowerCase()), number: value.number }));
  if (!isFieldType) return constantLines(name, members);
  return [`internal enum ${name}`, '{', ...members.map((member) => `    ${member.name} = ${member.number},`), '}'];
}

function fieldNumberLines({ name, fields }) {
  const members = fields.map((field) => ({ name: pascalCase(field.name), number: field.number }));
  return constantLines(`${name}Fields`, members);
}

function constantLines(className, members) {
  const constants = members.map(({ name, number }) => `    public const int ${name} = ${number};`);
  return [`internal static class ${className}`, '{', ...constants, '}'];
}

/** Takes snake_case or camelCase. */
function pascalCase(name) {
  return name.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
}
