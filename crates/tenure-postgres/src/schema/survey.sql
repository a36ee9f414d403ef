SELECT
    pg_catalog.to_regprocedure('@schema@.tenure_schema_version()') IS NOT NULL,
    pg_catalog.to_regprocedure('@schema@.tenure_age(text, text)') IS NOT NULL
        AND pg_catalog.to_regclass('@schema@.tenure_writes') IS NOT NULL
        AND EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = entries.oid AND tgname = 'tenure_note_write'),
    -- The first release's functions lack this setting.
    2 = (SELECT pg_catalog.count(*) FROM pg_catalog.pg_proc WHERE prosrc LIKE '%tenure.called%' AND oid IN (
        pg_catalog.to_regprocedure('@schema@.tenure_fence(text, text)'),
        pg_catalog.to_regprocedure('@schema@.tenure_fence_check()')))
        AND pg_catalog.to_regprocedure('@schema@.tenure_succeed(text, text, text)') IS NOT NULL
        AND pg_catalog.to_regprocedure('@schema@.tenure_mark_done(text, text)') IS NOT NULL,
    pg_catalog.pg_has_role(relowner, 'USAGE') AND pg_catalog.has_schema_privilege(relowner, relnamespace, 'CREATE')
FROM pg_catalog.pg_class entries WHERE oid = pg_catalog.to_regclass('@schema@.tenure_entries')
