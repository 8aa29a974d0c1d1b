-- Generates rows with the sizes, ranges and selectivities of TPC-H, though not the rows that its own generator gives.
-- Every value is a hash of its row's key and a number for the column, so each run gets the same data.

CREATE SCHEMA tpch;

CREATE FUNCTION tpch.uniform(key bigint, stream integer, low integer, high integer) RETURNS integer IMMUTABLE
RETURN low + (hashint8extended(key, stream) & 2147483647) % (high - low + 1);

CREATE FUNCTION tpch.one_of(key bigint, stream integer, choices text[]) RETURNS text IMMUTABLE
RETURN choices[tpch.uniform(key, stream, 1, cardinality(choices))];

CREATE FUNCTION tpch.filler(key bigint, width integer) RETURNS text IMMUTABLE
RETURN rpad('', width, to_hex(hashint8(key)) || ' ');

CREATE FUNCTION tpch.phone(key bigint, nation integer) RETURNS text IMMUTABLE
RETURN (nation + 10)::text || '-' || tpch.uniform(key, 1, 100, 999)::text || '-'
       || tpch.uniform(key, 2, 100, 999)::text || '-' || tpch.uniform(key, 3, 1000, 9999)::text;

-- One of 92 colours, of which the queries name two.
CREATE FUNCTION tpch.colour(key bigint, stream integer) RETURNS text IMMUTABLE
RETURN coalesce((ARRAY['green', 'forest'])[tpch.uniform(key, stream, 1, 92)],
                'tint' || tpch.uniform(key, stream, 1, 92)::text);

CREATE FUNCTION tpch.retail_price(part integer) RETURNS numeric IMMUTABLE
RETURN (90000 + part / 10 % 20001 + part % 1000 * 100) * 0.01;

-- A part has four different suppliers, numbered from 0.
CREATE FUNCTION tpch.supplier_of(part integer, nth integer, suppliers integer) RETURNS integer IMMUTABLE
RETURN (tpch.uniform(part, 4, 1, suppliers) + nth * (suppliers / 4)) % suppliers + 1;

CREATE PROCEDURE tpch.add_places() LANGUAGE sql AS $$
    WITH place(region, nations) AS (
        VALUES ('AFRICA', ARRAY['ALGERIA', 'ETHIOPIA', 'KENYA', 'MOROCCO', 'MOZAMBIQUE']),
               ('AMERICA', ARRAY['ARGENTINA', 'BRAZIL', 'CANADA', 'PERU', 'UNITED STATES']),
               ('ASIA', ARRAY['CHINA', 'INDIA', 'INDONESIA', 'JAPAN', 'VIETNAM']),
               ('EUROPE', ARRAY['FRANCE', 'GERMANY', 'ROMANIA', 'RUSSIA', 'UNITED KINGDOM']),
               ('MIDDLE EAST', ARRAY['EGYPT', 'IRAN', 'IRAQ', 'JORDAN', 'SAUDI ARABIA'])
    ), numbered AS (
        SELECT row_number() OVER (ORDER BY region) - 1 AS key, * FROM place
    ), regions AS (
        INSERT INTO region SELECT key, region, tpch.filler(key, 70) FROM numbered
    )
    INSERT INTO nation
    SELECT key * 5 + nth - 1, name, key, tpch.filler(key * 5 + nth, 70)
    FROM numbered, unnest(nations) WITH ORDINALITY AS n(name, nth);
$$;

CREATE PROCEDURE tpch.add_companies(suppliers integer, customers integer) LANGUAGE sql AS $$
    INSERT INTO supplier
    SELECT key, 'Supplier#' || lpad(key::text, 9, '0'), tpch.filler(key, 25), nation, tpch.phone(key, nation),
           tpch.uniform(key, 11, -99999, 999999) * 0.01,
           CASE WHEN key % 2000 = 7 THEN 'Customer has Complaints' ELSE tpch.filler(key, 62) END
    FROM generate_series(1, suppliers) AS key, tpch.uniform(key, 10, 0, 24) AS nation;

    INSERT INTO customer
    SELECT key, 'Customer#' || lpad(key::text, 9, '0'), tpch.filler(key, 25), nation, tpch.phone(key, nation),
           tpch.uniform(key, 21, -99999, 999999) * 0.01,
           tpch.one_of(key, 22, '{AUTOMOBILE,BUILDING,FURNITURE,HOUSEHOLD,MACHINERY}'), tpch.filler(key, 72)
    FROM generate_series(1, customers) AS key, tpch.uniform(key, 20, 0, 24) AS nation;
$$;

CREATE PROCEDURE tpch.add_parts(parts integer, suppliers integer) LANGUAGE sql AS $$
    INSERT INTO part
    SELECT key,
           concat_ws(' ', tpch.colour(key, 31), tpch.colour(key, 32), tpch.colour(key, 33), tpch.colour(key, 34),
                     tpch.colour(key, 35)),
           'Manufacturer#' || maker, 'Brand#' || maker || tpch.uniform(key, 36, 1, 5),
           concat_ws(' ', tpch.one_of(key, 37, '{ECONOMY,LARGE,MEDIUM,PROMO,SMALL,STANDARD}'),
                     tpch.one_of(key, 38, '{ANODIZED,BRUSHED,BURNISHED,PLATED,POLISHED}'),
                     tpch.one_of(key, 39, '{BRASS,COPPER,NICKEL,STEEL,TIN}')),
           tpch.uniform(key, 40, 1, 50),
           concat_ws(' ', tpch.one_of(key, 41, '{JUMBO,LG,MED,SM,WRAP}'),
                     tpch.one_of(key, 42, '{BAG,BOX,CAN,CASE,DRUM,JAR,PACK,PKG}')),
           tpch.retail_price(key), tpch.filler(key, 14)
    FROM generate_series(1, parts) AS key, tpch.uniform(key, 30, 1, 5) AS maker;

    INSERT INTO partsupp
    SELECT key, tpch.supplier_of(key, nth, suppliers), tpch.uniform(key * 4 + nth, 50, 1, 9999),
           tpch.uniform(key * 4 + nth, 51, 100, 100000) * 0.01, tpch.filler(key, 123)
    FROM generate_series(1, parts) AS key, generate_series(0, 3) AS nth
    ORDER BY key;
$$;

CREATE FUNCTION tpch.order_date(key bigint) RETURNS date IMMUTABLE
RETURN date '1992-01-01' + tpch.uniform(key, 60, 0, 2405);

CREATE PROCEDURE tpch.add_lines(first_order bigint, last_order bigint, parts integer, suppliers integer)
LANGUAGE sql AS $$
    INSERT INTO lineitem
    SELECT orderkey, part, tpch.supplier_of(part, tpch.uniform(key, 74, 0, 3), suppliers), nth,
           quantity, quantity * tpch.retail_price(part),
           tpch.uniform(key, 75, 0, 10) * 0.01, tpch.uniform(key, 76, 0, 8) * 0.01,
           CASE WHEN received > date '1995-06-17' THEN 'N' ELSE tpch.one_of(key, 77, '{A,R}') END,
           CASE WHEN shipped > date '1995-06-17' THEN 'O' ELSE 'F' END,
           shipped, tpch.order_date(orderkey) + tpch.uniform(key, 78, 30, 90), received,
           tpch.one_of(key, 79, '{COLLECT COD,DELIVER IN PERSON,NONE,TAKE BACK RETURN}'),
           tpch.one_of(key, 80, '{AIR,FOB,MAIL,RAIL,REG AIR,SHIP,TRUCK}'), tpch.filler(key, 26)
    FROM generate_series(first_order, last_order) AS orderkey,
         generate_series(1, tpch.uniform(orderkey, 61, 1, 7)) AS nth,
         LATERAL (SELECT orderkey * 8 + nth AS key) AS line,
         LATERAL (SELECT tpch.uniform(key, 70, 1, parts) AS part, tpch.uniform(key, 71, 1, 50) AS quantity,
                         tpch.order_date(orderkey) + tpch.uniform(key, 72, 1, 121) AS shipped) AS sale,
         LATERAL (SELECT shipped + tpch.uniform(key, 73, 1, 30) AS received) AS delivery;
$$;

-- Adds orders, with their lines, after the last one. Every third customer places none.
CREATE PROCEDURE tpch.add_orders(how_many integer) LANGUAGE plpgsql AS $$
DECLARE
    first_order bigint := (SELECT coalesce(max(o_orderkey), 0) + 1 FROM orders);
    customers integer := (SELECT max(c_custkey) FROM customer);
    parts integer := (SELECT max(p_partkey) FROM part);
    suppliers integer := (SELECT max(s_suppkey) FROM supplier);
BEGIN
    CALL tpch.add_lines(first_order, first_order + how_many - 1, parts, suppliers);
    INSERT INTO orders
    SELECT l_orderkey, tpch.uniform(l_orderkey, 62, 1, customers / 3) * 3 - tpch.uniform(l_orderkey, 63, 1, 2),
           CASE WHEN min(l_linestatus) = max(l_linestatus) THEN min(l_linestatus) ELSE 'P' END,
           sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), tpch.order_date(l_orderkey),
           tpch.one_of(l_orderkey, 64, '{1-URGENT,2-HIGH,3-MEDIUM,4-NOT SPECIFIED,5-LOW}'),
           'Clerk#' || lpad(tpch.uniform(l_orderkey, 65, 1, 1000)::text, 9, '0'), 0,
           CASE WHEN tpch.uniform(l_orderkey, 66, 1, 100) = 1 THEN 'special delivery requests'
                ELSE tpch.filler(l_orderkey, 48) END
    FROM lineitem WHERE l_orderkey >= first_order
    GROUP BY l_orderkey ORDER BY l_orderkey;
END $$;

-- Puts the next orders into the schema staged instead, so that inserting them can be timed without the generator.
CREATE SCHEMA staged CREATE TABLE orders (LIKE public.orders) CREATE TABLE lineitem (LIKE public.lineitem);

CREATE PROCEDURE tpch.stage_orders(how_many integer) LANGUAGE plpgsql SET search_path = staged, public AS $$
BEGIN
    TRUNCATE orders, lineitem;
    INSERT INTO orders SELECT * FROM public.orders ORDER BY o_orderkey DESC LIMIT 1;
    CALL tpch.add_orders(how_many);
    DELETE FROM orders WHERE o_orderkey = (SELECT min(o_orderkey) FROM orders);
END $$;

-- Removes the orders with the lowest keys, and their lines.
CREATE PROCEDURE tpch.remove_orders(how_many integer) LANGUAGE plpgsql AS $$
DECLARE
    first_kept bigint := (SELECT min(o_orderkey) + how_many FROM orders);
BEGIN
    DELETE FROM lineitem WHERE l_orderkey < first_kept;
    DELETE FROM orders WHERE o_orderkey < first_kept;
END $$;
