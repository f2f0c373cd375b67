-- capacity_of reads oc-lib's description of a resource, and it and request refuse malformed JSON with a hint.
\ir ../setup.psql
SELECT no_plan();

SET LOCAL search_path = public, resched;

SELECT is(capacity_of(spec)::text, 'cpu_arm=132, cpu_blank=0, cpu_spare=3, gpu_mem_l40=445G, ram=500500M', description)
FROM CAST('{"cpus": {"Arm": {"cores": 12}, "spare": {"cores": 3}, "blank": null},
            "gpus": {"L40": {"memory_gb": 44.5}},
            "nodes": [{"quantity": 5, "cpus": {"Arm": 2, "unlisted": 9}, "gpus": {"l40": 2}, "ram_gb": 100},
                      {"quantity": 0, "cpus": {"ARM": 1, "spare": 0}, "ram_gb": -7},
                      {"ram_gb": 0.5}]}' AS jsonb) bare,
     LATERAL (VALUES ('capacity is chips times the figure of one', bare),
                     ('the instance may come with its type', jsonb_build_object('type', 'compute', 'instance', bare))) v (description, spec);
SELECT is(capacity_of(spec::jsonb)::text, expected, description) FROM (VALUES
    ('storage has a size', '{"id": "shelf", "size_gb": 750}', 'storage=750G'),
    ('a size of 0 is nothing', '{"size_gb": 0}', ''),
    ('so is an empty object', '{}', ''),
    ('a model may have any name', '{"cpus": {"É \"X\", y=1": {"cores": 2}}}', '"cpu_É ""x"", y=1"=2')
) v (description, spec, expected);

CREATE FUNCTION check_refusal(command text, state text, saying text, description text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    raised text;
    message text;
    detail text;
    hint text;
BEGIN
    BEGIN
        EXECUTE command;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS raised = RETURNED_SQLSTATE, message = MESSAGE_TEXT, detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    END;
    RETURN NEXT is(raised, state, description || ' is refused');
    RETURN NEXT alike(concat_ws(' ', message, detail, hint), '%' || replace(saying, '_', '\_') || '%', description || ' is refused with the cause');
    RETURN NEXT ok(hint <> '', description || ' is refused with a hint');
END
$$;

SELECT check_refusal('SELECT planner(false, NULL)', '42P01', 'setup', 'a planner without the tables');

SELECT setup();
SELECT add_instance('wren', 'cpu_arm=12');
SELECT check_refusal(format('SELECT capacity_of(%L)', spec), state, saying, 'the spec ' || spec) FROM (VALUES
    ('null', '22004', 'spec must not be null'),
    ('["instance"]', '22023', 'spec must be a JSON object'),
    ('{"cpu": {}}', '22023', 'unknown key "cpu"'),
    ('{"type": "disk", "instance": {}}', '22023', 'unknown type "disk"'),
    ('{"type": "storage", "instance": {"cpus": {}}}', '22023', 'unknown key "cpus"'),
    ('{"cpus": {"a": 4}}', '22023', 'spec.cpus.a must be a JSON object'),
    ('{"cpus": {"a": {"cores": "4"}}}', '22023', 'spec.cpus.a.cores must be a JSON number'),
    ('{"cpus": {"a": {"cores": -4}}}', '22003', 'is negative'),
    ('{"gpus": {"t4": null, "T4": null}}', '22023', 'has both'),
    ('{"gpus": {"": null}}', '22023', 'no name'),
    ('{"nodes": {}}', '22023', 'spec.nodes must be a JSON array'),
    ('{"nodes": [{}, 3]}', '22023', 'spec.nodes[1] must be a JSON object'),
    ('{"nodes": [{"ram": 3}]}', '22023', 'unknown key "ram"'),
    ('{"nodes": [{"quantity": 2.5}]}', '22023', 'not a whole number'),
    ('{"nodes": [{"cpus": {"a": "two"}}]}', '22023', 'spec.nodes[0].cpus.a must be a JSON number'),
    ('{"size_gb": 1e+30}', '22003', 'storage')
) v (spec, state, saying);
SELECT check_refusal(format($$SELECT request('wren', '[2130-03-01 01:00Z, 2130-03-01 02:00Z)', %L)$$, parts), state, saying, 'the request ' || parts) FROM (VALUES
    ('4', '22023', 'request must be a JSON object'),
    ('{"ram": 4}', '22023', 'unknown key "ram"'),
    ('{"cpu_cores": 4}', '22023', 'request.cpu_cores must be a JSON object'),
    ('{"cpu_cores": {"arm": null}}', '22004', 'request.cpu_cores.arm must not be null'),
    ('{"cpu_cores": {"arm": 1, "Arm": 1}}', '22023', 'has both'),
    ('{"ram_gb": "4Gi"}', '22023', 'request.ram_gb must be a JSON number')
) v (parts, state, saying);

SELECT * FROM finish();
ROLLBACK;
