-- Raises if a new table would do harm. The message lists the names that stand in the way.
DO $$
DECLARE
    schema_id oid := (SELECT oid FROM pg_namespace WHERE nspname = '@name@');
    names text;
BEGIN
    IF EXISTS (SELECT FROM pg_class WHERE relname = 'tenure_entries' AND relnamespace = schema_id) THEN
        RETURN;
    END IF;
    -- Any other schema that exists was made by someone on purpose.
    IF schema_id IS NULL OR '@name@' = 'public' THEN
        SELECT string_agg(nspname, ', ' ORDER BY nspname) INTO names
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = 'tenure_entries' AND relkind = 'r' AND relpersistence <> 't';
        IF names IS NOT NULL THEN
            RAISE USING ERRCODE = 'TN101', MESSAGE = names;
        END IF;
    END IF;
    SELECT string_agg(pubname, ', ' ORDER BY pubname) INTO names FROM pg_publication WHERE puballtables;
    -- PostgreSQL 15 added FOR TABLES IN SCHEMA.
    IF to_regclass('pg_catalog.pg_publication_namespace') IS NOT NULL THEN
        SELECT nullif(concat_ws(', ', names, string_agg(pubname, ', ' ORDER BY pubname)), '') INTO names
        FROM pg_publication JOIN pg_publication_namespace ON pnpubid = pg_publication.oid WHERE pnnspid = schema_id;
    END IF;
    IF names IS NOT NULL THEN
        RAISE USING ERRCODE = 'TN102', MESSAGE = names;
    END IF;
END $$;
