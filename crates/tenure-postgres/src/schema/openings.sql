SELECT DISTINCT tables.oid::regclass::text AS relation,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM pg_class tables, aclexplode(relacl), pg_roles api
        WHERE relname IN ('tenure_entries', 'tenure_fences', 'tenure_writes')
            AND relnamespace = '@schema@'::regnamespace AND grantee <> relowner
            AND api.rolname IN ('anon', 'anonymous', 'authenticated', 'web_anon')
            AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(api.oid, grantee, 'USAGE') END
