/*
 * rule.h
 *	  One capacity rule: for each key, what overlaps must stay within bounds.
 */
#ifndef RESCHED_LEDGER_RULE_H
#define RESCHED_LEDGER_RULE_H

#include "ledger/source.h"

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
	Source *loads;
	Source *bounds; /* supplies or limits; NULL if the limit is the constant */
	Resources constant;
	Source *devices; /* supplies for pins, or NULL */

	/* The table, if any, in which a key is a row, to be seen by those who ask about it. */
	Source *parent;

	/* Of a RULE_TABLE. */
	const struct Definition *definition;
	bool follows_renames; /* does the parent's trigger fire in time to tell a rename's cascade? */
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

#endif
