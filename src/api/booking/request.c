/*
 * request.c
 *	  The arguments of book() and its kin.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "api/booking/request.h"
#include "api/common/args.h"
#include "guard/booking/booking.h"
#include "placement/assign.h"
#include "placement/clusters.h"
#include "placement/cpu_pick.h"
#include "placement/gpu_guc.h"
#include "placement/gpu_pick.h"
#include "placement/instance_strategy.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/stored_request.h"
#include "util/catalog.h"
#include "util/palloc_allocator.h"
#include "util/resources_datum.h"

/* The type is InvalidOid for those that are not written into the request as they are. */
static const struct
{
	const char *name;
	Oid type;
} options[OPTION_COUNT] = {
	[OPTION_DURING] = {"during", InvalidOid},
	[OPTION_DEMAND] = {"demand", InvalidOid},
	[OPTION_DEMANDS] = {"demands", InvalidOid},
	[OPTION_INSTANCE] = {"instance", TEXTOID},
	[OPTION_CLUSTER] = {"cluster", TEXTOID},
	[OPTION_LABELS] = {"labels", JSONBOID},
	[OPTION_MODELS] = {"models", InvalidOid},
	[OPTION_REPLICAS] = {"replicas", INT4OID},
	[OPTION_DURATION] = {"duration", INTERVALOID},
	[OPTION_EXCLUSIVE] = {"exclusive", BOOLOID},
	[OPTION_CARDS] = {"cards", INT4OID},
	[OPTION_PIN_CPUS] = {"pin_cpus", BOOLOID},
	[OPTION_POLICY] = {"policy", TEXTOID},
	[OPTION_OWNER] = {"owner", InvalidOid},
	[OPTION_HOLD] = {"hold", INTERVALOID},
	[OPTION_REQUEST_KEY] = {"request_key", InvalidOid},
	[OPTION_META] = {"meta", JSONBOID},
	[OPTION_COLUMNS] = {"columns", JSONBOID},
	[OPTION_STRATEGY] = {"strategy", TEXTOID},
	[OPTION_CLUSTER_STRATEGY] = {"cluster_strategy", TEXTOID},
	[OPTION_GPU_STRATEGY] = {"gpu_strategy", TEXTOID},
	[OPTION_RULE] = {"rule", TEXTOID},
	[OPTION_TIME_ZONE] = {"time_zone", TEXTOID},
	[OPTION_SKIP_CLASHES] = {"skip_clashes", BOOLOID},
};

/* The first argument is always the window, whatever it is called. */
static FunctionCallInfo
arrange_options(FunctionCallInfo fcinfo)
{
	FunctionCallInfo arranged = palloc0(SizeForFunctionCallInfo(OPTION_COUNT));
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	get_func_arg_info(function, &types, &names, &modes);
	ReleaseSysCache(function);

	arranged->args[OPTION_DURING] = fcinfo->args[0];
	for (int option = OPTION_DURING + 1; option < OPTION_COUNT; option++)
	{
		arranged->args[option].isnull = true;
		for (int i = 1; i < PG_NARGS(); i++)
			if (strcmp(names[i], options[option].name) == 0)
				arranged->args[option] = fcinfo->args[i];
	}
	if (strcmp(names[1], options[OPTION_DEMANDS].name) == 0)
		required_argument(arranged, OPTION_DEMANDS, names[1]);
	return arranged;
}

static void
read_parts(ArrayType *array, Request *request)
{
	Resources *parts;
	Datum *elements;
	bool *nulls;

	deconstruct_array(array, resources_type(), -1, false, TYPALIGN_INT, &elements, &nulls, &request->part_count);
	check_booking_count(request->part_count);
	require_valid(request->part_count > 0 && !array_contains_nulls(array),
				  "\"demands\" must have at least one part, and no null",
				  "Write it as ARRAY['cpu=2', 'gpu=0.5']::resched.resources[].");
	request->parts = parts = palloc(request->part_count * sizeof(Resources));
	for (int i = 0; i < request->part_count; i++)
	{
		parts[i] = resources_from_datum(elements[i]);
		resources_check_units(parts[i]);
		request->spec.demand = resources_sum(&palloc_allocator, request->spec.demand, parts[i]);
	}
}

static Request
read_request(FunctionCallInfo fcinfo)
{
	Request request = {.spec = {.exclusive = flag_argument(fcinfo, OPTION_EXCLUSIVE),
								.models = models_from_cell(optional_argument(fcinfo, OPTION_MODELS)),
								.gpus = count_argument(fcinfo, OPTION_CARDS, "cards"),
								.pin_cpus = flag_argument(fcinfo, OPTION_PIN_CPUS),
								.policy = optional_text_argument(fcinfo, OPTION_POLICY),
								.obeys_gpu_strategy = true,
								.gpu_strategy = optional_text_argument(fcinfo, OPTION_GPU_STRATEGY)},
					   .replicas = Max(count_argument(fcinfo, OPTION_REPLICAS, "replicas"), 1),
					   .strategy = strategy_named(optional_text_argument(fcinfo, OPTION_STRATEGY)),
					   .cluster_strategy = optional_text_argument(fcinfo, OPTION_CLUSTER_STRATEGY)};

	if (!PG_ARGISNULL(OPTION_DEMANDS))
		read_parts(PG_GETARG_ARRAYTYPE_P(OPTION_DEMANDS), &request);
	else if (request.spec.exclusive && PG_ARGISNULL(OPTION_DEMAND))
		request.spec.whole = true;
	else
		request.spec.demand = demand_argument(fcinfo, OPTION_DEMAND);
	return request;
}

static void
check_request(const Request *request)
{
	const BookingSpec *spec = &request->spec;

	check_booking_count(request->replicas);
	cpu_policy_check(spec->policy);
	gpu_strategy_check(spec->gpu_strategy);
	if (request->cluster_strategy != NULL)
		cluster_strategy_check(request->cluster_strategy);
	require_valid(
		spec->policy == NULL || spec->pin_cpus, "a policy applies only to pinned cores", "Pass pin_cpus => true too.");
	require_valid(!spec->pin_cpus || spec->whole || resources_amount(spec->demand, "cpu") > 0,
				  "there is no cpu in the demand to pin",
				  "Ask for cpu, or leave \"pin_cpus\" out.");
	require_valid(spec->gpus == 0 || resources_amount(spec->demand, "gpu") > 0 ||
					  resources_amount(spec->demand, "gpu_mem") > 0,
				  "there is no gpu or gpu_mem in the demand to spread over cards",
				  "Ask for one of them, or leave \"cards\" out.");
}

/* Quotas that the caller cannot see are left to the guard, so that a search shows nothing of them. */
static Datum
owner_to_count(Datum owner)
{
	ReadView view = view_of_statement();

	return may_see_figures(&builtin_rules()->quotas, &view, &owner) ? owner : (Datum) 0;
}

BookCall
book_call_read(FunctionCallInfo fcinfo)
{
	BookCall call = {.options = arrange_options(fcinfo)};
	NullableDatum owner = book_option(&call, OPTION_OWNER);
	NullableDatum hold = book_option(&call, OPTION_HOLD);

	call.given = call.span = window_argument(call.options, OPTION_DURING);

	/* A form that was left empty should not book all of the past.  A search for a start reads the clock itself. */
	if (call.span.start == INSTANT_MIN && call.span.end > history_end() && book_option(&call, OPTION_DURATION).isnull)
		call.span.start = history_end();
	call.request = read_request(call.options);
	check_request(&call.request);
	if (!hold.isnull)
		duration_from_interval(DatumGetIntervalP(hold.value), TIME_TIMESTAMPTZ, "hold");
	call.filter = (FleetFilter){book_option(&call, OPTION_INSTANCE),
								book_option(&call, OPTION_CLUSTER),
								book_option(&call, OPTION_LABELS),
								true};
	call.owner = owner.isnull ? CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)) : owner.value;
	call.request.spec.owner = owner_to_count(call.owner);
	return call;
}

static void
write_instant(StringInfo json, Instant instant)
{
	int utc = 0;

	if (IS_VALID_TIMESTAMP(instant))
		escape_json(json, JsonEncodeDateTime(NULL, TimestampTzGetDatum(instant), TIMESTAMPTZOID, &utc));
	else
		appendStringInfoString(json, "null");
}

/* Without its zeros, which ask for nothing. */
static void
write_demand(StringInfo json, Resources demand)
{
	ResourcesReader reader = resources_reader(demand);
	ResourcesBuilder positive = {.alloc = &palloc_allocator};
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0)
			resources_add(&positive, quantity.name, quantity.length, quantity.amount);
	escape_json(json, resources_to_cstring(resources_finish(&positive)));
}

static void
write_request(StringInfo json, const Request *request)
{
	if (request->part_count == 0 && !request->spec.whole)
	{
		appendStringInfoString(json, ", \"demand\": ");
		write_demand(json, request->spec.demand);
	}
	for (int i = 0; i < request->part_count; i++)
	{
		appendStringInfoString(json, i == 0 ? ", \"demands\": [" : ", ");
		write_demand(json, request->parts[i]);
		appendStringInfoString(json, i + 1 == request->part_count ? "]" : "");
	}
	for (int i = 0; i < request->spec.models.count; i++)
	{
		appendStringInfoString(json, i == 0 ? ", \"models\": [" : ", ");
		escape_json(json, request->spec.models.names[i]);
		appendStringInfoString(json, i + 1 == request->spec.models.count ? "]" : "");
	}
}

static void
write_option(StringInfo json, BookOption option, Datum value)
{
	Oid type = options[option].type;

	if ((type == BOOLOID && !DatumGetBool(value)) || (option == OPTION_REPLICAS && DatumGetInt32(value) == 1))
		return;
	appendStringInfo(json, ", \"%s\": ", options[option].name);
	if (type == BOOLOID)
		appendStringInfoString(json, "true");
	else if (type == INTERVALOID)
		appendStringInfo(json,
						 "\"%d months %d days " INT64_FORMAT " microseconds\"",
						 DatumGetIntervalP(value)->month,
						 DatumGetIntervalP(value)->day,
						 DatumGetIntervalP(value)->time);
	else if (type == TEXTOID)
		escape_json(json, TextDatumGetCString(value));
	else
		appendStringInfoString(json, TextDatumGetCString(convert_by_text(value, type, TEXTOID)));
}

/* An affinity that the settings call for must hold when the booking is changed under other settings. */
static void
write_affinity(StringInfo json, const BookingSpec *spec)
{
	const char *bind = gpu_bind_in_force(spec->gpu_strategy, spec->models.count > 0 ? spec->models.names[0] : NULL);

	if (bind != NULL && strcmp(bind, "deviceAffinity") == 0)
		appendStringInfo(json,
						 ", \"" REQUEST_GPU_BIND "\": \"%s\", \"" REQUEST_AFFINITY_REQUIRED "\": %s",
						 bind,
						 gpu_affinity_required ? "true" : "false");
}

Datum
stored_request_of(const BookCall *call)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoString(&json, "{\"starts\": ");
	write_instant(&json, call->given.start);
	appendStringInfoString(&json, ", \"ends\": ");
	write_instant(&json, call->given.end);
	write_request(&json, &call->request);
	for (BookOption option = 0; option < OPTION_COUNT; option++)
		if (OidIsValid(options[option].type) && !book_option(call, option).isnull)
			write_option(&json, option, book_option(call, option).value);
	write_affinity(&json, &call->request.spec);
	appendStringInfoChar(&json, '}');
	return convert_by_text(CStringGetTextDatum(json.data), TEXTOID, JSONBOID);
}
