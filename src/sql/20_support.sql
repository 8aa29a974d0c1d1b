-- What the queries that maintain views call.

CREATE FUNCTION helios_store.capture() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'helios_capture';

-- The condition of a trigger. Its first argument keeps SQL from calling it.
CREATE FUNCTION helios_store.needs_new_row(internal, source int8, partition int8) RETURNS bool
LANGUAGE c AS 'MODULE_PATHNAME', 'helios_needs_new_row';

CREATE FUNCTION helios_store.image(VARIADIC "any") RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_image';

CREATE FUNCTION helios_store.key_hash(VARIADIC "any") RETURNS int8
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_key_hash';

CREATE FUNCTION helios_store.unless_among(anyelement, anyarray) RETURNS bool
LANGUAGE c STABLE PARALLEL SAFE COST 0.01 AS 'MODULE_PATHNAME', 'helios_unless_among';

CREATE FUNCTION helios_store.single_row(int8) RETURNS bool
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_single_row';

CREATE FUNCTION helios_store.floor_time(timestamp, microseconds int8) RETURNS timestamp
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_floor_time';

CREATE FUNCTION helios_store.spread(count int8, sum numeric, squares numeric, sample bool, root bool) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_spread';

CREATE FUNCTION helios_store.first_of(anyelement, anyelement) RETURNS anyelement
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_first_of';

CREATE AGGREGATE helios_store.sample(anyelement) (
    SFUNC = helios_store.first_of, STYPE = anyelement, COMBINEFUNC = helios_store.first_of, PARALLEL = SAFE);

CREATE FUNCTION helios_store.state_add(internal, kind int4, sort_operator oid, "any") RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_state_add';
CREATE FUNCTION helios_store.state_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_state_combine';
CREATE FUNCTION helios_store.state_send(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_state_send';
CREATE FUNCTION helios_store.state_receive(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_state_receive';
CREATE FUNCTION helios_store.state_save(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_state_save';

CREATE AGGREGATE helios_store.state(kind int4, sort_operator oid, "any") (
    SFUNC = helios_store.state_add, STYPE = internal, SSPACE = 128, FINALFUNC = helios_store.state_save,
    COMBINEFUNC = helios_store.state_combine, SERIALFUNC = helios_store.state_send,
    DESERIALFUNC = helios_store.state_receive, PARALLEL = SAFE);

CREATE FUNCTION helios_store.sum_add(internal, numeric) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_sum_add';

CREATE FUNCTION helios_store.sum_result(internal) RETURNS numeric
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'helios_sum_result';

CREATE AGGREGATE helios_store.sum(numeric) (
    SFUNC = helios_store.sum_add, STYPE = internal, SSPACE = 128, FINALFUNC = helios_store.sum_result,
    COMBINEFUNC = helios_store.state_combine, SERIALFUNC = helios_store.state_send,
    DESERIALFUNC = helios_store.state_receive, PARALLEL = SAFE);

COMMENT ON FUNCTION helios_store.capture IS 'The trigger that captures changes to the sources of views';
COMMENT ON FUNCTION helios_store.needs_new_row IS 'Notes an insertion, unless a view needs the row itself';
COMMENT ON FUNCTION helios_store.image IS 'Values as bytes, to compare those that have no equality';
COMMENT ON FUNCTION helios_store.key_hash IS 'The hash by which a stored row is found';
COMMENT ON FUNCTION helios_store.unless_among IS 'Hides the stored rows that pending changes remove';
COMMENT ON FUNCTION helios_store.single_row IS 'Raises an error if a scalar subquery has more than one row';
COMMENT ON FUNCTION helios_store.floor_time IS 'The start of the time bucket of this length';
COMMENT ON FUNCTION helios_store.spread IS 'Variance or standard deviation from a count, a sum and a sum of squares';
COMMENT ON FUNCTION helios_store.first_of IS 'Transition function of helios_store.sample';
COMMENT ON AGGREGATE helios_store.sample(anyelement) IS 'Any one of the values';
COMMENT ON FUNCTION helios_store.state_add IS 'Transition function of helios_store.state';
COMMENT ON FUNCTION helios_store.state_combine IS 'Combine function of helios_store.state';
COMMENT ON FUNCTION helios_store.state_send IS 'Serialization function of helios_store.state';
COMMENT ON FUNCTION helios_store.state_receive IS 'Deserialization function of helios_store.state';
COMMENT ON FUNCTION helios_store.state_save IS 'Final function of helios_store.state';
COMMENT ON AGGREGATE helios_store.state(int4, oid, "any") IS 'The state of an aggregate, in the form that is stored';

COMMENT ON FUNCTION helios_store.sum_add IS 'Transition function of helios_store.sum';
COMMENT ON FUNCTION helios_store.sum_result IS 'Final function of helios_store.sum';
COMMENT ON AGGREGATE helios_store.sum(numeric) IS 'The same as sum(), in fixed-point arithmetic where that is exact';
