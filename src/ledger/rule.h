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
	RULE_QUOTA
} RuleKind;

typedef struct Rule
{
	RuleKind kind;
	Bounding bounding;
	Source *loads;
	Source *bounds;	 /* supplies or limits */
	Source *devices; /* supplies for pins, or NULL */

	/* The table in which a key is a row, to be seen by those who ask about it. */
	Source *parent;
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
