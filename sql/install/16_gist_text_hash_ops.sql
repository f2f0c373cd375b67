-- A GiST operator class for equality of text that stores hashes.

CREATE FUNCTION resched_internal.text_hash_consistent(internal, text, smallint, oid, internal) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_text_hash_consistent' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_consistent(internal, text, smallint, oid, internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_union(internal, internal) RETURNS bigint
    AS 'MODULE_PATHNAME', 'resched_text_hash_union' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_union(internal, internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_compress(internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'resched_text_hash_compress' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_compress(internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_penalty(internal, internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'resched_text_hash_penalty' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_penalty(internal, internal, internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_picksplit(internal, internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'resched_text_hash_picksplit' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_picksplit(internal, internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_same(bigint, bigint, internal) RETURNS internal
    AS 'MODULE_PATHNAME', 'resched_text_hash_same' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_same(bigint, bigint, internal) IS 'GiST support';

CREATE FUNCTION resched_internal.text_hash_sortsupport(internal) RETURNS void
    AS 'MODULE_PATHNAME', 'resched_text_hash_sortsupport' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.text_hash_sortsupport(internal) IS 'GiST support';

CREATE OPERATOR CLASS resched.text_hash_ops FOR TYPE text USING gist AS
    OPERATOR 3 pg_catalog.=,
    FUNCTION 1 resched_internal.text_hash_consistent(internal, text, smallint, oid, internal),
    FUNCTION 2 resched_internal.text_hash_union(internal, internal),
    FUNCTION 3 resched_internal.text_hash_compress(internal),
    FUNCTION 5 resched_internal.text_hash_penalty(internal, internal, internal),
    FUNCTION 6 resched_internal.text_hash_picksplit(internal, internal),
    FUNCTION 7 resched_internal.text_hash_same(bigint, bigint, internal),
    FUNCTION 11 resched_internal.text_hash_sortsupport(internal),
    STORAGE bigint;
COMMENT ON OPERATOR CLASS resched.text_hash_ops USING gist IS 'equality of text, by hash';
COMMENT ON OPERATOR FAMILY resched.text_hash_ops USING gist IS 'equality of text, by hash';
