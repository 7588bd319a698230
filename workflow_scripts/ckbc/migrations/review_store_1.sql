-- Format version 1. Every store starts so; review_store_2.sql takes it to version 2.

-- One row: the name under which this review's triples are retained in a model.
CREATE TABLE review (id TEXT NOT NULL);
INSERT INTO review VALUES (lower(hex(randomblob(8))));

CREATE TABLE files (sha256 TEXT PRIMARY KEY);

CREATE TABLE candidates (
    id INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    relation TEXT NOT NULL,
    object TEXT NOT NULL,
    score REAL,
    cases TEXT NOT NULL, -- JSON
    origin TEXT NOT NULL,
    verdict TEXT, -- of the decision that stands; the triggers keep it
    UNIQUE (subject, relation, object)
);
CREATE INDEX waiting ON candidates (score DESC) WHERE verdict IS NULL;
CREATE INDEX waiting_by_relation ON candidates (relation, score DESC) WHERE verdict IS NULL;

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL UNIQUE,
    browser TEXT NOT NULL,
    candidate INTEGER NOT NULL REFERENCES candidates,
    verdict TEXT NOT NULL CHECK (verdict IN ('accepted', 'rejected')),
    subject TEXT NOT NULL, -- as edited
    object TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    undone INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX standing ON decisions (candidate) WHERE NOT undone;
CREATE INDEX decisions_by_subject ON decisions (subject);

-- Counting 300,000 candidates anew for each page would be felt.
CREATE TABLE progress (
    relation TEXT PRIMARY KEY,
    total INTEGER NOT NULL DEFAULT 1,
    decided INTEGER NOT NULL DEFAULT 0,
    accepted INTEGER NOT NULL DEFAULT 0
);
CREATE TRIGGER count_candidate AFTER INSERT ON candidates BEGIN
    INSERT INTO progress (relation) VALUES (new.relation)
    ON CONFLICT (relation) DO UPDATE SET total = total + 1;
END;
CREATE TRIGGER count_verdict AFTER UPDATE OF verdict ON candidates BEGIN
    UPDATE progress SET
        decided = decided + (new.verdict IS NOT NULL) - (old.verdict IS NOT NULL),
        accepted = accepted + (new.verdict IS 'accepted') - (old.verdict IS 'accepted')
    WHERE relation = new.relation;
END;
CREATE TRIGGER decide AFTER INSERT ON decisions BEGIN
    UPDATE candidates SET verdict = new.verdict WHERE id = new.candidate;
END;
CREATE TRIGGER undo AFTER UPDATE OF undone ON decisions WHEN NOT old.undone BEGIN
    UPDATE candidates SET verdict = NULL WHERE id = new.candidate;
END;

-- Rows are only ever added. A rater's latest for a task counts.
CREATE TABLE ratings (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL UNIQUE,
    rater TEXT NOT NULL,
    task_id TEXT NOT NULL,
    task TEXT NOT NULL, -- JSON: the words and systems, which outlast the runs that wrote them
    answers TEXT NOT NULL, -- JSON
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE INDEX ratings_by_rater ON ratings (rater);
