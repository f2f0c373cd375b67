/*
 * call.c
 *	  The arguments of book() and its kin.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "api/booking/book.h"
#include "guard/booking/booking.h"
#include "placement/clusters.h"
#include "placement/cpu_pick.h"
#include "placement/gpu_pick.h"
#include "placement/strategy.h"
#include "tables/builtin/acl.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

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
		request->spec.demand = resources_sum(&pg_allocator, request->spec.demand, parts[i]);
	}
}

static Datum
same_argument(NullableDatum arg)
{
	if (arg.isnull)
		return (Datum) 0;
	require_valid(!array_contains_nulls(DatumGetArrayTypeP(arg.value)),
				  "\"same\" must not have a null",
				  "Name labels of the instances, as in '{rack}', or \"cluster\".");
	return arg.value;
}

static Request
read_request(const BookOptions *options)
{
	Request request = {
		.spec = {.exclusive = flag_argument(options->exclusive),
				 .models = models_from_cell(options->models),
				 .gpus = count_argument(options->cards, "cards"),
				 .pin_cpus = flag_argument(options->pin_cpus),
				 .policy = optional_text_argument(options->policy),
				 .obeys_gpu_strategy = true,
				 .gpu_strategy = optional_text_argument(options->gpu_strategy)},
		.replicas = Max(count_argument(options->replicas, "replicas"), 1),
		.apart = flag_argument(options->apart),
		.strategy = strategy_named(instance, optional_text_argument(options->strategy)),
		.cluster_strategy = optional_text_argument(options->cluster_strategy),
		.filter = {options->instance, options->cluster, options->labels, true, same_argument(options->same), 0}};

	if (!options->demands.isnull)
		read_parts(DatumGetArrayTypeP(options->demands.value), &request);
	else if (request.spec.exclusive && options->demand.isnull)
		request.spec.whole = true;
	else
		request.spec.demand = demand_argument(options->demand);
	return request;
}

static void
check_request(const Request *request)
{
	const BookingSpec *spec = &request->spec;

	check_booking_count(request->replicas);
	require_valid(request->part_count == 0 || (request->replicas == 1 && !spec->exclusive),
				  "\"demands\" goes with neither \"replicas\" nor \"exclusive\"",
				  "List each part in \"demands\", as for resched.book_together().");
	(void) cpu_policy_parse(spec->policy);
	gpu_strategy_check(spec->gpu_strategy);
	if (request->cluster_strategy != NULL)
		(void) strategy_named(cluster, request->cluster_strategy);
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

static bool
is_preemptible(const BookOptions *options)
{
	if (options->preemptible.isnull && builtin_rules()->quotas.owners != NULL)
		return flag_argument(column_default(builtin_table("bookings"), "preemptible"));
	return flag_argument(options->preemptible);
}

BookCall
book_call_read(FunctionCallInfo fcinfo)
{
	BookCall call = {.options = book_options_of(fcinfo)};
	BookOptions *options = &call.options;

	if (get_fn_expr_argtype(fcinfo->flinfo, 1) == get_array_type(resources_type()))
		required_argument(options->demands, "demands");
	require_valid(options->demand.isnull || options->demands.isnull,
				  "\"demand\" and \"demands\" cannot both be given",
				  "Give \"demands\" only for parts, as for resched.book_together().");
	call.given = call.span = window_argument(ARG(0));

	/* A form that was left empty should not book all of the past.  A search for a start reads the clock itself. */
	if (call.span.start == INSTANT_MIN && call.span.end > history_end() && options->duration.isnull)
		call.span.start = history_end();
	call.request = read_request(options);
	check_request(&call.request);
	if (!options->hold.isnull)
		duration_from_interval(DatumGetIntervalP(options->hold.value), TIME_TIMESTAMPTZ, "hold");

	/* A retry may spell out the default. */
	options->replicas.isnull = call.request.replicas == 1;
	call.owner =
		options->owner.isnull ? CStringGetTextDatum(GetUserNameFromId(GetUserId(), false)) : options->owner.value;
	call.request.filter.owner = call.owner;
	call.request.spec.owner = owner_to_count(call.owner);
	call.request.spec.preemptible = is_preemptible(options);
	if (!options->hold.isnull)
		call.request.spec.held_until = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), options->hold.value));
	return call;
}
