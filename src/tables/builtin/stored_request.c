/*
 * stored_request.c
 *	  What a booking's stored request asks of wherever the booking goes later.
 */
#include "postgres.h"

#include "utils/jsonb.h"

#include "tables/builtin/stored_request.h"
#include "util/resources_datum.h"

/* NULL unless it is there, with that type. */
static JsonbValue *
member(Jsonb *request, const char *key, enum jbvType type)
{
	JsonbValue *value = getKeyJsonValueFromContainer(&request->root, key, (int) strlen(key), NULL);

	return value != NULL && value->type == type ? value : NULL;
}

static const char *
text_member(Jsonb *request, const char *key)
{
	const JsonbValue *value = member(request, key, jbvString);

	return value == NULL ? NULL : pnstrdup(value->val.string.val, value->val.string.len);
}

static int
count_member(Jsonb *request, const char *key)
{
	const JsonbValue *value = member(request, key, jbvNumeric);
	Amount count;

	if (value == NULL || !amount_try_numeric(NumericGetDatum(value->val.numeric), &count))
		return 0;
	return (int) amount_min(count / AMOUNT_ONE, MAX_GPUS_ASKED);
}

static void
read_devices(Jsonb *stored, StoredRequest *request)
{
	const JsonbValue *pin_cpus = member(stored, "pin_cpus", jbvBool);
	const JsonbValue *required = member(stored, REQUEST_AFFINITY_REQUIRED, jbvBool);

	request->gpus = count_member(stored, "cards");
	request->pin_cpus = pin_cpus != NULL && pin_cpus->val.boolean;
	request->policy = text_member(stored, "policy");
	request->gpu_strategy = text_member(stored, REQUEST_GPU_BIND);
	if (request->gpu_strategy == NULL)
		request->gpu_strategy = text_member(stored, "gpu_strategy");
	if (required != NULL)
		request->affinity = required->val.boolean ? AFFINITY_REQUIRED : AFFINITY_OPTIONAL;
}

StoredRequest
stored_request_read(NullableDatum cell)
{
	Jsonb *stored = cell.isnull ? NULL : DatumGetJsonbP(cell.value);
	StoredRequest request = {.labels.isnull = true};
	JsonbValue *labels;

	if (stored == NULL || !JB_ROOT_IS_OBJECT(stored))
		return request;
	labels = member(stored, "labels", jbvBinary);
	if (labels != NULL && JsonContainerIsObject(labels->val.binary.data))
		request.labels = (NullableDatum){JsonbPGetDatum(JsonbValueToJsonb(labels)), false};
	request.keeps_instance = member(stored, "demands", jbvBinary) != NULL || text_member(stored, "instance") != NULL;
	request.keeps_cluster = text_member(stored, "cluster") != NULL || text_member(stored, "cluster_strategy") != NULL;
	request.strategy = text_member(stored, "strategy");
	read_devices(stored, &request);
	return request;
}
