-- The part of a Pod that puts it where its booking is, and holds it to what was booked.  import_kubernetes() keeps the
-- names of a node's resources, and the taints that it tolerated, under "runtime" in instances.imported.

-- A card or slice goes by whichever of its names the node offers.  A share prefers the one that is sliced in time.
CREATE FUNCTION pod_resource(dimension text, is_share boolean, offered jsonb) RETURNS text LANGUAGE sql IMMUTABLE
RETURN coalesce(
    (SELECT name FROM jsonb_array_elements_text(offered) name
     WHERE name IN (dimension, dimension || '.shared')
        OR dimension ~ '^(gpu$|nvidia[.]com/mig-|amd[.]com/)' AND name ~ '^(nvidia[.]com/gpu([.]shared)?|amd[.]com/(gpu|spx_.*))$'
     ORDER BY starts_with(name, dimension) DESC, name LIKE '%.shared' <> is_share, name LIMIT 1),
    '{"ram": "memory", "storage": "ephemeral-storage", "gpu": "nvidia.com/gpu"}'::jsonb ->> dimension, dimension);

-- Kubernetes gives out whole devices.  A share of a card becomes one of its time slices if the node has those, and is
-- otherwise an error, since the Pod would keep the card from those who booked the rest.
CREATE FUNCTION pod_of_booking(booking bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    booked record;
    is_share boolean;
    limits jsonb;
BEGIN
    SELECT b.demand, i.name, i.labels, i.imported -> 'runtime' AS runtime INTO STRICT booked
    FROM resched.bookings b JOIN resched.instances i ON i.name = b.instance WHERE b.id = booking AND b.state = 'confirmed';

    IF resched.amount(booked.demand, 'gpu') = 0 AND resched.amount(booked.demand, 'gpu_mem') > 0 THEN
        booked.demand := booked.demand::jsonb || '{"gpu": 0.5}';
    END IF;
    is_share := resched.amount(booked.demand, 'gpu') % 1 <> 0;
    IF is_share AND coalesce(booked.labels ->> 'cloud.google.com/gke-max-shared-clients-per-gpu', booked.labels ->> 'nvidia.com/gpu.replicas', '1') = '1' THEN
        RAISE feature_not_supported USING MESSAGE = format('node "%s" cannot share a card', booked.name);
    END IF;

    SELECT jsonb_object_agg(pod_resource(dimension, is_share, booked.runtime -> 'resources'),
                            trim_scale(CASE dimension WHEN 'cpu' THEN round(amount, 3) ELSE ceil(amount) END)::text)
    INTO limits FROM resched.amounts(booked.demand) WHERE amount > 0 AND dimension NOT IN ('gpu_mem', 'pods');

    RETURN jsonb_build_object(
        'nodeSelector', jsonb_build_object('kubernetes.io/hostname', coalesce(booked.labels ->> 'kubernetes.io/hostname', booked.name)),
        'tolerations', coalesce(booked.runtime -> 'taints', '[]'),
        'resources', jsonb_build_object('requests', limits, 'limits', limits));
END
$$;
