/*
 * fleet.c
 *	  The questions about many instances at once.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "algo/timeline/excess.h"
#include "api/common/spec_args.h"
#include "api/common/srf.h"
#include "placement/earliest.h"
#include "util/palloc_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_candidates);
VERSIONED_FUNCTION(resched_openings);
VERSIONED_FUNCTION(resched_audit);

/* The labels follow the cluster. */
static Fleet
fleet_argument(FunctionCallInfo fcinfo, int cluster)
{
	FleetFilter filter = {NULL_CELL, optional_argument(fcinfo, cluster), optional_argument(fcinfo, cluster + 1), true};

	return fleet_select(&filter);
}

/* Moves to a memory context that is reset after each instance. */
static MemoryContext
enter_scratch(void)
{
	return MemoryContextSwitchTo(
		AllocSetContextCreate(CurrentMemoryContext, "resched instance", ALLOCSET_DEFAULT_SIZES));
}

/* A booking takes the same on most instances, so the owner's other bookings are seldom read again. */
typedef struct QuotaAnswer
{
	Resources takings;
	bool allowed;
	MemoryContext context;
} QuotaAnswer;

static bool
quotas_allow(const Inquiry *inquiry, const Account *account, Span span, const Placement *placement, QuotaAnswer *last)
{
	Takings takings = {0};
	MemoryContext caller;

	if (inquiry->wish.owner == (Datum) 0)
		return true;
	inquiry_add_takings(inquiry, account->key[0], span, placement->demand, placement->pins, &takings);
	if (resources_equal(takings.throughout, last->takings))
		return last->allowed;
	last->allowed = inquiry_within_quotas(inquiry, &takings, span, OUTLOOK_SETTLED);
	caller = MemoryContextSwitchTo(last->context);
	last->takings = resources_sum(&server_env, takings.throughout, NO_RESOURCES);
	MemoryContextSwitchTo(caller);
	return last->allowed;
}

/* (during, demand, cluster, labels, models, owner) */
Datum
resched_candidates(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Span span = window_argument(fcinfo, 0);
	Wish wish = {.demand = demand_argument(fcinfo, 1),
				 .models = models_from_cell(optional_argument(fcinfo, 4)),
				 .owner = owner_argument(fcinfo, 5, &reading)};
	Fleet fleet = fleet_argument(fcinfo, 2);
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	MemoryContext caller;
	QuotaAnswer last = {wish.demand, true, CurrentMemoryContext};
	List *accounts;
	ListCell *cell;

	if (!inquiry_within_quotas(&inquiry, &(Takings){wish.demand, NIL}, span, OUTLOOK_SETTLED))
		return (Datum) 0;
	reading.pins = PINS_OF_CARDS;
	accounts = fleet_read(&fleet, &reading, inquiry.dimensions, span);
	caller = enter_scratch();
	foreach (cell, accounts)
	{
		Account *account = lfirst(cell);
		Placement placement;

		if (inquiry_place(&inquiry, account, span, OUTLOOK_SETTLED, &placement) &&
			quotas_allow(&inquiry, account, span, &placement, &last))
			ROWS_ADD(&rows,
					 CELL(account->key[0]),
					 resources_cell(room_resources(
						 &placement.room, ROOM_SPARE, timeline_named(&account->timeline, ROLE_SUPPLY, span))));
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	return (Datum) 0;
}

/* (demand, duration, within, cluster, labels, models, owner) */
Datum
resched_openings(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Wish wish = {.demand = demand_argument(fcinfo, 0),
				 .models = models_from_cell(optional_argument(fcinfo, 5)),
				 .owner = owner_argument(fcinfo, 6, &reading)};
	Quest quest = {
		duration_argument(fcinfo, 1), within_argument(fcinfo, 2, reading.clock), OUTLOOK_SETTLED, NO_ROW_LIMIT};
	Fleet fleet = fleet_argument(fcinfo, 3);
	Inquiry inquiry = inquiry_begin(&reading, &wish);
	SortItem *starts = palloc(fleet.count * sizeof(SortItem));
	MemoryContext caller = enter_scratch();
	int count = 0;

	for (int i = 0; i < fleet.count; i++)
	{
		Span found;

		if (inquiry_opening(&inquiry, fleet.names[i], &quest, &found))
			starts[count++] = (SortItem){found.start, i};
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);

	sort_items(&server_env, starts, count);
	for (const SortItem *start = starts; start < starts + count; start++)
		ROWS_ADD(&rows,
				 CELL(fleet.names[start->value]),
				 window_cell((Span){start->key, duration_end(&quest.duration, start->key)}));
	return (Datum) 0;
}

static void
add_excess(const Rows *rows, const Account *account, Excess excess)
{
	excess_count_occupants(&excess);
	ROWS_ADD(rows,
			 CELL(account->key[0]),
			 text_cell(dimension_name(account->timeline.dimensions, excess.dimension)),
			 window_cell(excess.span),
			 amount_cell(excess.capacity),
			 amount_cell(excess.used));
}

/* (during) */
Datum
resched_audit(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Reading reading = reading_of_statement();
	Span span = future_argument(fcinfo, 0, reading.clock);
	Fleet fleet = fleet_select(&WHOLE_FLEET);
	MemoryContext caller;
	List *accounts;
	ListCell *cell;

	reading.pins = PINS_ALL;
	reading.shows_unpinned = true;
	accounts = fleet_read(&fleet, &reading, dimensions_create(&server_env), span);
	caller = enter_scratch();
	foreach (cell, accounts)
	{
		const Account *account = lfirst(cell);
		Excesses excesses = excesses_present(&account->timeline, span);

		for (int i = 0; i < excesses.count; i++)
			add_excess(&rows, account, excesses.items[i]);
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	return (Datum) 0;
}
