/*
 * key_timeline.h
 *	  The timeline of one key under one rule, read from the tables.
 */
#ifndef RESCHED_KEY_TIMELINE_H
#define RESCHED_KEY_TIMELINE_H

#include "tables/read/heap_scan.h"
#include "tables/read/rule.h"

typedef struct KeyTimeline
{
	const Rule *rule;
	const ReadView *view;
	const Datum *key;
	Timeline timeline;
	void *rule_state;	 /* see RuleRoutine */
	bool needs_own_read; /* was a read of many keys at once not enough for this one? */

	/* A transaction in flight that must end before anything can be judged, as when its row could not be read. */
	Xid blocking_xid;

	/* One on which it depends what this transaction has changed here; see RowVersion. */
	Xid hangs_on;

	/* Versions of loads that are added as if they had been read. */
	const RowVersion *unwritten;
	int unwritten_count;
	bool only_unwritten; /* are they then the only loads? */

	Span loads_span;   /* in which it has all the loads */
	uint64 loads_cost; /* the tuples that were read to find them */
	bool defies_tally; /* does its load depend on more than what each row holds, or its bounds on its load? */

	/* Dimensions in which what a row holds depends on the look, so that no other can use the sum. */
	Bitmapset *untallied;

	/* Loads in flight, until the versions of each row are merged. */
	struct Unsettled *unsettled;
	int unsettled_count;
	int unsettled_allocated;
} KeyTimeline;

/* Nothing is read yet.  The key and the view must outlive it.  Here and below, NULL gets dimensions of its own. */
extern KeyTimeline *key_timeline_create(const Rule *rule, const ReadView *view, Dimensions *dimensions,
										const Datum *key);

/* One that can be added to without changing the original. */
extern KeyTimeline key_timeline_copy(const KeyTimeline *kt);

/* Reads what the key has at all times, such as an instance's devices. */
extern void key_timeline_read_timeless(KeyTimeline *kt);

/* Reads the bounds in the span, and the loads that they bear on. */
extern void key_timeline_read_span(KeyTimeline *kt, Span span);

/* For a caller who adds loads by hand: the steps of key_timeline_read_span() before and after them. */
extern void key_timeline_read_bounds(KeyTimeline *kt, Span span);
extern void key_timeline_finish_loads(KeyTimeline *kt);

/* Creates the timeline of a key, and reads its devices, bounds and loads in the span. */
extern KeyTimeline *key_timeline_read(const Rule *rule, const ReadView *view, Dimensions *dimensions, const Datum *key,
									  Span span);

/* In tuples.  Those of a scan for many keys are known only by what they came to. */
static inline int64
key_timeline_cost(const KeyTimeline *kt)
{
	return Max((int64) kt->loads_cost, kt->timeline.entry_count);
}

/* Could its rows come to hold more than its entries show, with no further write? */
static inline bool
key_timeline_is_uncertain(const KeyTimeline *kt)
{
	return kt->defies_tally || kt->blocking_xid != NO_XID || kt->hangs_on != NO_XID;
}

/* A transaction in flight that is changing it, or NO_XID. */
extern Xid key_timeline_any_xid(const KeyTimeline *kt);

/* The timelines of many keys, read with one scan of each table. */
typedef struct KeyTimelines
{
	const Rule *rule;
	const ReadView *view;
	Dimensions *dimensions;
	KeyMap *by_key;
	List *list; /* in the order added */

	/* Which keys to add as their loads are read; none if there are no parts. */
	uint32 part;
	uint32 parts;

	KeyTimeline *last; /* that a row was found for, or NULL */
} KeyTimelines;

extern KeyTimelines key_timelines_create(const Rule *rule, const ReadView *view, Dimensions *dimensions, int expected);
extern KeyTimeline *key_timelines_add(KeyTimelines *timelines, const Datum *key);

/* Reads the timelines that were added, devices included. */
extern void key_timelines_read(KeyTimelines *timelines, Span span);

/* For a RuleRoutine: these add the rows of one of its tables. */
extern void key_timeline_scan(KeyTimeline *kt, const TableDesc *desc, Selection selection);
extern void key_timeline_add_unwritten(KeyTimeline *kt);
extern void key_timelines_scan(KeyTimelines *timelines, const TableDesc *desc, Span span);

/* Adds and reads the timeline of every key that has load in the span, or of one of several parts of them. */
extern void key_timelines_read_all(KeyTimelines *timelines, Span span, uint32 part, uint32 parts);

/* For a TableDesc's add_row: starts the version's entry. */
extern Entry *key_timeline_add_entry(KeyTimeline *kt, const RowVersion *version, Role role);

/* The same for a load that counts in full even beside another version of its row. */
extern Entry *key_timeline_add_unmerged(KeyTimeline *kt, const RowVersion *version, Role role, Span span);

/* Can the column be read?  If not, the timeline is marked as blocked by the version's transaction. */
extern bool key_timeline_can_read(KeyTimeline *kt, const TableDesc *desc, const RowVersion *version, int column);

/* renames.c */

/* Is the key a row of the rule's parent? */
extern bool key_exists(const Rule *rule, const ReadView *view, const Datum *key);

/* A parent row's loss of a key to another. */
typedef struct Rename
{
	CommandId command;
	RowVersion removed; /* only its place can be relied on */
} Rename;

/* At any time in this transaction, whatever has happened since. */
extern List *key_renames(const Rule *rule, const Datum *key);
extern bool key_was_renamed(const Rule *rule, const Datum *key);

/* Does its row have the key now? */
extern bool rename_ends_under(const Rule *rule, const Rename *rename, const Datum *key);

/* Does a parent row that got the one name before "got_before", and still had it at "had_at", have the other now? */
extern bool key_is_now_named(const Rule *rule, const Datum *from, const Datum *to, CommandId got_before,
							 CommandId had_at);

#endif
