/*
 * steps.c
 *	  What imports need of the guard: to write past it, and to learn what is in the way.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/qunique.h"

#include "algo/timeline/excess.h"
#include "algo/value/sort.h"
#include "api/common/args.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "tables/read/key_timeline.h"
#include "util/palloc_allocator.h"
#include "util/spi.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_import_step);
VERSIONED_FUNCTION(resched_bookings_in_excess);
VERSIONED_FUNCTION(resched_hides_bookings);

/* (instance, step, argument, force).  It is in C so that forcing begins and ends around the one write. */
Datum
resched_import_step(PG_FUNCTION_ARGS)
{
	Datum instance = instance_to_write_argument(fcinfo);
	Statement write = {
		.sql = psprintf("SELECT resched_internal.%s($1, $2)", quote_identifier(NameStr(*PG_GETARG_NAME(1)))),
		.writes = true};
	bool force = PG_GETARG_BOOL(3);

	if (force)
		force_begin(instance);
	QUERY_RUN(&write, {TEXTOID, instance, false}, {JSONBOID, PG_GETARG_DATUM(2), false});
	if (force)
		force_end();
	PG_RETURN_VOID();
}

/* (instance).  Only those that the caller can see, in no order, and some more than once. */
Datum
resched_bookings_in_excess(PG_FUNCTION_ARGS)
{
	const Builtin *builtin = builtin_rules();
	Datum instance = instance_to_write_argument(fcinfo);
	ReadView view = view_begin_committed();
	Span future = {view.clock, INSTANT_MAX};
	const KeyTimeline *kt;
	Excesses excesses;
	int64 *ids = NULL;
	int count = 0;
	int allocated = 0;

	view.pins = PINS_ALL;
	kt = key_timeline_read(&builtin->instances, &view, dimensions_create(&palloc_allocator), &instance, future);
	view_end(&view);
	excesses = excesses_present(&kt->timeline, future);
	for (const Excess *excess = excesses.items; excess < excesses.items + excesses.count; excess++)
	{
		int64 *holders;
		int found = excess_holders(&kt->timeline, excess->span, excess->dimension, &holders);

		ids = array_reserve_more(&palloc_allocator, ids, count, found, &allocated, sizeof(int64));
		for (int i = 0; i < found; i++)
			ids[count++] = holders[i];
	}
	PG_RETURN_DATUM(ids_to_array(ids, keep_visible_bookings(builtin, ids, count)));
}

static int
compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int64 *) a, *(const int64 *) b);
}

/* (instance) */
Datum
resched_hides_bookings(PG_FUNCTION_ARGS)
{
	const Builtin *builtin = builtin_rules();
	Datum instance = instance_to_write_argument(fcinfo);
	ReadView view = view_begin_committed();
	Span always = {INSTANT_MIN, INSTANT_MAX};
	const Timeline *timeline =
		&key_timeline_read(&builtin->instances, &view, dimensions_create(&palloc_allocator), &instance, always)
			 ->timeline;
	int64 *ids = palloc(timeline->entry_count * sizeof(int64));
	int count = 0;

	view_end(&view);
	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->role == ROLE_LOAD && entry->row_state != ROW_OWN_DELETE)
			ids[count++] = entry->id;
	if (count > 0)
	{
		qsort(ids, count, sizeof(int64), compare_ids);
		count = (int) qunique(ids, count, sizeof(int64), compare_ids);
	}
	PG_RETURN_BOOL(keep_visible_bookings(builtin, ids, count) < count);
}
