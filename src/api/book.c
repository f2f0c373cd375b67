/*
 * book.c
 *	  book(): choosing an instance and its devices, and writing the booking.
 *
 * The choice counts everything in flight, so that concurrent callers spread
 * out rather than collide.  The guard is still the safety: if it refuses, the
 * write is undone and we choose again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "api/rows.h"
#include "api/wishes.h"
#include "core/repin.h"
#include "guard/locks.h"
#include "ledger/amounts.h"
#include "ledger/catalog.h"
#include "ledger/query.h"

/* After this many refusals by the guard, something other than a race is at work. */
#define MAX_REFUSALS 100

enum
{
	ARG_DURING,
	ARG_DEMAND,
	ARG_INSTANCE,
	ARG_CLUSTER,
	ARG_LABELS,
	ARG_MODELS,
	ARG_CARDS,
	ARG_PIN_CPUS,
	ARG_OWNER,
	ARG_META,
	ARG_STRATEGY
};

typedef struct Order
{
	FunctionCallInfo call;
	Span span;
	Wish wish;
	Fleet fleet;
	int refusals;
} Order;

PG_FUNCTION_INFO_V1(resched_book);

static QueryResult
insert_booking(const Order *order, Datum instance, const Placement *placement)
{
	static Statement insert = {
		.sql = "INSERT INTO resched.bookings (instance, during, demand, pins, models, owner, meta)"
			   " VALUES ($1, $2, $3, $4, $5, $6, $7)"
			   " RETURNING " BOOKING_RESULT,
		.writes = true,
		.keep = true,
	};

	return QUERY_RUN(&insert,
					 {TEXTOID, instance, false},
					 argument_of(TSTZRANGEOID, optional_argument(order->call, ARG_DURING)),
					 {resources_type(), resources_to_datum(placement->demand), false},
					 {resources_type(), resources_to_datum(placement->pins), resources_count(placement->pins) == 0},
					 argument_of(TEXTARRAYOID, optional_argument(order->call, ARG_MODELS)),
					 {TEXTOID, order->wish.owner, false},
					 argument_of(JSONBOID, optional_argument(order->call, ARG_META)));
}

static bool
is_within_quotas(const Order *order, const Placement *placement)
{
	Reading reading = reading_begin_in_flight();
	Inquiry inquiry = inquiry_begin(&reading, &order->wish);
	bool within = inquiry_within_quotas(&inquiry, placement->demand, order->span, OUTLOOK_BEST);

	reading_end(&reading);
	return within;
}

static bool
lost_a_race(Order *order, const Placement *placement, const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION && error->constraint_name != NULL &&
		   strcmp(error->constraint_name, GUARD_CONSTRAINT) == 0 && ++order->refusals < MAX_REFUSALS &&
		   is_within_quotas(order, placement);
}

/* Returns false, having written nothing, if someone else took the room first. */
static bool
try_insert(Order *order, Datum instance, const Placement *placement, QueryResult *result)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		*result = insert_booking(order, instance, placement);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (error != NULL && !lost_a_race(order, placement, error))
		ReThrowError(error);
	return error == NULL;
}

/* Looks at the instance afresh, in our turn. */
static bool
try_instance(Order *order, Datum instance, QueryResult *result)
{
	Reading reading;
	Inquiry inquiry;
	Placement placement;
	bool fits;

	turn_take(gate_for(builtin_rules()->instances.loads, &instance));
	reading = reading_begin_in_flight();
	inquiry = inquiry_begin(&reading, &order->wish);
	fits =
		inquiry_place(&inquiry, inquiry_read(&inquiry, instance, order->span), order->span, OUTLOOK_WORST, &placement);
	reading_end(&reading);
	if (!fits)
		turn_end();
	return fits && try_insert(order, instance, &placement, result);
}

/* One whose rows stand between the worst outlook and the placement that the best would allow. */
static Writer
writer_in_the_way(const Inquiry *inquiry, Account *account, Span span, const Room *worst)
{
	Placement best;
	int dimension;

	if (!account_has_writers(account) || !inquiry_place(inquiry, account, span, OUTLOOK_BEST, &best))
		return NO_WRITER;
	dimension = ask_shortfall(&inquiry->ask, worst);
	if (dimension == NO_DIMENSION)
		dimension = pins_shortfall(best.pins, inquiry->dimensions, worst);
	return timeline_writer(&account->timeline, span, dimension);
}

/* The first instance with room, or else a transaction in flight that may yet leave some. */
static const Account *
first_fit(const Order *order, Writer *writer)
{
	Reading reading = reading_begin_in_flight();
	Inquiry inquiry = inquiry_begin(&reading, &order->wish);
	List *accounts = fleet_read(&order->fleet, &reading, inquiry.dimensions, order->span);
	Placement placement;
	ListCell *cell;

	reading_end(&reading);
	*writer = NO_WRITER;
	foreach (cell, accounts)
	{
		Account *account = lfirst(cell);

		if (inquiry_place(&inquiry, account, order->span, OUTLOOK_WORST, &placement))
			return account;
		if (*writer == NO_WRITER)
			*writer = writer_in_the_way(&inquiry, account, order->span, &placement.room);
	}
	return NULL;
}

static void
refuse_order(const Order *order)
{
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("no instance has room for %s", resources_to_cstring(order->wish.demand)),
			errdetail_plural(
				"%d instance was considered.", "%d instances were considered.", order->fleet.count, order->fleet.count),
			errhint("Ask for less, or find another window with resched.openings()."),
			err_generic_string(PG_DIAG_SCHEMA_NAME, "resched"),
			err_generic_string(PG_DIAG_TABLE_NAME, "bookings"),
			err_generic_string(PG_DIAG_CONSTRAINT_NAME, GUARD_CONSTRAINT));
}

static QueryResult
place_order(Order *order)
{
	QueryResult result;

	for (;;)
	{
		Writer writer;
		const Account *account = first_fit(order, &writer);

		if (account != NULL && try_instance(order, account->key[0], &result))
			return result;
		if (account == NULL && writer == NO_WRITER)
			refuse_order(order);
		MemoryContextReset(CurrentMemoryContext);
		if (account == NULL)
			wait_for_writer(writer);
	}
}

static Order
read_order(FunctionCallInfo fcinfo)
{
	const char *strategy = optional_text_argument(fcinfo, ARG_STRATEGY);
	FleetFilter filter = {optional_argument(fcinfo, ARG_INSTANCE),
						  optional_argument(fcinfo, ARG_CLUSTER),
						  optional_argument(fcinfo, ARG_LABELS),
						  true};
	Order order = {.call = fcinfo, .span = window_argument(fcinfo, ARG_DURING)};

	if (strategy != NULL && strcmp(strategy, "first_fit") != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there is no strategy \"%s\"", strategy),
				errhint("The strategies are: first_fit."));
	order.wish = (Wish){.demand = demand_argument(fcinfo, ARG_DEMAND),
						.models = models_from_cell(optional_argument(fcinfo, ARG_MODELS)),
						.cards = count_argument(fcinfo, ARG_CARDS, "cards"),
						.pin_cpus = flag_argument(fcinfo, ARG_PIN_CPUS),
						.owner = PG_ARGISNULL(ARG_OWNER) ? CStringGetTextDatum(GetUserNameFromId(GetUserId(), false))
														 : PG_GETARG_DATUM(ARG_OWNER)};
	order.fleet = fleet_select(&filter);
	return order;
}

Datum
resched_book(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Order order = read_order(fcinfo);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched book", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	QueryResult result = place_order(&order);

	MemoryContextSwitchTo(caller);
	rows_add_result(&rows, &result);
	MemoryContextDelete(scratch);
	return (Datum) 0;
}
