import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from './until.js';

const BINARY = process.env.CELLMESH_BIN ?? fileURLToPath(new URL('../../../../target/debug/cellmesh', import.meta.url));
/** It takes the same commands, and has the tests' own games too. */
export const BENCH_BINARY = join(dirname(BINARY), 'cellmesh-bench');

/** Runs `cellmesh`, and never lets it outlive this process. */
export function cellmesh(args, binary = BINARY) {
  if (!existsSync(binary)) throw new Error(`${binary} is missing: build it, or name cellmesh in CELLMESH_BIN`);
  const child = spawn(binary, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  const run = { child, output: '', exit: undefined };
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (run.output += text));
  child.on('error', (error) => (run.output += error.message));
  child.on('close', (code, signal) => {
    process.off('exit', kill);
    run.exit = code ?? signal;
  });
  return run;
}

/** Runs a command that must succeed, and returns what it printed. */
export async function finish(args, binary) {
  const run = cellmesh(args, binary);
  await once(run.child, 'close');
  if (run.exit !== 0) throw new Error(`cellmesh ${args.join(' ')} ended with ${run.exit}:\n${run.output}`);
  return run.output;
}

/** A real `cellmesh dev` with a world of its own. */
export class Server {
  url;
  #data;
  #run;
  #game;
  #flags;
  #binary;

  constructor(game = 'realm', flags = [], binary = BINARY) {
    this.#binary = binary;
    this.#game = game;
    this.#flags = flags;
  }

  /** A restart keeps the data and the port, because a browser keeps guest tokens by origin. */
  async start() {
    this.#data ??= await mkdtemp(join(tmpdir(), 'cellmesh-web-'));
    const port = this.url ? new URL(this.url).port : '0';
    const webRoot = process.env.CELLMESH_WEB_ROOT ? ['--web-root', process.env.CELLMESH_WEB_ROOT] : [];
    const world = ['--game', this.#game, '--data', this.#data, '--port', port];
    const run = cellmesh(['dev', ...world, ...webRoot, ...this.#flags], this.#binary);
    this.#run = run;
    this.url = await until('cellmesh dev to print its URL', () => {
      if (run.exit !== undefined) throw new Error(`cellmesh dev ended with ${run.exit}:\n${run.output}`);
      return this.#printed('admin') && (this.#printed('play') ?? this.webSocketUrl);
    });
  }

  get webSocketUrl() {
    return this.#printed('websocket');
  }

  /** `tcp://`, or `tls://` if it has a certificate. */
  get streamUrl() {
    return this.#printed('tcp');
  }

  /** Runs `cellmesh ctl` on this world, and returns its answer. */
  async ctl(...args) {
    const access = ['--admin', this.#printed('admin'), '--token-file', join(this.#data, 'admin-token')];
    return JSON.parse(await finish(['ctl', ...access, '--json', ...args], this.#binary));
  }

  #printed(label) {
    return this.output.match(new RegExp(`^\\s*${label}\\s+(\\w+://\\S+)\\s`, 'm'))?.[1];
  }

  get running() {
    return this.#run !== undefined && this.#run.exit === undefined;
  }

  get output() {
    return this.#run?.output ?? '';
  }

  /** Lets it save, and returns its exit code. */
  async stop() {
    this.#run.child.kill('SIGTERM');
    await until('cellmesh dev to exit', () => this.#run.exit !== undefined);
    return this.#run.exit;
  }

  async discard() {
    if (this.#run) {
      this.#run.child.kill('SIGKILL');
      await until('cellmesh dev to die', () => this.#run.exit !== undefined);
    }
    if (this.#data) await rm(this.#data, { recursive: true, force: true });
  }
}
