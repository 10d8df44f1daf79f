// Builds each message that a client sends, and decodes those from the server.
import { decode, encode } from './protobuf.js';
import { Capability, ProtocolVersion } from './protocol.js';

/** @import { Call, Hello, Ping, Resume, ServerMessage } from './protocol.js' */

/** @typedef {Pick<Ping, 'acks' | 'turn'>} AckState What a ping acknowledges to the server. */

/** @param {Uint8Array} bytes */
export function decodeServerMessage(bytes) {
  return /** @type {ServerMessage} */ (decode('ServerMessage', bytes));
}

/** @param {{ guestToken?: string, idToken?: string, name: string, canResume: boolean, resume?: Resume }} login */
export function encodeHello({ guestToken, idToken, name, canResume, resume }) {
  let capabilities = Capability.SKIP_TICKS;
  if (canResume) capabilities |= Capability.RESUME;

  /** @type {Partial<Hello>} */
  const hello = {
    version: ProtocolVersion.CURRENT,
    capabilities,
    guestToken: guestToken || undefined,
    idToken: idToken || undefined,
    name,
    resume,
  };
  return encode('ClientMessage', { hello });
}

/** @param {Omit<Call, 'drawnTick'> & { drawnTick?: number }} call */
export function encodeCall(call) {
  return encode('ClientMessage', { call });
}

/** @param {number} nonce @param {AckState} ackState @param {boolean} welcomed */
export function encodePing(nonce, { acks, turn }, welcomed) {
  /** @type {Ping} */
  const ping = { nonce, acks, turn, welcomed };
  return encode('ClientMessage', { ping });
}

export function encodeLogout() {
  return encode('ClientMessage', { logout: {} });
}
