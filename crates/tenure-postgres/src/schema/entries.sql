DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '@name@') THEN
        CREATE SCHEMA @schema@;
        -- So that any user can call tenure_fence.
        GRANT USAGE ON SCHEMA @schema@ TO PUBLIC;
    END IF;
END $$;

CREATE TABLE @schema@.tenure_entries (
    key text COLLATE "C" PRIMARY KEY,
    value text NOT NULL,
    -- Both are null unless the row is the record of a current tenure.
    role text COLLATE "C",
    token text COLLATE "C",
    -- This makes a change of token conflict with FOR KEY SHARE, which a pulse does not.
    UNIQUE (token, key)
) WITH (fillfactor = 50);
