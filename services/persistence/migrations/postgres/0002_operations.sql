-- What resume tokens are signed with. The first service to find none makes it.
ALTER TABLE world ADD COLUMN key BYTEA;

-- Times from here on are microseconds since the Unix epoch.
CREATE TABLE identities (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    account BYTEA NOT NULL UNIQUE,
    PRIMARY KEY (issuer, subject)
);

CREATE TABLE bans (
    -- An account's hex digits, an IPv4 address, or an IPv6 address's /64.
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
    sha256 BYTEA NOT NULL UNIQUE,
    -- With spaces between them.
    scopes TEXT NOT NULL,
    made_at BIGINT NOT NULL
);

-- Calls from operators and from a studio's services, by a digest of their idempotency keys.
CREATE TABLE submissions (
    id BYTEA PRIMARY KEY,
    sha256 BYTEA NOT NULL,
    at BIGINT NOT NULL,
    response BYTEA
);

CREATE INDEX submissions_by_time ON submissions (at);
