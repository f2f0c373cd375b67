/*
 * columns.h
 *	  The columns of the built-in tables, as their rules read them.
 */
#ifndef RESCHED_COLUMNS_H
#define RESCHED_COLUMNS_H

#include "utils/builtins.h"

#include "algo/gpu/gpu.h"
#include "tables/read/key_timeline.h"

/* The name of the guard's constraint trigger, on every table that has one. */
#define GUARD_CONSTRAINT "within_capacity"

/* The columns of bookings, as both rules number them. */
enum
{
	BOOKING_KEY, /* the instance, or the owner */
	BOOKING_DURING,
	BOOKING_ID,
	BOOKING_DEMAND,
	BOOKING_EXCLUSIVE,
	BOOKING_PINS,
	BOOKING_STATE,
	BOOKING_EXPIRES_AT,
	BOOKING_MODELS,
	BOOKING_INSTANCE, /* this and the next only where the key is the owner */
	BOOKING_PREEMPTIBLE
};

/* The columns of capacities and of quotas. */
enum
{
	BOUND_KEY,
	BOUND_DURING,
	BOUND_AMOUNT,
	BOUND_HOURS,
	QUOTA_ID,
	QUOTA_PER_CHILD,
	QUOTA_PERIOD,
	QUOTA_TIME_ZONE,
	QUOTA_MODELS,
	QUOTA_EXEMPTS_PREEMPTIBLE,
	QUOTA_MAX_DURATION,
	QUOTA_MAX_ADVANCE,
	QUOTA_MAX_HOLD
};

typedef enum BookingState
{
	STATE_CONFIRMED,
	STATE_HELD,
	STATE_BLOCKED,
	STATE_CANCELLED,
	STATE_UNKNOWN
} BookingState;

static inline bool
text_is(Datum value, const char *string)
{
	const text *bytes = DatumGetTextPP(value);

	return VARSIZE_ANY_EXHDR(bytes) == strlen(string) && memcmp(VARDATA_ANY(bytes), string, strlen(string)) == 0;
}

extern BookingState booking_state(Datum name);

/* When the booking stops being live: INSTANT_MIN if it is cancelled, and INSTANT_MAX unless it is held. */
extern Instant booking_expiry(BookingState state, NullableDatum expires_at);

static inline NullableDatum
version_cell(const RowVersion *version, int column)
{
	return (NullableDatum){version->values[column], version->nulls[column]};
}

/* Of a column that a table lacks until setup() has brought it up to date. */
static inline NullableDatum
later_cell(const TableDesc *desc, const RowVersion *version, int column)
{
	return column < desc->column_count ? version_cell(version, column) : (NullableDatum){.isnull = true};
}

static inline bool
cell_is_true(NullableDatum cell)
{
	return !cell.isnull && DatumGetBool(cell.value);
}

/* NULL is the empty map. */
extern Resources resources_from_cell(NullableDatum cell);

/* Refuses a null element. */
extern Models models_from_cell(NullableDatum array);

/* These begin the description of a table with a key and a window, and add the other columns of bookings to it. */
extern TableDesc *begin_dated_table(CacheEntry *cache, const char *table, const char *key);
extern TableDesc *begin_bookings_table(CacheEntry *cache, const char *key);

extern BookingState state_of(const RowVersion *version);
extern bool is_exclusive(const RowVersion *version);

/* Starts the entry of a live booking.  Returns NULL if it is not one, or cannot be read. */
extern Entry *begin_booking(const TableDesc *desc, const RowVersion *version, KeyTimeline *kt, bool with_pins);

#endif
