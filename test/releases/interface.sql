-- The public interface, and the names that users' databases store, as one fact a row.

WITH arguments AS (
    SELECT p.oid, a.name, format_type(a.type, NULL) AS type, coalesce(a.mode, 'i') IN ('i', 'v') AS is_input, a.n,
           pg_get_function_arg_default(p.oid, a.n::integer) AS by_default,
           row_number() OVER (PARTITION BY p.oid, coalesce(a.mode, 'i') IN ('i', 'v') ORDER BY a.n) AS position
    FROM pg_proc p, unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargmodes, p.proargnames)
                    WITH ORDINALITY AS a (type, mode, name, n)
    WHERE p.pronamespace IN ('resched'::regnamespace, 'resched_internal'::regnamespace)
),
-- A function is known by each list of arguments that it can be given, so that optional ones can be added, and required
-- ones made optional.
functions AS (
    SELECT p.*, given,
           format('function %s(%s)', proname, (SELECT string_agg(type, ', ' ORDER BY n) FROM arguments a
                                               WHERE a.oid = p.oid AND is_input AND position <= given)) AS label
    FROM pg_proc p, generate_series(pronargs - pronargdefaults, pronargs::integer) given WHERE pronamespace = 'resched'::regnamespace
),
relations AS (SELECT * FROM pg_class WHERE relnamespace = 'resched'::regnamespace AND relkind IN ('r', 'v', 'c'))

SELECT format('%s returns %s%s', label, CASE WHEN proretset THEN 'rows of ' END, format_type(prorettype, NULL)) FROM functions
UNION
SELECT format('%s is immutable', label) FROM functions WHERE provolatile = 'i'
UNION
SELECT concat_ws(' ', label, CASE WHEN is_input THEN 'argument' ELSE 'column' END, to_char(position, 'FM00'),
                 nullif(name, ''), type, CASE WHEN position > given THEN '= ' || by_default END)
FROM functions JOIN arguments USING (oid)
UNION
SELECT format('relation %s column %s %s', relname, attname, format_type(atttypid, atttypmod))
FROM relations r JOIN pg_attribute ON attrelid = r.oid WHERE attnum > 0
UNION
SELECT format('relation %s column %s is number %s', relname, attname, attnum)
FROM relations r JOIN pg_attribute ON attrelid = r.oid WHERE attnum > 0 AND relkind <> 'r'
UNION
SELECT format('relation %s column %s may be left out%s', relname, attname, ' for ' || pg_get_expr(adbin, adrelid))
FROM relations r JOIN pg_attribute ON attrelid = r.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0 AND relkind = 'r' AND (NOT attnotnull OR atthasdef OR attidentity <> '')
UNION
SELECT format('relation %s constraint %s', relname, conname)
FROM relations r JOIN pg_constraint ON conrelid = r.oid WHERE contype <> 'n'
UNION
SELECT format('operator %s returns %s', oid::regoperator, oprresult::regtype)
FROM pg_operator WHERE oprnamespace = 'resched'::regnamespace
UNION
SELECT format('cast %s to %s in context %s', castsource::regtype, casttarget::regtype, castcontext)
FROM pg_cast WHERE 'resched.resources'::regtype IN (castsource, casttarget)
UNION
SELECT format('operator class %s for %s serves %s', opcname, amname, amopopr::regoperator)
FROM pg_opclass JOIN pg_am m ON m.oid = opcmethod JOIN pg_amop ON amopfamily = opcfamily
WHERE opcnamespace = 'resched'::regnamespace
UNION
SELECT format('setting %s %s', name, vartype) FROM pg_settings WHERE name LIKE 'resched.%'
