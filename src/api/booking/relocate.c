/*
 * relocate.c
 *	  Finding new places for the bookings that maintenance, a failed device or a closed node is in the way of.
 *
 * The moves are made one after another, so that each counts the earlier ones.
 * A mere proposal makes them too, and then undoes them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "algo/gpu/repin.h"
#include "algo/timeline/excess.h"
#include "api/booking/book.h"
#include "guard/booking/booking.h"
#include "placement/strategy.h"
#include "util/catalog.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

typedef struct Move
{
	int64 id;
	Span span;
	Request request;
	Assignment place;
} Move;

/* What is kept of a move.  The rest holds a view of the whole fleet. */
typedef struct Outcome
{
	int64 id;
	NullableDatum instance;
	NullableDatum pins;
	const char *reason; /* why it stays, if it does */
} Outcome;

typedef struct Relocation
{
	Datum instance;
	Span span;
	bool is_closed; /* by an import, so that all its bookings are in the way */
	List *outcomes;
} Relocation;

VERSIONED_FUNCTION(resched_relocate);

/*
 * Where the request lets a booking go.  Parts that were booked together stay
 * on their instance, and a cluster's share of replicas in that cluster.  The
 * names are those of the present place, since a request's may be out of date.
 */
static FleetFilter
allowed_places(const Relocation *relocation, const StoredRequest *request)
{
	FleetFilter here = {CELL(relocation->instance), NULL_CELL, NULL_CELL, false};
	FleetFilter filter = {NULL_CELL, NULL_CELL, request->labels, true};

	if (request->keeps_instance)
		filter.instance = here.instance;
	else if (request->keeps_cluster)
	{
		Fleet fleet = fleet_select(&here);

		filter.cluster = fleet.count > 0 ? fleet.clusters[0] : NULL_CELL;
	}
	return filter;
}

/* The booking as book() was asked for it. */
static Move *
read_move(const Relocation *relocation, const QueryResult *bookings, int row)
{
	Booking booking = booking_from_result(builtin_rules(), bookings, row);
	StoredRequest request = stored_request_read(booking.request);
	Move *move = palloc0(sizeof(Move));

	move->id = booking.id;
	move->span = booking.span;
	move->request = (Request){.spec = {.demand = booking.demand,
									   .exclusive = booking.exclusive,
									   .models = booking.models,
									   .gpus = pins_gpu_count(booking.pins),
									   .pin_cpus = pins_total(booking.pins, PIN_CPU) > 0,
									   .policy = request.policy,
									   .obeys_gpu_strategy = true,
									   .gpu_strategy = request.gpu_strategy,
									   .affinity = request.affinity},
							  .replicas = 1,
							  .strategy = strategy_named(instance, request.strategy)};
	move->request.filter = allowed_places(relocation, &request);
	return move;
}

/* Does the booking still take part in an excess? */
static bool
is_in_the_way(const Relocation *relocation, const Move *move)
{
	Span span = span_intersect(move->span, relocation->span);
	ReadView view = view_begin_in_flight();
	const KeyTimeline *kt;
	Excesses excesses;

	view.pins = PINS_ALL;
	kt = key_timeline_read(&builtin_rules()->instances, &view, NULL, &relocation->instance, span);
	view_end(&view);
	excesses = excesses_present(&kt->timeline, span);
	for (int i = 0; i < excesses.count; i++)
		if (excess_involves(&kt->timeline, &excesses.items[i], move->id))
			return true;
	return false;
}

static bool
find_place(Move *move, const FleetFilter *filter)
{
	Fleet fleet = fleet_select(filter);
	ReadView view = view_begin_in_flight();
	Assignments assignments;
	bool found;

	view_ignore_ids(&view, &move->id, 1);
	found = assign(candidates_read(&move->request, &fleet, &view, move->span), ASSUME_WORST, &assignments);
	view_end(&view);
	if (found)
		move->place = assignments.items[0];
	return found;
}

static void
write_move(void *argument)
{
	static Statement update = {
		.sql = "UPDATE resched.bookings SET instance = $2, pins = $3 WHERE id OPERATOR(pg_catalog.=) $1",
		.writes = true,
		.keep = true,
	};
	const Move *move = argument;

	QUERY_RUN(&update,
			  {INT8OID, Int64GetDatum(move->id), false},
			  {TEXTOID, move->place.candidate->kt->key[0], false},
			  {resources_type(), resources_to_datum(move->place.pins), resources_count(move->place.pins) == 0});
}

/* Other devices of the same instance are the least upheaval. */
static const char *
make_move(const Relocation *relocation, Move *move)
{
	FleetFilter here = {CELL(relocation->instance), NULL_CELL, NULL_CELL, true};
	ErrorData *error;

	if (move->span.start < history_end())
		return "it has begun";
	if (!find_place(move, &here) && !find_place(move, &move->request.filter))
		return move->request.filter.instance.isnull ? "no instance that its request allows has room"
													: "its request ties it to this instance";
	error = attempt(write_move, move, true);
	if (error != NULL && !is_lack_of_room(error))
		ReThrowError(error);
	return error == NULL ? NULL : error->message;
}

static Outcome *
outcome_of(const Move *move, const char *reason)
{
	Outcome *outcome = palloc(sizeof(Outcome));

	*outcome = (Outcome){move->id, NULL_CELL, NULL_CELL, reason};
	if (reason != NULL)
		return outcome;
	outcome->instance = CELL(datumCopy(move->place.candidate->kt->key[0], false, -1));
	if (resources_count(move->place.pins) > 0)
		outcome->pins = resources_cell(move->place.pins);
	return outcome;
}

static void
relocate_booking(Relocation *relocation, const QueryResult *bookings, int row)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched move", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Move *move = read_move(relocation, bookings, row);
	bool must_move = relocation->is_closed || is_in_the_way(relocation, move);
	const char *reason = must_move ? make_move(relocation, move) : NULL;

	MemoryContextSwitchTo(caller);
	if (must_move)
		relocation->outcomes = lappend(relocation->outcomes, outcome_of(move, reason));
	MemoryContextDelete(scratch);
}

static void
make_moves(void *argument)
{
	static Statement live = {
		.sql =
			"SELECT * FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) ANY (SELECT id FROM resched.overlapping($2, $1))"
			" AND state OPERATOR(pg_catalog.<>) 'blocked' ORDER BY pg_catalog.lower(during) DESC NULLS LAST, id FOR NO KEY UPDATE",
		.writes = true,
		.keep = true,
	};
	Relocation *relocation = argument;
	QueryResult bookings = QUERY_RUN(&live,
									 {TEXTOID, relocation->instance, false},
									 {TSTZRANGEOID, span_to_range(relocation->span, TIME_TIMESTAMPTZ), false});

	/* The latest first, since moving those may clear the way for ones that have begun. */
	for (int i = 0; i < bookings.count; i++)
		relocate_booking(relocation, &bookings, i);
}

static bool
is_closed_by_import(Datum instance)
{
	static Statement closed = {.sql = "SELECT FROM resched.instances WHERE name OPERATOR(pg_catalog.=) $1"
									  " AND NOT schedulable AND labels OPERATOR(pg_catalog.?) 'resched/closed'",
							   .writes = true,
							   .keep = true};

	return QUERY_RUN(&closed, {TEXTOID, instance, false}).count > 0;
}

/* (instance, during, apply) */
Datum
resched_relocate(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	Datum instance = instance_to_write_argument(fcinfo);
	Relocation relocation = {instance, future_argument(ARG(1), history_end()), is_closed_by_import(instance), NIL};
	bool apply = flag_argument(ARG(2));
	ErrorData *error = attempt(make_moves, &relocation, apply);

	if (error != NULL)
		ReThrowError(error);
	foreach_ptr (const Outcome, outcome, relocation.outcomes)
		ROWS_ADD(&rows,
				 CELL(Int64GetDatum(outcome->id)),
				 outcome->instance,
				 outcome->pins,
				 CELL(BoolGetDatum(outcome->reason == NULL && apply)),
				 text_cell(outcome->reason));
	return (Datum) 0;
}
