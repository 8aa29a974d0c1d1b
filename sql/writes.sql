-- Every way to change a table reaches its views, once.
\set ECHO none
\i sql/include/each_mode.sql
\set ECHO all

CREATE TABLE shops (id int PRIMARY KEY, town text);
CREATE TABLE sales (id int PRIMARY KEY, shop int REFERENCES shops ON UPDATE CASCADE ON DELETE CASCADE, amount int);
INSERT INTO shops VALUES (1, 'york'), (2, 'bath');
INSERT INTO sales VALUES (1, 1, 10), (2, 2, 20);
CALL keep('takings', 'SELECT town, count(*), sum(amount) FROM sales JOIN shops ON shop = shops.id GROUP BY town');
\set check 'SELECT agree(''takings'');'

-- MERGE, an upsert, COPY, and one statement on both sides of the join
MERGE INTO sales USING (VALUES (1, 1), (2, 0), (3, 30)) AS fresh (id, amount) ON sales.id = fresh.id
WHEN MATCHED AND fresh.amount = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET amount = sales.amount + fresh.amount
WHEN NOT MATCHED THEN INSERT VALUES (fresh.id, 2, fresh.amount);
:check
INSERT INTO sales VALUES (1, 1, 1), (4, 1, 40) ON CONFLICT (id) DO UPDATE SET amount = sales.amount + excluded.amount;
INSERT INTO sales VALUES (1, 1, 999) ON CONFLICT DO NOTHING;
:check
COPY sales FROM STDIN;
5	2	50
6	2	\N
\.
:check
WITH opened AS (INSERT INTO shops VALUES (3, 'hull') RETURNING id),
     sold AS (INSERT INTO sales SELECT 7, id, 70 FROM opened RETURNING amount)
SELECT * FROM sold;
:check

-- Foreign keys that cascade
UPDATE shops SET id = 4, town = 'ely' WHERE id = 3;
:check
DELETE FROM shops WHERE town = 'bath';
:check

-- Triggers that change the row, skip it, write to it again, and write at commit
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_NAME = 'a_before' THEN
        NEW.amount = NEW.amount * 2;
        RETURN CASE WHEN NEW.amount > 0 THEN NEW END;
    END IF;
    IF TG_NAME = 'a_after' THEN UPDATE sales SET amount = amount + 1 WHERE id = NEW.id; END IF;
    IF TG_NAME = 'at_commit' THEN UPDATE shops SET town = upper(town) WHERE id = NEW.shop; END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER a_before BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION meddle();
CREATE TRIGGER a_after AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION meddle();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON sales INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION meddle();
INSERT INTO sales VALUES (8, 4, 4), (9, 4, -1);
:check
SET client_min_messages = warning;
DROP FUNCTION meddle CASCADE;
RESET client_min_messages;

-- A trigger that reads a view in the middle of a write sees what the query would
CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '%, %', rows_of('takings_live') = rows_of('takings'), rows_of('takings', 'force') = rows_of('takings');
    RETURN NEW;
END $$;
CREATE TRIGGER a_peek BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION peek();
INSERT INTO sales VALUES (10, 1, 1), (11, 1, 1);
DROP TRIGGER a_peek ON sales;
:check

-- Rules and updatable views
CREATE TABLE refunds (sale int);
CREATE RULE refund AS ON INSERT TO refunds DO INSTEAD DELETE FROM sales WHERE id = NEW.sale;
CREATE VIEW small_sales AS SELECT * FROM sales WHERE amount < 20;
INSERT INTO refunds VALUES (10), (11);
UPDATE small_sales SET amount = 0;
:check

-- Savepoints and exception blocks; the writer sees its own changes before it commits
BEGIN;
INSERT INTO sales VALUES (12, 1, 100);
SAVEPOINT outer_point;
DELETE FROM sales;
SAVEPOINT inner_point;
INSERT INTO sales VALUES (13, 1, 5);
RELEASE inner_point;
SELECT rows_of('takings_live');
ROLLBACK TO outer_point;
DO $$ BEGIN
    FOR attempt IN 11..14 LOOP
        BEGIN
            UPDATE sales SET amount = amount + 1000 WHERE id = 12;
            INSERT INTO sales VALUES (attempt, 1, 0);
        EXCEPTION WHEN unique_violation THEN NULL;
        END;
    END LOOP;
END $$;
COMMIT;
:check

-- A procedure that commits and rolls back
DO $$ BEGIN
    DELETE FROM sales WHERE id > 10;
    COMMIT;
    DELETE FROM sales;
    ROLLBACK;
END $$;
:check

-- The replica role and disabled triggers do not turn capture off
SET session_replication_role = replica;
INSERT INTO sales VALUES (15, 1, 1);
RESET session_replication_role;
:check
ALTER TABLE sales DISABLE TRIGGER ALL;
INSERT INTO sales VALUES (16, 1, 1);
ALTER TABLE sales ENABLE TRIGGER ALL;
SET session_replication_role = replica;
INSERT INTO sales VALUES (17, 1, 1);
RESET session_replication_role;
:check
DO $$ BEGIN
    EXECUTE (SELECT format('DROP TRIGGER %I ON sales', min(tgname::text)) FROM pg_trigger
             WHERE tgrelid = 'sales'::regclass AND tgname ~ 'helios');
EXCEPTION WHEN dependent_objects_still_exist THEN RAISE NOTICE '%', SQLERRM;
END $$;

-- TRUNCATE: rolled back, between writes, and followed by COPY FREEZE
BEGIN;
TRUNCATE sales;
SELECT rows_of('takings_live');
ROLLBACK;
:check
BEGIN;
INSERT INTO sales VALUES (18, 1, 1);
TRUNCATE sales;
COPY sales FROM STDIN (FREEZE);
1	1	7
\.
COMMIT;
:check
TRUNCATE shops CASCADE;
:check

-- A value that is out of line, and vacuumed away before the refresh
CREATE TABLE pages (id int, body text);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages VALUES (1, repeat('a', 10000)), (2, repeat('b', 20000));
CALL keep('lengths', 'SELECT sum(length(body)) FROM pages');
DELETE FROM pages WHERE id = 1;
VACUUM FULL pages;
SELECT agree('lengths');

SET client_min_messages = warning;
DROP SCHEMA trial CASCADE;
