import { element, flash, make } from './dom.js';

const LINES_MAX = 5;
const LINE_MS = 9000;

/**
 * Shows a line over the world for a while.
 * @param {string} className
 * @param {(Node | string)[]} parts
 */
export function post(className, ...parts) {
  const feed = element('feed', HTMLElement);
  const line = make('p', { className }, ...parts);
  feed.append(line);
  flash(line, LINE_MS).onfinish = () => line.remove();
  if (feed.children.length > LINES_MAX) feed.firstElementChild?.remove();
}
