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

#include "guard/booking/booking.h"
#include "guard/change/change.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/columns.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

typedef struct Pinning
{
	const int64 *ids;
	Datum *pins;
	int count;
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

/*
 * The GPUs were found without regard to models, and for a demand that may not spread evenly over them.  Only these
 * pins are exempt from quotas, so a trigger may not put others in their place.
 */
static void
write_pins(void *state)
{
	static Statement update = {
		.sql = "UPDATE resched.bookings b SET pins = coalesce(b.pins, '') OPERATOR(resched.+) f.pins"
			   " FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) f (id, pins)"
			   " WHERE b.id OPERATOR(pg_catalog.=) f.id AND b.models IS NULL"
			   "   AND coalesce(resched.gpus(b.pins), '') OPERATOR(pg_catalog.=) ''"
			   "   AND resched.amount(b.demand, 'gpu') OPERATOR(pg_catalog.=)"
			   "       (SELECT coalesce(pg_catalog.sum(amount), 0) FROM resched.amounts(f.pins)"
			   "        WHERE dimension OPERATOR(pg_catalog.!~) 'mem')"
			   "   AND b.id OPERATOR(pg_catalog.=) ANY (SELECT id FROM resched.bookings"
			   "       WHERE id OPERATOR(pg_catalog.=) ANY ($1) FOR NO KEY UPDATE SKIP LOCKED)"
			   " RETURNING EXISTS (SELECT FROM resched.amounts(resched.excess(b.pins, f.pins))"
			   "                   WHERE amount OPERATOR(pg_catalog.>) 0 AND pg_catalog.starts_with(dimension, 'gpu/'))"
			   "           OR resched.fits_within(f.pins, b.pins) IS NOT TRUE",
		.writes = true};
	Pinning *pinning = state;
	QueryResult has_other_pins;

	pinning->impatience.subtransaction = GetCurrentSubTransactionId();
	note_pinning_command();
	has_other_pins = QUERY_RUN(&update,
							   {INT8ARRAYOID, ids_to_array(pinning->ids, pinning->count), false},
							   array_argument(pinning->pins, pinning->count, resources_type()));
	for (int i = 0; i < has_other_pins.count; i++)
		if (DatumGetBool(result_cell(&has_other_pins, i, 0).value))
			ereport(ERROR, errcode(ERRCODE_EXCLUSION_VIOLATION), errmsg("a trigger gave a booking other pins"));
}

/*
 * The GPU has been accepted, so whoever the pins would wait for may be waiting for that.  Nor may a refusal, or a
 * concurrent change of a booking, cost the caller the GPU or the other bookings their pins.  Those that get none are
 * still counted on the GPUs.
 */
static void
give_pins(const int64 *ids, Datum *pins, int count)
{
	Pinning pinning = {.ids = ids, .pins = pins, .count = count};
	ErrorData *error = attempt_impatiently(write_pins, &pinning, &pinning.impatience);
	int half = count / 2;

	/* An update that failed before it began would leave its command id to the caller's next write. */
	(void) GetCurrentCommandId(true);
	if (error == NULL || pinning.impatience.xid != NO_XID)
		return;
	if (error->sqlerrcode != ERRCODE_EXCLUSION_VIOLATION && error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE)
		ReThrowError(error);
	if (half == 0)
		return;
	give_pins(ids, pins, half);
	give_pins(ids + half, pins + half, count - half);
}

void
pin_upcoming_bookings(Datum instance)
{
	const Rule *rule = &builtin_rules()->instances;
	ReadView view = view_begin_in_flight();
	const KeyTimeline *kt;
	int64 *ids;
	Datum *pins;
	int count = 0;

	view.pins = PINS_OF_GPUS;
	kt = key_timeline_read(rule, &view, dimensions_create(&pg_allocator), &instance, (Span){view.clock, INSTANT_MAX});
	view_end(&view);
	ids = palloc(kt->timeline.entry_count * sizeof(int64));
	pins = palloc(kt->timeline.entry_count * sizeof(Datum));
	for (int i = 0; !devices_of(kt)->lacks_gpus && kt->blocking_xid == NO_XID && i < kt->timeline.entry_count; i++)
	{
		const Entry *entry = &kt->timeline.entries[i];

		if (!entry->is_unpinned || entry->row_state == ROW_IN_FLIGHT || entry->span.start <= view.clock)
			continue;
		ids[count] = entry->id;
		pins[count++] = resources_to_datum(pins_found(&kt->timeline, entry));
	}
	if (count > 0 && is_admin() && may_update(rule->loads))
		give_pins(ids, pins, count);
}

/* What the pins add to a quota comes from the change to the instance, which quotas do not hold up. */
bool
is_pinning_change(const Change *change, const TableDesc *desc)
{
	RowVersion old;
	RowVersion new;

	return is_pinning_command(change->command) && change_version(change, desc, ROW_OWN_DELETE, &old) &&
		   change_version(change, desc, ROW_OWN_INSERT, &new) &&
		   versions_differ_only_in(desc, &new, &old, BOOKING_PINS);
}
