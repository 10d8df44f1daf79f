-- The same as the PostgreSQL migration, which explains the columns.
CREATE TABLE world (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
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
    settled_generation BIGINT NOT NULL DEFAULT 0,
    saved_version BIGINT NOT NULL DEFAULT 0,
    prior_version BIGINT NOT NULL DEFAULT 0,
    closed_at BIGINT
);

CREATE INDEX shards_by_closing ON shards (closed_at);

CREATE TABLE records (
    entity BLOB NOT NULL,
    part BIGINT NOT NULL,
    holder BIGINT NOT NULL,
    hop BIGINT NOT NULL,
    residence BIGINT NOT NULL,
    claim BLOB,
    data BLOB NOT NULL,
    PRIMARY KEY (entity, part)
);

CREATE INDEX records_by_holder ON records (holder, residence);

CREATE TABLE calls (
    id BLOB PRIMARY KEY,
    holder BIGINT NOT NULL,
    data BLOB NOT NULL
);

CREATE INDEX calls_by_holder ON calls (holder, id);

CREATE TABLE pushed_tables (
    replaces BIGINT PRIMARY KEY,
    digest BIGINT NOT NULL,
    data BLOB NOT NULL
);
