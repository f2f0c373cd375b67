/*
 * book_loop.c
 *	  Placing an order and writing its bookings, among concurrent bookers.
 *
 * The choice counts everything in flight, and callers take turns at it, so
 * they spread out rather than collide.  The guard is still the safety: if it
 * refuses, the write is undone and we choose again.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/booking/book_error.h"
#include "api/booking/book_loop.h"
#include "api/common/args.h"
#include "guard/change/locks.h"
#include "placement/earliest_group.h"
#include "placement/gpu_pick.h"
#include "placement/instance_strategy.h"
#include "tables/builtin/booking_row.h"
#include "util/subxact.h"

/* After this many failed writes, something other than a race is at work. */
#define MAX_LOST_RACES 100

typedef struct Fulfilment
{
	const Order *order;
	const Stamp *stamp;
	bool retries;
	Fleet fleet;
	Quest quest;
	int lost_races;

	Layout layout;
	QueryResult rows;
} Fulfilment;

bool
is_lack_of_room(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION && error->constraint_name != NULL &&
		   strcmp(error->constraint_name, GUARD_CONSTRAINT) == 0;
}

/* For a start, rather than taking the window as it is? */
static bool
searches(const Order *order)
{
	return !order_option(order, ORDER_DURATION).isnull;
}

static Quest
quest_of(const Order *order)
{
	Quest quest = {.within = order->span, .rows_left = NO_ROW_LIMIT};

	if (searches(order))
	{
		quest.duration = duration_argument(order->options, ORDER_DURATION);
		if (quest.within.start == INSTANT_MIN)
			quest.within.start = GetCurrentTimestamp();
		if (quest_first_window(&quest).end > quest.within.end)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the duration is longer than the window"),
					errhint("With \"duration\", \"during\" is the time in which to look for a start."));
	}
	else if (!span_is_bounded(order->span) ||
			 __builtin_sub_overflow(order->span.end, order->span.start, &quest.duration.microseconds))
		quest.duration.microseconds = PG_INT64_MAX;
	return quest;
}

static Survey *
survey_fleet(const Fulfilment *state, Reading *reading)
{
	return survey_read(&state->order->job,
					   &state->fleet,
					   reading,
					   searches(state->order) ? quest_first_window(&state->quest) : state->order->span);
}

static bool
lay_out(Fulfilment *state, Survey *survey, Outlook outlook)
{
	state->quest.outlook = outlook;
	return searches(state->order) ? layout_earliest(survey, &state->quest, &state->layout)
								  : layout_make(survey, outlook, &state->layout);
}

/* A plain INSERT chooses its cards in the instance's turn, so one booking is placed again in that. */
static bool
still_fits(Fulfilment *state)
{
	const Site *site = state->layout.items[0].site;
	Fleet one = {unconstify(Datum *, site->account->key), unconstify(NullableDatum *, &site->cluster), 1};
	Job job = state->order->job;
	Reading reading;
	bool fits;

	if (job.replicas > 1 || state->layout.count > Max(job.part_count, 1) || state->fleet.count == 1)
		return true;
	job.strategy = strategy_named("first_fit");
	job.cluster_strategy = NULL;
	turn_take(gate_for(site->account->rule->loads, one.names));
	reading = reading_begin_in_flight();
	fits = layout_make(survey_read(&job, &one, &reading, state->layout.span), OUTLOOK_WORST, &state->layout);
	reading_end(&reading);
	return fits;
}

/* A user's trigger may change the row, so that the cards no longer suit it.  The table's own chooser sees the result.
 */
static void
leave_cards_to_chooser(Fulfilment *state)
{
	const Wish *wish = &state->order->job.wish;

	if (state->order->job.part_count > 0 || wish->pin_cpus || wish->cards > 0 ||
		!gpu_strategy_is_unset(wish->gpu_strategy))
		return;
	for (int i = 0; i < state->layout.count; i++)
		state->layout.items[i].pins = NO_RESOURCES;
}

static void
insert_layout(void *argument)
{
	Fulfilment *state = argument;

	if (state->lost_races == MAX_LOST_RACES)
		leave_cards_to_chooser(state);
	state->rows = order_insert(state->order, state->stamp, &state->layout);
	require_rows_written(state->rows.count, state->layout.count);
}

static bool
is_within_quotas(const Fulfilment *state, const Survey *survey)
{
	const Wish *wish = &state->order->job.wish;
	Survey own = *survey;
	Takings takings;

	/* Quotas that the caller cannot see count too. */
	own.inquiry =
		inquiry_begin(survey->inquiry.reading, &(Wish){.exclusive = wish->exclusive, .owner = state->order->owner});
	takings = layout_takings(&own, &state->layout);
	return inquiry_within_quotas(&own.inquiry, &takings, state->layout.span, OUTLOOK_BEST);
}

/* The guard's hint is about one row on one instance, and ours about the whole job. */
static void
give_up_if_hopeless(Fulfilment *state, ErrorData *error)
{
	Reading reading = reading_begin_in_flight();
	Survey *survey = survey_read(&state->order->job, &(Fleet){0}, &reading, state->layout.span);

	if (++state->lost_races <= MAX_LOST_RACES && is_within_quotas(state, survey))
	{
		reading_end(&reading);
		return;
	}
	if (state->lost_races <= MAX_LOST_RACES && state->order->job.wish.owner != (Datum) 0)
		error->hint = pstrdup(hint_for_job(survey_fleet(state, &reading), state->quest));
	ReThrowError(error);
}

static bool
write_layout(Fulfilment *state)
{
	ErrorData *error = attempt(insert_layout, state, true);

	if (error == NULL)
		return true;
	if (state->retries && order_find_earlier(state->order, state->stamp, &state->rows))
		return true;
	if (!is_lack_of_room(error))
		ReThrowError(error);
	give_up_if_hopeless(state, error);
	return false;
}

static bool
has_writers(const Survey *survey)
{
	for (int i = 0; i < survey->count; i++)
		if (account_any_writer(survey->sites[i].account) != NO_WRITER)
			return true;
	return false;
}

/* Waits if room hangs on a transaction in flight, and otherwise refuses.  Returns true if a twin has booked it. */
static bool
wait_or_refuse(Fulfilment *state, Survey *survey, Reading *reading)
{
	Writer writer = NO_WRITER;

	turn_end();
	if (searches(state->order))
		survey = survey_fleet(state, reading);
	if ((searches(state->order) || has_writers(survey)) && lay_out(state, survey, OUTLOOK_BEST))
	{
		writer = layout_writer(survey, &state->layout);
		reading_end(reading);

		/* If none is in the way on the instances, one is in a quota, and the guard will wait for it. */
		if (writer == NO_WRITER)
			return write_layout(state);
		wait_for_writer(writer);
		return false;
	}
	if (!state->retries || !order_find_earlier(state->order, state->stamp, &state->rows))
		refuse_order(state->order, searches(state->order) ? survey_fleet(state, reading) : survey, &state->quest);
	reading_end(reading);
	return true;
}

/* Returns true once there are rows. */
static bool
try_once(Fulfilment *state)
{
	const Source *bookings = builtin_rules()->instances.loads;
	Reading reading;
	Survey *survey;

	if (state->retries && order_find_earlier(state->order, state->stamp, &state->rows))
		return true;
	if (state->fleet.count == 1)
		turn_take(gate_for(bookings, state->fleet.names));
	else if (state->fleet.count > 1)
		fleet_turn_take(gate_for(bookings, state->fleet.names));
	reading = reading_begin_in_flight();
	survey = survey_fleet(state, &reading);
	if (!lay_out(state, survey, OUTLOOK_WORST))
		return wait_or_refuse(state, survey, &reading);
	reading_end(&reading);
	return still_fits(state) && write_layout(state);
}

QueryResult
fulfil_order(const Order *order, const Stamp *stamp, bool retries)
{
	Fulfilment state = {.order = order,
						.stamp = stamp,
						.retries = retries,
						.fleet = fleet_select(&order->filter),
						.quest = quest_of(order)};
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched order", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	while (!try_once(&state))
		MemoryContextReset(scratch);
	MemoryContextSwitchTo(caller);
	return state.rows;
}
