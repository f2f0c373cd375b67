/*
 * timeline.h
 *	  Everything that bears on one key over a span: load, and what bounds it.
 *
 * A timeline is an unordered list of entries, one for each row version read.
 * sweep.h walks through it in time order.
 */
#ifndef RESCHED_TIMELINE_H
#define RESCHED_TIMELINE_H

#include "algo/timeline/dimensions.h"
#include "algo/value/span.h"

typedef enum Role
{
	ROLE_LOAD,		   /* a booking */
	ROLE_SUPPLY,	   /* capacity that adds up */
	ROLE_LIMIT,		   /* a ceiling on the dimensions that it names; the lowest applies */
	ROLE_CLOSED_LIMIT, /* the same, and a ceiling of 0 on every other dimension */
	ROLE_BUDGET		   /* a ceiling on dimension-hours inside the entry's span */
} Role;

/* What is known of an entry's fate. */
typedef enum RowState
{
	ROW_COMMITTED,	/* committed, and nobody is removing it */
	ROW_IN_FLIGHT,	/* another transaction is adding or removing it */
	ROW_OWN_INSERT, /* by this transaction */
	ROW_OWN_DELETE, /* by this transaction; it only shows what has changed */
	ROW_STATES
} RowState;

/* What to assume of transactions in flight. */
typedef enum Assumption
{
	ASSUME_WORST,	/* each ends as suits us least */
	ASSUME_SETTLED, /* what they add or remove is not there */
	ASSUME_BEST		/* each ends as suits us most */
} Assumption;

/* How a timeline is bounded. */
typedef enum Bounding
{
	BOUNDED_BY_SUPPLY, /* nothing may be held unless it is supplied */
	BOUNDED_BY_LIMITS  /* anything may be held unless it is limited */
} Bounding;

/* The capacity where no limit applies.  No load comes near it. */
#define AMOUNT_UNLIMITED (AMOUNT_LIMIT * 100000000)

/* Stops at AMOUNT_UNLIMITED.  A plain sum of unlimited supplies, or of loads that a tally does not know, overflows. */
static inline Amount
capped_sum(Amount a, Amount b)
{
	return a > AMOUNT_UNLIMITED - b ? AMOUNT_UNLIMITED : a + b;
}

/* An opaque name for a transaction. */
typedef uint32_t Xid;

#define NO_XID ((Xid) 0)

/* Of a booking: three amounts and its occupancy.  It bears only on speed. */
#define USUAL_HOLDINGS 4

typedef struct Holding
{
	Amount amount;
	int dimension;
} Holding;

typedef struct Entry
{
	Span span;
	Instant expires; /* INSTANT_MAX unless it is a hold */
	int64_t id;		 /* of the row, for messages */
	Xid xid;		 /* whose fate a ROW_IN_FLIGHT entry shares */
	int first;		 /* its holdings, in the timeline's array */
	int count;
	uint8_t role;
	uint8_t row_state;
	bool is_block : 1;	   /* maintenance */
	bool is_unpinned : 1;  /* its pins were found by the reader, and are not in its row */
	bool names_models : 1; /* not any GPU would do */
} Entry;

typedef struct FailedPin
{
	int dimension;
	int total; /* the dimension that it is part of */
} FailedPin;

/* See failures.h. */
typedef struct Failures
{
	Instant since;
	Amount healthy[DEVICE_TOTALS];
	Amount failed[DEVICE_TOTALS];
	FailedPin *pins;
	int pin_count;
	int pins_allocated;
	bool has_changed; /* has the transaction written one of the devices, so that the totals have no baseline? */
} Failures;

struct Sweep;

typedef struct Timeline
{
	const Allocator *alloc;
	Dimensions *dimensions;
	Bounding bounding;
	bool lacks_baseline; /* do the row states not tell what this transaction has changed? */
	Entry *entries;
	int entry_count;
	int entries_allocated;
	Holding *holdings;
	int holding_count;
	int holdings_allocated;
	const Failures *failures; /* or NULL */

	/* Optional: what loads take of DEVICE_TOTALS beyond what they hold.  It is shown as used, but not judged. */
	Amount (*taken_beyond)(const struct Sweep *sweep, int dimension, Assumption assume);
	const void *taken_state;
} Timeline;

static inline Timeline
timeline_empty(const Allocator *alloc, Dimensions *dimensions, Bounding bounding)
{
	return (Timeline){.alloc = alloc, .dimensions = dimensions, .bounding = bounding};
}

/* Starts an entry, which holds whatever is added before the next one.  The pointer lasts as long. */
static inline Entry *
timeline_add(Timeline *timeline, Role role, RowState row_state, Span span)
{
	Entry *entry;

	timeline->entries = array_reserve(
		timeline->alloc, timeline->entries, timeline->entry_count, &timeline->entries_allocated, sizeof(Entry));
	entry = &timeline->entries[timeline->entry_count++];
	*entry = (Entry){
		.span = span, .expires = INSTANT_MAX, .first = timeline->holding_count, .role = role, .row_state = row_state};
	return entry;
}

/* An entry may hold each dimension once. */
static inline void
timeline_hold(Timeline *timeline, int dimension, Amount amount)
{
	timeline->holdings = array_reserve(
		timeline->alloc, timeline->holdings, timeline->holding_count, &timeline->holdings_allocated, sizeof(Holding));
	timeline->holdings[timeline->holding_count++] = (Holding){amount, dimension};
	timeline->entries[timeline->entry_count - 1].count++;
}

/* Says that an entry will soon be added. */
PREFETCHER void
timeline_prefetch(const Timeline *timeline)
{
	if (timeline->entry_count == timeline->entries_allocated ||
		timeline->holdings_allocated - timeline->holding_count < USUAL_HOLDINGS)
		return;
	prefetch(timeline->entries + timeline->entry_count, sizeof(Entry));
	prefetch(timeline->holdings + timeline->holding_count, USUAL_HOLDINGS * sizeof(Holding));
}

static inline const Holding *
entry_holdings(const Timeline *timeline, const Entry *entry)
{
	return entry->count == 0 ? NULL : timeline->holdings + entry->first;
}

static inline bool
entry_is_limit(const Entry *entry)
{
	return entry->role == ROLE_LIMIT || entry->role == ROLE_CLOSED_LIMIT;
}

/* One that can be added to without changing the original. */
extern Timeline timeline_copy(const Timeline *timeline);

/* Makes room for so many more entries of a usual size, so that they need not be moved as it grows. */
extern void timeline_expect(Timeline *timeline, int entries);

/* The same for entries that are not of the usual size. */
extern void timeline_reserve(Timeline *timeline, int entries, int holdings);

/* Returns whether any of the amounts is positive. */
extern bool timeline_hold_all(Timeline *timeline, DimensionClass class, Resources resources);

/* Adds to what an entry holds, though others have been added since. */
extern void entry_hold_more(Timeline *timeline, Entry *entry, int dimension, Amount more);

/* Returns "absent" if the entry does not name the dimension. */
extern Amount entry_amount(const Timeline *timeline, const Entry *entry, int dimension, Amount absent);

/* Makes ROW_IN_FLIGHT loads, of which at most one can survive, count as the largest at each instant. */
extern void timeline_take_largest(Timeline *timeline, const int *entries, int count);

/* A transaction in flight that bears on the dimension somewhere in the span, or NO_XID. */
extern Xid timeline_xid(const Timeline *timeline, Span span, int dimension);

/* Which dimensions the entries of one role name inside the span: an array by dimension. */
extern bool *timeline_named(const Timeline *timeline, Role role, Span span);

#endif
