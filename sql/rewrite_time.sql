-- Times that a view has rounded.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT date_trunc('day', sold_at), sum(units) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('month', sold_at), extract(dow FROM sold_at), sum(units) FROM sale GROUP BY 1, 2$$);
SELECT verdict($$SELECT sold_at::date, sum(units) FROM sale WHERE sold_at >= date '2024-02-01' AND sold_at < '2024-03-05' GROUP BY 1$$);
SELECT verdict($$SELECT sum(units) FROM sale WHERE sold_at > '2024-02-01' AND sold_at <= '2024-03-05 10:00'$$);
SELECT verdict($$SELECT sum(units) FROM sale WHERE sold_at > '2024-02-01 03:00' AND sold_at < '2024-02-01 10:00'$$);
SELECT verdict($$SELECT sum(units) FROM sale WHERE sold_at > localtimestamp - interval '200 years'$$);
SELECT verdict($$SELECT sum(units) FROM sale WHERE sold_at < now() AND sold_at >= timestamptz '2024-02-03 00:00+09'$$);
SELECT verdict($$SELECT to_char(sold_at, 'YYYY-MM'), count(sold_at) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT to_char(sold_at, 'YYYY-MM-DD HH24'), count(*) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('hour', sold_at), sum(units) FROM sale GROUP BY 1$$);
CALL only_view($$SELECT date_bin('15 min', sold_at, '2024-01-01'), count(*) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('hour', sold_at), count(*) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT date_bin('1 hour', sold_at, '2024-01-01 00:10'), count(*) FROM sale GROUP BY 1$$);
CALL only_view($$SELECT date_trunc('week', sold_at), count(*) FROM sale GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('month', sold_at), count(*) FROM sale GROUP BY 1$$);


-- Visits around a night on which New York sets its clocks back.
CREATE TABLE visit AS
SELECT at, at::date AS day FROM generate_series(timestamptz '2024-10-29', '2024-11-06', '17 minutes') at
UNION ALL VALUES (NULL::timestamptz, NULL::date), ('infinity', 'infinity'), ('-infinity', '-infinity');

CALL only_view($$SELECT date_trunc('month', day), count(*) FROM visit GROUP BY 1$$);
SELECT verdict($$SELECT extract(year FROM day), count(*) FROM visit WHERE day < date '2024-10-01' + interval '1 month' GROUP BY 1$$);
SELECT verdict($$SELECT count(*) FROM visit WHERE day > timestamp '2024-11-01'$$);
SELECT verdict($$SELECT date_trunc('year', day, 'Asia/Tokyo'), count(*) FROM visit GROUP BY 1$$);

SET timezone = 'America/New_York';
CALL only_view($$SELECT date_trunc('hour', at), count(*) FROM visit GROUP BY 1$$);
SELECT verdict($$SELECT at::date, extract(hour FROM at), count(*) FROM visit GROUP BY 1, 2$$);
SELECT verdict($$SELECT count(*) FROM visit WHERE at >= '2024-11-03 01:00-05'$$);
SELECT verdict($$SELECT count(*) FROM visit WHERE at >= '2024-11-03 01:30-04'$$);
SELECT verdict($$SELECT count(*) FROM visit WHERE at >= 'infinity'$$);
SELECT verdict($$SELECT date_bin('1 day', at, '2024-01-01'), count(*) FROM visit GROUP BY 1$$);
SET timezone = 'Asia/Kolkata';
SELECT verdict($$SELECT at::date, count(*) FROM visit GROUP BY 1$$);

-- A view that names its zone serves sessions in any other.
CALL only_view($$SELECT date_trunc('day', at AT TIME ZONE 'America/New_York'), count(*) FROM visit GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('month', at AT TIME ZONE 'America/New_York'), count(*) FROM visit WHERE at < '2024-11-04 00:00-05' GROUP BY 1$$);
SELECT verdict($$SELECT date_trunc('month', at, 'America/New_York'), count(*) FROM visit WHERE at < '2024-11-04 00:00-04' GROUP BY 1$$);
SELECT verdict($$SELECT at::date, count(*) FROM visit GROUP BY 1$$);
CALL only_view($$SELECT date_trunc('hour', at AT TIME ZONE 'America/New_York'), count(*) FROM visit GROUP BY 1$$);
SELECT verdict($$SELECT count(*) FROM visit WHERE at >= '2024-11-03 01:00-05'$$);

-- Hours of UTC make up the session's days only while it keeps its zone.
CALL only_view($$SELECT date_bin('1 hour', at, '2024-01-01 00:00Z'), count(*) FROM visit GROUP BY 1$$);
SELECT verdict($$SELECT at::date, count(*) FROM visit GROUP BY 1$$);
SET timezone = 'UTC';
SELECT verdict($$SELECT at::date, count(*) FROM visit GROUP BY 1$$);
SET helios.rewrite = force;
PREPARE first_day AS SELECT count(*) FROM visit WHERE at::date = '2024-10-29';
EXECUTE first_day;
SET timezone = 'Asia/Kolkata';
EXECUTE first_day;

DROP SCHEMA rewriting CASCADE;
