// Generated from proto/cellmesh/client/v1/client.proto by `npm run generate` in clients/web. Do not edit.

export const Part = {
  BASE: 1,
  CELL: 2,
  AVATAR: 3,
  WATCHED: 4,
};

export const Outcome = {
  UNKNOWN: 0,
  RAN: 1,
  NOT_RUN: 2,
};

export const ProtocolVersion = {
  CURRENT: 1,
};

export const Capability = {
  RESUME: 1,
  SKIP_TICKS: 2,
};

export const TickFraction = {
  STEPS: 256,
};

export const Limit = {
  MESSAGE_BYTES: 65536,
  ARGUMENT_DEPTH: 32,
  ARGUMENT_ITEMS: 4096,
  DEFAULT_CALLS_PER_SECOND: 200,
  CALLS_BURST: 2000,
  UNCONFIRMED_CALLS: 1000,
};

export const ValueExtension = {
  ENTITY: 1,
  WIDE_UINT: 2,
  WIDE_INT: 3,
};

export const EditKind = {
  ADDED: 0,
  REMOVED: 1,
  REPLACED: 2,
  MODIFIED: 3,
};

export const MoveFlag = {
  X: 1,
  Y: 2,
  Z: 4,
  FACING: 8,
};

export const HeadBits = {
  EDIT_KIND: 2,
  MOVE_FLAGS: 4,
};

/**
 * @typedef {object} ClientMessage
 * @property {Hello} [hello]
 * @property {Call} [call]
 * @property {Ping} [ping]
 * @property {Logout} [logout]
 */

/**
 * @typedef {object} ServerMessage
 * @property {Welcome} [welcome]
 * @property {Frame} [frame]
 * @property {Pong} [pong]
 * @property {Close} [close]
 * @property {Control} [control]
 * @property {Queued} [queued]
 * @property {Notice} [notice]
 */

/**
 * @typedef {object} Hello
 * @property {number} version
 * @property {number} capabilities
 * @property {string} guestToken
 * @property {string} name
 * @property {Resume} [resume]
 * @property {string} idToken
 */

/**
 * @typedef {object} Resume
 * @property {Uint8Array} token
 * @property {number} attempt
 * @property {Control} [control]
 */

/**
 * @typedef {object} Queued
 * @property {number} position
 */

/**
 * @typedef {object} Welcome
 * @property {number} version
 * @property {number} capabilities
 * @property {string} guestToken
 * @property {Uint8Array} entity
 * @property {Uint8Array} resumeToken
 * @property {number} serverMicros
 * @property {number} callsPerSecond
 */

/**
 * @typedef {object} Notice
 * @property {string} text
 */

/**
 * @typedef {object} Control
 * @property {number} turn
 * @property {Uint8Array} entity
 * @property {bigint} stamp
 */

/**
 * @typedef {object} Call
 * @property {number} part
 * @property {number} number
 * @property {string} name
 * @property {Uint8Array} args
 * @property {boolean} wantsReply
 * @property {number} turn
 * @property {number} drawnTick
 */

/**
 * @typedef {object} Logout
 */

/**
 * @typedef {object} Ping
 * @property {number} nonce
 * @property {Ack[]} acks
 * @property {number} turn
 * @property {boolean} welcomed
 */

/**
 * @typedef {object} Ack
 * @property {number} part
 * @property {Uint8Array} entity
 * @property {number} event
 */

/**
 * @typedef {object} Pong
 * @property {number} nonce
 * @property {number} serverMicros
 */

/**
 * @typedef {object} Close
 * @property {string} code
 * @property {string} reason
 */

/**
 * @typedef {object} Frame
 * @property {number} part
 * @property {number} tick
 * @property {number} lastCall
 * @property {boolean} reset
 * @property {Schema} [schema]
 * @property {Space} [space]
 * @property {number[]} leaves
 * @property {Enter[]} enters
 * @property {Uint8Array} moves
 * @property {Update[]} updates
 * @property {Event[]} events
 * @property {Uint8Array} entity
 * @property {number} firstEvent
 * @property {boolean} upgraded
 * @property {InputAck} [inputAck]
 */

/**
 * @typedef {object} InputAck
 * @property {number} lastCall
 * @property {number} spare
 * @property {number} x
 * @property {number} y
 * @property {number} z
 */

/**
 * @typedef {object} Space
 * @property {string} name
 * @property {number} tickHz
 * @property {number} precision
 * @property {number} viewRadius
 * @property {Uint8Array} entity
 * @property {boolean} rewinds
 */

/**
 * @typedef {object} Enter
 * @property {number} shortId
 * @property {Uint8Array} entity
 * @property {number} kind
 * @property {Pose} [pose]
 * @property {Uint8Array} edits
 */

/**
 * @typedef {object} Pose
 * @property {number} x
 * @property {number} y
 * @property {number} z
 * @property {number} facing
 */

/**
 * @typedef {object} Update
 * @property {number} shortId
 * @property {Uint8Array} edits
 */

/**
 * @typedef {object} Event
 * @property {Reply} [reply]
 * @property {ServerCall} [call]
 */

/**
 * @typedef {object} Reply
 * @property {number} number
 * @property {Uint8Array} [value]
 * @property {Refusal} [refusal]
 */

/**
 * @typedef {object} Refusal
 * @property {string} code
 * @property {string} reason
 * @property {string} cause
 * @property {Uint8Array} detail
 * @property {number} outcome
 */

/**
 * @typedef {object} ServerCall
 * @property {string} name
 * @property {Uint8Array} args
 */

/**
 * @typedef {object} Schema
 * @property {string} game
 * @property {Kind[]} kinds
 */

/**
 * @typedef {object} Kind
 * @property {string} name
 * @property {Field[]} fields
 * @property {ExposedCall[]} calls
 */

/**
 * @typedef {object} Field
 * @property {string} component
 * @property {string} name
 * @property {Shape} [shape]
 */

/**
 * @typedef {object} ExposedCall
 * @property {string} name
 * @property {number} part
 * @property {Shape} [args]
 * @property {Shape} [reply]
 */

/**
 * @typedef {object} Shape
 * @property {string} type
 * @property {string} name
 * @property {Member[]} members
 */

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {Shape} [shape]
 */

/** @type {Record<string, import('./protobuf.js').Layout>} */
export const LAYOUTS = {
  ClientMessage: {
    1: { name: 'hello', type: 'Hello', rule: 'optional' },
    2: { name: 'call', type: 'Call', rule: 'optional' },
    3: { name: 'ping', type: 'Ping', rule: 'optional' },
    4: { name: 'logout', type: 'Logout', rule: 'optional' },
  },
  ServerMessage: {
    1: { name: 'welcome', type: 'Welcome', rule: 'optional' },
    2: { name: 'frame', type: 'Frame', rule: 'optional' },
    3: { name: 'pong', type: 'Pong', rule: 'optional' },
    4: { name: 'close', type: 'Close', rule: 'optional' },
    5: { name: 'control', type: 'Control', rule: 'optional' },
    6: { name: 'queued', type: 'Queued', rule: 'optional' },
    7: { name: 'notice', type: 'Notice', rule: 'optional' },
  },
  Hello: {
    1: { name: 'version', type: 'uint', rule: 'plain' },
    2: { name: 'capabilities', type: 'uint', rule: 'plain' },
    3: { name: 'guestToken', type: 'string', rule: 'plain' },
    4: { name: 'name', type: 'string', rule: 'plain' },
    5: { name: 'resume', type: 'Resume', rule: 'optional' },
    6: { name: 'idToken', type: 'string', rule: 'plain' },
  },
  Resume: {
    1: { name: 'token', type: 'bytes', rule: 'plain' },
    2: { name: 'attempt', type: 'uint', rule: 'plain' },
    3: { name: 'control', type: 'Control', rule: 'optional' },
  },
  Queued: {
    1: { name: 'position', type: 'uint', rule: 'plain' },
  },
  Welcome: {
    1: { name: 'version', type: 'uint', rule: 'plain' },
    2: { name: 'capabilities', type: 'uint', rule: 'plain' },
    3: { name: 'guestToken', type: 'string', rule: 'plain' },
    4: { name: 'entity', type: 'bytes', rule: 'plain' },
    5: { name: 'resumeToken', type: 'bytes', rule: 'plain' },
    6: { name: 'serverMicros', type: 'uint', rule: 'plain' },
    7: { name: 'callsPerSecond', type: 'uint', rule: 'plain' },
  },
  Notice: {
    1: { name: 'text', type: 'string', rule: 'plain' },
  },
  Control: {
    1: { name: 'turn', type: 'uint', rule: 'plain' },
    2: { name: 'entity', type: 'bytes', rule: 'plain' },
    3: { name: 'stamp', type: 'bigint', rule: 'plain' },
  },
  Call: {
    1: { name: 'part', type: 'uint', rule: 'plain' },
    2: { name: 'number', type: 'uint', rule: 'plain' },
    3: { name: 'name', type: 'string', rule: 'plain' },
    4: { name: 'args', type: 'bytes', rule: 'plain' },
    5: { name: 'wantsReply', type: 'bool', rule: 'plain' },
    6: { name: 'turn', type: 'uint', rule: 'plain' },
    7: { name: 'drawnTick', type: 'uint', rule: 'plain' },
  },
  Logout: {},
  Ping: {
    1: { name: 'nonce', type: 'uint', rule: 'plain' },
    2: { name: 'acks', type: 'Ack', rule: 'repeated' },
    3: { name: 'turn', type: 'uint', rule: 'plain' },
    4: { name: 'welcomed', type: 'bool', rule: 'plain' },
  },
  Ack: {
    1: { name: 'part', type: 'uint', rule: 'plain' },
    2: { name: 'entity', type: 'bytes', rule: 'plain' },
    3: { name: 'event', type: 'uint', rule: 'plain' },
  },
  Pong: {
    1: { name: 'nonce', type: 'uint', rule: 'plain' },
    2: { name: 'serverMicros', type: 'uint', rule: 'plain' },
  },
  Close: {
    1: { name: 'code', type: 'string', rule: 'plain' },
    2: { name: 'reason', type: 'string', rule: 'plain' },
  },
  Frame: {
    1: { name: 'part', type: 'uint', rule: 'plain' },
    2: { name: 'tick', type: 'uint', rule: 'plain' },
    3: { name: 'lastCall', type: 'uint', rule: 'plain' },
    4: { name: 'reset', type: 'bool', rule: 'plain' },
    5: { name: 'schema', type: 'Schema', rule: 'optional' },
    6: { name: 'space', type: 'Space', rule: 'optional' },
    7: { name: 'leaves', type: 'uint', rule: 'repeated' },
    8: { name: 'enters', type: 'Enter', rule: 'repeated' },
    9: { name: 'moves', type: 'bytes', rule: 'plain' },
    10: { name: 'updates', type: 'Update', rule: 'repeated' },
    11: { name: 'events', type: 'Event', rule: 'repeated' },
    12: { name: 'entity', type: 'bytes', rule: 'plain' },
    13: { name: 'firstEvent', type: 'uint', rule: 'plain' },
    14: { name: 'upgraded', type: 'bool', rule: 'plain' },
    15: { name: 'inputAck', type: 'InputAck', rule: 'optional' },
  },
  InputAck: {
    1: { name: 'lastCall', type: 'uint', rule: 'plain' },
    2: { name: 'spare', type: 'uint', rule: 'plain' },
    3: { name: 'x', type: 'float', rule: 'plain' },
    4: { name: 'y', type: 'float', rule: 'plain' },
    5: { name: 'z', type: 'float', rule: 'plain' },
  },
  Space: {
    1: { name: 'name', type: 'string', rule: 'plain' },
    2: { name: 'tickHz', type: 'uint', rule: 'plain' },
    3: { name: 'precision', type: 'float', rule: 'plain' },
    4: { name: 'viewRadius', type: 'float', rule: 'plain' },
    5: { name: 'entity', type: 'bytes', rule: 'plain' },
    6: { name: 'rewinds', type: 'bool', rule: 'plain' },
  },
  Enter: {
    1: { name: 'shortId', type: 'uint', rule: 'plain' },
    2: { name: 'entity', type: 'bytes', rule: 'plain' },
    3: { name: 'kind', type: 'uint', rule: 'plain' },
    4: { name: 'pose', type: 'Pose', rule: 'optional' },
    5: { name: 'edits', type: 'bytes', rule: 'plain' },
  },
  Pose: {
    1: { name: 'x', type: 'sint', rule: 'plain' },
    2: { name: 'y', type: 'sint', rule: 'plain' },
    3: { name: 'z', type: 'sint', rule: 'plain' },
    4: { name: 'facing', type: 'uint', rule: 'plain' },
  },
  Update: {
    1: { name: 'shortId', type: 'uint', rule: 'plain' },
    2: { name: 'edits', type: 'bytes', rule: 'plain' },
  },
  Event: {
    1: { name: 'reply', type: 'Reply', rule: 'optional' },
    2: { name: 'call', type: 'ServerCall', rule: 'optional' },
  },
  Reply: {
    1: { name: 'number', type: 'uint', rule: 'plain' },
    2: { name: 'value', type: 'bytes', rule: 'optional' },
    3: { name: 'refusal', type: 'Refusal', rule: 'optional' },
  },
  Refusal: {
    1: { name: 'code', type: 'string', rule: 'plain' },
    2: { name: 'reason', type: 'string', rule: 'plain' },
    3: { name: 'cause', type: 'string', rule: 'plain' },
    4: { name: 'detail', type: 'bytes', rule: 'plain' },
    5: { name: 'outcome', type: 'uint', rule: 'plain' },
  },
  ServerCall: {
    1: { name: 'name', type: 'string', rule: 'plain' },
    2: { name: 'args', type: 'bytes', rule: 'plain' },
  },
  Schema: {
    1: { name: 'game', type: 'string', rule: 'plain' },
    2: { name: 'kinds', type: 'Kind', rule: 'repeated' },
  },
  Kind: {
    1: { name: 'name', type: 'string', rule: 'plain' },
    2: { name: 'fields', type: 'Field', rule: 'repeated' },
    3: { name: 'calls', type: 'ExposedCall', rule: 'repeated' },
  },
  Field: {
    1: { name: 'component', type: 'string', rule: 'plain' },
    2: { name: 'name', type: 'string', rule: 'plain' },
    3: { name: 'shape', type: 'Shape', rule: 'optional' },
  },
  ExposedCall: {
    1: { name: 'name', type: 'string', rule: 'plain' },
    2: { name: 'part', type: 'uint', rule: 'plain' },
    3: { name: 'args', type: 'Shape', rule: 'optional' },
    4: { name: 'reply', type: 'Shape', rule: 'optional' },
  },
  Shape: {
    1: { name: 'type', type: 'string', rule: 'plain' },
    2: { name: 'name', type: 'string', rule: 'plain' },
    3: { name: 'members', type: 'Member', rule: 'repeated' },
  },
  Member: {
    1: { name: 'name', type: 'string', rule: 'plain' },
    2: { name: 'shape', type: 'Shape', rule: 'optional' },
  },
};
