-- A restore makes the keys last, so one that was cut short leaves them out.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = '@schema@.tenure_entries'::regclass AND contype = 'p') THEN
        ALTER TABLE @schema@.tenure_entries ADD PRIMARY KEY (key);
    END IF;
    IF NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = '@schema@.tenure_entries'::regclass AND contype = 'u') THEN
        ALTER TABLE @schema@.tenure_entries ADD UNIQUE (token, key);
    END IF;
END $$;
