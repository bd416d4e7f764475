-- The keyring of a cluster. An overwritten row lingers in PostgreSQL's files,
-- WAL and backups, so every key here is wrapped: a memory's under a key of its
-- space, that under the key of a row of roots, and that under a version of the
-- root key, which is held elsewhere. Times are Unix microseconds.

-- +goose Up
CREATE TABLE meta (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE roots (
    version    BIGINT PRIMARY KEY, -- of the root key
    wrapped    TEXT NOT NULL,
    signing    BYTEA NOT NULL,     -- the store's signing key, sealed under this row's key
    created_at BIGINT NOT NULL,
    destroy_at BIGINT NOT NULL,    -- 0 until no space's key is under it any more
    destroyed  BOOLEAN NOT NULL
);

CREATE TABLE space_keys (
    id      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    space   TEXT COLLATE "C" NOT NULL,
    root    BIGINT NOT NULL,
    wrapped BYTEA NOT NULL,
    tainted BOOLEAN NOT NULL -- it may open a destroyed key, so it never goes under a newer root
);
CREATE INDEX space_keys_space ON space_keys (space, id);
CREATE INDEX space_keys_root ON space_keys (root, id);

-- Keys, and the marks of destroyed ones.
CREATE TABLE keys (
    id           BYTEA PRIMARY KEY,
    space_key    BIGINT,
    wrapped      BYTEA,
    destroyed_by TEXT NOT NULL
);
CREATE INDEX keys_space_key ON keys (space_key, id) WHERE space_key IS NOT NULL;

-- For each erasure or revocation, the newest root that can open old copies of its keys.
CREATE TABLE destructions (
    cause TEXT COLLATE "C" PRIMARY KEY,
    root  BIGINT NOT NULL
);

-- The highest count that the data's pulse is known to have had.
CREATE TABLE pulse (beats BIGINT NOT NULL);
INSERT INTO pulse VALUES (0);
