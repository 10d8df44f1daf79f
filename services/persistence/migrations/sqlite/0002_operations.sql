-- The same as the PostgreSQL migration, which explains the columns.
ALTER TABLE world ADD COLUMN key BLOB;

CREATE TABLE identities (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    account BLOB NOT NULL UNIQUE,
    PRIMARY KEY (issuer, subject)
);

CREATE TABLE bans (
    target TEXT PRIMARY KEY,
    reason TEXT NOT NULL,
    operator TEXT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT
);

CREATE TABLE audit (
    at BIGINT NOT NULL,
    nonce BIGINT NOT NULL,
    operator TEXT NOT NULL,
    action TEXT NOT NULL,
    request TEXT NOT NULL,
    outcome TEXT,
    trace TEXT,
    PRIMARY KEY (at, nonce)
);

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    sha256 BLOB NOT NULL UNIQUE,
    scopes TEXT NOT NULL,
    made_at BIGINT NOT NULL
);

CREATE TABLE submissions (
    id BLOB PRIMARY KEY,
    sha256 BLOB NOT NULL,
    at BIGINT NOT NULL,
    response BLOB
);

CREATE INDEX submissions_by_time ON submissions (at);
