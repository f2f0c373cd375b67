/*
 * book_error.c
 *	  Telling the caller of book() why nothing was booked.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "api/booking/book_error.h"
#include "placement/earliest_group.h"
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

/* Those that the search passed over. */
static void
count_excluded(StringInfo counts, const Order *order, int considered)
{
	FleetFilter filter = order->filter;
	int schedulable;

	if (filter.labels.isnull && considered > 0)
		return;
	filter.labels.isnull = true;
	schedulable = fleet_select(&filter).count;
	filter.schedulable_only = false;
	add_count(counts, "label", schedulable - considered);
	add_count(counts, "not being schedulable", fleet_select(&filter).count - schedulable);
}

static void
count_obstacles(StringInfo counts, const Survey *survey)
{
	const Dimensions *dimensions = survey->inquiry.dimensions;
	int known = dimensions->count;
	int *by_dimension = palloc0(known * sizeof(int));
	int by_kind[OBSTACLE_KINDS] = {0};

	for (int i = 0; i < survey->count; i++)
	{
		Obstacle obstacle = site_obstacle(survey, &survey->sites[i], OUTLOOK_SETTLED);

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

static int
count_units(const Survey *survey)
{
	int units = 0;

	for (const Site *site = survey->sites; site < survey->sites + survey->count; site++)
	{
		units += survey_count(survey, site, site_room(site, OUTLOOK_SETTLED), survey->job->replicas - units);
		if (units == survey->job->replicas)
			break;
	}
	return units;
}

/* Models are matched exactly, and a mistyped one would otherwise look like a lack of room. */
static void
describe_unknown_models(StringInfo detail, const Survey *survey)
{
	const Models *models = &survey->job->wish.models;
	const char *example = NULL;

	for (const Site *site = survey->sites; site < survey->sites + survey->count; site++)
	{
		const Cards *cards = &site->account->devices.cards;

		for (const Card *card = cards->items; card < cards->items + cards->count; card++)
		{
			if (card_model_rank(card, models) >= 0)
				return;
			if (card->model != NULL && (example == NULL || pg_strcasecmp(card->model, models->names[0]) == 0))
				example = card->model;
		}
	}
	if (example != NULL)
		appendStringInfo(detail, " No card there is called \"%s\"; some are called \"%s\".", models->names[0], example);
}

static void
describe_instances(StringInfo detail, const Order *order, const Survey *survey)
{
	Obstacle only = survey->count == 1 ? site_obstacle(survey, survey->sites, OUTLOOK_SETTLED) : (Obstacle){0};
	StringInfoData counts;

	initStringInfo(&counts);
	count_excluded(&counts, order, survey->count);
	if (only.kind == OBSTACLE_NONE)
		count_obstacles(&counts, survey);
	else
		appendStringInfo(detail,
						 " Instance \"%s\" is ruled out for %s.",
						 TextDatumGetCString(survey->sites->account->key[0]),
						 obstacle_text(survey, &only));
	if (counts.len > 0)
		appendStringInfo(detail, " Instances ruled out: %s.", counts.data);
	else if (survey->count == 0)
		appendStringInfoString(detail, " There are no instances to choose from.");
}

static char *
describe(const Order *order, const Survey *survey)
{
	const Job *job = survey->job;
	int units = count_units(survey);
	StringInfoData detail;

	initStringInfo(&detail);
	appendStringInfo(&detail,
					 "From %s to %s",
					 instant_to_cstring(survey->span.start, TIME_TIMESTAMPTZ),
					 instant_to_cstring(survey->span.end, TIME_TIMESTAMPTZ));
	if (job->replicas > 1)
		appendStringInfo(&detail,
						 ", %d of %d replicas would fit%s.",
						 units,
						 job->replicas,
						 job->cluster_strategy == NULL ? "" : " if clusters did not matter");
	else
		appendStringInfoString(&detail,
							   units == 0					   ? ", it fits nowhere."
							   : job->cluster_strategy == NULL ? ", it would fit."
															   : ", it would fit if clusters did not matter.");
	describe_instances(&detail, order, survey);
	describe_unknown_models(&detail, survey);
	if (!inquiry_within_quotas(&survey->inquiry, &(Takings){job_total(job), NIL}, survey->span, OUTLOOK_SETTLED))
		appendStringInfoString(&detail, " The owner's quota does not allow it.");
	else if (units == job->replicas && job->cluster_strategy != NULL)
		appendStringInfo(
			&detail, " No choice of clusters by strategy \"%s\" has the room and the hours.", job->cluster_strategy);
	return detail.data;
}

const char *
hint_for_job(Survey *survey, Quest quest)
{
	Layout layout;

	quest = (Quest){quest.duration, {quest.within.start, INSTANT_MAX}, OUTLOOK_SETTLED, HINT_ROW_LIMIT};
	if (quest.within.start != INSTANT_MIN && layout_earliest(survey, &quest, &layout))
		return psprintf("The earliest window that fits starts at %s.",
						instant_to_cstring(layout.span.start, TIME_TIMESTAMPTZ));
	if (quest.within.start == INSTANT_MIN || quest.rows_left < 0)
		return "Ask for less, or find another window with resched.openings().";
	return "No later window fits either. resched.why_not() gives the reason for each instance.";
}

void
refuse_order(const Order *order, Survey *survey, const Quest *quest)
{
	const Job *job = &order->job;
	char *what = job->wish.whole ? "a whole instance" : resources_to_cstring(job->wish.demand);
	char *detail = describe(order, survey);
	const char *hint = hint_for_job(survey, *quest);

	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			job->replicas > 1 ? errmsg("there is no room for %d replicas of %s", job->replicas, what)
							  : errmsg("no instance has room for %s", what),
			errdetail("%s", detail),
			errhint("%s", hint),
			err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
			err_generic_string(PG_DIAG_TABLE_NAME, "bookings"),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, GUARD_CONSTRAINT));
}
