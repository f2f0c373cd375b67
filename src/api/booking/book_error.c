/*
 * book_error.c
 *	  Telling the caller of book() why nothing was booked.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/fmgroids.h"

#include "api/booking/book.h"
#include "placement/why_not.h"
#include "util/resources_datum.h"

/* The search for a hint gives up after this many rows, so that refusing stays cheap. */
#define HINT_ROW_LIMIT 100000

static void
add_count(StringInfo counts, const char *reason, int count)
{
	if (count > 0)
		appendStringInfo(counts, "%s%d for %s", counts->len > 0 ? ", " : "", count, reason);
}

/* Counts the instances that the filter left out: for their owners, by label, or as not schedulable. */
static void
count_excluded(StringInfo counts, FleetFilter filter, int considered)
{
	int labelled;
	int schedulable;

	filter.owner = (Datum) 0;
	labelled = fleet_select(&filter).count;
	add_count(counts, "being kept for other owners", labelled - considered);
	if (filter.labels.isnull && filter.same == (Datum) 0 && labelled > 0)
		return;
	filter.labels.isnull = true;
	filter.same = (Datum) 0;
	schedulable = fleet_select(&filter).count;
	filter.schedulable_only = false;
	add_count(counts, "label", schedulable - labelled);
	add_count(counts, "not being schedulable", fleet_select(&filter).count - schedulable);
}

static void
count_obstacles(StringInfo counts, const Candidates *candidates)
{
	const Dimensions *dimensions = candidates->fit.dimensions;
	int known = dimensions->count;
	int *by_dimension = palloc0(known * sizeof(int));
	int by_kind[OBSTACLE_KINDS] = {0};

	for (int i = 0; i < candidates->count; i++)
	{
		const Candidate *candidate = &candidates->items[i];
		Obstacle obstacle = candidate_obstacle(least_asked_of(candidates, candidate), candidate, ASSUME_SETTLED);

		if (obstacle.kind == OBSTACLE_DIMENSION)
			by_dimension[obstacle.dimension]++;
		else
			by_kind[obstacle.kind]++;
	}
	for (int i = 0; i < known; i++)
		add_count(counts, psprintf("dimension %s", dimension_name(dimensions, i)), by_dimension[i]);
	for (ObstacleKind kind = OBSTACLE_NONE + 1; kind < OBSTACLE_KINDS; kind++)
		add_count(counts, obstacle_name(kind), by_kind[kind]);
}

/* In the set that takes most, if it has to keep to one. */
static int
most_units(const Candidates *candidates)
{
	int most = 0;

	if (candidates->request->filter.same == (Datum) 0)
		return count_units(candidates, ASSUME_SETTLED);
	foreach_ptr (const Candidates, set, candidates_by_set(candidates))
	{
		int units = count_units(set, ASSUME_SETTLED);

		most = Max(most, units);
	}
	return most;
}

static const char *
ties_in_words(const Request *request)
{
	bool has_sets = request->filter.same != (Datum) 0 && ARR_NDIM(DatumGetArrayTypeP(request->filter.same)) > 0;

	if (!has_sets)
		return request->apart ? " on separate instances" : "";
	return psprintf(
		" on %sinstances with the same %s",
		request->apart ? "separate " : "",
		TextDatumGetCString(OidFunctionCall2Coll(
			F_ARRAY_TO_STRING_ANYARRAY_TEXT, InvalidOid, request->filter.same, CStringGetTextDatum(" and "))));
}

/* Models are matched exactly, and a mistyped one would otherwise look like a lack of room. */
static void
describe_unknown_models(StringInfo detail, const Candidates *candidates)
{
	const Models *models = &candidates->request->spec.models;
	const char *example = NULL;

	for (const Candidate *candidate = candidates->items; candidate < candidates->items + candidates->count; candidate++)
	{
		const Gpus *gpus = &devices_of(candidate->kt)->gpus;

		for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
		{
			if (gpu_model_rank(gpu, models) >= 0)
				return;
			if (gpu->model != NULL && (example == NULL || pg_strcasecmp(gpu->model, models->names[0]) == 0))
				example = gpu->model;
		}
	}
	if (example != NULL)
		appendStringInfo(detail, " No card there is called \"%s\"; some are called \"%s\".", models->names[0], example);
}

static void
describe_instances(StringInfo detail, const Candidates *candidates)
{
	Obstacle only =
		candidates->count == 1 ? candidate_obstacle(candidates, candidates->items, ASSUME_SETTLED) : (Obstacle){0};
	StringInfoData counts;

	initStringInfo(&counts);
	count_excluded(&counts, candidates->request->filter, candidates->count);
	if (only.kind == OBSTACLE_NONE)
		count_obstacles(&counts, candidates);
	else
		appendStringInfo(detail,
						 " Instance \"%s\" is ruled out for %s.",
						 TextDatumGetCString(candidates->items->kt->key[0]),
						 obstacle_text(candidates, &only));
	if (counts.len > 0)
		appendStringInfo(detail, " Instances ruled out: %s.", counts.data);
	else if (candidates->count == 0)
		appendStringInfoString(detail, " There are no instances to choose from.");
}

static char *
describe(const Candidates *candidates, Remarks remarks)
{
	const Request *request = candidates->request;
	int units = most_units(candidates);
	const char *quota = quota_in_the_way(&candidates->fit, &(Takings){request_total(request), NIL}, candidates->span);
	StringInfoData detail;

	initStringInfo(&detail);
	appendStringInfo(&detail,
					 "From %s to %s",
					 instant_to_cstring(candidates->span.start, TIME_TIMESTAMPTZ),
					 instant_to_cstring(candidates->span.end, TIME_TIMESTAMPTZ));
	if (request->replicas > 1)
		appendStringInfo(&detail,
						 ", %d of %d replicas would fit%s%s.",
						 units,
						 request->replicas,
						 ties_in_words(request),
						 request->cluster_strategy == NULL ? "" : " if clusters did not matter");
	else if (units == 0 && request_scatters(request))
		appendStringInfo(&detail, ", its %d parts do not all fit%s.", request->part_count, ties_in_words(request));
	else
		appendStringInfoString(&detail,
							   units == 0						   ? ", it fits nowhere."
							   : request->cluster_strategy == NULL ? ", it would fit."
																   : ", it would fit if clusters did not matter.");
	describe_instances(&detail, candidates);
	describe_unknown_models(&detail, candidates);
	if (quota != NULL)
		appendStringInfo(&detail, " A quota does not allow it: %s.", quota);
	else if (units == request->replicas && request->cluster_strategy != NULL)
		appendStringInfo(&detail,
						 " No choice of clusters by strategy \"%s\" has the room and the hours.",
						 request->cluster_strategy);
	if (remarks.gave_up || candidates->fit.effort->gave_up)
		appendStringInfoString(&detail, " The search for a packing reached its limit, so one may exist.");
	if (remarks.veto != NULL)
		appendStringInfo(&detail, " Room could not be made: %s.", remarks.veto);
	return detail.data;
}

const char *
hint_for_request(Candidates *candidates, StartSearch search)
{
	Assignments assignments;

	search = (StartSearch){search.duration, {search.within.start, INSTANT_MAX}, ASSUME_SETTLED, HINT_ROW_LIMIT, 0};
	if (search.within.start != INSTANT_MIN && earliest_assignments(candidates, &search, &assignments))
		return psprintf("The earliest window that fits starts at %s.",
						instant_to_cstring(assignments.span.start, TIME_TIMESTAMPTZ));
	if (search.within.start == INSTANT_MIN || search.rows_left < 0 || candidates->fit.effort->gave_up)
		return "Ask for less, or find another window with resched.openings().";
	return "No later window fits either. resched.why_not() gives the reason for each instance.";
}

void
refuse_request(Candidates *candidates, const StartSearch *search, Remarks remarks)
{
	const Request *request = candidates->request;
	char *what = request->spec.whole ? "a whole instance" : resources_to_cstring(request->spec.demand);
	char *detail = describe(candidates, remarks);
	const char *hint = hint_for_request(candidates, *search);

	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			request->replicas > 1 ? errmsg("there is no room for %d replicas of %s", request->replicas, what)
								  : errmsg("no instance has room for %s", what),
			errdetail("%s", detail),
			errhint("%s", hint),
			err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
			err_generic_string(PG_DIAG_TABLE_NAME, "bookings"),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, GUARD_CONSTRAINT));
}
