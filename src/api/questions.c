/*
 * questions.c
 *	  The questions about one instance.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/rows.h"
#include "api/steps.h"
#include "api/wishes.h"
#include "core/excess.h"
#include "ledger/amounts.h"
#include "ledger/env.h"
#include "ledger/opening.h"
#include "ledger/rights.h"
#include "ledger/version.h"

VERSIONED_FUNCTION(resched_fits);
VERSIONED_FUNCTION(resched_available);
VERSIONED_FUNCTION(resched_conflicts);
VERSIONED_FUNCTION(resched_timeline);
VERSIONED_FUNCTION(resched_earliest);

/* (instance, during, demand, ignore, models, owner) */
Datum
resched_fits(PG_FUNCTION_ARGS)
{
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	Wish wish = {.demand = PG_ARGISNULL(2) ? NO_RESOURCES : demand_argument(fcinfo, 2),
				 .whole = PG_ARGISNULL(2),
				 .exclusive = PG_ARGISNULL(2),
				 .models = models_from_cell(optional_argument(fcinfo, 4)),
				 .owner = owner_argument(fcinfo, 5, &reading)};
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	Placement placement;

	ignore_argument(fcinfo, 3, &reading);
	PG_RETURN_BOOL(inquiry_place(&inquiry, inquiry_read(&inquiry, instance, span), span, OUTLOOK_SETTLED, &placement) &&
				   inquiry_within_quotas(&inquiry, placement.demand, span, OUTLOOK_SETTLED));
}

/* Cards' memory is shown as used, so their pins are read. */
static const Timeline *
read_for_showing(Reading *reading, const Datum *instance, Span span)
{
	Account *account = account_create(&builtin_rules()->instances, reading, dimensions_create(&server_env), instance);

	reading->pins = PINS_OF_CARDS;
	account_read_for_showing(account, span);
	return &account->timeline;
}

/* (instance, during, ignore) */
Datum
resched_available(PG_FUNCTION_ARGS)
{
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	const Timeline *timeline;
	Room room;

	ignore_argument(fcinfo, 2, &reading);
	timeline = read_for_showing(&reading, &instance, span);
	room = room_during(timeline, span, OUTLOOK_SETTLED);
	PG_RETURN_DATUM(resources_to_datum(room_resources(&room, ROOM_SPARE, timeline_named(timeline, ROLE_SUPPLY, span))));
}

/* Where the totals fit, what is in the way is on the cards that come nearest. */
static Excesses
conflicts_on_cards(const Inquiry *inquiry, const Account *account, Span span)
{
	const CardRequest *request = &inquiry->ask.cards;
	CardPick *picks = cards_nearest(&server_env, &account->devices.cards, request);
	Timeline asked = timeline_empty(&server_env, inquiry->dimensions, BOUNDED_BY_SUPPLY);

	timeline_add(&asked, ROLE_LOAD, STANDING_ADDED, span);
	timeline_hold_all(&asked, CLASS_PIN, cards_pins(&server_env, picks, request->count));
	return excesses_asking(&account->timeline, span, asked.holdings, asked.holding_count);
}

static NullableDatum
holders_cell(const Inquiry *inquiry, const Timeline *timeline, const Excess *excess)
{
	int64 *ids;
	int count = excess_holders(timeline, excess->span, excess->dimension, &ids);

	return CELL(ids_to_array(ids, keep_visible_bookings(inquiry->builtin, ids, count)));
}

static void
add_conflict(const Rows *rows, const Inquiry *inquiry, const Timeline *timeline, const Excess *excess)
{
	ROWS_ADD(rows,
			 text_cell(dimension_name(timeline->dimensions, excess->dimension)),
			 window_cell(excess->span),
			 amount_cell(excess->capacity),
			 amount_cell(excess->used),
			 amount_cell(excess->asked),
			 holders_cell(inquiry, timeline, excess));
}

/* (instance, during, demand, ignore) */
Datum
resched_conflicts(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	Wish wish = {.demand = demand_argument(fcinfo, 2)};
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	Account *account;
	Placement placement;
	Excesses excesses;

	ignore_argument(fcinfo, 3, &reading);
	account = inquiry_read(&inquiry, instance, span);
	if (inquiry_place(&inquiry, account, span, OUTLOOK_SETTLED, &placement))
		return (Datum) 0;

	/* The last holding is the occupancy, which shows as the other dimensions being used up. */
	if (ask_shortfall(&inquiry.ask, &placement.room) != NO_DIMENSION)
		excesses = excesses_asking(&account->timeline, span, inquiry.ask.holdings, inquiry.ask.count - 1);
	else
		excesses = conflicts_on_cards(&inquiry, account, span);
	for (int i = 0; i < excesses.count; i++)
		add_conflict(&rows, &inquiry, &account->timeline, &excesses.items[i]);
	return (Datum) 0;
}

typedef struct TimelineRows
{
	Rows rows;
	const bool *listed;

	/* Capacity seldom changes, so its cell is kept, with the room that it was made from. */
	NullableDatum capacity;
	Room capacity_room;
	MemoryContext capacity_context;
} TimelineRows;

static bool
has_same_capacity(const Room *room, const Room *other)
{
	for (int i = 0; i < other->count; i++)
		if (room->extremes[i].capacity != other->extremes[i].capacity)
			return false;
	return other->count == room->count;
}

static void
add_timeline_row(Span span, const Room *room, void *state)
{
	TimelineRows *output = state;
	MemoryContext caller = MemoryContextSwitchTo(output->capacity_context);

	if (!has_same_capacity(room, &output->capacity_room))
	{
		MemoryContextReset(output->capacity_context);
		output->capacity = resources_cell(room_resources(room, ROOM_CAPACITY, output->listed));
		output->capacity_room = room_copy(room);
	}
	MemoryContextSwitchTo(caller);
	ROWS_ADD(&output->rows,
			 window_cell(span),
			 output->capacity,
			 resources_cell(room_resources(room, ROOM_USED, output->listed)),
			 resources_cell(room_resources(room, ROOM_SPARE, output->listed)));
}

/* (instance, during, step, ignore) */
Datum
resched_timeline(PG_FUNCTION_ARGS)
{
	TimelineRows output = {.rows = rows_begin(fcinfo)};
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Span span = window_argument(fcinfo, 1);
	Steps steps = PG_ARGISNULL(2) ? (Steps){0} : steps_of(span, PG_GETARG_INTERVAL_P(2), TIME_TIMESTAMPTZ);
	const Timeline *timeline;

	ignore_argument(fcinfo, 3, &reading);
	timeline = read_for_showing(&reading, &instance, span);
	output.listed = timeline_named(timeline, ROLE_SUPPLY, span);
	output.capacity_context = AllocSetContextCreate(CurrentMemoryContext, "resched capacity", ALLOCSET_SMALL_SIZES);
	if (steps.count == 0)
		rooms_by_change(timeline, span, NO_DIMENSION, add_timeline_row, &output);
	else
		rooms_by_step(timeline, steps.bounds, steps.count, add_timeline_row, &output);
	return (Datum) 0;
}

/* (instance, demand, duration, within, ignore, models, owner) */
Datum
resched_earliest(PG_FUNCTION_ARGS)
{
	Reading reading = reading_of_statement();
	Datum instance = instance_argument(fcinfo, &reading);
	Wish wish = {.demand = demand_argument(fcinfo, 1),
				 .models = models_from_cell(optional_argument(fcinfo, 5)),
				 .owner = owner_argument(fcinfo, 6, &reading)};
	Quest quest = {
		duration_argument(fcinfo, 2), within_argument(fcinfo, 3, reading.clock), OUTLOOK_SETTLED, NO_ROW_LIMIT};
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	Span found;

	ignore_argument(fcinfo, 4, &reading);
	if (!inquiry_opening(&inquiry, instance, &quest, &found))
		PG_RETURN_NULL();
	PG_RETURN_DATUM(span_to_range(found, TIME_TIMESTAMPTZ));
}
