SELECT l_returnflag, l_linestatus, l_shipdate,
       sum(l_quantity) AS quantity,
       sum(l_extendedprice) AS base_price,
       sum(l_extendedprice * (1 - l_discount)) AS discounted_price,
       sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge,
       sum(l_discount) AS discount,
       count(*) AS lines
FROM lineitem
WHERE l_shipdate <= date '1998-12-01' - interval '60' day
GROUP BY l_returnflag, l_linestatus, l_shipdate
