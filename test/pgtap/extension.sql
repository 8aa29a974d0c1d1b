-- What CREATE EXTENSION installs.
SELECT plan(4);

ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
DROP EXTENSION helios_mv;
CREATE EXTENSION helios_mv;

CREATE VIEW member AS
SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'helios_mv')
  AND classid IN ('pg_proc'::regclass, 'pg_class'::regclass, 'pg_namespace'::regclass);

SELECT isnt_empty('TABLE member', 'the extension has members');
SELECT is_empty('SELECT name FROM member WHERE obj_description(objid, classid::regclass::text) IS NULL',
                'every function, view, table and schema has a comment');
SELECT is_empty($$SELECT oid::regclass FROM pg_class
                  WHERE relnamespace = 'helios'::regnamespace AND NOT has_table_privilege('public', oid, 'SELECT')$$,
                'anyone may read the monitoring views');
SELECT is_empty($$SELECT oid::regprocedure FROM pg_proc
                  WHERE pronamespace = 'helios_store'::regnamespace AND NOT has_function_privilege('public', oid, 'EXECUTE')$$,
                'default privileges do not keep a role from the functions that views call');

SELECT * FROM finish();
