SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SET search_path = resched;

-- text
SELECT input, input::resources AS output FROM unnest(ARRAY[
    '',
    'gpu=2,ram=64Gi,cpu=1.50',
    '  CPU : 500m ,  Ram = 64 GiB  ',
    'cpu=1 gpu=0 m=3',
    'ram=1.5Gi, storage=1.2Gi, gpu_mem_A100=80Gi, widgets=1Ki',
    'ram=1GB, seats=1e3',
    'nvidia.com/gpu=1, cpu/10=1, cpu/2=0.5, 1g.5gb=2',
    '"Meeting Room"=1, "say ""hi"""=2, "CPU"=3, "a\"=4',
    'x=0.0000005, y=999999999999999999999999.999999',
    '12',
    '2 k',
    '{}',
    '{"CPU": 1.5, "ram": "64Gi", "a\"b": 1e2}',
    '"cpu=1, \"a b\"=2"',
    '"{\"cpu\": 1}"',
    '"500m"'
]) AS input;

-- malformed text
SELECT 'cpu'::text::resources;
SELECT 'cpu='::text::resources;
SELECT '=1'::text::resources;
SELECT 'cpu==1'::text::resources;
SELECT 'cpu 1'::text::resources;
SELECT 'cpu=1,'::text::resources;
SELECT 'cpu=1,,gpu=2'::text::resources;
SELECT 'cpu=1;gpu=2'::text::resources;
SELECT 'cpu=1gpu=2'::text::resources;
SELECT 'cpu=1, 5'::text::resources;
SELECT 'cpu=1,5'::text::resources;
SELECT 'cpu=1,5gpu=2'::text::resources;
SELECT 'seats=1 000'::text::resources;
SELECT 'seats=1_000'::text::resources;
SELECT '1,5'::text::resources;
SELECT 'cpu=1.2.3'::text::resources;
SELECT 'cpu=1/2'::text::resources;
SELECT 'cpu=1-2'::text::resources;
SELECT 'cpu=50%'::text::resources;
SELECT 'cpu=1:30'::text::resources;
SELECT 'cpu=0x10'::text::resources;
SELECT 'cpu=NaN'::text::resources;
SELECT 'cpu=1e3k'::text::resources;
SELECT 'ram=1K'::text::resources;
SELECT 'ram=2mi'::text::resources;
SELECT 'ram=16gb'::text::resources;
SELECT 'ram=16 Gigs'::text::resources;
SELECT '4 cpu'::text::resources;
SELECT 'cpu=-1'::text::resources;
SELECT 'cpu=1n'::text::resources;
SELECT 'cpu=1e24'::text::resources;
SELECT 'cpu=1, CPU=2'::text::resources;
SELECT 'meeting room=1'::text::resources;
SELECT 'a+b=1'::text::resources;
SELECT '""=1'::text::resources;
SELECT '"cpu=1'::text::resources;

-- malformed JSON
SELECT '{"cpu": 1'::text::resources;
SELECT '{cpu=1}'::text::resources;
SELECT '{"cpu": 1} gpu=2'::text::resources;
SELECT '{"cpu": 1, "cpu": 2}'::text::resources;
SELECT '{"cpu": null}'::text::resources;
SELECT '{"cpu": true}'::text::resources;
SELECT '{"cpu": [1]}'::text::resources;
SELECT '{"cpu": 1, "limits": {"gpu": 1}}'::text::resources;
SELECT '{"cpu": ""}'::text::resources;
SELECT '{"cpu": "1,5"}'::text::resources;
SELECT '{"cpu": "1 gpu=2"}'::text::resources;
SELECT '{"cpu": -1}'::text::resources;
SELECT '{"": 1}'::text::resources;
SELECT '[{"cpu": 1}]'::text::resources;

-- casts
SELECT 2::int2::resources AS int2, 3::resources AS int4, 9223372036854775807::resources AS int8,
       1.0000005::resources AS numeric, 1234567::float4::resources AS float4,
       (0.1::float8 + 0.2::float8)::resources AS float8;
SELECT 'cpu=1'::varchar::resources AS varchar, '"cpu=2"'::json::resources AS json, '3'::jsonb::resources AS jsonb;
SELECT r::json, r::jsonb FROM CAST('ram=1Gi, "a""b"=0.50, cpu=0' AS resources) AS r;
SELECT (-1)::resources;
SELECT 'NaN'::float8::resources;

-- arithmetic keeps every dimension of either side
SELECT a + b AS sum, a - 'cpu=1.5' AS difference, excess(a, b)
FROM CAST('cpu=1.5, ram=1Gi' AS resources) AS a, CAST('cpu=2, gpu=0, ram=512Mi' AS resources) AS b;
SELECT 'cpu=1'::resources - 'cpu=1, gpu=0.5';
SELECT 'cpu=9e23'::resources + 'cpu=1e23';
SELECT * FROM amounts('ram=1Ki, cpu=0.50, gpu=0');

-- the first dimension that differs decides the order
SELECT r FROM unnest('{"b=1", "a=10", "a=2 b=1", "", "a=0 b=2", "a=2"}'::resources[]) AS r ORDER BY r;

-- the wire form is frozen
SELECT resched_internal.resources_send('cpu=1.5, x=1e20');
SELECT resched_internal.resources_send('');
