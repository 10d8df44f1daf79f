import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cellmesh } from '../support/server.js';
import { until } from '../support/until.js';

/** Links to it are read, and never followed. */
export const TRACES_URL = 'http://127.0.0.1:16686';

/** A real Realm on three game-cell pods, whose frontier splits even when it is empty. */
export class World {
  admin;
  gate;
  /** Realm's page. */
  play;
  token;
  #data;
  #runs = [];

  async start(cellsPerPod, tracesUrl = TRACES_URL) {
    this.#data = await mkdtemp(join(tmpdir(), 'cellmesh-console-'));
    const flags = { data: this.#data, port: 0, 'traces-url': tracesUrl };
    const cells = { 'cell-pods': 3, 'cells-per-pod': cellsPerPod, 'split-above': 0.001 };
    const run = this.#run('dev', { ...flags, ...cells });
    this.admin = await until('cellmesh dev to print its URLs', () => {
      if (run.exit !== undefined) throw new Error(`cellmesh dev ended with ${run.exit}:\n${run.output}`);
      return run.output.match(/^\s*admin\s+(http:\S+)\s/m)?.[1];
    });
    this.gate = run.output.match(/^\s*websocket\s+(\S+)/m)[1];
    this.play = run.output.match(/^\s*play\s+(\S+)/m)[1];
    this.token = (await readFile(join(this.#data, 'admin-token'), 'utf8')).trim();
  }

  addBots(scenario, players) {
    this.#run('bots', { gate: this.gate, scenario, players, seconds: 600 });
  }

  #run(command, flags) {
    const run = cellmesh([command, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)]);
    this.#runs.push(run);
    return run;
  }

  /** Asks the admin API directly. With a body, it posts. */
  async api(path, body, token = this.token) {
    const request = { method: body ? 'POST' : 'GET', headers: { Authorization: `Bearer ${token}` } };
    return (await fetch(`${this.admin}v1/${path}`, { ...request, body: JSON.stringify(body) })).json();
  }

  async cellsOf(space) {
    return (await this.api('shards')).filter((shard) => shard.space === space && shard.area);
  }

  async discard() {
    for (const { child } of this.#runs) child.kill('SIGKILL');
    await until('cellmesh to die', () => this.#runs.every(({ exit }) => exit !== undefined));
    if (this.#data) await rm(this.#data, { recursive: true, force: true });
  }
}
