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

#include "algo/timeline/excess.h"
#include "api/booking/book.h"
#include "guard/booking/booking.h"
#include "tables/builtin/keepers.h"
#include "util/catalog.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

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

/* Does the booking still take part in an excess? */
static bool
is_in_the_way(const Relocation *relocation, const Booking *booking)
{
	Span span = span_intersect(booking->span, relocation->span);
	ReadView view = view_begin_in_flight();
	const KeyTimeline *kt;
	Excesses excesses;

	view.pins = PINS_ALL;
	kt = key_timeline_read(&builtin_rules()->instances, &view, NULL, &relocation->instance, span);
	view_end(&view);
	excesses = excesses_present(&kt->timeline, span);
	for (int i = 0; i < excesses.count; i++)
		if (excess_involves(&kt->timeline, &excesses.items[i], booking->id))
			return true;
	return false;
}

/* No other call moves a member meanwhile, since one that may move any locks them all. */
static void
lock_group(const Booking *booking)
{
	static Statement lock = {.sql = "SELECT resched_internal.lock_bookings($1, true)", .writes = true, .keep = true};
	StoredRequest request = stored_request_read(booking->request);

	if (ties_bind(&request.ties))
		QUERY_RUN(&lock, {INT8OID, Int64GetDatum(booking->id), false});
}

/* The move is homeless if there is none. */
static Move *
find_place(const Booking *booking, Leeway leeway)
{
	List *groups = NIL;
	Move *move = move_of_booking(booking, leeway, &groups);
	List *moves = list_make1(move);
	Fleet fleet;
	ReadView view;
	Assignments assignments;

	move->request->filter.schedulable_only = true;
	move->request->filter.owner = booking->owner;
	fleet = move_fleet(move, moves, (Datum) 0);
	view = view_begin_in_flight();
	if (assign(
			move_candidates(move, moves, survey_read(move->request, &fleet, &view, booking->span, moves)->candidates),
			ASSUME_WORST,
			&assignments))
		move_settle(move, &assignments);
	view_end(&view);
	return move;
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
			  {INT8OID, Int64GetDatum(move->booking.id), false},
			  {TEXTOID, move->instance, false},
			  {resources_type(), resources_to_datum(move->pins), resources_count(move->pins) == 0});
}

static const char *
reason_to_stay(const Move *move)
{
	if (!move->request->filter.instance.isnull ||
		(move->group != NULL && move->group->ties.together && list_length(move->group->members) > 1))
		return "its request ties it to this instance";
	return "no instance that its request allows has room";
}

/* Other devices of the same instance are the least upheaval.  Returns why it stays, or NULL. */
static const char *
make_move(const Booking *booking, Move **move)
{
	ErrorData *error;

	if (booking->span.start < history_end())
		return "it has begun";
	lock_group(booking);
	*move = find_place(booking, LEEWAY_DEVICES);
	if ((*move)->fate == FATE_HOMELESS)
		*move = find_place(booking, LEEWAY_REQUEST);
	if ((*move)->fate == FATE_HOMELESS)
		return reason_to_stay(*move);
	error = attempt(write_move, *move, true);
	if (error != NULL && !is_lack_of_room(error))
		ReThrowError(error);
	return error == NULL ? NULL : error->message;
}

static Outcome *
outcome_of(int64 id, const Move *move, const char *reason)
{
	Outcome *outcome = palloc(sizeof(Outcome));

	*outcome = (Outcome){id, NULL_CELL, NULL_CELL, reason == NULL ? NULL : pstrdup(reason)};
	if (reason != NULL)
		return outcome;
	outcome->instance = CELL(datumCopy(move->instance, false, -1));
	if (resources_count(move->pins) > 0)
		outcome->pins = resources_cell(move->pins);
	return outcome;
}

static void
relocate_booking(Relocation *relocation, const QueryResult *bookings, int row)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched move", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Booking booking = booking_from_result(builtin_rules(), bookings, row);
	Move *move = NULL;
	bool must_move = relocation->is_closed ||
					 (booking.owner != (Datum) 0 && !owner_may_have(NULL, booking.owner, booking.instance)) ||
					 is_in_the_way(relocation, &booking);
	const char *reason = must_move ? make_move(&booking, &move) : NULL;

	MemoryContextSwitchTo(caller);
	if (must_move)
		relocation->outcomes = lappend(relocation->outcomes, outcome_of(booking.id, move, reason));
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
