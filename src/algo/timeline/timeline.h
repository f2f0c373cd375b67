/*
 * timeline.h
 *	  Everything that bears on one key over a span: load, and what bounds it.
 *
 * A timeline is an unordered list of entries, one for each row version read.
 * sweep.h walks through it in time order.
 */
#ifndef RESCHED_ALGO_TIMELINE_TIMELINE_H
#define RESCHED_ALGO_TIMELINE_TIMELINE_H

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
typedef enum Standing
{
	STANDING_SURE,	  /* committed, and nobody is removing it */
	STANDING_MAYBE,	  /* another transaction is adding or removing it */
	STANDING_ADDED,	  /* by this transaction */
	STANDING_REMOVED, /* by this transaction; it only shows what has changed */
	STANDING_COUNT
} Standing;

/* How a timeline is bounded. */
typedef enum Bounding
{
	BOUNDED_BY_SUPPLY, /* nothing may be held unless it is supplied */
	BOUNDED_BY_LIMITS  /* anything may be held unless it is limited */
} Bounding;

/* The capacity where no limit applies.  No load comes near it. */
#define AMOUNT_UNLIMITED (AMOUNT_LIMIT * 100000000)

/* An opaque name for a transaction. */
typedef uint32_t Writer;

#define NO_WRITER ((Writer) 0)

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
	Writer writer;	 /* whose fate a STANDING_MAYBE entry shares */
	int first;		 /* its holdings, in the timeline's array */
	int count;
	uint8_t role;
	uint8_t standing;
	bool is_block;	  /* maintenance */
	bool is_unpinned; /* its cards are the reading's choice; see unpinned.h */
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
	int pin_room;
	bool has_changed; /* has the transaction written one of the devices, so that the totals have no baseline? */
} Failures;

/* A card, by its dimensions, that may be shown as more used than its shares add up to; see memory.h. */
typedef struct ShownCard
{
	int share;
	int memory;
	int beyond_share; /* or NO_DIMENSION */
	Amount whole_share;
	Amount whole_memory;
	bool healthy;
} ShownCard;

typedef struct Timeline
{
	const Env *env;
	Dimensions *dimensions;
	Bounding bounding;
	bool lacks_baseline; /* do the standings not tell what this transaction has changed? */
	Entry *entries;
	int entry_count;
	int entry_room;
	Holding *holdings;
	int holding_count;
	int holding_room;
	const Failures *failures; /* or NULL */
	const ShownCard *shown_cards;
	int shown_card_count;
} Timeline;

static inline Timeline
timeline_empty(const Env *env, Dimensions *dimensions, Bounding bounding)
{
	return (Timeline){.env = env, .dimensions = dimensions, .bounding = bounding};
}

/* Starts an entry, which holds whatever is added before the next one.  The pointer lasts as long. */
static inline Entry *
timeline_add(Timeline *timeline, Role role, Standing standing, Span span)
{
	Entry *entry;

	timeline->entries =
		env_reserve(timeline->env, timeline->entries, timeline->entry_count, &timeline->entry_room, sizeof(Entry));
	entry = &timeline->entries[timeline->entry_count++];
	*entry = (Entry){
		.span = span, .expires = INSTANT_MAX, .first = timeline->holding_count, .role = role, .standing = standing};
	return entry;
}

/* An entry may hold each dimension once. */
static inline void
timeline_hold(Timeline *timeline, int dimension, Amount amount)
{
	timeline->holdings = env_reserve(
		timeline->env, timeline->holdings, timeline->holding_count, &timeline->holding_room, sizeof(Holding));
	timeline->holdings[timeline->holding_count++] = (Holding){amount, dimension};
	timeline->entries[timeline->entry_count - 1].count++;
}

/* Starts to fetch the memory that the next entry will take.  Unless it is inlined, gcc drops it as having no effect. */
__attribute__((always_inline)) static inline void
timeline_prefetch(const Timeline *timeline)
{
	if (timeline->entry_count == timeline->entry_room ||
		timeline->holding_room - timeline->holding_count < USUAL_HOLDINGS)
		return;
	__builtin_prefetch(&timeline->entries[timeline->entry_count].count, 1);
	__builtin_prefetch(&timeline->holdings[timeline->holding_count + 1], 1);
	__builtin_prefetch(&timeline->holdings[timeline->holding_count + USUAL_HOLDINGS - 1].dimension, 1);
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

/* Returns whether any of the amounts is positive. */
extern bool timeline_hold_all(Timeline *timeline, DimensionClass class, Resources resources);

/* Adds to what an entry holds, though others have been added since. */
extern void entry_hold_more(Timeline *timeline, Entry *entry, int dimension, Amount more);

/* Returns "absent" if the entry does not name the dimension. */
extern Amount entry_amount(const Timeline *timeline, const Entry *entry, int dimension, Amount absent);

/* Makes STANDING_MAYBE loads, of which at most one can survive, count as the largest at each instant. */
extern void timeline_take_largest(Timeline *timeline, const int *entries, int count);

/* A transaction in flight that bears on the dimension somewhere in the span, or NO_WRITER. */
extern Writer timeline_writer(const Timeline *timeline, Span span, int dimension);

/* Which dimensions the entries of one role name inside the span: an array by dimension. */
extern bool *timeline_named(const Timeline *timeline, Role role, Span span);

#endif
