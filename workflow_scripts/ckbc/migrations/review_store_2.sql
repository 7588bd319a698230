-- From format version 1 to 2.

-- In an audit the candidates are a knowledge base's own triples.
ALTER TABLE review ADD COLUMN audit INTEGER NOT NULL DEFAULT 0;

-- The sentences that the candidates were generated with.
CREATE TABLE templates (relation TEXT PRIMARY KEY, template TEXT NOT NULL);

ALTER TABLE candidates ADD COLUMN confidence REAL;
DROP INDEX waiting;
DROP INDEX waiting_by_relation;
CREATE INDEX waiting ON candidates (confidence DESC, score DESC) WHERE verdict IS NULL;
CREATE INDEX waiting_by_relation ON candidates (relation, confidence DESC, score DESC)
WHERE verdict IS NULL;

-- A ranking and a random order, both fixed before the first decision that certifies them.
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY,
    risks TEXT NOT NULL, -- JSON: the size of each top part that may be accepted, and its risk
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
);
CREATE TABLE ranked (
    candidate INTEGER PRIMARY KEY REFERENCES candidates,
    round INTEGER NOT NULL REFERENCES rounds,
    place INTEGER NOT NULL, -- from 0, likeliest first
    draw INTEGER NOT NULL -- from 0, at random
);

-- An acceptance in bulk. It stands while one of its decisions does.
CREATE TABLE bulks (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL UNIQUE,
    round INTEGER NOT NULL REFERENCES rounds,
    size INTEGER NOT NULL, -- of the top part that was certified
    precision REAL NOT NULL
);
ALTER TABLE decisions ADD COLUMN bulk INTEGER REFERENCES bulks; -- NULL where a person decided
ALTER TABLE decisions RENAME COLUMN browser TO tab;
CREATE INDEX decisions_by_bulk ON decisions (bulk) WHERE NOT undone;
CREATE INDEX decisions_by_candidate ON decisions (candidate);
