"""The formats of the review database. Each is the SQL that leads to it from the one before.

Users' files have been through these, so a released one is never edited.
"""

_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS alerts (
    number INTEGER PRIMARY KEY AUTOINCREMENT, event_id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'open', decided REAL, day TEXT NOT NULL, score REAL NOT NULL,
    basis TEXT NOT NULL, role TEXT NOT NULL, app TEXT, words TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS by_status ON alerts (status, score DESC, number, basis, role, app, day);
CREATE INDEX IF NOT EXISTS by_score ON alerts (score DESC, number);
CREATE INDEX IF NOT EXISTS by_day ON alerts (day, basis, status);
CREATE INDEX IF NOT EXISTS by_app ON alerts (app);
CREATE TABLE IF NOT EXISTS decisions (
    number INTEGER PRIMARY KEY, alert INTEGER NOT NULL, action TEXT NOT NULL, reason TEXT NOT NULL,
    basis TEXT, reviewer TEXT NOT NULL, signed_in INTEGER NOT NULL, time TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS by_alert ON decisions (alert);
CREATE TRIGGER IF NOT EXISTS never_changed BEFORE UPDATE ON decisions
    BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
CREATE TRIGGER IF NOT EXISTS kept_with_alert BEFORE DELETE ON decisions
    WHEN EXISTS (SELECT 1 FROM alerts WHERE number = OLD.alert)
    BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
CREATE TABLE IF NOT EXISTS expired (event_id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS reviewers (name TEXT PRIMARY KEY COLLATE NOCASE, secret TEXT);
CREATE TABLE IF NOT EXISTS sessions (secret TEXT PRIMARY KEY, name TEXT NOT NULL, ends REAL NOT NULL)
"""

# Any detector. `occurred` is the record's own time, which `day` now follows. `ids` has one on each line.
_FORMAT_2 = """
DROP INDEX by_status;
DROP INDEX by_day;
ALTER TABLE alerts RENAME COLUMN basis TO category;
ALTER TABLE decisions RENAME COLUMN basis TO category;
ALTER TABLE alerts ADD COLUMN detector TEXT NOT NULL DEFAULT 'bias';
ALTER TABLE alerts ADD COLUMN turn_id TEXT;
ALTER TABLE alerts ADD COLUMN occurred TEXT;
ALTER TABLE alerts ADD COLUMN ids TEXT;
ALTER TABLE expired ADD COLUMN turn_id TEXT;
UPDATE alerts SET
    occurred = CASE
        WHEN json_extract(body, '$.timestamp') GLOB '[12][0-9][0-9][0-9]-*'
        AND julianday(json_extract(body, '$.timestamp')) < julianday(json_extract(body, '$.time'))
        THEN strftime('%Y-%m-%dT%H:%M:%fZ', json_extract(body, '$.timestamp'))
        ELSE json_extract(body, '$.time') END,
    ids = lower(printf('%s%s%s%s%s%s%s', char(10), event_id, char(10), json_extract(body, '$.id'),
        char(10), json_extract(body, '$.conversation_id'), char(10)));
UPDATE alerts SET day = date(occurred) WHERE day != date(occurred);
CREATE INDEX by_status ON alerts (status, score DESC, number, detector, category, role, app, day);
CREATE INDEX by_day ON alerts (day, detector, category, status);
CREATE INDEX by_detector ON alerts (detector, category);
CREATE INDEX by_turn ON alerts (turn_id) WHERE turn_id IS NOT NULL;
CREATE INDEX by_closing ON alerts (decided) WHERE status IN ('confirmed', 'dismissed');
CREATE INDEX expired_by_turn ON expired (turn_id) WHERE turn_id IS NOT NULL
"""

# Groups, duplicates, samples and roles. The store fills in `likeness`, which SQL cannot work out.
# A sample's row outlives its `body`, since the rows count the unflagged traffic.
_FORMAT_3 = """
ALTER TABLE alerts ADD COLUMN likeness TEXT;
ALTER TABLE alerts ADD COLUMN profile TEXT;
ALTER TABLE alerts ADD COLUMN checked REAL;
ALTER TABLE alerts ADD COLUMN while_sampling INTEGER NOT NULL DEFAULT 0;
ALTER TABLE decisions ADD COLUMN together INTEGER NOT NULL DEFAULT 1;
ALTER TABLE reviewers ADD COLUMN read_only INTEGER NOT NULL DEFAULT 0;
UPDATE alerts SET
    profile = json_extract(body, '$.profile'), checked = strftime('%s', json_extract(body, '$.time'));
DROP INDEX by_status;
DROP INDEX by_day;
DROP INDEX by_closing;
CREATE INDEX by_status ON alerts (
    status, likeness, category, score DESC, number, detector, role, app, day, profile);
CREATE INDEX by_day ON alerts (day, detector, category, status, profile, while_sampling, app);
CREATE INDEX by_closing ON alerts (decided) WHERE status IN ('confirmed', 'dismissed', 'duplicate');
CREATE INDEX by_waiting ON alerts (checked) WHERE status = 'open';
CREATE INDEX by_profile ON alerts (profile);
CREATE INDEX lacking_likeness ON alerts (number) WHERE likeness IS NULL;
CREATE TABLE samples (
    number INTEGER PRIMARY KEY AUTOINCREMENT, event_id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'open', checked REAL NOT NULL, decided REAL, day TEXT NOT NULL,
    profile TEXT NOT NULL, app TEXT, rate REAL, detectors TEXT NOT NULL, missed TEXT NOT NULL DEFAULT '{}',
    body TEXT);
CREATE INDEX samples_by_status ON samples (status, event_id, app, day, checked, decided);
CREATE INDEX samples_by_day ON samples (day, profile, app, rate, detectors, status, missed);
CREATE TABLE sample_decisions (
    number INTEGER PRIMARY KEY, sample INTEGER NOT NULL, action TEXT NOT NULL, missed TEXT NOT NULL,
    reason TEXT NOT NULL, reviewer TEXT NOT NULL, signed_in INTEGER NOT NULL, time TEXT NOT NULL);
CREATE INDEX by_sample ON sample_decisions (sample);
CREATE TRIGGER sample_decision_never_changed BEFORE UPDATE ON sample_decisions
    BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END;
CREATE TRIGGER kept_with_sample BEFORE DELETE ON sample_decisions
    WHEN EXISTS (SELECT 1 FROM samples WHERE number = OLD.sample AND body IS NOT NULL)
    BEGIN SELECT RAISE(ABORT, 'decisions are append-only'); END
"""

FORMATS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
