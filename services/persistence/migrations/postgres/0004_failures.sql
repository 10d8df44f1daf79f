-- A row for each persistence process, which counts its beat up every second. A checkpoint carries its writer's beat, so a
-- database that has gone back to before that beat can tell.
CREATE TABLE heartbeats (
    writer BIGINT PRIMARY KEY,
    beat BIGINT NOT NULL,
    -- The world's time, with its lead.
    at BIGINT NOT NULL
);

-- One row: how the world's time follows from this server's clock, in microseconds.
CREATE TABLE clock (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    revision BIGINT NOT NULL,
    utc_offset BIGINT NOT NULL,
    lead BIGINT NOT NULL
);

INSERT INTO clock (singleton, revision, utc_offset, lead) VALUES (1, 0, 0, 0);

-- The shards that may still have a copy of an entity which has left them. Its tombstone stays for as long as it has a row here.
CREATE TABLE handoffs (
    entity BYTEA NOT NULL,
    source BIGINT NOT NULL,
    generation BIGINT NOT NULL,
    version BIGINT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (entity, source)
);

-- The shard has no copy left of any entity that it began to hand off up to this version.
ALTER TABLE shards ADD COLUMN settled_version BIGINT NOT NULL DEFAULT 0;

-- Of a base shard: the ids of the indexes and public fields that all of its entities have in `projections`, 8 bytes each.
ALTER TABLE shards ADD COLUMN complete_projections BYTEA;
CREATE INDEX projecting_shards ON shards (id) WHERE complete_projections IS NOT NULL;

CREATE INDEX tombstones ON records (entity) WHERE residence = 3;
