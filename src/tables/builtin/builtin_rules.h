/*
 * builtin_rules.h
 *	  The two rules over the tables that setup() makes.
 */
#ifndef RESCHED_TABLES_BUILTIN_BUILTIN_RULES_H
#define RESCHED_TABLES_BUILTIN_BUILTIN_RULES_H

#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "tables/read/rule.h"

/* The name of the guard's constraint trigger, on every table that has one. */
#define GUARD_CONSTRAINT "within_capacity"

/* The columns of bookings, as both rules' sources number them. */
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
	BOOKING_INSTANCE /* only where the key is the owner */
};

/* The columns of capacities and of quotas. */
enum
{
	BOUND_KEY,
	BOUND_DURING,
	BOUND_AMOUNT,
	BOUND_HOURS
};

typedef enum BookingState
{
	STATE_CONFIRMED,
	STATE_HELD,
	STATE_BLOCKED,
	STATE_CANCELLED,
	STATE_UNKNOWN
} BookingState;

typedef struct Builtin
{
	Rule instances;
	Rule quotas;
	TableDesc *requests; /* bookings by owner and request key */

	/* Of bookings. */
	AttrNumber models_attnum;
	AttrNumber request_attnum;
	AttrNumber member_attnum;
} Builtin;

/* Locks the tables.  It is an error if they are missing, or a column is. */
extern const Builtin *builtin_rules(void);

/* Does builtin_rules() need the table's column or, if that is NULL, the table? */
extern bool builtin_needs(const Builtin *builtin, Oid relid, const char *column);

/* Has the last entry of an instance's timeline hold a booking's amounts and pins. */
extern void add_holdings(struct KeyTimeline *kt, Resources demand, bool exclusive, Resources pins);

/* Of two versions of an owner's booking: is the new one where the old one was, with no more demand or pins? */
extern bool booking_holds_no_more(const RowVersion *new, const RowVersion *old);

extern BookingState booking_state(Datum name);

/* When the booking stops being live: INSTANT_MIN if it is cancelled, and INSTANT_MAX unless it is held. */
extern Instant booking_expiry(BookingState state, NullableDatum expires_at);

static inline bool
text_is(Datum value, const char *string)
{
	const text *bytes = DatumGetTextPP(value);

	return VARSIZE_ANY_EXHDR(bytes) == strlen(string) && memcmp(VARDATA_ANY(bytes), string, strlen(string)) == 0;
}

static inline NullableDatum
version_cell(const RowVersion *version, int column)
{
	return (NullableDatum){version->values[column], version->nulls[column]};
}

/* NULL is the empty map. */
extern Resources resources_from_cell(NullableDatum cell);

#endif
