/*
 * era.h
 *	  Telling whether load has come or gone without a rule's tallies hearing of it.
 */
#ifndef RESCHED_ERA_H
#define RESCHED_ERA_H

#include "tables/read/rule.h"

/* An upper bound holds while the first two stay the same, and a lower bound while all three do. */
typedef struct Era
{
	uint64 stamp; /* of the catalog rows of the database, the rule's views, its tables and their triggers */
	uint64 arrivals;
	uint64 removals;
} Era;

static inline bool
era_has_same_arrivals(const Era *one, const Era *other)
{
	return one->stamp == other->stamp && one->arrivals == other->arrivals;
}

/* False if some changes would go unnoticed, or this transaction has altered one of the tables or views. */
extern bool era_read(const Rule *rule, Era *era);

/* Is no transaction changing anything on which it depends what the rule's rows hold? */
extern bool era_is_quiet(const Rule *rule);

/* Could rows have been going unnoticed since it was read, as when another transaction truncates a partition? */
extern bool era_may_be_ending(const Rule *rule, const Era *era);

/* Has this transaction updated or deleted a row of any guarded table? */
extern bool era_saw_own_removal(void);

/* Voids the tallies of a rule, or of all rules over a table.  The rows concerned must have been published. */
extern void era_end(Oid rule_or_table);

extern void era_watch(void);

#endif
