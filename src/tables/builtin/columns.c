/*
 * columns.c
 *	  The columns of the built-in tables, as their rules read them.
 *
 * Users may add columns to these tables, so ours are found by name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "tables/builtin/columns.h"
#include "util/catalog.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

Resources
resources_from_cell(NullableDatum cell)
{
	return cell.isnull ? NO_RESOURCES : resources_from_datum(cell.value);
}

Models
models_from_cell(NullableDatum array)
{
	Models models = {.alloc = &pg_allocator};
	Datum *elements;
	bool *nulls;

	if (array.isnull)
		return models;
	deconstruct_array(
		DatumGetArrayTypeP(array.value), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &models.count);
	models.names = palloc(models.count * sizeof(char *));
	for (int i = 0; i < models.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (nulls[i])
			ereport(ERROR,
					errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("a GPU model must not be null"),
					errhint("Leave \"models\" out to accept any model."));
		models.names[i] = TextDatumGetCString(elements[i]);
	}
	return models;
}

BookingState
booking_state(Datum name)
{
	if (text_is(name, "confirmed"))
		return STATE_CONFIRMED;
	if (text_is(name, "held"))
		return STATE_HELD;
	if (text_is(name, "blocked"))
		return STATE_BLOCKED;
	return text_is(name, "cancelled") ? STATE_CANCELLED : STATE_UNKNOWN;
}

Instant
booking_expiry(BookingState state, NullableDatum expires_at)
{
	if (state == STATE_CANCELLED)
		return INSTANT_MIN;
	return state == STATE_HELD && !expires_at.isnull ? DatumGetInt64(expires_at.value) : INSTANT_MAX;
}

BookingState
state_of(const RowVersion *version)
{
	return version->nulls[BOOKING_STATE] ? STATE_UNKNOWN : booking_state(version->values[BOOKING_STATE]);
}

Entry *
begin_booking(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, bool with_pins)
{
	int64 id = DatumGetInt64(version->values[BOOKING_ID]);
	BookingState state = state_of(version);
	Instant expires = booking_expiry(state, version_cell(version, BOOKING_EXPIRES_AT));
	Entry *entry;

	if (expires <= kt->view->clock || view_ignores_id(kt->view, id) ||
		!key_timeline_can_read(kt, desc, version, BOOKING_DEMAND) ||
		(with_pins && !key_timeline_can_read(kt, desc, version, BOOKING_PINS)))
		return NULL;
	entry = state == STATE_BLOCKED ? key_timeline_add_unmerged(kt, version, ROLE_LOAD, version->span)
								   : key_timeline_add_entry(kt, version, ROLE_LOAD);
	entry->id = id;
	entry->is_block = state == STATE_BLOCKED;
	entry->expires = expires;
	return entry;
}

bool
is_exclusive(const RowVersion *version)
{
	return !version->nulls[BOOKING_EXCLUSIVE] && DatumGetBool(version->values[BOOKING_EXCLUSIVE]);
}

TableDesc *
begin_dated_table(CacheEntry *cache, const char *table, const char *key)
{
	TableDesc *desc = desc_begin(cache, builtin_table(table));

	desc_add_key(desc, key, TEXTOID);
	desc->window.start = desc_add_column(desc, "during", TSTZRANGEOID);
	return desc;
}

TableDesc *
begin_bookings_table(CacheEntry *cache, const char *key)
{
	TableDesc *desc = begin_dated_table(cache, "bookings", key);

	desc_add_column(desc, "id", INT8OID);
	desc_add_column(desc, "demand", resources_type());
	desc_add_column(desc, "exclusive", BOOLOID);
	desc_add_column(desc, "pins", resources_type());
	desc_add_column(desc, "state", TEXTOID);
	desc_add_column(desc, "expires_at", TIMESTAMPTZOID);
	desc_add_column(desc, "models", TEXTARRAYOID);
	return desc;
}
