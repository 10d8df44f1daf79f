// How the panels write amounts and times.
import { make } from './dom.js';

/** @typedef {number | bigint} Amount */

/** @param {Amount} amount */
export const digits = (amount) => amount.toLocaleString('en');

/** @param {Amount} count @param {string} one @param {string} many */
export const counted = (count, one, many) => `${digits(count)} ${count === 1 ? one : many}`;

/** @param {Amount} gold */
export function coins(gold) {
  const coin = make('span', { className: 'coin', role: 'img', ariaLabel: 'Gold' });
  return make('span', { className: 'amount' }, coin, digits(gold));
}

/** @param {number} microseconds The difference between two of the server's times. */
export function timeSpan(microseconds) {
  const seconds = Math.ceil(microseconds / 1e6);
  if (seconds < 60) return `${seconds} s`;

  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;

  const hours = Math.floor(minutes / 60);
  return minutes % 60 === 0 ? `${hours} h` : `${hours} h ${minutes % 60} min`;
}

/** @param {number} time One of the server's times. It is written in the player's time zone. */
export function dateTime(time) {
  return new Date(time / 1000).toLocaleString('en', { dateStyle: 'medium', timeStyle: 'short' });
}
