-- Random writes and partition DDL, under views that go by partition and incremental ones that follow the key.
CREATE SCHEMA shuffled;
SET search_path = shuffled;
SET timezone = 'Europe/Berlin';
SET client_min_messages = warning;
CREATE TABLE event (at timestamptz, n int) PARTITION BY RANGE (at);
CREATE TABLE trial AS
SELECT format('%s_%s_%s', shape, method, real_time) AS name, query, method, real_time
FROM (VALUES ('rows', 'SELECT at, n FROM event'),
             ('days', 'SELECT date(at), sum(n), min(n) FROM event GROUP BY 1'),
             ('weeks', 'SELECT date_trunc(''week'', at, ''UTC''), count(*) FROM event GROUP BY 1')) shapes(shape, query),
     unnest('{partition, incremental}'::text[]) method, unnest('{true, false}'::bool[]) real_time;
SELECT count(helios.create_view(name, query, refresh => 'manual', method => method, real_time => real_time)) FROM trial;

CREATE FUNCTION any_time() RETURNS timestamptz RETURN '2024-03-20'::timestamptz + floor(random() * 80) * interval '6 hours';

-- A step that the server refuses, such as a partition that overlaps another, is left out.
CREATE FUNCTION take_step(number int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    one regclass := inhrelid FROM pg_inherits WHERE inhparent = 'event'::regclass ORDER BY random() LIMIT 1;
    start timestamptz := any_time();
    bounds text := format('FOR VALUES FROM (%L) TO (%L)', start, start + ceil(random() * 12) * interval '6 hours');
    choices text[] := ARRAY[
        format('CREATE TABLE part_%s PARTITION OF event %s', number, bounds),
        format('CREATE TABLE part_%s AS SELECT %L::timestamptz AS at, 1 AS n; ALTER TABLE event ATTACH PARTITION part_%1$s %3$s', number, start, bounds),
        format('CREATE TABLE part_%s PARTITION OF event %s; INSERT INTO event VALUES (%L, 2)', number, bounds, start),
        format('CREATE TABLE part_%s PARTITION OF event DEFAULT; INSERT INTO event VALUES (NULL, 3)', number),
        format('INSERT INTO event SELECT %L::timestamptz + n * interval ''2 hours'', n FROM generate_series(0, 2) n', start),
        format('UPDATE %s SET n = n + 1', one), format('UPDATE %s SET at = at + ''6 hours''', one),
        format('DELETE FROM %s WHERE random() < 0.7', one), format('TRUNCATE %s', one),
        format('DROP TABLE %s', one), format('ALTER TABLE event DETACH PARTITION %s', one)];
BEGIN
    EXECUTE choices[ceil(random() * cardinality(choices))];
EXCEPTION WHEN check_violation OR invalid_object_definition OR syntax_error THEN
END $$;

CREATE FUNCTION differs(name text, query text, rewrite text = 'off') RETURNS bool LANGUAGE plpgsql SET helios.rewrite = off AS $$
DECLARE
    wanted text;
    got text;
BEGIN
    EXECUTE format('SELECT array_agg(q ORDER BY q)::text FROM (%s) q', query) INTO wanted;
    PERFORM set_config('helios.rewrite', rewrite, true);
    EXECUTE format('SELECT array_agg(q ORDER BY q)::text FROM (%s) q', coalesce('TABLE ' || name, query)) INTO got;
    RETURN got IS DISTINCT FROM wanted;
END $$;

CREATE TABLE finding (round int, name text, method text, is_wrong bool);
SELECT FROM setseed(0.5);
DO $$
DECLARE
    each record;
    used text;
BEGIN
    FOR round IN 1..40 LOOP
        FOR step IN 1..3 LOOP
            PERFORM take_step(3 * round + step);
            COMMIT;
        END LOOP;
        FOR each IN TABLE trial LOOP
            IF each.real_time THEN
                INSERT INTO finding VALUES (round, each.name, 'read', differs(each.name, each.query) OR differs(NULL, each.query, 'force'));
            END IF;
            CONTINUE WHEN random() < 0.4;
            used := (helios.refresh_view(each.name::regclass, CASE WHEN random() < 0.3 THEN 'partition' ELSE 'auto' END)).method;
            INSERT INTO finding VALUES (round, each.name, used, differs(each.name, each.query));
        END LOOP;
    END LOOP;
END $$;
SELECT * FROM finding WHERE is_wrong;
SELECT count(*) FILTER (WHERE method = 'partition') > 3 * count(*) FILTER (WHERE method = 'full') AS mostly_by_partition FROM finding;
DROP SCHEMA shuffled CASCADE;
