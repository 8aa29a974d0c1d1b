-- These are materialized views so that SQL cannot write to them and FOR ALL TABLES does not publish them.
-- None is dumped: a restore registers each view from its security label, and then refreshes it.

CREATE MATERIALIZED VIEW helios_store.views AS
SELECT NULL::oid AS view, NULL::oid AS definition, NULL::oid[] AS stores, NULL::int8[] AS captured,
       NULL::oid[] AS relations, NULL::int8 AS signature, NULL::text AS options
WHERE false;
CREATE UNIQUE INDEX ON helios_store.views (view);
COMMENT ON MATERIALIZED VIEW helios_store.views IS 'The list of views';

CREATE MATERIALIZED VIEW helios_store.states WITH (fillfactor = 20) AS
SELECT NULL::oid AS view, NULL::int8 AS horizon, NULL::int8[] AS running, NULL::int8 AS own_transaction,
       NULL::int8 AS own_command, NULL::bool AS populated, NULL::timestamptz AS refreshed_at,
       NULL::timestamptz AS fully_refreshed_at, NULL::int8 AS refresh_count, NULL::float8 AS total_ms,
       NULL::float8 AS full_ms, NULL::float8 AS ms_per_change, NULL::int8 AS failure_count,
       NULL::int4 AS failures_in_a_row, NULL::timestamptz AS failed_at, NULL::text AS last_error
WHERE false;
CREATE UNIQUE INDEX ON helios_store.states (view);
COMMENT ON MATERIALIZED VIEW helios_store.states IS 'How far each view has got';

CREATE MATERIALIZED VIEW helios_store.invalidations AS
SELECT NULL::oid AS view, NULL::int8 AS transaction, NULL::int8 AS command, NULL::text AS reason,
       NULL::oid AS partitioned, NULL::oid AS partition
WHERE false;
CREATE INDEX ON helios_store.invalidations (view);
COMMENT ON MATERIALIZED VIEW helios_store.invalidations IS 'Events that only a full refresh makes up for';

CREATE MATERIALIZED VIEW helios_store.change_log WITH (toast_tuple_target = 8160) AS
SELECT NULL::int8 AS source, NULL::int8 AS transaction, NULL::timestamptz AS committed_at, NULL::oid AS command,
       NULL::int4 AS added, NULL::int4 AS removed, NULL::int4 AS changes, NULL::int4 AS checksum,
       NULL::bytea AS batch, NULL::oid[] AS partitions
WHERE false;
ALTER MATERIALIZED VIEW helios_store.change_log ALTER batch SET STORAGE EXTERNAL, ALTER batch SET STATISTICS 0;
CREATE INDEX ON helios_store.change_log (source, transaction);
COMMENT ON MATERIALIZED VIEW helios_store.change_log IS 'Batches of captured changes';

CREATE MATERIALIZED VIEW helios_store.bypasses AS
SELECT NULL::oid AS source, NULL::int8 AS position, NULL::int8 AS transaction, NULL::int8 AS floor
WHERE false;
CREATE INDEX ON helios_store.bypasses (source, position DESC);
COMMENT ON MATERIALIZED VIEW helios_store.bypasses IS 'The last transactions that may have written past a foreign key';

CREATE MATERIALIZED VIEW helios_store.history AS
SELECT NULL::oid AS view, NULL::int8 AS number, NULL::timestamptz AS started_at, NULL::float8 AS duration_ms,
       NULL::text AS trigger, NULL::text AS method, NULL::text AS reason, NULL::int8 AS changes, NULL::text AS error
WHERE false;
CREATE INDEX ON helios_store.history (view, number);
COMMENT ON MATERIALIZED VIEW helios_store.history IS 'The rows of helios.refresh_history';

CREATE MATERIALIZED VIEW helios_store.runs AS
SELECT NULL::oid AS storage, NULL::oid AS run, NULL::int4 AS appends
WHERE false;
CREATE INDEX ON helios_store.runs (storage);
COMMENT ON MATERIALIZED VIEW helios_store.runs IS 'The present run of each columnar or hybrid storage';

-- A crash empties this table along with the storages that it lists.
CREATE UNLOGGED TABLE helios_store.witnesses (storage oid);
CREATE INDEX ON helios_store.witnesses (storage);
COMMENT ON TABLE helios_store.witnesses IS 'The memory storages that have been filled since the last crash';

CREATE FUNCTION helios_store.revoke_default_privileges() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_revoke_default_privileges';
SELECT helios_store.revoke_default_privileges();
DROP FUNCTION helios_store.revoke_default_privileges();

