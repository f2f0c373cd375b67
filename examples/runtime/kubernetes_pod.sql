-- The part of a Pod that puts it where its booking is, and holds it to what was booked.
--
-- Kubernetes gives out whole devices.  A share of a card becomes one of its time slices if the node has those, and is
-- otherwise an error, since the Pod would keep the card from those who booked the rest.
CREATE FUNCTION pod_of_booking(booking bigint) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
DECLARE
    renamed CONSTANT jsonb := '{"ram": "memory", "storage": "ephemeral-storage"}';
    booked record;
    cards numeric;
    slices numeric;
    resource text;
    limits jsonb;
BEGIN
    SELECT b.demand, i.name, i.labels INTO STRICT booked
    FROM resched.bookings b JOIN resched.instances i ON i.name = b.instance WHERE b.id = booking AND b.state = 'confirmed';

    cards := resched.amount(booked.demand, 'gpu');
    slices := coalesce(booked.labels ->> 'cloud.google.com/gke-max-shared-clients-per-gpu', booked.labels ->> 'nvidia.com/gpu.replicas', '1');
    IF cards <> trunc(cards) AND slices <= 1 THEN
        RAISE feature_not_supported USING MESSAGE = format('node "%s" cannot share a card', booked.name);
    END IF;
    -- NVIDIA's plugin leaves "-SHARED" off the product if it puts ".shared" on the resource.
    resource := CASE WHEN booked.labels @? '$.keyvalue() ? (@.key like_regex "amd[.]com/gpu")' THEN 'amd.com/gpu'
                     WHEN slices > 1 AND booked.labels ->> 'nvidia.com/gpu.product' NOT LIKE '%-SHARED' THEN 'nvidia.com/gpu.shared'
                     ELSE 'nvidia.com/gpu' END;

    -- Under MIG's single strategy and on GKE, a slice goes by the name of a card.
    SELECT jsonb_object_agg(
               CASE WHEN dimension = 'gpu' THEN resource
                    WHEN dimension LIKE 'nvidia.com/mig-%' AND booked.labels ->> 'nvidia.com/mig.strategy' IS DISTINCT FROM 'mixed' THEN resource
                    ELSE coalesce(renamed ->> dimension, dimension) END,
               trim_scale(CASE dimension WHEN 'cpu' THEN round(amount, 3) ELSE ceil(amount) END)::text)
    INTO limits FROM resched.amounts(booked.demand)
    WHERE amount > 0 AND dimension NOT IN ('gpu_mem', 'pods');

    RETURN jsonb_build_object(
        'nodeSelector', jsonb_build_object('kubernetes.io/hostname', coalesce(booked.labels ->> 'kubernetes.io/hostname', booked.name)),
        'resources', jsonb_build_object('requests', limits, 'limits', limits));
END
$$;
