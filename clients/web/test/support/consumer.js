import { execFile } from 'node:child_process';
import { cp, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { BENCH_BINARY, finish } from './server.js';

const WEB = fileURLToPath(new URL('../../', import.meta.url));

/** A studio's project: test/typescript, with the packed SDK installed and the games' types generated. */
export class Consumer {
  #folder;

  /** Fails with the compiler's words if anything does not compile. */
  async build() {
    const folder = await mkdtemp(join(tmpdir(), 'cellmesh-consumer-'));
    this.#folder = folder;
    await cp(join(WEB, 'test/typescript'), folder, { recursive: true });
    await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
    await writeFile(join(folder, 'sdk.js'), "export * from '@cellmesh/client';");
    const [{ filename }] = JSON.parse(await this.#run('npm', 'pack', '--json', '--silent', join(WEB, 'package')));
    await this.#run('npm', 'install', '--offline', '--no-audit', '--no-fund', `./${filename}`);
    for (const name of ['@types', 'ws'])
      await symlink(join(WEB, 'node_modules', name), join(folder, 'node_modules', name));
    for (const game of ['realm', 'menagerie']) {
      await finish(['codegen', '--game', game, '--lang', 'ts', '--out', join(folder, 'games')], BENCH_BINARY);
    }
    await this.#run(join(WEB, 'node_modules/.bin/tsc'));
  }

  load(name) {
    return import(pathToFileURL(join(this.#folder, `${name}.js`)));
  }

  async discard() {
    if (this.#folder) await rm(this.#folder, { recursive: true, force: true });
  }

  async #run(program, ...args) {
    const { stdout } = await promisify(execFile)(program, args, { cwd: this.#folder }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
    return stdout;
  }
}
