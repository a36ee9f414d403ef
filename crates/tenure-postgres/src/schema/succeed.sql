-- It fences as tenure_fence does, and has the commit mark the key as done. Until then it locks nothing.
CREATE OR REPLACE FUNCTION @schema@.tenure_succeed(role text, token text, key text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @schema@.tenure_fence($1, btrim($2, E' \t\r\n') || E'\n'
        || left(encode(sha256(convert_to(btrim(coalesce($3, ''), E' \t\r\n'), 'UTF8')), 'hex'), 32))
$$;

-- Moves a key from those that were tried to those that succeeded, in the list that every claim reads.
-- The list has a note for each of the latter, and then for each of the former.
CREATE OR REPLACE FUNCTION @schema@.tenure_mark_done(stem text, hash text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    nonce text := md5(txid_current()::text || clock_timestamp()::text || hash);
    -- It stands in for the escape of a character, which the database's encoding may lack.
    marker text := E'\\n' || md5(nonce);
    list jsonb;
    place integer;
    done integer;
BEGIN
    SELECT replace(entry.value, E'\\u', marker)::jsonb INTO list
    FROM @schema@.tenure_entries entry WHERE entry.key = (stem || '.keys') COLLATE "C" FOR NO KEY UPDATE;
    SELECT number - 1 INTO place
    FROM jsonb_array_elements(list -> 'tried') WITH ORDINALITY tried (attempt, number) WHERE attempt ->> 0 = hash;
    IF place IS NULL AND list -> 'succeeded' ? hash THEN
        RAISE EXCEPTION 'tenure_succeed: this key is done already' USING ERRCODE = 'TN002',
            HINT = 'An earlier transaction has committed its work.';
    ELSIF place IS NULL THEN
        RAISE EXCEPTION 'tenure_succeed: this key was never begun' USING ERRCODE = 'TN003',
            HINT = 'Claim the role with a key, and pass the value of TENURE_KEY.';
    END IF;
    done := jsonb_array_length(list -> 'succeeded');
    IF jsonb_array_length(list -> 'notes') > done + place THEN
        list := jsonb_insert(list #- ARRAY['notes', (done + place)::text], ARRAY['notes', done::text], list -> 'notes' -> (done + place));
    END IF;
    list := list || jsonb_build_object(
        'succeeded', (list -> 'succeeded') || to_jsonb(hash), 'tried', (list -> 'tried') - place, 'nonce', nonce);
    UPDATE @schema@.tenure_entries entry SET value = replace(list::text, marker, E'\\u')
    WHERE entry.key = (stem || '.keys') COLLATE "C";
END $$;

REVOKE ALL ON FUNCTION @schema@.tenure_mark_done(text, text) FROM PUBLIC;
GRANT EXECUTE ON FUNCTION @schema@.tenure_succeed(text, text, text) TO PUBLIC;
