BEGIN TRANSACTION;
CREATE TABLE jobs (
    name text primary key,
    tick text not null, -- the last one to have started, in UTC
    status text not null, -- "started", or that of its run
    deaths integer not null -- how many attempts at it have not come back
);
INSERT INTO "jobs" VALUES('nightly','2024-05-01T02:30:00+00:00','ok',0);
COMMIT;
PRAGMA user_version = 1;
