/*
 * instance.c
 *	  The questions about one instance.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "algo/timeline/entry_index.h"
#include "algo/timeline/excess.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "api/common/steps.h"
#include "guard/booking/booking.h"
#include "placement/earliest.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/keepers.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_fits);
VERSIONED_FUNCTION(resched_available);
VERSIONED_FUNCTION(resched_conflicts);
VERSIONED_FUNCTION(resched_timeline);
VERSIONED_FUNCTION(resched_earliest);

/* NULL if there is none that could be edited.  Otherwise the view leaves it out by its position instead. */
static const Booking *
booking_edited(ReadView *view, bool *is_committed)
{
	static Statement find = {.sql = "SELECT *, xmin, ctid FROM resched.bookings WHERE id OPERATOR(pg_catalog.=) $1"};
	const Builtin *builtin = builtin_rules();
	Booking *booking = palloc(sizeof(Booking));
	QueryResult found;

	if (view->ignored_count != 1)
		return NULL;
	found = QUERY_RUN(&find, {INT8OID, Int64GetDatum(view->ignored_ids[0]), false});
	if (found.count == 0)
		return NULL;
	*booking = booking_from_result(builtin, &found, 0);
	if (booking->state == STATE_CANCELLED)
		return NULL;
	*is_committed = !TransactionIdIsCurrentTransactionId(
		DatumGetTransactionId(result_cell(&found, 0, found.descriptor->natts - 2).value));
	view->ignored_count = 0;
	view->ignored_relid = builtin->instances.loads->relid;
	view->ignored_tid = *(ItemPointer) DatumGetPointer(result_cell(&found, 0, found.descriptor->natts - 1).value);
	return booking;
}

/* The write that a question is about: a new booking or, if the view ignores one live booking and no other, its edit. */
static Rehearsal
write_in_question(Datum instance, Span span, const BookingSpec *spec, ReadView *view)
{
	Rehearsal write = {.booking = {.state = STATE_CONFIRMED, .expiry = INSTANT_MAX, .request.isnull = true},
					   .counts_quotas = spec->owner != (Datum) 0};

	write.old = booking_edited(view, &write.removes_old);
	if (write.old != NULL)
		write.booking = *write.old;

	/* A hold that has lapsed is asked about as if it had not. */
	if (write.booking.expiry <= view->clock)
	{
		write.booking.state = STATE_CONFIRMED;
		write.booking.expiry = INSTANT_MAX;
	}
	write.booking.instance = instance;
	write.booking.span = span;
	write.booking.demand = spec->demand;
	write.booking.has_demand = !spec->whole;
	write.booking.exclusive |= spec->exclusive;
	if (spec->models.count > 0)
		write.booking.models = spec->models;
	if (write.counts_quotas)
		write.booking.owner = spec->owner;
	return write;
}

/* (instance, during, demand, ignore, models, owner) */
Datum
resched_fits(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	BookingSpec spec = {.demand = PG_ARGISNULL(2) ? NO_RESOURCES : demand_argument(ARG(2)),
						.whole = PG_ARGISNULL(2),
						.exclusive = PG_ARGISNULL(2),
						.models = models_from_cell(ARG(4)),
						.owner = owner_argument(ARG(5), &view)};
	FitCheck fit;
	Assignment assignment;
	Rehearsal write;

	ignore_argument(ARG(3), &view);
	if (spec.owner == (Datum) 0 && view.ignored_count != 1)
	{
		fit = fit_begin(&view, &spec);
		PG_RETURN_BOOL(fit_place(&fit, fit_read(&fit, instance, span), span, ASSUME_SETTLED, &assignment));
	}
	write = write_in_question(instance, span, &spec, &view);
	PG_RETURN_BOOL(rehearse(&write, &view));
}

/* What bookings take depends on their GPUs, so their pins are read. */
static const Timeline *
read_for_showing(ReadView *view, const Datum *instance, Span span)
{
	view->pins = PINS_OF_GPUS;
	return &key_timeline_read(&builtin_rules()->instances, view, NULL, instance, span)->timeline;
}

/* (instance, during, ignore) */
Datum
resched_available(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	const Timeline *timeline;
	Headroom room;

	ignore_argument(ARG(2), &view);
	timeline = read_for_showing(&view, &instance, span);
	room = headroom_during(timeline, span, ASSUME_SETTLED);
	PG_RETURN_DATUM(
		resources_to_datum(headroom_resources(&room, HEADROOM_SPARE, timeline_named(timeline, ROLE_SUPPLY, span))));
}

/* What is in the way of a booking that is refused, with the devices that come nearest to suiting it. */
static Excesses
conflicts_of(const Booking *booking, const Timeline *timeline)
{
	Demand demand = demand_create(timeline->dimensions, booking->demand, booking->exclusive, (Models){0}, 0);
	Timeline pinned = timeline_empty(&pg_allocator, timeline->dimensions, BOUNDED_BY_SUPPLY);
	Excesses excesses;
	Headroom room;

	timeline_add(&pinned, ROLE_LOAD, ROW_OWN_INSERT, booking->span);
	timeline_hold_all(&pinned, CLASS_PIN, booking->pins);
	room = headroom_during(timeline, booking->span, ASSUME_SETTLED);
	if (demand_shortfall(&demand, &room) == NO_DIMENSION)
		return excesses_asking(timeline, booking->span, pinned.holdings, pinned.holding_count);

	/* The last holding is the occupancy, which mostly shows as the other dimensions being used up. */
	excesses = excesses_asking(timeline, booking->span, demand.holdings, demand.count - 1);
	return excesses.count > 0 ? excesses
							  : excesses_asking(timeline, booking->span, &demand.holdings[demand.count - 1], 1);
}

static NullableDatum
holders_cell(const Timeline *timeline, const Excess *excess)
{
	int64 *ids;
	int count = excess_holders(timeline, excess->span, excess->dimension, &ids);

	return CELL(ids_to_array(ids, keep_visible_bookings(builtin_rules(), ids, count)));
}

static void
add_conflict(const Rows *rows, const Timeline *timeline, Excess excess)
{
	excess_count_occupants(&excess);
	ROWS_ADD(rows,
			 text_cell(dimension_name(timeline->dimensions, excess.dimension)),
			 window_cell(excess.span),
			 amount_cell(excess.capacity),
			 amount_cell(excess.used),
			 amount_cell(excess.asked),
			 holders_cell(timeline, &excess));
}

/* (instance, during, demand, ignore) */
Datum
resched_conflicts(PG_FUNCTION_ARGS)
{
	Rows rows = rows_begin(fcinfo);
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	BookingSpec spec = {.demand = demand_argument(ARG(2))};
	Rehearsal write;
	const KeyTimeline *kt;
	Excesses excesses;
	EntryIndex index;

	ignore_argument(ARG(3), &view);
	write = write_in_question(instance, span, &spec, &view);
	if (rehearse(&write, &view))
		return (Datum) 0;
	view.pins = pins_total(write.booking.pins, PIN_CPU) > 0 ? PINS_ALL : PINS_OF_GPUS;
	kt = key_timeline_read(&builtin_rules()->instances, &view, NULL, &instance, span);
	excesses = conflicts_of(&write.booking, &kt->timeline);
	index = entry_index_create(&kt->timeline, excesses.count);
	for (int i = 0; i < excesses.count; i++)
		add_conflict(&rows, entry_index_search(&index, excesses.items[i].span), excesses.items[i]);

	/* There is room, but not such as the booking was asked for with. */
	if (excesses.count == 0)
		ROWS_ADD(&rows,
				 text_cell("request"),
				 window_cell(span),
				 NULL_CELL,
				 NULL_CELL,
				 NULL_CELL,
				 CELL(ids_to_array(NULL, 0)));
	return (Datum) 0;
}

typedef struct TimelineRows
{
	Rows rows;
	const bool *listed;

	/* Capacity seldom changes, so its cell is kept, with the room that it was made from. */
	NullableDatum capacity;
	Headroom capacity_room;
	MemoryContext capacity_context;
} TimelineRows;

static bool
has_same_capacity(const Headroom *room, const Headroom *other)
{
	for (int i = 0; i < other->count; i++)
		if (room->extremes[i].capacity != other->extremes[i].capacity)
			return false;
	return other->count == room->count;
}

static void
add_timeline_row(Span span, const Headroom *room, void *state)
{
	TimelineRows *output = state;
	MemoryContext caller = MemoryContextSwitchTo(output->capacity_context);

	if (!has_same_capacity(room, &output->capacity_room))
	{
		MemoryContextReset(output->capacity_context);
		output->capacity = resources_cell(headroom_resources(room, HEADROOM_CAPACITY, output->listed));
		output->capacity_room = headroom_copy(room);
	}
	MemoryContextSwitchTo(caller);
	ROWS_ADD(&output->rows,
			 window_cell(span),
			 output->capacity,
			 resources_cell(headroom_resources(room, HEADROOM_USED, output->listed)),
			 resources_cell(headroom_resources(room, HEADROOM_SPARE, output->listed)));
}

/* (instance, during, step, ignore) */
Datum
resched_timeline(PG_FUNCTION_ARGS)
{
	TimelineRows output = {.rows = rows_begin(fcinfo)};
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	Span span = window_argument(ARG(1));
	Steps steps = PG_ARGISNULL(2) ? (Steps){0} : steps_of(span, PG_GETARG_INTERVAL_P(2), TIME_TIMESTAMPTZ);
	const Timeline *timeline;

	ignore_argument(ARG(3), &view);
	timeline = read_for_showing(&view, &instance, span);
	output.listed = timeline_named(timeline, ROLE_SUPPLY, span);
	output.capacity_context = AllocSetContextCreate(CurrentMemoryContext, "resched capacity", ALLOCSET_SMALL_SIZES);
	if (steps.count == 0)
		headroom_by_change(timeline, span, NO_DIMENSION, add_timeline_row, &output);
	else
		headroom_by_step(timeline, steps.bounds, steps.count, add_timeline_row, &output);
	return (Datum) 0;
}

/* (instance, demand, duration, within, ignore, models, owner) */
Datum
resched_earliest(PG_FUNCTION_ARGS)
{
	ReadView view = view_of_statement();
	Datum instance = instance_argument(fcinfo, &view);
	BookingSpec spec = {
		.demand = demand_argument(ARG(1)), .models = models_from_cell(ARG(5)), .owner = owner_argument(ARG(6), &view)};
	StartSearch search = {
		duration_argument(ARG(2)), within_argument(ARG(3), view.clock), ASSUME_SETTLED, NO_ROW_LIMIT, 0};
	FitCheck fit = fit_begin(&view, &spec);
	Span found;

	ignore_argument(ARG(4), &view);
	if ((spec.owner != (Datum) 0 && !owner_may_have(&view, spec.owner, instance)) ||
		!earliest_on_instance(&fit, instance, &search, &found))
		PG_RETURN_NULL();
	PG_RETURN_DATUM(span_to_range(found, TIME_TIMESTAMPTZ));
}
