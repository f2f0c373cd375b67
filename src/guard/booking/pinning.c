/*
 * pinning.c
 *	  Giving pins to the bookings that an instance had before its GPUs, or before their memory was known.
 *
 * One that has begun is left as it is, since its pins would claim that it had
 * been on those GPUs all along.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"

#include "guard/booking/booking.h"
#include "guard/change/locks.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

typedef struct Pinning
{
	ArrayBuildState *ids;
	ArrayBuildState *pins;
	Impatience impatience;
} Pinning;

static Resources
pins_found(const Timeline *timeline, const Entry *entry)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	ResourcesBuilder pins = {.alloc = &pg_allocator};

	for (int i = 0; i < entry->count; i++)
	{
		const char *name = dimension_name(timeline->dimensions, holdings[i].dimension);

		if (dimension_is_of_gpu(timeline->dimensions, holdings[i].dimension))
			resources_add(&pins, name, (int) strlen(name), holdings[i].amount);
	}
	return resources_finish(&pins);
}

/* The GPUs were found without regard to models, and for a demand that may not spread evenly over them. */
static void
write_pins(void *state)
{
	static Statement update = {
		.sql = "UPDATE resched.bookings b SET pins = coalesce(b.pins, '') OPERATOR(resched.+) f.pins"
			   " FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2::resched.resources[])) f (id, pins)"
			   " WHERE b.id OPERATOR(pg_catalog.=) f.id AND b.models IS NULL"
			   "   AND coalesce(resched.gpus(b.pins), '') OPERATOR(pg_catalog.=) ''"
			   "   AND resched.amount(b.demand, 'gpu') OPERATOR(pg_catalog.=)"
			   "       (SELECT coalesce(pg_catalog.sum(amount), 0) FROM resched.amounts(f.pins)"
			   "        WHERE dimension OPERATOR(pg_catalog.!~) 'mem')"
			   "   AND b.id OPERATOR(pg_catalog.=) ANY (SELECT id FROM resched.bookings"
			   "       WHERE id OPERATOR(pg_catalog.=) ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)",
		.writes = true};
	Pinning *pinning = state;

	pinning->impatience.subtransaction = GetCurrentSubTransactionId();
	note_pinning_command();
	QUERY_RUN(&update,
			  {INT8ARRAYOID, makeArrayResult(pinning->ids, CurrentMemoryContext), false},
			  {TEXTARRAYOID, makeArrayResult(pinning->pins, CurrentMemoryContext), false});
}

/*
 * The GPU has been accepted, so whoever the pins would wait for may be waiting for that.  Nor may they cost the caller
 * the GPU.  Bookings that get none are still counted on the GPUs.
 */
static void
write_pins_if_free(Pinning *pinning)
{
	ErrorData *error = attempt_impatiently(write_pins, pinning, &pinning->impatience);

	if (error != NULL && pinning->impatience.xid == NO_XID && error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION)
		ReThrowError(error);
}

void
pin_upcoming_bookings(Datum instance)
{
	const Rule *rule = &builtin_rules()->instances;
	ReadView view = view_begin_in_flight();
	ArrayBuildState *ids = initArrayResult(INT8OID, CurrentMemoryContext, false);
	ArrayBuildState *pins = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	const KeyTimeline *kt;

	view.pins = PINS_OF_GPUS;
	kt = key_timeline_read(rule, &view, dimensions_create(&pg_allocator), &instance, (Span){view.clock, INSTANT_MAX});
	view_end(&view);
	for (int i = 0; !devices_of(kt)->lacks_gpus && kt->blocking_xid == NO_XID && i < kt->timeline.entry_count; i++)
	{
		const Entry *entry = &kt->timeline.entries[i];

		if (!entry->is_unpinned || entry->row_state == ROW_IN_FLIGHT || entry->span.start <= view.clock)
			continue;
		accumArrayResult(ids, Int64GetDatum(entry->id), false, INT8OID, CurrentMemoryContext);
		accumArrayResult(pins,
						 CStringGetTextDatum(resources_to_cstring(pins_found(&kt->timeline, entry))),
						 false,
						 TEXTOID,
						 CurrentMemoryContext);
	}
	if (ids->nelems > 0 && is_admin() && may_update(rule->loads))
		write_pins_if_free(&(Pinning){ids, pins});
}
