/*
 * steps.c
 *	  What imports need of the guard: to write past it, and to learn what is in the way.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "algo/timeline/entry_index.h"
#include "algo/timeline/excess.h"
#include "api/common/args.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "util/pg_allocator.h"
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
	EntryIndex index;
	int64 *ids = NULL;
	int count = 0;
	int allocated = 0;

	view.pins = PINS_ALL;
	kt = key_timeline_read(&builtin->instances, &view, NULL, &instance, future);
	view_end(&view);
	excesses = excesses_present(&kt->timeline, future);
	index = entry_index_create(&kt->timeline, excesses.count);
	for (const Excess *excess = excesses.items; excess < excesses.items + excesses.count; excess++)
	{
		int64 *holders;
		int found = excess_holders(entry_index_search(&index, excess->span), excess->span, excess->dimension, &holders);

		ids = array_reserve_more(&pg_allocator, ids, count, found, &allocated, sizeof(int64));
		for (int i = 0; i < found; i++)
			ids[count++] = holders[i];
	}
	PG_RETURN_DATUM(ids_to_array(ids, keep_visible_bookings(builtin, ids, count)));
}

/* (instance).  Every live booking holds some of the occupancy. */
Datum
resched_hides_bookings(PG_FUNCTION_ARGS)
{
	const Builtin *builtin = builtin_rules();
	Datum instance = instance_to_write_argument(fcinfo);
	ReadView view = view_begin_committed();
	const KeyTimeline *kt = key_timeline_read(&builtin->instances, &view, NULL, &instance, SPAN_ALWAYS);
	int64 *ids;
	int count = excess_holders(&kt->timeline, SPAN_ALWAYS, DIMENSION_OCCUPANCY, &ids);

	view_end(&view);
	PG_RETURN_BOOL(keep_visible_bookings(builtin, ids, count) < count);
}
