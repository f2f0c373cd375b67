/*
 * rule.h
 *	  One capacity rule: for each key, what overlaps must stay within bounds.
 */
#ifndef RESCHED_TABLES_READ_RULE_H
#define RESCHED_TABLES_READ_RULE_H

#include "tables/read/table_desc.h"

typedef enum RuleKind
{
	RULE_INSTANCE,
	RULE_QUOTA,
	RULE_TABLE /* a constraint on a table of the user's */
} RuleKind;

typedef struct Rule
{
	RuleKind kind;
	Oid id; /* of some object that is this rule's alone */
	const char *name;
	Bounding bounding;
	TableDesc *loads;
	TableDesc *bounds; /* supplies or limits; NULL if the limit is the constant */
	Resources constant;
	TableDesc *devices;		   /* supplies for pins, or NULL */
	TableDesc *failed_devices; /* the same table, read only to see whether there are any */

	/* The table, if any, in which a key is a row, to be seen by those who ask about it. */
	TableDesc *parent;

	/* Of a RULE_TABLE. */
	const struct Definition *definition;
	bool lacks_foreign_key; /* to the table that has its limit */
} Rule;

static inline const KeyShape *
rule_key(const Rule *rule)
{
	return &rule->loads->key;
}

static inline TimeType
rule_time_type(const Rule *rule)
{
	return rule->loads->window.type;
}

/* The clock in the rule's type of time.  Where that has no zone, the earliest that it is anywhere. */
static inline Instant
rule_present(const Rule *rule, Instant clock)
{
	Instant earliest = clock - 12 * USECS_PER_HOUR;

	if (rule_time_type(rule) == TIME_TIMESTAMPTZ)
		return clock;
	return rule_time_type(rule) == TIME_TIMESTAMP ? earliest : earliest - earliest % USECS_PER_DAY;
}

#endif
