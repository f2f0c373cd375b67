/*
 * stored_request.c
 *	  The options of book() and its kin, and the form in which a booking keeps them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/json.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "tables/builtin/stored_request.h"
#include "util/json.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

#define OPTION_ROW(name, kind) {#name, kind, offsetof(BookOptions, name)},

static const struct
{
	const char *name;
	OptionKind kind;
	size_t offset;
} options_known[] = {BOOK_OPTIONS(OPTION_ROW)};

BookOptions
book_options_of(FunctionCallInfo fcinfo)
{
	HeapTuple function = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	BookOptions options;
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	get_func_arg_info(function, &types, &names, &modes);
	for (size_t row = 0; row < lengthof(options_known); row++)
	{
		NullableDatum *option = (NullableDatum *) ((char *) &options + options_known[row].offset);

		*option = (NullableDatum){.isnull = true};
		for (int i = 0; i < PG_NARGS(); i++)
			if (strcmp(names[i], options_known[row].name) == 0)
				*option = fcinfo->args[i];
	}
	return options;
}

/* A text, or a demand without its zeros, which ask for nothing. */
static JsonbValue *
string_of(Datum value, bool is_demand)
{
	ResourcesReader reader;
	ResourcesBuilder positive = {.alloc = &pg_allocator};
	Quantity quantity;

	if (!is_demand)
		return json_string(TextDatumGetCString(value));
	reader = resources_reader(resources_from_datum(value));
	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0)
			resources_add(&positive, quantity.name, quantity.length, quantity.amount);
	return json_string(resources_to_cstring(resources_finish(&positive)));
}

static void
put_array(JsonbParseState **json, const char *name, ArrayType *array, OptionKind kind)
{
	Datum *elements;
	int count;

	deconstruct_array(array,
					  ARR_ELEMTYPE(array),
					  kind == OPTION_DATES ? (int) sizeof(DateADT) : -1,
					  kind == OPTION_DATES,
					  TYPALIGN_INT,
					  &elements,
					  NULL,
					  &count);
	if (count == 0 && kind != OPTION_NAMES)
		return;
	pushJsonbValue(json, WJB_KEY, json_string(name));
	pushJsonbValue(json, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < count; i++)
		pushJsonbValue(json,
					   WJB_ELEM,
					   kind == OPTION_DATES ? json_string(JsonEncodeDateTime(NULL, elements[i], DATEOID, NULL))
											: string_of(elements[i], kind == OPTION_DEMANDS));
	pushJsonbValue(json, WJB_END_ARRAY, NULL);
}

static void
put_option(JsonbParseState **json, const char *name, OptionKind kind, Datum value)
{
	const Interval *interval = kind == OPTION_INTERVAL ? DatumGetIntervalP(value) : NULL;
	JsonbValue root;

	if (kind == OPTION_TEXT || kind == OPTION_DEMAND)
		json_put(json, name, string_of(value, kind == OPTION_DEMAND));
	else if (kind == OPTION_TEXTS || kind == OPTION_NAMES || kind == OPTION_DATES || kind == OPTION_DEMANDS)
		put_array(json, name, DatumGetArrayTypeP(value), kind);
	else if (kind == OPTION_FLAG && DatumGetBool(value))
		json_put(json, name, &(JsonbValue){.type = jbvBool, .val.boolean = true});
	else if (kind == OPTION_INTEGER)
		json_put(json, name, &(JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(DatumGetInt32(value))});
	else if (kind == OPTION_INTERVAL)
		json_put(
			json,
			name,
			json_string(psprintf(
				"%d months %d days " INT64_FORMAT " microseconds", interval->month, interval->day, interval->time)));
	else if (kind == OPTION_JSONB)
	{
		root = json_root(DatumGetJsonbP(value));
		json_put(json, name, &root);
	}
}

static void
put_instant(JsonbParseState **json, const char *name, Instant instant)
{
	int utc = 0;

	json_put(json,
			 name,
			 IS_VALID_TIMESTAMP(instant)
				 ? json_string(JsonEncodeDateTime(NULL, TimestampTzGetDatum(instant), TIMESTAMPTZOID, &utc))
				 : &(JsonbValue){.type = jbvNull});
}

Datum
stored_request_write(const BookOptions *options, Span window, const char *gpu_bind, bool affinity_required)
{
	JsonbParseState *json = NULL;

	pushJsonbValue(&json, WJB_BEGIN_OBJECT, NULL);
	put_instant(&json, "starts", window.start);
	put_instant(&json, "ends", window.end);
	for (size_t row = 0; row < lengthof(options_known); row++)
	{
		const NullableDatum *option = (const NullableDatum *) ((const char *) options + options_known[row].offset);

		if (!option->isnull)
			put_option(&json, options_known[row].name, options_known[row].kind, option->value);
	}
	if (gpu_bind != NULL)
	{
		json_put(&json, REQUEST_GPU_BIND, json_string(gpu_bind));
		json_put(&json, REQUEST_AFFINITY_REQUIRED, &(JsonbValue){.type = jbvBool, .val.boolean = affinity_required});
	}
	return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&json, WJB_END_OBJECT, NULL)));
}

static const char *
text_member(const JsonbValue *stored, const char *key)
{
	return json_text(json_member(stored, key));
}

/* NULL unless it is there, with that type. */
static JsonbValue *
typed_member(const JsonbValue *stored, const char *key, enum jbvType type)
{
	JsonbValue *value = json_member(stored, key);

	return value != NULL && value->type == type ? value : NULL;
}

static bool
flag_member(const JsonbValue *stored, const char *key)
{
	const JsonbValue *flag = typed_member(stored, key, jbvBool);

	return flag != NULL && flag->val.boolean;
}

/* As text[], or 0. */
static Datum
names_member(const JsonbValue *stored, const char *key)
{
	const JsonbValue *list = typed_member(stored, key, jbvBinary);
	ArrayBuildState *names;

	if (list == NULL || json_is_object(list))
		return (Datum) 0;
	names = initArrayResult(TEXTOID, CurrentMemoryContext, true);
	for (int i = 0; i < json_size(list); i++)
	{
		const char *name = json_text(getIthJsonbValueFromContainer(list->val.binary.data, i));

		if (name != NULL)
			accumArrayResult(names, CStringGetTextDatum(name), false, TEXTOID, CurrentMemoryContext);
	}
	return makeArrayResult(names, CurrentMemoryContext);
}

StoredRequest
stored_request_read(NullableDatum cell)
{
	JsonbValue root = cell.isnull ? (JsonbValue){.type = jbvNull} : json_root(DatumGetJsonbP(cell.value));
	JsonbValue *labels = json_member(&root, "labels");
	bool is_part = typed_member(&root, "demands", jbvBinary) != NULL;
	const JsonbValue *required = typed_member(&root, REQUEST_AFFINITY_REQUIRED, jbvBool);
	const char *bind = text_member(&root, REQUEST_GPU_BIND);
	Amount gpus;
	StoredRequest request = {
		.labels.isnull = !json_is_object(labels),
		.keeps_instance = text_member(&root, "instance") != NULL,
		.keeps_cluster = text_member(&root, "cluster") != NULL || text_member(&root, "cluster_strategy") != NULL,
		.keeps_model = is_part || json_member(&root, "replicas") != NULL,
		.ties = {.same = names_member(&root, "same"), .apart = flag_member(&root, "apart")},
		.pin_cpus = flag_member(&root, "pin_cpus"),
		.policy = text_member(&root, "policy"),
		.strategy = text_member(&root, "strategy"),
		.gpu_strategy = bind != NULL ? bind : text_member(&root, "gpu_strategy"),
	};

	request.ties.together = is_part && !ties_bind(&request.ties);
	if (!request.labels.isnull)
		request.labels.value = JsonbPGetDatum(JsonbValueToJsonb(labels));
	if (json_amount(json_member(&root, "cards"), &gpus))
		request.gpus = (int) amount_min(gpus / AMOUNT_ONE, MAX_GPUS_ASKED);
	if (required != NULL)
		request.affinity = required->val.boolean ? AFFINITY_REQUIRED : AFFINITY_OPTIONAL;
	return request;
}
