
-- Upkeep, rewritten queries and the monitoring views call these as any role, whatever the default privileges say.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA helios_store TO PUBLIC;
