import { element, make, onSubmit, refill, setText } from './dom.js';
import { post } from './feed.js';
import { Panel } from './panel.js';
import { waryButton } from './wary.js';

/** @import { Client, Replica } from './sdk/index.js' */
/** @import { Session } from './session.js' */
/** @typedef {{ name: string, online: boolean }} Member */

const CHAT_LINES_MAX = 200;

/** The hero's guild, with its members and its chat; or the way into one. */
export class Guild extends Panel {
  #drawer = element('guild', HTMLElement);
  #chat = element('chat', HTMLElement);
  #name = element('guild-name', HTMLInputElement);
  #text = element('say-text', HTMLInputElement);
  #leave = waryButton('Leave', () => this.session?.ask('LeaveGuild'));
  #unread = 0;

  constructor() {
    super(['Affiliation', 'Charter', 'Errand']);
    onSubmit('enlist', async ({ submitter }) => {
      const call = submitter?.id === 'found-guild' ? 'FoundGuild' : 'JoinGuild';
      if (await this.session?.ask(call, { name: this.#name.value.trim() })) this.#name.value = '';
    });
    // Unlike other forms, the chat is never locked, so that a quick second line is not lost.
    element('say', HTMLFormElement).addEventListener('submit', async (event) => {
      event.preventDefault();
      const text = this.#text.value.trim();
      this.#text.value = '';
      if (text && !(await this.session?.ask('SayToGuild', { text }))) this.#text.value ||= text;
    });
    this.#leave.id = 'leave-guild';
    element('guild-count', HTMLElement).after(this.#leave);
  }

  /** @param {Session} session */
  follow(session) {
    super.follow(session);
    const { client } = session;
    for (const event of /** @type {const} */ (['watch', 'unwatch'])) client.on(event, () => (this.stale = true));
    for (const event of /** @type {const} */ (['enter', 'leave'])) {
      client.on(event, (replica) => (this.stale ||= replica.get('Errand', 'doing') !== undefined));
    }
    client.on('change', (_, { component, type, before }) => {
      if (component === 'Affiliation' && type === 'modified' && before) this.reset();
    });
    client.handle('GuildSaid', ({ from, text }) => this.#hear(String(from), String(text)));
  }

  update() {
    super.update();
    if (this.#unread > 0 && !this.#drawer.hidden) {
      this.#unread = 0;
      this.#chat.scrollTop = this.#chat.scrollHeight;
    }
    element('open-guild', HTMLElement).dataset.count = String(this.#unread);
  }

  reset() {
    this.#chat.replaceChildren();
    this.#text.value = '';
    this.#unread = 0;
  }

  /** @param {Session} session */
  render({ client }) {
    const id = client.player?.get('Affiliation', 'guild');
    const guild = client.watched.get(String(id));
    const members = Object.entries(/** @type {Record<string, Member>} */ (guild?.get('Charter', 'members') ?? {}));
    members.sort(([, a], [, b]) => Number(b.online) - Number(a.online) || a.name.localeCompare(b.name));
    element('enlist', HTMLElement).hidden = Boolean(id);
    element('hall', HTMLElement).hidden = !id;
    this.#leave.hidden = !id;
    setText('guild-title', String(guild?.get('Charter', 'name') ?? 'Guild'));
    setText('guild-count', guild ? `${members.filter(([, { online }]) => online).length} online` : '');
    refill(
      'members',
      members.map(([hero, member]) => memberRow(client, guild, hero, member)),
    );
  }

  /** @param {string} from @param {string} text */
  #hear(from, text) {
    const chat = this.#chat;
    const line = () => [make('b', {}, from), ' ', make('span', { dir: 'auto' }, text)];
    const readsLatest = chat.scrollHeight - chat.scrollTop - chat.clientHeight < 20;
    chat.append(make('p', {}, ...line()));
    if (chat.children.length > CHAT_LINES_MAX) chat.firstElementChild?.remove();
    if (readsLatest) chat.scrollTop = chat.scrollHeight;
    if (!this.#drawer.hidden) return;
    this.#unread += 1;
    post('said', ...line());
  }
}

/** @param {Client} client @param {Replica | undefined} guild @param {string} hero @param {Member} member */
function memberRow(client, guild, hero, { name, online }) {
  const doing = client.entities.get(hero)?.get('Errand', 'doing') ?? 'Elsewhere';
  return make(
    'li',
    { className: online ? 'online' : '' },
    make('span', {}, name),
    hero === guild?.get('Charter', 'leader') && make('em', {}, 'Leader'),
    make('small', {}, online ? String(doing) : 'Offline'),
  );
}
