-- Views on views, in any mix of modes.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

CREATE TABLE sales (shop int, day int, amount int);
CREATE INDEX ON sales (shop, day);
INSERT INTO sales SELECT n % 2, n % 3, n FROM generate_series(1, 600) n;
SET client_min_messages = warning;

-- Every mode on an immediate view's stored rows, and on a real-time view
CALL keep('daily', 'SELECT shop, day, sum(amount) FROM sales GROUP BY 1, 2');
CALL keep('on_stored', 'SELECT shop, max(sum) FROM daily_immediate GROUP BY 1');
CALL keep('on_live', 'SELECT shop, max(sum) FROM daily_live GROUP BY 1');
UPDATE sales SET amount = 100000 WHERE amount = 1;
SELECT agree('on_stored'), agree('on_live');

-- Every mode on a manual view, which moves them only when it is refreshed
CALL keep('on_manual', 'SELECT sum(sum) FROM daily_manual');
SELECT agree('on_manual');
SELECT method FROM helios.refresh_view('daily_manual');
SELECT agree('on_manual');
SELECT method FROM helios.refresh_view('daily_manual', 'full');
SELECT agree('on_manual');

-- A diamond, refreshed from its top, its side and its bottom
SELECT helios.create_view('by_shop', 'SELECT shop, sum(sum) FROM daily_manual GROUP BY 1', refresh => 'manual'),
       helios.create_view('by_day', 'SELECT day, sum(sum) FROM daily_manual GROUP BY 1', schedule => '1 day');
SELECT helios.create_view('balance', 'SELECT * FROM (SELECT sum(sum) AS shops FROM by_shop) s,
    (SELECT sum(sum) AS days FROM by_day) d', refresh => 'manual');
SELECT view, depends_on, kind FROM helios.dependencies WHERE view::text ~ '^b' ORDER BY view::text, depends_on::text;
INSERT INTO sales VALUES (0, 0, 1);
SELECT method FROM helios.refresh_view('balance');
SELECT method FROM helios.refresh_view('balance', 'incremental', cascade => true);
TABLE balance;
INSERT INTO sales VALUES (0, 0, 1);
SELECT method FROM helios.refresh_view('by_day', 'incremental', cascade => true);
TABLE balance;
INSERT INTO sales VALUES (0, 0, 1);
SELECT method FROM helios.refresh_view('daily_manual', 'incremental', cascade => true);
TABLE balance;

-- Cycles are refused, also through a plain view
SELECT helios.alter_view('daily_manual', query => 'SELECT 0 AS shop, 0 AS day, shops::bigint AS sum FROM balance');
CREATE VIEW plain AS SELECT 1::numeric AS n;
SELECT helios.create_view('on_plain', 'TABLE plain');
CREATE OR REPLACE VIEW plain AS TABLE on_plain;
TABLE on_plain;

-- The view below changes its mode, with changes pending, through every pair of modes
DO $$
DECLARE
    modes text[] = ARRAY['refresh => ''immediate''', 'refresh => ''on_commit''', 'schedule => ''1 day''', 'refresh => ''manual'''];
    change text;
BEGIN
    FOR change IN SELECT unnest(ARRAY[one, other]) FROM unnest(modes) one, unnest(modes) other WHERE one <> other LOOP
        INSERT INTO sales VALUES (1, 1, 1);
        COMMIT;
        EXECUTE format('SELECT helios.alter_view(''daily_manual'', %s)', change);
        INSERT INTO sales VALUES (1, 1, 1);
        COMMIT;
        PERFORM helios.refresh_view('daily_manual');
        COMMIT;
        ASSERT rows_of('daily_manual') = rows_of('daily'), change;
        PERFORM agree('on_manual');
        COMMIT;
    END LOOP;
END $$;
SELECT rows_of('on_manual_live');

SET client_min_messages = warning;
DROP SCHEMA trial CASCADE;
