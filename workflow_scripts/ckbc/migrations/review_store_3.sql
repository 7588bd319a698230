-- From format version 2 to 3. A further change needs a review_store_4.sql, and STORE_VERSION.

-- Each time that a file of candidates was read. `files` has only the checksums of earlier ones.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    kb TEXT -- JSON: how the knowledge base was read
);
ALTER TABLE candidates ADD COLUMN run INTEGER NOT NULL DEFAULT 0; -- 0 where it is not known
ALTER TABLE candidates ADD COLUMN cell TEXT; -- JSON: what the knowledge base had for its query

ALTER TABLE candidates ADD COLUMN details TEXT NOT NULL DEFAULT '{}'; -- JSON: evidence and the like
ALTER TABLE candidates ADD COLUMN skipped INTEGER NOT NULL DEFAULT 0; -- never accepted in bulk

-- An undecided candidate has the verdict 'withdrawn' if a newer file of the same name lacks it, and
-- 'known' if the knowledge base has it.
CREATE INDEX held ON candidates (id) WHERE skipped OR verdict IN ('withdrawn', 'known');
DROP TRIGGER count_verdict;
CREATE TRIGGER count_verdict AFTER UPDATE OF verdict ON candidates BEGIN
    UPDATE progress SET
        total = total - (new.verdict IS 'withdrawn') - (new.verdict IS 'known')
            + (old.verdict IS 'withdrawn') + (old.verdict IS 'known'),
        decided = decided + (new.verdict IS 'accepted') + (new.verdict IS 'rejected')
            - (old.verdict IS 'accepted') - (old.verdict IS 'rejected'),
        accepted = accepted + (new.verdict IS 'accepted') - (old.verdict IS 'accepted')
    WHERE relation = new.relation;
END;

-- What one key did: a decision, those on a row or a column, or an acceptance in bulk.
CREATE TABLE actions (id INTEGER PRIMARY KEY, request TEXT NOT NULL UNIQUE, tab TEXT NOT NULL);
ALTER TABLE decisions ADD COLUMN action INTEGER REFERENCES actions;
CREATE INDEX decisions_by_action ON decisions (action, undone);

-- An edit may name several objects. `object` is one of them.
ALTER TABLE decisions ADD COLUMN typed TEXT; -- all of them, as they were typed
ALTER TABLE decisions ADD COLUMN more_objects TEXT; -- JSON

-- A round that was dropped before its first label has the risks '{}', and no candidates.
ALTER TABLE rounds ADD COLUMN precision REAL; -- that it was planned for
ALTER TABLE bulks ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0; -- it lost its sample's support
