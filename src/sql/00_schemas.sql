\echo Use "CREATE EXTENSION helios_mv" to load this file. \quit

CREATE SCHEMA helios;
COMMENT ON SCHEMA helios IS 'Functions and monitoring views of helios_mv';
GRANT USAGE ON SCHEMA helios TO PUBLIC;

-- Whoever owns a view must be able to restore its stores here. Nothing is ever looked up by search path.
CREATE SCHEMA helios_store;
COMMENT ON SCHEMA helios_store IS 'Rows, state and change log of helios_mv; not for direct use';
GRANT USAGE, CREATE ON SCHEMA helios_store TO PUBLIC;

