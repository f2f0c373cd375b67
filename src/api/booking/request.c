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
#include "guard/booking/authorize.h"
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
} options[ORDER_OPTION_COUNT] = {
	[ORDER_DURING] = {"during", InvalidOid},
	[ORDER_DEMAND] = {"demand", InvalidOid},
	[ORDER_DEMANDS] = {"demands", InvalidOid},
	[ORDER_INSTANCE] = {"instance", TEXTOID},
	[ORDER_CLUSTER] = {"cluster", TEXTOID},
	[ORDER_LABELS] = {"labels", JSONBOID},
	[ORDER_MODELS] = {"models", InvalidOid},
	[ORDER_REPLICAS] = {"replicas", INT4OID},
	[ORDER_DURATION] = {"duration", INTERVALOID},
	[ORDER_EXCLUSIVE] = {"exclusive", BOOLOID},
	[ORDER_CARDS] = {"cards", INT4OID},
	[ORDER_PIN_CPUS] = {"pin_cpus", BOOLOID},
	[ORDER_POLICY] = {"policy", TEXTOID},
	[ORDER_OWNER] = {"owner", InvalidOid},
	[ORDER_HOLD] = {"hold", INTERVALOID},
	[ORDER_REQUEST_KEY] = {"request_key", InvalidOid},
	[ORDER_META] = {"meta", JSONBOID},
	[ORDER_COLUMNS] = {"columns", JSONBOID},
	[ORDER_STRATEGY] = {"strategy", TEXTOID},
	[ORDER_CLUSTER_STRATEGY] = {"cluster_strategy", TEXTOID},
	[ORDER_GPU_STRATEGY] = {"gpu_strategy", TEXTOID},
	[ORDER_RULE] = {"rule", TEXTOID},
	[ORDER_TIME_ZONE] = {"time_zone", TEXTOID},
	[ORDER_SKIP_CLASHES] = {"skip_clashes", BOOLOID},
};

/* The first argument is always the window, whatever it is called. */
static FunctionCallInfo
arrange_options(FunctionCallInfo fcinfo)
{
	FunctionCallInfo arranged = palloc0(SizeForFunctionCallInfo(ORDER_OPTION_COUNT));
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Oid *types;
	char **names;
	char *modes;

	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	get_func_arg_info(function, &types, &names, &modes);
	ReleaseSysCache(function);

	arranged->args[ORDER_DURING] = fcinfo->args[0];
	for (int option = ORDER_DURING + 1; option < ORDER_OPTION_COUNT; option++)
	{
		arranged->args[option].isnull = true;
		for (int i = 1; i < PG_NARGS(); i++)
			if (strcmp(names[i], options[option].name) == 0)
				arranged->args[option] = fcinfo->args[i];
	}
	if (strcmp(names[1], options[ORDER_DEMANDS].name) == 0)
		required_argument(arranged, ORDER_DEMANDS, names[1]);
	return arranged;
}

static void
read_parts(ArrayType *array, Job *job)
{
	Resources *parts;
	Datum *elements;
	bool *nulls;

	deconstruct_array(array, resources_type(), -1, false, TYPALIGN_INT, &elements, &nulls, &job->part_count);
	check_booking_count(job->part_count);
	require_valid(job->part_count > 0 && !array_contains_nulls(array),
				  "\"demands\" must have at least one part, and no null",
				  "Write it as ARRAY['cpu=2', 'gpu=0.5']::resched.resources[].");
	job->parts = parts = palloc(job->part_count * sizeof(Resources));
	for (int i = 0; i < job->part_count; i++)
	{
		parts[i] = resources_from_datum(elements[i]);
		resources_check_units(parts[i]);
		job->wish.demand = resources_sum(&server_env, job->wish.demand, parts[i]);
	}
}

static Job
read_job(FunctionCallInfo fcinfo)
{
	Job job = {.wish = {.exclusive = flag_argument(fcinfo, ORDER_EXCLUSIVE),
						.models = models_from_cell(optional_argument(fcinfo, ORDER_MODELS)),
						.cards = count_argument(fcinfo, ORDER_CARDS, "cards"),
						.pin_cpus = flag_argument(fcinfo, ORDER_PIN_CPUS),
						.policy = optional_text_argument(fcinfo, ORDER_POLICY),
						.obeys_gpu_strategy = true,
						.gpu_strategy = optional_text_argument(fcinfo, ORDER_GPU_STRATEGY)},
			   .replicas = Max(count_argument(fcinfo, ORDER_REPLICAS, "replicas"), 1),
			   .strategy = strategy_named(optional_text_argument(fcinfo, ORDER_STRATEGY)),
			   .cluster_strategy = optional_text_argument(fcinfo, ORDER_CLUSTER_STRATEGY)};

	if (!PG_ARGISNULL(ORDER_DEMANDS))
		read_parts(PG_GETARG_ARRAYTYPE_P(ORDER_DEMANDS), &job);
	else if (job.wish.exclusive && PG_ARGISNULL(ORDER_DEMAND))
		job.wish.whole = true;
	else
		job.wish.demand = demand_argument(fcinfo, ORDER_DEMAND);
	return job;
}

static void
check_job(const Job *job)
{
	const Wish *wish = &job->wish;

	check_booking_count(job->replicas);
	core_policy_check(wish->policy);
	gpu_strategy_check(wish->gpu_strategy);
	if (job->cluster_strategy != NULL)
		cluster_strategy_check(job->cluster_strategy);
	require_valid(
		wish->policy == NULL || wish->pin_cpus, "a policy applies only to pinned cores", "Pass pin_cpus => true too.");
	require_valid(!wish->pin_cpus || wish->whole || resources_amount(wish->demand, "cpu") > 0,
				  "there is no cpu in the demand to pin",
				  "Ask for cpu, or leave \"pin_cpus\" out.");
	require_valid(wish->cards == 0 || resources_amount(wish->demand, "gpu") > 0 ||
					  resources_amount(wish->demand, "gpu_mem") > 0,
				  "there is no gpu or gpu_mem in the demand to spread over cards",
				  "Ask for one of them, or leave \"cards\" out.");
}

/* Quotas that the caller cannot see are left to the guard, so that a search shows nothing of them. */
static Datum
owner_to_count(Datum owner)
{
	Reading reading = reading_of_statement();

	return may_see_figures(&builtin_rules()->quotas, &reading, &owner) ? owner : (Datum) 0;
}

Order
order_from_call(FunctionCallInfo fcinfo)
{
	Order order = {.options = arrange_options(fcinfo)};
	NullableDatum owner = order_option(&order, ORDER_OWNER);
	NullableDatum hold = order_option(&order, ORDER_HOLD);

	order.given = order.span = window_argument(order.options, ORDER_DURING);

	/* A form that was left empty should not book all of the past.  A search for a start reads the clock itself. */
	if (order.span.start == INSTANT_MIN && order.span.end > history_end() &&
		order_option(&order, ORDER_DURATION).isnull)
		order.span.start = history_end();
	order.job = read_job(order.options);
	check_job(&order.job);
	if (!hold.isnull)
		duration_from_interval(DatumGetIntervalP(hold.value), TIME_TIMESTAMPTZ, "hold");
	order.filter = (FleetFilter){order_option(&order, ORDER_INSTANCE),
								 order_option(&order, ORDER_CLUSTER),
								 order_option(&order, ORDER_LABELS),
								 true};
	order.owner = owner.isnull ? CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)) : owner.value;
	order.job.wish.owner = owner_to_count(order.owner);
	return order;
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
	ResourcesBuilder positive = {.env = &server_env};
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0)
			resources_add(&positive, quantity.name, quantity.length, quantity.amount);
	escape_json(json, resources_to_cstring(resources_finish(&positive)));
}

static void
write_job(StringInfo json, const Job *job)
{
	if (job->part_count == 0 && !job->wish.whole)
	{
		appendStringInfoString(json, ", \"demand\": ");
		write_demand(json, job->wish.demand);
	}
	for (int i = 0; i < job->part_count; i++)
	{
		appendStringInfoString(json, i == 0 ? ", \"demands\": [" : ", ");
		write_demand(json, job->parts[i]);
		appendStringInfoString(json, i + 1 == job->part_count ? "]" : "");
	}
	for (int i = 0; i < job->wish.models.count; i++)
	{
		appendStringInfoString(json, i == 0 ? ", \"models\": [" : ", ");
		escape_json(json, job->wish.models.names[i]);
		appendStringInfoString(json, i + 1 == job->wish.models.count ? "]" : "");
	}
}

static void
write_option(StringInfo json, OrderOption option, Datum value)
{
	Oid type = options[option].type;

	if ((type == BOOLOID && !DatumGetBool(value)) || (option == ORDER_REPLICAS && DatumGetInt32(value) == 1))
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
write_affinity(StringInfo json, const Wish *wish)
{
	const char *bind = gpu_bind_in_force(wish->gpu_strategy, wish->models.count > 0 ? wish->models.names[0] : NULL);

	if (bind != NULL && strcmp(bind, "deviceAffinity") == 0)
		appendStringInfo(json,
						 ", \"" REQUEST_GPU_BIND "\": \"%s\", \"" REQUEST_AFFINITY_REQUIRED "\": %s",
						 bind,
						 gpu_affinity_required ? "true" : "false");
}

Datum
order_request(const Order *order)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoString(&json, "{\"starts\": ");
	write_instant(&json, order->given.start);
	appendStringInfoString(&json, ", \"ends\": ");
	write_instant(&json, order->given.end);
	write_job(&json, &order->job);
	for (OrderOption option = 0; option < ORDER_OPTION_COUNT; option++)
		if (OidIsValid(options[option].type) && !order_option(order, option).isnull)
			write_option(&json, option, order_option(order, option).value);
	write_affinity(&json, &order->job.wish);
	appendStringInfoChar(&json, '}');
	return convert_by_text(CStringGetTextDatum(json.data), TEXTOID, JSONBOID);
}
