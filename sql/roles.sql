-- Who may do what, and whose rights upkeep runs with.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

CREATE ROLE regress_ann;
CREATE ROLE regress_bob;
CREATE ROLE regress_eve;
GRANT ALL ON SCHEMA trial TO PUBLIC;
SET helios.rewrite = force;
CREATE FUNCTION uses_view(query text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE plan text;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN plan ~ '"Relation Name": "\w+_rows"';
END $$;

SET ROLE regress_ann;
CREATE TABLE pay (dept text, name text, salary int);
INSERT INTO pay VALUES ('a', 'regress_bob', 10), ('a', 'regress_eve', 20);
\set query 'SELECT dept, sum(salary) FROM pay GROUP BY dept'

-- Creating a view takes SELECT and TRIGGER on its tables
SET ROLE regress_bob;
SELECT helios.create_view('bobs', :'query');
SET ROLE regress_ann;
GRANT SELECT ON pay TO regress_bob, regress_eve;
SET ROLE regress_bob;
SELECT helios.create_view('bobs', :'query');
SET ROLE regress_ann;
GRANT TRIGGER ON pay TO regress_bob;
SET ROLE regress_bob;
SELECT helios.create_view('bobs', :'query', refresh => 'immediate');

-- It answers other roles only if its owner owns the tables, and then they need no rights on it
SELECT uses_view(:'query');
SET ROLE regress_eve;
SELECT uses_view(:'query');
SET ROLE regress_ann;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_eve;
SELECT helios.create_view('anns', :'query', refresh => 'manual', real_time => true);
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM regress_eve;
REVOKE ALL ON anns FROM regress_eve;
SET ROLE regress_eve;
SELECT uses_view(:'query');
TABLE anns;
TABLE helios_store.anns_rows;
TABLE helios_store.change_log;

-- Nor may they manage it, or see it in the monitoring views
SELECT helios.refresh_view('anns');
SELECT helios.verify_view('anns');
SELECT helios.alter_view('anns', rewrite => false);
SELECT helios.drop_view('anns');
SELECT (SELECT count(*) FROM helios.views), (SELECT count(*) FROM helios.refresh_history),
       (SELECT count(*) FROM helios.dependencies), (SELECT count(*) FROM helios.change_logs);
RESET ROLE;
GRANT pg_monitor TO regress_eve;
SET ROLE regress_eve;
SELECT view FROM helios.views ORDER BY view::text;
RESET ROLE;
REVOKE pg_monitor FROM regress_eve;

-- A rewrite needs the same column privileges as the query
SET ROLE regress_ann;
REVOKE SELECT ON pay FROM regress_eve;
GRANT SELECT (dept), INSERT ON pay TO regress_eve;
SET ROLE regress_eve;
:query;
SELECT * FROM helios.explain_rewrite(:'query');
SELECT * FROM helios.explain_view(:'query');

-- A writer needs no rights on the views, and learns no rows from their errors
INSERT INTO pay VALUES ('b', 'new', 5);
SET ROLE regress_bob;
SELECT rows_of('bobs');
CREATE UNIQUE INDEX one_each ON bobs (sum);
SET ROLE regress_eve;
INSERT INTO pay VALUES ('b', 'new', 25);
SET ROLE regress_bob;
DROP INDEX one_each;

-- An owner who loses SELECT gets no more rows, and stops no writer
SET ROLE regress_ann;
REVOKE SELECT ON pay FROM regress_bob;
INSERT INTO pay VALUES ('c', 'secret', 1);
SET ROLE regress_bob;
TABLE bobs;
SELECT helios.refresh_view('bobs');
SELECT count(*) FROM helios_store.bobs_rows WHERE dept = 'c';
SET ROLE regress_ann;
GRANT SELECT ON pay TO regress_bob, regress_eve;
SET ROLE regress_bob;
SELECT rows_of('bobs');

-- Row security: no rewrite for those it binds, and a bound owner's view holds only what the owner sees
SET ROLE regress_ann;
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_row ON pay USING (name = current_user);
SELECT uses_view(:'query');
SET ROLE regress_eve;
:query;
SET ROLE regress_bob;
TABLE bobs;
SELECT method, reason FROM helios.refresh_view('bobs');
GRANT SELECT ON bobs TO regress_eve;
SET ROLE regress_eve;
TABLE bobs;
SET ROLE regress_ann;
ALTER TABLE pay FORCE ROW LEVEL SECURITY;
SELECT rows_of('anns');
ALTER TABLE pay DISABLE ROW LEVEL SECURITY;
SELECT method IS NOT NULL, rows_of('anns') FROM helios.refresh_view('anns');

-- A security_barrier view still filters first, and a security_invoker view still checks its reader
CREATE VIEW small WITH (security_barrier) AS SELECT * FROM (:query) d WHERE dept <> 'a';
CREATE VIEW invoked WITH (security_invoker) AS :query;
SELECT helios.create_view('on_barrier', 'TABLE small', refresh => 'manual', real_time => true),
       helios.create_view('on_invoked', 'TABLE invoked', refresh => 'manual', real_time => true);
GRANT SELECT ON small, invoked, on_barrier, on_invoked TO regress_eve;
REVOKE ALL ON pay FROM regress_eve;
INSERT INTO pay VALUES ('a', 'pending', 1);
SET ROLE regress_eve;
CREATE FUNCTION sees(dept text) RETURNS bool COST 0.001 LANGUAGE plpgsql AS $$
BEGIN ASSERT dept <> 'a', 'a hidden row leaked'; RETURN true; END $$;
SELECT (SELECT count(*) FROM small WHERE sees(dept)), (SELECT count(*) FROM on_barrier WHERE sees(dept));
TABLE invoked;
SELECT rows_of('on_invoked');
SET ROLE regress_ann;
TRUNCATE pay;
INSERT INTO pay VALUES ('a', 'x', 1), ('b', 'y', 2);
SET ROLE regress_eve;
SELECT rows_of('on_invoked'), (SELECT count(*) FROM on_barrier WHERE sees(dept));

-- Nor does upkeep show the rows behind a barrier to its owner's conditions
SET ROLE regress_ann;
SELECT helios.create_view('stored_pay', 'SELECT dept, name FROM pay', refresh => 'manual');
CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM stored_pay WHERE lower(upper(lower(dept))) <> 'a';
GRANT SELECT ON shown TO regress_eve;
SET ROLE regress_eve;
SELECT helios.create_view('peek', $$SELECT dept FROM shown WHERE replace(name, 'y', '1')::int = 1$$, refresh => 'manual');
TABLE peek;
SELECT helios.drop_view('peek');
SET ROLE regress_ann;
SELECT helios.drop_view('stored_pay', cascade => true);

-- A view's functions run as its owner, restricted, whoever writes, refreshes or reads
SET ROLE regress_bob;
CREATE FUNCTION context(n int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        PERFORM set_config('role', 'none', true);
    EXCEPTION WHEN insufficient_privilege THEN RETURN current_user || ' in ' || current_setting('search_path');
    END;
    RETURN 'unrestricted';
END $$;
SELECT helios.create_view('at_once', 'SELECT context(salary) FROM pay', refresh => 'immediate'),
       helios.create_view('later', 'SELECT context(salary) FROM pay', refresh => 'manual', real_time => true);
RESET ROLE;
INSERT INTO pay VALUES ('c', 'z', 3);
SELECT context, count(*) FROM (TABLE at_once UNION ALL TABLE later) both_views GROUP BY 1;
SELECT method FROM helios.refresh_view('later', 'full');
SELECT DISTINCT context FROM later;

-- Rewrite rules are for superusers
SET ROLE regress_ann;
SELECT helios.add_rewrite_rule('mine', 'SELECT count(*) FROM pay', 'SELECT 0::bigint');

-- What is behind a view takes no grants, DDL or DML, even from a superuser
RESET ROLE;
GRANT SELECT ON helios_store.anns_rows TO regress_eve;
GRANT SELECT ON ALL TABLES IN SCHEMA helios_store TO regress_eve;
CREATE OR REPLACE VIEW helios_store.anns_query AS SELECT 'a'::text AS dept, 0::bigint AS sum;
ALTER TABLE helios_store.anns_rows OWNER TO regress_eve;
ALTER TABLE helios_store.anns_rows RENAME sum TO total;
DROP MATERIALIZED VIEW helios_store.anns_rows CASCADE;
DELETE FROM helios_store.anns_rows;
DELETE FROM helios_store.later_query;
REFRESH MATERIALIZED VIEW helios_store.change_log;
ALTER SCHEMA helios_store RENAME TO hidden;
SECURITY LABEL ON VIEW anns IS 'no provider is ours by default';
SECURITY LABEL FOR helios ON VIEW anns IS 'refresh=immediate';
SET ROLE regress_eve;
CREATE TABLE helios_store.squatter (n int);
CREATE FUNCTION helios_store.capture(int) RETURNS int RETURN 1;
CREATE TRIGGER forged AFTER INSERT ON pay EXECUTE FUNCTION helios_store.capture();

-- An index of the storage can be dropped, as a restore does, and comes back
SET ROLE regress_ann;
SELECT method FROM helios.refresh_view('anns');
DROP INDEX helios_store.anns_rows_helios;
SELECT method, reason, to_regclass('helios_store.anns_rows_helios') IS NOT NULL FROM helios.refresh_view('anns');

-- All of a view follows its owner, through ALTER, REASSIGN OWNED and DROP OWNED
RESET ROLE;
CREATE VIEW owners AS SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname ~ '^anns';
ALTER MATERIALIZED VIEW anns OWNER TO regress_bob;
TABLE owners;
REASSIGN OWNED BY regress_bob TO regress_ann;
TABLE owners;
DROP OWNED BY regress_bob;
INSERT INTO pay VALUES ('c', 'z', 3);
SELECT method, rows_of('anns') FROM helios.refresh_view('anns', 'incremental');
SET client_min_messages = warning;
ALTER TABLE pay OWNER TO CURRENT_USER;
DROP OWNED BY regress_ann, regress_eve CASCADE;
SELECT (SELECT count(*) FROM helios.views), count(*) FROM pg_trigger WHERE tgrelid = 'pay'::regclass;
DROP ROLE regress_ann, regress_bob, regress_eve;
DROP SCHEMA trial CASCADE;
