-- A durable timer is left alone until it is due, and so is a request to an endpoint between two attempts.
ALTER TABLE calls ADD COLUMN due BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN timer_of BYTEA;
ALTER TABLE calls ADD COLUMN attempts BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN account BYTEA;
DROP INDEX calls_by_holder;
CREATE INDEX calls_by_holder ON calls (holder, due);
CREATE INDEX calls_by_due ON calls (due, holder);
CREATE INDEX calls_by_timer ON calls (timer_of) WHERE timer_of IS NOT NULL;
CREATE INDEX calls_by_account ON calls (account) WHERE account IS NOT NULL;

CREATE INDEX records_by_entity ON records (holder, entity) WHERE part = 1;

-- A Projection of each part of each entity that has a base part.
CREATE TABLE projections (
    entity BYTEA NOT NULL,
    part BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    account BYTEA,
    online BIGINT NOT NULL,
    -- JSON.
    fields TEXT NOT NULL,
    public BYTEA NOT NULL,
    PRIMARY KEY (entity, part)
);

CREATE INDEX projections_by_account ON projections (account) WHERE account IS NOT NULL;

CREATE TABLE index_keys (
    index_id BIGINT NOT NULL,
    key BYTEA NOT NULL,
    entity BYTEA NOT NULL,
    PRIMARY KEY (index_id, key)
);

CREATE INDEX index_keys_by_entity ON index_keys (entity);

CREATE TABLE claims (
    -- Of the purpose and the whole key.
    digest BYTEA PRIMARY KEY,
    -- These two are cut to 256 bytes. Of a claim for ever, the entity goes when that is destroyed, and the key with its account.
    purpose TEXT NOT NULL,
    key TEXT,
    entity BYTEA,
    account BYTEA,
    for_ever BIGINT NOT NULL,
    at BIGINT NOT NULL
);

CREATE INDEX claims_by_entity ON claims (entity);
CREATE INDEX claims_by_account ON claims (account);

CREATE TABLE scores (
    entity BYTEA NOT NULL,
    board TEXT NOT NULL,
    season TEXT NOT NULL,
    score BIGINT NOT NULL,
    label TEXT NOT NULL,
    -- Sorts the best first: eight bytes for the score, eight for when it was reached, and the entity.
    place BYTEA NOT NULL,
    PRIMARY KEY (entity, board, season)
);

CREATE INDEX scores_by_place ON scores (board, season, place);

-- How many places start with each prefix of one to eight bytes. A node is the prefix's length, and then the prefix.
CREATE TABLE score_counts (
    board TEXT NOT NULL,
    season TEXT NOT NULL,
    node BYTEA NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (board, season, node)
);

CREATE TABLE gift_batches (
    name TEXT PRIMARY KEY,
    -- MessagePack.
    reward BYTEA NOT NULL,
    made_at BIGINT NOT NULL,
    expires_at BIGINT,
    per_code BIGINT NOT NULL,
    per_player BIGINT NOT NULL
);

CREATE TABLE gift_codes (
    -- Without what a player may type in several ways.
    plain TEXT PRIMARY KEY,
    code TEXT NOT NULL,
    batch TEXT NOT NULL,
    uses BIGINT NOT NULL
);

CREATE INDEX gift_codes_by_batch ON gift_codes (batch);

CREATE TABLE gift_uses (
    account BYTEA NOT NULL,
    batch TEXT NOT NULL,
    code TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (account, batch, code)
);

CREATE TABLE events (
    at BIGINT NOT NULL,
    name TEXT NOT NULL,
    entity BYTEA NOT NULL,
    account BYTEA,
    -- JSON.
    fields TEXT NOT NULL
);

CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_account ON events (account, at) WHERE account IS NOT NULL;

-- Days are counted from the Unix epoch, in UTC.
CREATE TABLE actives (
    account BYTEA NOT NULL,
    day BIGINT NOT NULL,
    PRIMARY KEY (account, day)
);

CREATE INDEX actives_by_day ON actives (day);

-- The empty name counts active accounts. A count is spread over stripes, so that saves seldom wait for each other.
CREATE TABLE daily_counts (
    day BIGINT NOT NULL,
    name TEXT NOT NULL,
    stripe BIGINT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (day, name, stripe)
);

CREATE TABLE online (
    minute BIGINT PRIMARY KEY,
    players BIGINT NOT NULL
);

-- Kept for a day, in which events that were still on their way are deleted as they come.
CREATE TABLE erasures (
    account BYTEA PRIMARY KEY,
    at BIGINT NOT NULL
);

-- For support and analytics. docs/data-operations.md describes these; unlike the tables, they keep their columns in later releases.
CREATE VIEW cellmesh_entities AS
SELECT encode(base.entity, 'hex') AS id, base.kind, NULLIF(base.name, '') AS name, encode(base.account, 'hex') AS account,
       base.online = 1 AS online, base.fields::jsonb AS base, cell.fields::jsonb AS cell
FROM projections base LEFT JOIN projections cell ON cell.entity = base.entity AND cell.part = 2
WHERE base.part = 1;

CREATE VIEW cellmesh_events AS
SELECT to_timestamp(at / 1e6) AS at, name, encode(entity, 'hex') AS entity, encode(account, 'hex') AS account, fields::jsonb AS fields FROM events;

CREATE VIEW cellmesh_actives AS
SELECT DATE '1970-01-01' + day::int AS day, encode(account, 'hex') AS account FROM actives;

CREATE VIEW cellmesh_scores AS
SELECT board, season, encode(entity, 'hex') AS entity, score, label FROM scores;

CREATE VIEW cellmesh_claims AS
SELECT purpose, key, encode(entity, 'hex') AS entity, for_ever = 1 AS for_ever, to_timestamp(at / 1e6) AS at FROM claims;

CREATE VIEW cellmesh_gifts AS
SELECT batch, code, encode(account, 'hex') AS account, to_timestamp(at / 1e6) AS at FROM gift_uses;

CREATE VIEW cellmesh_identities AS
SELECT issuer, subject, encode(account, 'hex') AS account FROM identities;
