import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { openProfile } from '../support/browser.js';
import { pressByKey } from '../support/gestures.js';

/** One who uses the console in a browser profile of their own. */
export class Operator {
  /** Uncaught errors, and breaches of the content security policy. */
  errors = [];
  profile;
  page;

  static async arrive(browser, admin, options) {
    const operator = new Operator();
    const profile = await openProfile(browser, operator.errors, {
      viewport: { width: 1280, height: 760 },
      reducedMotion: 'reduce',
      ...options,
    });
    profile.setDefaultTimeout(30_000);
    await profile.addInitScript(() =>
      addEventListener('securitypolicyviolation', (event) => reportError(new Error(`CSP: ${event.violatedDirective}`))),
    );
    if (process.env.CELLMESH_CONSOLE_ROOT) await serveFrom(process.env.CELLMESH_CONSOLE_ROOT, profile, admin);
    return Object.assign(operator, { profile, page: await profile.newPage() });
  }

  async signIn(token) {
    await this.page.getByLabel('Token').fill(token);
    await this.press('Sign in');
  }

  async open(title) {
    await this.dialog.waitFor({ state: 'detached' });
    const pages = this.page.getByRole('navigation', { name: 'Pages', exact: true });
    await pages.getByText(title, { exact: true }).press('Enter');
    await this.page.getByRole('heading', { name: title, level: 1, exact: true }).waitFor();
  }

  /** The table rows with a cell of just this text. */
  row(text) {
    return this.page.getByRole('row').filter({ has: this.page.getByText(text, { exact: true }) });
  }

  /** By keyboard, which needs no frames to see a button stand still. `name` leaves out the dots before a question. */
  async press(name, within = this.page) {
    await pressByKey(this.button(name, within));
  }

  button(name, within = this.page) {
    return within.getByRole('button', { name: new RegExp(`^${name}…?$`) });
  }

  get dialog() {
    return this.page.getByRole('dialog');
  }

  /** Fills the dialog's fields by their labels, and confirms it. */
  async answer(verb, fields = {}) {
    for (const [label, text] of Object.entries(fields)) await this.dialog.getByLabel(label).fill(text);
    await this.press(verb, this.dialog);
  }

  /** Does what starts a download, and returns the file's name and text. */
  async download(start) {
    const [download] = await Promise.all([this.page.waitForEvent('download'), start()]);
    return { name: download.suggestedFilename(), text: await readFile(await download.path(), 'utf8') };
  }

  /** The card of the page that has this heading. */
  card(title) {
    return this.page.locator('.card', { has: this.page.getByRole('heading', { name: title, exact: true }) });
  }

  sees(text, within = this.page) {
    return within.getByText(text).filter({ visible: true }).first().waitFor();
  }
}

/** Serves a working copy in place of the files in the binary, under the server's own policy. */
async function serveFrom(folder, profile, admin) {
  const headers = { 'content-security-policy': (await fetch(admin)).headers.get('content-security-policy') };
  await profile.route(
    ({ href }) => href.startsWith(admin) && !href.startsWith(`${admin}v1/`),
    (route) => {
      const path = join(folder, route.request().url().slice(admin.length) || 'index.html');
      return route.fulfill({ path, headers });
    },
  );
}
