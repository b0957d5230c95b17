-- How many records each table has, so that a new one need not count them. A file of format 1 that
-- lacks this gets it when it is opened. The triggers keep it true whichever release writes.
CREATE TABLE counts (
    server TEXT NOT NULL,
    kind TEXT NOT NULL,
    records INTEGER NOT NULL,
    PRIMARY KEY (server, kind)
) STRICT;
INSERT INTO counts SELECT server, kind, count(*) FROM records GROUP BY server, kind;

CREATE TRIGGER count_insert AFTER INSERT ON records BEGIN
    INSERT INTO counts VALUES (new.server, new.kind, 1)
        ON CONFLICT (server, kind) DO UPDATE SET records = records + 1;
END;
CREATE TRIGGER count_delete AFTER DELETE ON records BEGIN
    UPDATE counts SET records = records - 1 WHERE server = old.server AND kind = old.kind;
END;
