-- It comes first, so that of several who run this at once all but one fail here.
CREATE TABLE "public".tenure_entries (
    key text COLLATE "C" PRIMARY KEY,
    value text NOT NULL,
    -- Both are null unless the row is the record of a current tenure.
    role text COLLATE "C",
    token text COLLATE "C",
    -- This makes a change of token conflict with FOR KEY SHARE, which a pulse does not.
    UNIQUE (token, key)
) WITH (fillfactor = 50);

CREATE OR REPLACE FUNCTION "public".tenure_schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE AS 'SELECT 1';

-- Always empty: a row is inserted, to queue the trigger, and deleted at once.
DROP TABLE IF EXISTS "public".tenure_fences;
CREATE UNLOGGED TABLE "public".tenure_fences (role text, token text, deferrals integer);

-- It raises nothing for a wrong argument, because a caller could catch that and still commit.
-- A sequential scan would make serializable transactions conflict with each other.
CREATE OR REPLACE FUNCTION "public".tenure_fence(role text, token text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    queued tid;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'tenure_fence needs a transaction that may write';
    END IF;
    INSERT INTO "public".tenure_fences
    VALUES (btrim(role, E' \t\r\n'), btrim(token, E' \t\r\n'), NULL) RETURNING ctid INTO queued;
    DELETE FROM "public".tenure_fences WHERE ctid = queued;
END $$;

CREATE OR REPLACE FUNCTION "public".tenure_fence_check() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    queued tid;
    deferrals integer := coalesce(nullif(current_setting('tenure.deferrals', true), ''), '0');
BEGIN
    -- SET CONSTRAINTS ALL IMMEDIATE fires this early, when its lock would delay a takeover. So it
    -- queues itself once more. If that fires inside this call, the commit is yet to come. The same
    -- goes if another fence of the transaction has found that out since, which the count shows.
    IF pg_trigger_depth() > 1 OR NEW.deferrals IS DISTINCT FROM deferrals THEN
        IF pg_trigger_depth() > 1 THEN
            SET CONSTRAINTS "public".tenure_fence DEFERRED;
            PERFORM set_config('tenure.deferrals', (deferrals + 1)::text, true);
            deferrals := NULL;
        END IF;
        INSERT INTO "public".tenure_fences
        VALUES (NEW.role, NEW.token, deferrals) RETURNING ctid INTO queued;
        DELETE FROM "public".tenure_fences WHERE ctid = queued;
        RETURN NULL;
    END IF;
    -- Row locks have no queue, so without this one a stream of commits could keep a takeover out.
    PERFORM pg_advisory_xact_lock_shared(1952804469, hashtext(NEW.token));
    PERFORM FROM "public".tenure_entries entry
    WHERE entry.token = NEW.token COLLATE "C"
        AND entry.role IN (NEW.role COLLATE "C", lower(NEW.role) COLLATE "C", lower(NEW.role COLLATE "C"))
    FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'tenure_fence: this is not the current tenure of role %', quote_nullable(NEW.role)
        USING ERRCODE = 'TN001',
            HINT = 'The tenure is over, or the arguments are not the values of TENURE_ROLE and TENURE_TOKEN.';
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER tenure_fence AFTER INSERT ON "public".tenure_fences
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION "public".tenure_fence_check();
-- Also for a session whose session_replication_role is replica.
ALTER TABLE "public".tenure_fences ENABLE ALWAYS TRIGGER tenure_fence;

REVOKE ALL ON FUNCTION "public".tenure_fence_check() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION "public".tenure_fence(text, text), "public".tenure_schema_version() TO PUBLIC;
