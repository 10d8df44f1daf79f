// Writes the generated files of both SDKs. With --check it writes nothing, and fails if a file is stale.
// The files are committed, because the SDKs are used as sources, with no build step.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { generateCSharp } from './csharp.js';
import { generateJavaScript } from './javascript.js';
import { PROTO_PATH, readProto } from './proto.js';

const REPOSITORY = new URL('../../../../', import.meta.url);

/** A checkout on Windows may have changed the line endings. */
const read = (path) => readFileSync(new URL(path, REPOSITORY), 'utf8').replaceAll('\r\n', '\n');

const proto = readProto(REPOSITORY);
const outputs = [
  { path: 'clients/web/sdk/protocol.js', source: PROTO_PATH, body: generateJavaScript(proto) },
  { path: 'clients/csharp/Cellmesh/Wire/Protocol.g.cs', source: PROTO_PATH, body: generateCSharp(proto) },
];

for (const { path, source, body } of outputs) {
  const url = new URL(path, REPOSITORY);
  const text = `// Generated from ${source} by \`npm run generate\` in clients/web. Do not edit.\n\n${body}`;
  if (existsSync(url) && read(path) === text) continue;

  if (process.argv.includes('--check')) {
    console.error(`${path} does not match ${source}: run \`npm run generate\` in clients/web`);
    process.exitCode = 1;
  } else {
    writeFileSync(url, text);
  }
}
