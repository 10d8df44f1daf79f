import { clientMessage, serverBytes } from './wire.js';

/** Lets a test play the gate, also in ways that a real one never would. */
export class ScriptedSocket {
  static last;
  sent = [];
  sentBytes = [];
  closed = false;

  constructor(url) {
    this.url = url;
    ScriptedSocket.last = this;
  }

  send(bytes) {
    this.sentBytes.push(bytes);
    this.sent.push(clientMessage(bytes));
  }

  close() {
    this.closed = true;
  }

  deliver(message) {
    this.onmessage({ data: serverBytes(message).buffer });
  }

  sentOf(type) {
    return this.sent.map((message) => message[type]).filter(Boolean);
  }
}
