CREATE OR REPLACE FUNCTION @schema@.tenure_schema_version() RETURNS integer
LANGUAGE sql IMMUTABLE AS 'SELECT @version@';

-- Always empty: a row is inserted, to queue the trigger, and deleted at once.
CREATE UNLOGGED TABLE IF NOT EXISTS @schema@.tenure_fences (role text, token text, deferrals integer);

-- It raises nothing for a wrong argument, because a caller could catch that and still commit.
-- A sequential scan would make serializable transactions conflict with each other.
CREATE OR REPLACE FUNCTION @schema@.tenure_fence(role text, token text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    queued tid;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'tenure_fence needs a transaction that may write';
    END IF;
    INSERT INTO @schema@.tenure_fences
    VALUES (btrim(role, E' \t\r\n'), btrim(token, E' \t\r\n'), NULL) RETURNING ctid INTO queued;
    DELETE FROM @schema@.tenure_fences WHERE ctid = queued;
    -- The insert's lock now keeps the trigger as it is.
    IF NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = '@schema@.tenure_fences'::regclass AND tgname = 'tenure_fence' AND tginitdeferred
            AND (tgenabled = 'A' OR tgenabled = 'O' AND current_setting('session_replication_role') <> 'replica')
            -- An old snapshot still shows a trigger that has been changed since.
            AND CASE WHEN xmax = '0' THEN true
                ELSE txid_status(txid_current() - age(xmax)) IS DISTINCT FROM 'committed' END
    ) OR NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = '@schema@.tenure_entries'::regclass AND contype = 'u'
    ) THEN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'tenure_fence cannot fence anything: its trigger or its index is missing or disabled',
            HINT = 'The doctor command of tenure prints the SQL that mends this store.';
    END IF;
    PERFORM set_config('tenure.called', extract(epoch FROM statement_timestamp())::text, true);
END $$;

CREATE OR REPLACE FUNCTION @schema@.tenure_fence_check() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    queued tid;
    deferrals integer := coalesce(nullif(current_setting('tenure.deferrals', true), ''), '0');
    is_alone boolean;
    -- tenure_succeed puts the hash of its key on a second line.
    own_token text := split_part(NEW.token, E'\n', 1);
    hash text := split_part(NEW.token, E'\n', 2);
    stem text;
BEGIN
    -- SET CONSTRAINTS ALL IMMEDIATE fires this early, when its lock would delay a takeover. So it
    -- queues itself once more. If that fires inside this call, the commit is yet to come. The same
    -- goes if another fence of the transaction has found that out since, which the count shows.
    IF (pg_trigger_depth() > 1 OR NEW.deferrals IS DISTINCT FROM deferrals)
        -- It checks at once if it could not be queued again.
        AND (current_setting('session_replication_role') <> 'replica'
            OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = TG_RELID AND tgname = TG_NAME AND tgenabled = 'A'))
    THEN
        IF pg_trigger_depth() > 1 THEN
            SET CONSTRAINTS @schema@.tenure_fence DEFERRED;
            PERFORM set_config('tenure.deferrals', (deferrals + 1)::text, true);
            deferrals := NULL;
        END IF;
        INSERT INTO @schema@.tenure_fences
        VALUES (NEW.role, NEW.token, deferrals) RETURNING ctid INTO queued;
        DELETE FROM @schema@.tenure_fences WHERE ctid = queued;
        RETURN NULL;
    END IF;
    -- Under autocommit the commit belongs to the statement that called. So it does where one message
    -- has several statements, whose text then shows the transaction. Any write holds a lock.
    is_alone := current_setting('tenure.called', true) = extract(epoch FROM statement_timestamp())::text
        AND coalesce(current_query(), '') !~* E'^\\s*(begin|start)\\M|;[^'']*\\m(commit|prepare)\\M';
    IF is_alone THEN
        is_alone := NOT EXISTS (
            SELECT FROM pg_locks
            WHERE pid = pg_backend_pid() AND locktype IN ('relation', 'object')
                AND mode NOT IN ('AccessShareLock', 'RowShareLock')
                AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relname = 'tenure_fences')
        );
        -- This spares the transaction's other fences the look at all locks.
        PERFORM set_config('tenure.called', '', true);
    END IF;
    -- Row locks have no queue, so without this one a stream of commits could keep a takeover out.
    PERFORM pg_advisory_xact_lock_shared(@locks@, hashtext(own_token));
    SELECT entry.key INTO stem FROM @schema@.tenure_entries entry
    WHERE entry.token = own_token COLLATE "C"
        AND entry.role IN (NEW.role COLLATE "C", lower(NEW.role) COLLATE "C", lower(NEW.role COLLATE "C"))
    FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'tenure_fence: this is not the current tenure of role %', quote_nullable(NEW.role)
        USING ERRCODE = 'TN001',
            HINT = 'The tenure is over, or the arguments are not the values of TENURE_ROLE and TENURE_TOKEN.'
                || CASE WHEN is_alone THEN ' The call also needs a BEGIN before it.' ELSE '' END;
    ELSIF is_alone THEN
        RAISE no_active_sql_transaction
        USING MESSAGE = 'tenure_fence was a transaction of its own, so it fenced nothing: call it between BEGIN and COMMIT',
            HINT = 'Autocommit is on. In Django, use transaction.atomic().';
    ELSIF hash <> '' THEN
        PERFORM @schema@.tenure_mark_done(stem, hash);
    END IF;
    RETURN NULL;
END $$;

DO $$ BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = '@schema@.tenure_fences'::regclass AND tgname = 'tenure_fence' AND tginitdeferred
            AND tgenabled IN ('A', 'O')
    ) THEN
        DROP TRIGGER IF EXISTS tenure_fence ON @schema@.tenure_fences;
        CREATE CONSTRAINT TRIGGER tenure_fence AFTER INSERT ON @schema@.tenure_fences
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @schema@.tenure_fence_check();
        -- Also for a session whose session_replication_role is replica.
        ALTER TABLE @schema@.tenure_fences ENABLE ALWAYS TRIGGER tenure_fence;
    END IF;
END $$;

REVOKE ALL ON FUNCTION @schema@.tenure_fence_check() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @schema@.tenure_fence(text, text), @schema@.tenure_schema_version() TO PUBLIC;
