// Writes the generated files under clients/. With --check it writes nothing, and fails if a file is stale.
// The files are committed, because the SDKs and the pages are used as sources, with no build step.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { generateCSharp } from './csharp.js';
import { generateJavaScript } from './javascript.js';
import { PROTO_PATH, readProto } from './proto.js';

const REPOSITORY = new URL('../../../../', import.meta.url);

/** A checkout on Windows may have changed the line endings. */
const read = (path) => readFileSync(new URL(path, REPOSITORY), 'utf8').replaceAll('\r\n', '\n');

/** The server embeds each page as a folder of its own, so pages cannot import from one another, and get copies. */
function copy(from, to) {
  const source = `clients/web/${from}`;
  return { path: `clients/web/${to}`, source, body: read(source) };
}

const proto = readProto(REPOSITORY);
const outputs = [
  { path: 'clients/web/sdk/protocol.js', source: PROTO_PATH, body: generateJavaScript(proto) },
  { path: 'clients/csharp/Cellmesh/Wire/Protocol.g.cs', source: PROTO_PATH, body: generateCSharp(proto) },
  copy('realm/presses.js', 'console/presses.js'),
  copy('realm/presses.js', 'skirmish/presses.js'),
  copy('realm/storage.js', 'skirmish/storage.js'),
  copy('realm/presses.js', 'arena/presses.js'),
  copy('realm/storage.js', 'arena/storage.js'),
  copy('skirmish/dom.js', 'arena/dom.js'),
  copy('skirmish/lock.js', 'arena/lock.js'),
  copy('skirmish/notices.js', 'arena/notices.js'),
  copy('realm/presses.js', 'keep/presses.js'),
  copy('realm/storage.js', 'keep/storage.js'),
  copy('skirmish/dom.js', 'keep/dom.js'),
  copy('skirmish/notices.js', 'keep/notices.js'),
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
