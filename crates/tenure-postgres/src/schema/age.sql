-- When each current record was written. It is unlogged, so that it is not published, and so that
-- a replica, which has another clock and may have missed a pulse, starts without it.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass('@schema@.tenure_writes') AND contype = 'p') THEN
        DROP TABLE IF EXISTS @schema@.tenure_writes;
        CREATE UNLOGGED TABLE @schema@.tenure_writes (
            key text COLLATE "C" PRIMARY KEY, writer xid NOT NULL, written timestamptz NOT NULL
        ) WITH (fillfactor = 50);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION @schema@.tenure_note_write() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$ BEGIN
    -- No pulse may fail for the lack of that table.
    IF to_regclass('@schema@.tenure_writes') IS NULL THEN
        RETURN NULL;
    ELSIF TG_OP = 'DELETE' THEN
        DELETE FROM @schema@.tenure_writes WHERE key = OLD.key;
    ELSIF NEW.token IS NOT NULL THEN
        INSERT INTO @schema@.tenure_writes VALUES (NEW.key, NEW.xmin, clock_timestamp())
        ON CONFLICT (key) DO UPDATE SET writer = excluded.writer, written = excluded.written;
    END IF;
    RETURN NULL;
END $$;

DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = '@schema@.tenure_entries'::regclass AND tgname = 'tenure_note_write') THEN
        CREATE TRIGGER tenure_note_write AFTER INSERT OR UPDATE OR DELETE ON @schema@.tenure_entries
        FOR EACH ROW EXECUTE FUNCTION @schema@.tenure_note_write();
    END IF;
END $$;

-- In milliseconds. It is null if the key has another value, or if its last write was not noted.
CREATE OR REPLACE FUNCTION @schema@.tenure_age(key text, value text) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT floor(1000 * extract(epoch FROM statement_timestamp() - note.written))::bigint
    FROM @schema@.tenure_entries entry JOIN @schema@.tenure_writes note USING (key)
    WHERE entry.key = $1 AND entry.value = $2 AND entry.xmin = note.writer
$$;

REVOKE ALL ON FUNCTION @schema@.tenure_note_write() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @schema@.tenure_age(text, text) TO PUBLIC;
