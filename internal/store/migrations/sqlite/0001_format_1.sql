-- A seq is a space's id times 2^32 plus an index in that space's log. A
-- memory's seq is that of the entry which created it. Times are Unix microseconds.

-- +goose Up
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE spaces (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    memories   INTEGER NOT NULL DEFAULT 0,
    dimensions INTEGER NOT NULL DEFAULT 0, -- of the callers' own vectors
    embedded   INTEGER NOT NULL DEFAULT 0, -- vectors that the queue has added
    log_size   INTEGER NOT NULL DEFAULT 0,
    log_edge   BLOB,
    checkpoint BLOB,
    changed_at INTEGER NOT NULL DEFAULT 0  -- the time of the last change
) STRICT;

CREATE TABLE log (
    seq    INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    hashes BLOB NOT NULL,
    leaf   BLOB NOT NULL
) STRICT;
CREATE INDEX log_erase ON log (seq) WHERE action = 'erase';

-- The entries that list a memory, but for the one that created it.
CREATE TABLE mentions (
    memory INTEGER NOT NULL,
    entry  INTEGER NOT NULL,
    PRIMARY KEY (memory, entry)
) STRICT, WITHOUT ROWID;
CREATE INDEX mentions_entry ON mentions (entry);

-- Current versions, and tombstones.
CREATE TABLE memories (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    space       TEXT NOT NULL,
    key_id      BLOB NOT NULL,
    erasure     TEXT NOT NULL,
    version     INTEGER NOT NULL,
    author      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    occurred_at INTEGER NOT NULL,
    expires_at  INTEGER NOT NULL,
    expiry_due  INTEGER NOT NULL, -- expires_at until the expire entry is logged, then 0
    state       TEXT NOT NULL,    -- JSON: ids of related memories, and changes of state
    sealed      BLOB
) STRICT;
CREATE INDEX memories_timeline ON memories (space, occurred_at, seq);
CREATE INDEX memories_expiry ON memories (expiry_due) WHERE expiry_due > 0;

-- Earlier versions, each with the vector that it had.
CREATE TABLE versions (
    memory      INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    occurred_at INTEGER NOT NULL,
    expires_at  INTEGER NOT NULL,
    sealed      BLOB NOT NULL,
    model       TEXT NOT NULL,
    vector      BLOB,
    PRIMARY KEY (memory, version)
) STRICT;

CREATE TABLE vectors (
    memory INTEGER PRIMARY KEY,
    model  TEXT NOT NULL,    -- empty for the caller's own
    batch  INTEGER NOT NULL, -- a seq over spaces.embedded, or 0 if it came with its version
    sealed BLOB NOT NULL
) STRICT;
CREATE INDEX vectors_batch ON vectors (batch) WHERE batch > 0;

-- Memories that await a vector.
CREATE TABLE queue (memory INTEGER PRIMARY KEY) STRICT;

-- The reverse of derived_from, corrects and promoted_from.
CREATE TABLE ties (
    origin TEXT NOT NULL,
    kind   TEXT NOT NULL,
    memory TEXT NOT NULL,
    PRIMARY KEY (origin, kind, memory)
) STRICT, WITHOUT ROWID;
CREATE INDEX ties_memory ON ties (memory);

CREATE TABLE links (
    id         TEXT PRIMARY KEY,
    space      TEXT NOT NULL,
    from_id    TEXT NOT NULL,
    to_id      TEXT NOT NULL,
    author     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL
) STRICT;
CREATE INDEX links_from ON links (from_id);
CREATE INDEX links_to ON links (to_id);

-- Copies that left lacuna's reach. They outlive the memory, for its receipt.
CREATE TABLE copies (
    memory     TEXT NOT NULL,
    id         TEXT NOT NULL, -- of the export or share, or the embedder's host
    kind       TEXT NOT NULL,
    holder     TEXT NOT NULL,
    remote_id  TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (memory, id)
) STRICT, WITHOUT ROWID;

-- The marker that outlives a memory's rows, with tombstones on or off.
CREATE TABLE erased (
    id      TEXT PRIMARY KEY,
    seq     INTEGER NOT NULL,
    erasure TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE erasures (
    id           TEXT PRIMARY KEY,
    caller       TEXT NOT NULL,
    reference    TEXT NOT NULL,
    stage        INTEGER NOT NULL, -- how many stages are done
    completed_at INTEGER NOT NULL,
    record       TEXT NOT NULL     -- JSON: ids, times and names of spaces
) STRICT;
CREATE INDEX erasures_pending ON erasures (id) WHERE completed_at = 0;

CREATE TABLE erasure_entries (
    erasure TEXT NOT NULL,
    entry   INTEGER NOT NULL,
    space   TEXT NOT NULL,
    PRIMARY KEY (erasure, entry)
) STRICT, WITHOUT ROWID;

CREATE TABLE api_keys (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    key_id     BLOB NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER NOT NULL,
    sealed     BLOB NOT NULL
) STRICT;

CREATE TABLE idempotency (
    hash        BLOB PRIMARY KEY,
    created_at  INTEGER NOT NULL,
    op          TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    bound       TEXT NOT NULL, -- the memories whose keys the fingerprint is under
    ids         TEXT NOT NULL
) STRICT;
CREATE INDEX idempotency_age ON idempotency (created_at);

-- The engine never writes to an erased memory. These hold if it ever tries.
-- +goose StatementBegin
CREATE TRIGGER memories_stay_erased BEFORE INSERT ON memories
WHEN EXISTS (SELECT 1 FROM erased WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER tombstones_are_final BEFORE UPDATE ON memories
WHEN OLD.erasure <> ''
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER versions_need_memory BEFORE INSERT ON versions
WHEN NOT EXISTS (SELECT 1 FROM memories WHERE seq = NEW.memory AND erasure = '')
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER vectors_need_memory BEFORE INSERT ON vectors
WHEN NOT EXISTS (SELECT 1 FROM memories WHERE seq = NEW.memory AND erasure = '')
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER ties_need_origin BEFORE INSERT ON ties
WHEN NEW.kind <> 'promoted' AND EXISTS (SELECT 1 FROM erased WHERE id = NEW.origin)
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER links_need_ends BEFORE INSERT ON links
WHEN EXISTS (SELECT 1 FROM erased WHERE id IN (NEW.from_id, NEW.to_id))
BEGIN SELECT RAISE(ABORT, 'the memory is erased'); END;
-- +goose StatementEnd
