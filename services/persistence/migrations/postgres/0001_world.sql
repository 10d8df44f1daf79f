-- One row.
CREATE TABLE world (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    -- Random. It keeps another database's checkpoints in the same Redis apart.
    id BIGINT NOT NULL,
    game TEXT,
    base_shards BIGINT NOT NULL
);

CREATE TABLE shards (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    owner BIGINT,
    epoch BIGINT NOT NULL DEFAULT 0,
    generation BIGINT NOT NULL DEFAULT 0,
    -- The last generation that finished its recovery, and so the only one whose checkpoints count.
    settled_generation BIGINT NOT NULL DEFAULT 0,
    saved_version BIGINT NOT NULL DEFAULT 0,
    -- What that was before the last save, so that one statement can both raise it and return the old one.
    prior_version BIGINT NOT NULL DEFAULT 0,
    -- Of a space that has closed, in seconds since the Unix epoch. Its row stays for a day, to say so.
    closed_at BIGINT
);

CREATE INDEX shards_by_closing ON shards (closed_at);

CREATE TABLE records (
    entity BYTEA NOT NULL,
    part BIGINT NOT NULL,
    holder BIGINT NOT NULL,
    hop BIGINT NOT NULL,
    residence BIGINT NOT NULL,
    -- The token of the claim that gave it to its holder.
    claim BYTEA,
    data BYTEA NOT NULL,
    PRIMARY KEY (entity, part)
);

CREATE INDEX records_by_holder ON records (holder, residence);

-- Durable calls that are under way. Only the shard that holds one acts on it.
CREATE TABLE calls (
    id BYTEA PRIMARY KEY,
    holder BIGINT NOT NULL,
    data BYTEA NOT NULL
);

CREATE INDEX calls_by_holder ON calls (holder, id);

-- Designers' tables that were pushed, by the digest of the built-in ones that they replace.
CREATE TABLE pushed_tables (
    replaces BIGINT PRIMARY KEY,
    digest BIGINT NOT NULL,
    data BYTEA NOT NULL
);
