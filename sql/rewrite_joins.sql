-- Tables that only one side has, and outer joins.
\set ECHO none
\getenv root PG_ABS_SRCDIR
\i :root/sql/include/rewrite.sql
\set ECHO all

CALL only_view($$SELECT s.id, s.buyer_id, s.price, b.name FROM sale s JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT b.id, b.name FROM buyer b, sale s WHERE s.buyer_id = b.id AND b.id < 9$$);
SELECT verdict($$SELECT b.name FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id WHERE s.price > 400$$);
SELECT verdict($$SELECT c.name, s.price FROM sale s JOIN buyer b ON b.id = s.buyer_id LEFT JOIN city c ON c.id = b.city_id$$);
SELECT verdict($$SELECT b.name, s.price FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id$$);
SELECT verdict($$SELECT name FROM buyer$$);

-- Dropping a constraint withdraws what relied on it, from cached plans too.
SELECT verdict($$SELECT price FROM sale$$);
SET helios.rewrite = force;
PREPARE prices AS SELECT count(price) FROM sale;
EXECUTE prices;
ALTER TABLE sale DROP CONSTRAINT sale_buyer;
INSERT INTO sale VALUES (0, 999, 'web', 1, 1, 1, '2024-01-01');
EXECUTE prices;
SELECT verdict($$SELECT price FROM sale$$);
ALTER TABLE sale ADD CONSTRAINT sale_buyer FOREIGN KEY (buyer_id) REFERENCES buyer NOT VALID;
SELECT verdict($$SELECT price FROM sale$$);
DELETE FROM sale WHERE id = 0;
ALTER TABLE sale VALIDATE CONSTRAINT sale_buyer;
SELECT verdict($$SELECT price FROM sale$$);
ALTER TABLE sale ALTER CONSTRAINT sale_buyer DEFERRABLE;
SELECT verdict($$SELECT price FROM sale$$);
RESET helios.rewrite;

-- A foreign key that may be NULL loses rows; a left join on a unique key does not.
CALL only_view($$SELECT b.tier, b.city_id FROM buyer b JOIN city c ON c.id = b.city_id$$);
SELECT verdict($$SELECT tier FROM buyer WHERE city_id > 1$$);
SELECT verdict($$SELECT tier FROM buyer$$);
CALL only_view($$SELECT b.tier, c.name FROM buyer b LEFT JOIN city c ON c.id = b.city_id AND c.id > 2$$);
SELECT verdict($$SELECT tier FROM buyer$$);

CALL only_view($$SELECT b.name, s.id, s.price FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id$$);
SELECT verdict($$SELECT b.name, s.price FROM sale s RIGHT JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT b.name, s.price FROM sale s JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT name FROM buyer b WHERE NOT EXISTS (SELECT FROM sale WHERE buyer_id = b.id)$$);
SELECT verdict($$SELECT b.name, s.price FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id AND s.price > 490$$);
SELECT verdict($$SELECT s.buyer_id FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id$$);
CALL only_view($$SELECT b.name, s.price FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id$$);
SELECT verdict($$SELECT b.name, s.price FROM sale s JOIN buyer b ON b.id = s.buyer_id$$);
CALL only_view($$SELECT b.id AS buyer, c.id AS city FROM buyer b FULL JOIN city c ON c.id = b.city_id$$);
SELECT verdict($$SELECT b.id, c.id FROM city c FULL JOIN buyer b ON b.city_id = c.id$$);
SELECT verdict($$SELECT b.id, c.id FROM city c LEFT JOIN buyer b ON b.city_id = c.id$$);

-- A count of partners gives the groups of the inner join, but not the aggregates that saw the other rows.
CALL only_view($$SELECT b.tier, count(s.id), sum(s.units), max(b.id) FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id GROUP BY 1$$);
SELECT verdict($$SELECT b.tier, count(*), avg(s.units) FROM buyer b JOIN sale s ON s.buyer_id = b.id GROUP BY 1$$);
SELECT verdict($$SELECT b.tier, max(b.id) FROM buyer b JOIN sale s ON s.buyer_id = b.id GROUP BY 1$$);

-- A table that is read twice can be paired either way round.
CALL only_view($$SELECT a.name AS first, b.name AS second FROM buyer a JOIN buyer b ON a.tier = b.id$$);
SELECT verdict($$SELECT a.name, b.name FROM buyer a JOIN buyer b ON b.tier = a.id$$);

SELECT verdict($$SELECT a.name, b.name FROM buyer a JOIN buyer b ON b.tier = a.city_id$$);

-- A chain of foreign keys, of which one may be NULL.
ALTER TABLE sale ALTER CONSTRAINT sale_buyer NOT DEFERRABLE;
CALL only_view($$SELECT s.units, b.tier FROM sale s JOIN buyer b ON b.id = s.buyer_id JOIN city c ON c.id = b.city_id$$);
SELECT verdict($$SELECT units FROM sale$$);
UPDATE buyer SET city_id = 5 WHERE city_id IS NULL;
ALTER TABLE buyer ALTER city_id SET NOT NULL;
SELECT verdict($$SELECT units FROM sale$$);

-- A left join along such a key is an inner join, and equal constants join as well as a condition does.
SELECT verdict($$SELECT units, tier FROM sale s LEFT JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT units, tier FROM sale s LEFT JOIN buyer b ON b.id = s.buyer_id AND b.tier = 1$$);
CALL only_view($$SELECT s.units, b.tier FROM sale s LEFT JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT units, tier FROM sale s JOIN buyer b ON b.id = s.buyer_id$$);
CALL only_view($$SELECT s.units, b.id, b.tier FROM sale s JOIN buyer b ON b.id = s.buyer_id$$);
SELECT verdict($$SELECT units, tier FROM sale s, buyer b WHERE b.id = 3 AND s.buyer_id = 3$$);

-- A foreign key does not hold yet for the triggers that run before its own.
CREATE FUNCTION count_orphans() RETURNS trigger LANGUAGE plpgsql SET helios.rewrite = force AS $$
BEGIN
    RAISE WARNING '% sales of nobody', (SELECT count(*) FROM sale WHERE buyer_id = 999);
    DELETE FROM sale WHERE buyer_id = 999;
    RETURN NULL;
END $$;
CREATE TRIGGER "Before the check" AFTER INSERT ON sale FOR EACH ROW EXECUTE FUNCTION count_orphans();
INSERT INTO sale VALUES (0, 999, 'web', 1, 1, 1, '2024-01-01');

-- A view within the optional side of the query: its constants and COALESCE must turn NULL too.
CALL only_view($$SELECT id, buyer_id, coalesce(price, 0) AS price FROM sale WHERE kind = 'web'$$);
SELECT verdict($$SELECT b.name, s.id FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id AND kind = 'web' AND coalesce(price, 0) > 480$$);
SELECT verdict($$SELECT b.name, kind FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id AND kind = 'web'$$);
SELECT verdict($$SELECT b.name, coalesce(price, 0) FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id AND kind = 'web'$$);
CALL only_view($$SELECT b.id, s.next FROM buyer b LEFT JOIN LATERAL (SELECT b.id + 1 AS next FROM sale WHERE buyer_id = b.id) s ON true$$);
SELECT verdict($$SELECT b.id + 1 FROM buyer b LEFT JOIN sale s ON s.buyer_id = b.id$$);

DROP SCHEMA rewriting CASCADE;
