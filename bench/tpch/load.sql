-- Creates and fills the TPC-H-shaped tables: psql --set scale=0.2 --file load.sql

\ir schema.sql
\ir generator.sql

SELECT greatest(10000 * :scale, 4)::integer AS suppliers \gset

CALL tpch.add_places();
CALL tpch.add_companies(:suppliers, :suppliers * 15);
CALL tpch.add_parts(:suppliers * 20, :suppliers);
CALL tpch.add_orders(:suppliers * 150);

ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
ALTER TABLE nation ADD PRIMARY KEY (n_nationkey);
ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
ALTER TABLE part ADD PRIMARY KEY (p_partkey);
ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);

-- The join columns that no primary key starts with.
CREATE INDEX ON supplier (s_nationkey);
CREATE INDEX ON customer (c_nationkey);
CREATE INDEX ON partsupp (ps_suppkey);
CREATE INDEX ON orders (o_custkey);
CREATE INDEX ON lineitem (l_suppkey);
CREATE INDEX ON lineitem (l_partkey, l_suppkey);

VACUUM ANALYZE;
