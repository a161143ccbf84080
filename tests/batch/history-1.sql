BEGIN TRANSACTION;
CREATE TABLE programs (digest text primary key, sources text not null);
INSERT INTO "programs" VALUES('7ff894a9a5070cde6102e4849b807c0b','{"": "param d: date\nr = 10 // (d.day - 2)\n"}');
CREATE TABLE runs (
    pipeline text not null,
    id integer not null,
    started real not null,
    trigger text not null,
    summary text not null, -- the record without its nodes
    nodes text, -- null for an old run
    program text, -- likewise
    work text, -- what a backfill knows it by
    products text, -- the fingerprints of its outputs, if it succeeded
    primary key (pipeline, id),
    unique (pipeline, started, trigger)
);
INSERT INTO "runs" VALUES('p.ply',1,1.79906408246544456479e+09,'nightly at 2024-05-01T02:30:00+00:00','{"format": 1, "ok": true, "seconds": 0.0017, "params": {"d": "2024-05-01"}, "outputs": [], "errors": [], "status": "ok", "exit": 0}','[{"index": 0, "name": "d", "line": 1, "kind": "param", "status": "ran", "reason": "first run", "seconds": 0.0, "rows": null, "passes": [], "attempts": 1, "checks": [], "warnings": [], "error": null}, {"index": 1, "name": "r", "line": 2, "kind": "value", "status": "ran", "reason": "first run", "seconds": 0.0, "rows": null, "passes": [], "attempts": 1, "checks": [], "warnings": [], "error": null}]','7ff894a9a5070cde6102e4849b807c0b',NULL,'null');
INSERT INTO "runs" VALUES('p.ply',2,1.79906408285234260561e+09,'run','{"format": 1, "ok": false, "seconds": 0.0236, "params": {"d": "2024-05-02"}, "outputs": [], "errors": [{"phase": "runtime", "error_type": "ZeroDivisionError", "message": "ZeroDivisionError: integer division or modulo by zero", "filename": "p.ply", "line": 2, "column": 5, "source": "r = 10 // (d.day - 2)", "caret": "    ^^^^^^^^^^^^^^^^^", "hint": null, "display": "p.ply:2:5: error in r: ZeroDivisionError: integer division or modulo by zero\n  2 | r = 10 // (d.day - 2)\n    |     ^^^^^^^^^^^^^^^^^"}], "status": "failed", "exit": 1}','[{"index": 0, "name": "d", "line": 1, "kind": "param", "status": "ran", "reason": "d: 2024-05-01 -> 2024-05-02", "seconds": 0.0, "rows": null, "passes": [], "attempts": 1, "checks": [], "warnings": [], "error": null}, {"index": 1, "name": "r", "line": 2, "kind": "value", "status": "failed", "reason": "r may have changed", "seconds": 0.0001, "rows": null, "passes": [], "attempts": 1, "checks": [], "warnings": [], "error": "ZeroDivisionError: integer division or modulo by zero"}]','7ff894a9a5070cde6102e4849b807c0b',NULL,'null');
CREATE INDEX runs_by_work on runs (work) where work is not null;
CREATE INDEX runs_by_program on runs (program) where program is not null;
COMMIT;
PRAGMA user_version = 1;
