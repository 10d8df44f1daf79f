-- The migration for PostgreSQL has the comments.
ALTER TABLE calls ADD COLUMN due BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN timer_of BLOB;
ALTER TABLE calls ADD COLUMN attempts BIGINT NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN account BLOB;
DROP INDEX calls_by_holder;
CREATE INDEX calls_by_holder ON calls (holder, due);
CREATE INDEX calls_by_due ON calls (due, holder);
CREATE INDEX calls_by_timer ON calls (timer_of) WHERE timer_of IS NOT NULL;
CREATE INDEX calls_by_account ON calls (account) WHERE account IS NOT NULL;

CREATE INDEX records_by_entity ON records (holder, entity) WHERE part = 1;

CREATE TABLE projections (
    entity BLOB NOT NULL,
    part BIGINT NOT NULL,
    digest BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    account BLOB,
    online BIGINT NOT NULL,
    fields TEXT NOT NULL,
    public BLOB NOT NULL,
    PRIMARY KEY (entity, part)
);

CREATE INDEX projections_by_account ON projections (account) WHERE account IS NOT NULL;

CREATE TABLE index_keys (
    index_id BIGINT NOT NULL,
    key BLOB NOT NULL,
    entity BLOB NOT NULL,
    PRIMARY KEY (index_id, key)
);

CREATE INDEX index_keys_by_entity ON index_keys (entity);

CREATE TABLE claims (
    digest BLOB PRIMARY KEY,
    purpose TEXT NOT NULL,
    key TEXT,
    entity BLOB,
    account BLOB,
    for_ever BIGINT NOT NULL,
    at BIGINT NOT NULL
);

CREATE INDEX claims_by_entity ON claims (entity);
CREATE INDEX claims_by_account ON claims (account);

CREATE TABLE scores (
    entity BLOB NOT NULL,
    board TEXT NOT NULL,
    season TEXT NOT NULL,
    score BIGINT NOT NULL,
    label TEXT NOT NULL,
    place BLOB NOT NULL,
    PRIMARY KEY (entity, board, season)
);

CREATE INDEX scores_by_place ON scores (board, season, place);

CREATE TABLE score_counts (
    board TEXT NOT NULL,
    season TEXT NOT NULL,
    node BLOB NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (board, season, node)
);

CREATE TABLE gift_batches (
    name TEXT PRIMARY KEY,
    reward BLOB NOT NULL,
    made_at BIGINT NOT NULL,
    expires_at BIGINT,
    per_code BIGINT NOT NULL,
    per_player BIGINT NOT NULL
);

CREATE TABLE gift_codes (
    plain TEXT PRIMARY KEY,
    code TEXT NOT NULL,
    batch TEXT NOT NULL,
    uses BIGINT NOT NULL
);

CREATE INDEX gift_codes_by_batch ON gift_codes (batch);

CREATE TABLE gift_uses (
    account BLOB NOT NULL,
    batch TEXT NOT NULL,
    code TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (account, batch, code)
);

CREATE TABLE events (
    at BIGINT NOT NULL,
    name TEXT NOT NULL,
    entity BLOB NOT NULL,
    account BLOB,
    fields TEXT NOT NULL
);

CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_account ON events (account, at) WHERE account IS NOT NULL;

CREATE TABLE actives (
    account BLOB NOT NULL,
    day BIGINT NOT NULL,
    PRIMARY KEY (account, day)
);

CREATE INDEX actives_by_day ON actives (day);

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

CREATE TABLE erasures (
    account BLOB PRIMARY KEY,
    at BIGINT NOT NULL
);

CREATE VIEW cellmesh_entities AS
SELECT NULLIF(lower(hex(base.entity)), '') AS id, base.kind, NULLIF(base.name, '') AS name, NULLIF(lower(hex(base.account)), '') AS account,
       base.online = 1 AS online, base.fields AS base, cell.fields AS cell
FROM projections base LEFT JOIN projections cell ON cell.entity = base.entity AND cell.part = 2
WHERE base.part = 1;

CREATE VIEW cellmesh_events AS
SELECT strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at, name, NULLIF(lower(hex(entity)), '') AS entity, NULLIF(lower(hex(account)), '') AS account, fields AS fields FROM events;

CREATE VIEW cellmesh_actives AS
SELECT date(day * 86400, 'unixepoch') AS day, NULLIF(lower(hex(account)), '') AS account FROM actives;

CREATE VIEW cellmesh_scores AS
SELECT board, season, NULLIF(lower(hex(entity)), '') AS entity, score, label FROM scores;

CREATE VIEW cellmesh_claims AS
SELECT purpose, key, NULLIF(lower(hex(entity)), '') AS entity, for_ever = 1 AS for_ever, strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at FROM claims;

CREATE VIEW cellmesh_gifts AS
SELECT batch, code, NULLIF(lower(hex(account)), '') AS account, strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at FROM gift_uses;

CREATE VIEW cellmesh_identities AS
SELECT issuer, subject, NULLIF(lower(hex(account)), '') AS account FROM identities;
