/*
 * reschedule.c
 *	  Writing the changes of reschedule(), and making room for them if they do not fit.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "api/booking/book.h"
#include "guard/booking/booking.h"
#include "util/catalog.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_write_with_room);

/* The arrays have an element for each booking. */
typedef struct Edits
{
	Datum ids;
	Datum windows;
	Datum splits;
	Datum places;
	NullableDatum demand;
	NullableDatum instance;
	bool anywhere;
} Edits;

static void
write_edits(void *argument)
{
	static Statement write = {
		.sql = "SELECT resched_internal.write_edits($1, $2, $3, $4, $5)", .writes = true, .keep = true};
	const Edits *edits = argument;

	QUERY_RUN(&write,
			  {INT8ARRAYOID, edits->ids, false},
			  {TSTZRANGEARRAYOID, edits->windows, false},
			  {BOOLARRAYOID, edits->splits, false},
			  {TEXTARRAYOID, edits->places, false},
			  argument_of(resources_type(), edits->demand));
}

/* The chooser gives them their devices, and would not know that a member keeps the model of its GPUs. */
static List *
models_of(const RoomPlan *plan)
{
	List *list = NIL;

	foreach_ptr (const Move, move, plan->wanted)
	{
		PlannedModels *planned = palloc(sizeof(PlannedModels));

		*planned = (PlannedModels){move->booking.id, move->request->spec.models};
		if (!is_same_instance(move->instance, move->booking.instance))
			list = lappend(list, planned);
	}
	return list;
}

static Datum
chosen_places(const RoomPlan *plan, const Edits *edits)
{
	ArrayIterator ids = array_create_iterator(DatumGetArrayTypeP(edits->ids), 0, NULL);
	ArrayBuildState *places = initArrayResult(TEXTOID, CurrentMemoryContext, true);
	NullableDatum id;

	while (array_iterate(ids, &id.value, &id.isnull))
	{
		const Move *move = id.isnull ? NULL : moves_find(plan->wanted, DatumGetInt64(id.value));
		bool stays = move == NULL || is_same_instance(move->instance, move->booking.instance);

		accumArrayResult(places, stays ? (Datum) 0 : move->instance, stays, TEXTOID, CurrentMemoryContext);
	}
	return makeArrayResult(places, CurrentMemoryContext);
}

static void
write_as_planned(const RoomPlan *plan, const int64 *new_ids, void *argument)
{
	Edits edits = *(const Edits *) argument;

	/* An instance that is named is also for those that need no room, and so are not in the plan. */
	if (edits.instance.isnull)
		edits.places = chosen_places(plan, &edits);
	keep_to_planned_models(models_of(plan));
	PG_TRY();
	{
		write_edits(&edits);
	}
	PG_FINALLY();
	{
		keep_to_planned_models(NIL);
	}
	PG_END_TRY();
}

static Leeway
leeway_of(const Edits *edits, const Booking *booking)
{
	const Tenant *consent;

	if (!edits->instance.isnull)
		return LEEWAY_DEVICES;
	if (edits->anywhere)
		return LEEWAY_INSTANCES;
	consent = tenants_find(tenants_during(booking->span, INSTANT_MAX), booking->id);
	return consent != NULL && consent->may_move ? LEEWAY_REQUEST : LEEWAY_DEVICES;
}

/* The number of GPUs that it was spread over holds only for that much gpu. */
static void
resize(BookingSpec *spec, Resources demand, const StoredRequest *request)
{
	if (resources_amount(demand, "gpu") != resources_amount(spec->demand, "gpu"))
		spec->gpus = 0;
	spec->pin_cpus = (spec->pin_cpus || request->pin_cpus) && resources_amount(demand, "cpu") > 0;
	spec->demand = demand;
}

/* NULL if it will hold nothing from now on.  One that leaves for the named instance begins anew there. */
static Move *
move_of_edit(const Edits *edits, const Booking *booking, Span window, bool leaves, List **groups)
{
	Instant now = GetCurrentTimestamp();
	bool has_begun = !leaves && booking->span.start <= now && window.start <= now;
	StoredRequest stored = stored_request_read(booking->request);
	Move *move;

	if (has_begun)
		window.start = Max(window.start, history_end());
	if (span_is_empty(window) || booking->expiry <= now || booking->state == STATE_BLOCKED)
		return NULL;
	move = move_of_booking(booking, has_begun ? LEEWAY_DEVICES : leeway_of(edits, booking), groups);
	move->booking.span = window;
	move->request->spec.owner = (Datum) 0; /* the guard judges that, knowing what it takes already */
	if (!edits->demand.isnull)
		resize(&move->request->spec, resources_from_datum(edits->demand.value), &stored);
	if (has_begun)
		move->request->spec.keep = booking->pins;
	else if (!edits->instance.isnull)
		move->request->filter.instance = edits->instance;

	/* Only an instance that is chosen for a member must have the model of its GPUs. */
	if (!move->request->filter.instance.isnull)
		move->request->spec.models = booking->models;
	return move;
}

static Wish
wish_of(const Edits *edits)
{
	/* The place and the window come after the booking's columns, where booking_from_result() does not look. */
	static Statement rows = {.sql = "SELECT b.*, e.place, e.during FROM resched.bookings b,"
									" ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2), pg_catalog.unnest($3))"
									" e (id, during, place)"
									" WHERE b.id OPERATOR(pg_catalog.=) e.id AND b.id OPERATOR(pg_catalog.=) ANY ($1)"
									" ORDER BY b.demand DESC, b.id",
							 .writes = true};
	QueryResult found = QUERY_RUN(&rows,
								  {INT8ARRAYOID, edits->ids, false},
								  {TSTZRANGEARRAYOID, edits->windows, false},
								  {TEXTARRAYOID, edits->places, false});
	Wish wish = {0};

	for (int i = 0; i < found.count; i++)
	{
		Booking booking = booking_from_result(builtin_rules(), &found, i);
		Span window = span_from_range(result_cell(&found, i, found.descriptor->natts - 1).value, TIME_TIMESTAMPTZ);
		bool leaves = !result_cell(&found, i, found.descriptor->natts - 2).isnull;
		Move *move = move_of_edit(edits, &booking, window, leaves, &wish.groups);

		if (move != NULL)
			wish.moves = lappend(wish.moves, move);
	}
	return wish;
}

static void
refuse(const Edits *edits, ErrorData *refusal, const char *veto)
{
	ArrayType *ids = DatumGetArrayTypeP(edits->ids);

	/* The guard's hint would name a window for one of them, with the others staying where they are. */
	if (ArrayGetNItems(ARR_NDIM(ids), ARR_DIMS(ids)) > 1)
		refusal->hint = pstrdup("Ask for less, or reschedule the members one by one.");
	if (veto != NULL && refusal->detail != NULL)
		refusal->detail = psprintf("%s Room could not be made: %s.", refusal->detail, veto);
	ReThrowError(refusal);
}

/* Returns false if it is worth trying again from the start. */
static bool
write_or_refuse(Edits *edits)
{
	ErrorData *refusal = attempt(write_edits, edits, true);
	Displacement displacement = {.write = write_as_planned, .state = edits};
	RoomOutcome outcome;

	if (refusal == NULL)
		return true;
	if (refusal->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION)
		ReThrowError(refusal);
	displacement.wish = wish_of(edits);
	outcome = displacement.wish.moves == NIL ? ROOM_NONE : make_room(&displacement);

	/* A second refusal would describe bookings where they no longer are. */
	if (outcome == ROOM_TRIED && displacement.error != NULL &&
		displacement.error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION)
		ReThrowError(displacement.error);
	if (outcome == ROOM_NONE || (outcome == ROOM_TRIED && displacement.error != NULL))
		refuse(edits, refusal, displacement.veto);
	return outcome == ROOM_TRIED;
}

/* (ids, windows, splits, places, demand, instance, anywhere) */
Datum
resched_write_with_room(PG_FUNCTION_ARGS)
{
	Edits edits = {.ids = required_argument(ARG(0), "ids"),
				   .windows = required_argument(ARG(1), "windows"),
				   .splits = required_argument(ARG(2), "splits"),
				   .places = required_argument(ARG(3), "places"),
				   .demand = ARG(4),
				   .instance = ARG(5),
				   .anywhere = flag_argument(ARG(6))};

	require_valid(edits.instance.isnull || !edits.anywhere,
				  "\"instance\" and \"anywhere\" cannot both be given",
				  "Name the instance, or have one chosen.");
	if (!edits.instance.isnull)
		(void) fleet_select(&(FleetFilter){edits.instance, NULL_CELL, NULL_CELL, false, 0, 0});
	while (!write_or_refuse(&edits))
		CHECK_FOR_INTERRUPTS();
	PG_RETURN_DATUM(edits.ids);
}
