/*
 * slots.c
 *	  Whether an amount fits under a constraint on a user's table: in one window, or in each slot of some opening hours.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "algo/value/span_set.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/common/steps.h"
#include "api/constraint/question.h"
#include "util/pg_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_has_room);
VERSIONED_FUNCTION(resched_free_slots);

/* How many times the amount fits, or AMOUNT_UNLIMITED. */
static Amount
places_in(const Headroom *room, const Demand *demand)
{
	Amount places = AMOUNT_UNLIMITED;

	for (const Holding *asked = demand->holdings; asked < demand->holdings + demand->count; asked++)
		if (asked->dimension != DIMENSION_OCCUPANCY && room->extremes[asked->dimension].capacity < AMOUNT_UNLIMITED)
			places = amount_min(places, room->extremes[asked->dimension].spare / asked->amount);
	return places;
}

/* (relation, key, during, amount, name, ignore, ignore_in, time_zone) */
Datum
resched_has_room(PG_FUNCTION_ARGS)
{
	Question *question = question_begin(fcinfo, (Positions){.name = 4, .ignore = 5, .ignore_in = 6});
	Span span = range_argument(fcinfo, 2, "during", question->rule);
	Dimensions *dimensions = dimensions_create(&pg_allocator);
	Demand demand = amount_argument(fcinfo, 3, dimensions);
	const KeyTimeline *kt = key_timeline_read(question->rule, &question->view, dimensions, question->key, span);
	Headroom room = headroom_during(&kt->timeline, span, ASSUME_SETTLED);

	question_end(question);
	PG_RETURN_BOOL(places_in(&room, &demand) > 0);
}

typedef struct Plateau
{
	Span span;
	Amount places;
} Plateau;

/* The places at each instant, as plateaus in order of time with no gaps. */
typedef struct Profile
{
	const Demand *demand;
	Plateau *plateaus;
	int count;
	int allocated;
	int first; /* those before it end before the next slot starts */
} Profile;

static void
add_plateau(Span span, const Headroom *room, void *state)
{
	Profile *profile = state;

	profile->plateaus =
		array_reserve(&pg_allocator, profile->plateaus, profile->count, &profile->allocated, sizeof(Plateau));
	profile->plateaus[profile->count++] = (Plateau){span, places_in(room, profile->demand)};
}

/* Slots must be asked about in order of their starts. */
static Amount
places_during(Profile *profile, Span slot)
{
	Amount places = AMOUNT_UNLIMITED;

	while (profile->plateaus[profile->first].span.end <= slot.start)
		profile->first++;
	for (int i = profile->first; i < profile->count && profile->plateaus[i].span.start < slot.end && places > 0; i++)
		places = amount_min(places, profile->plateaus[i].places);
	return places;
}

static SpanSet
hours_argument(FunctionCallInfo fcinfo, int position, TimeType type)
{
	Oid range_type = time_range_type(type);
	Datum hours = windows_argument(fcinfo, position, "hours", get_range_multirange(range_type));
	SpanSet spans = {0};
	RangeType **ranges;
	int32 count;

	multirange_deserialize(
		lookup_type_cache(range_type, TYPECACHE_RANGE_INFO), DatumGetMultirangeTypeP(hours), &count, &ranges);
	for (int i = 0; i < count; i++)
	{
		Span span = span_from_range(RangeTypePGetDatum(ranges[i]), type);

		require_valid(span_is_bounded(span), "the hours have no start or no end", "Give each of their ranges both.");
		if (!span_is_empty(span))
			span_set_add(&pg_allocator, &spans, span);
	}
	return spans;
}

typedef struct Slots
{
	const Rule *rule;
	Span skew;
	Duration duration;
	const Interval *step;
	Profile profile;
	Rows rows;
} Slots;

static void
add_slots(Slots *slots, Span opening)
{
	TimeType type = rule_time_type(slots->rule);
	Steps starts = steps_of(opening, slots->step, type);

	for (int i = 0; i < starts.count; i++)
	{
		Span slot = {starts.bounds[i], duration_end(&slots->duration, starts.bounds[i])};
		Amount places = slot.end > opening.end ? 0 : places_during(&slots->profile, span_shift(slot, slots->skew));

		CHECK_FOR_INTERRUPTS();
		if (places > 0)
			ROWS_ADD(&slots->rows,
					 CELL(window_result(slot, type, TupleDescAttr(slots->rows.descriptor, 0)->atttypid)),
					 places == AMOUNT_UNLIMITED ? NULL_CELL
												: CELL(Int64GetDatum((int64) amount_min(places, PG_INT64_MAX))));
	}
	pfree(starts.bounds);
}

/* (relation, key, hours, duration, amount, step, name, ignore, ignore_in, time_zone) */
Datum
resched_free_slots(PG_FUNCTION_ARGS)
{
	Question *question = question_begin(fcinfo, (Positions){.name = 6, .ignore = 7, .ignore_in = 8});
	SpanSet hours = hours_argument(fcinfo, 2, question->type);
	const Interval *duration = DatumGetIntervalP(required_argument(ARG(3), "duration"));
	Dimensions *dimensions = dimensions_create(&pg_allocator);
	Demand demand = amount_argument(fcinfo, 4, dimensions);
	Slots slots = {question->rule,
				   skew_of_bounds(question->rule),
				   duration_from_interval(duration, question->type, "duration"),
				   PG_ARGISNULL(5) ? duration : PG_GETARG_INTERVAL_P(5),
				   {.demand = &demand},
				   rows_begin(fcinfo)};

	if (hours.count > 0)
	{
		Span hull = span_shift(span_hull(hours.items[0], hours.items[hours.count - 1]), slots.skew);
		const KeyTimeline *kt = key_timeline_read(slots.rule, &question->view, dimensions, question->key, hull);

		headroom_by_change(&kt->timeline, hull, NO_DIMENSION, add_plateau, &slots.profile);
	}
	for (int i = 0; i < hours.count; i++)
		add_slots(&slots, hours.items[i]);
	question_end(question);
	return (Datum) 0;
}
