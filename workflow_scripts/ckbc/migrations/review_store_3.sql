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

-- An undecided candidate that a newer file of the same name lacks has the verdict 'withdrawn'.
DROP TRIGGER count_verdict;
CREATE TRIGGER count_verdict AFTER UPDATE OF verdict ON candidates BEGIN
    UPDATE progress SET
        total = total - (new.verdict IS 'withdrawn') + (old.verdict IS 'withdrawn'),
        decided = decided + (new.verdict IS 'accepted') + (new.verdict IS 'rejected')
            - (old.verdict IS 'accepted') - (old.verdict IS 'rejected'),
        accepted = accepted + (new.verdict IS 'accepted') - (old.verdict IS 'accepted')
    WHERE relation = new.relation;
END;
