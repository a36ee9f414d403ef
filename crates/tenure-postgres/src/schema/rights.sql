-- Default privileges may have opened the tables, and so the tokens, to the roles of a public API.
DO $$
DECLARE
    opening record;
BEGIN
    FOR opening IN
        @openings@
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', opening.relation, opening.grantee);
    END LOOP;
END $$;
