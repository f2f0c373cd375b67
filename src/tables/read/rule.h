/*
 * rule.h
 *	  One capacity rule: for each key, what overlaps must stay within bounds.
 */
#ifndef RESCHED_RULE_H
#define RESCHED_RULE_H

#include "algo/timeline/growth.h"
#include "tables/read/table_desc.h"

typedef enum RuleKind
{
	RULE_INSTANCE,
	RULE_QUOTA,
	RULE_TABLE /* a constraint on a table of the user's */
} RuleKind;

struct KeyTimelines;
struct Rule;

/*
 * What one kind of rule adds to the reading and checking that all rules share.  Any member may be left zero.
 * tables/builtin/instance_rule.c has the fullest example.
 */
typedef struct RuleRoutine
{
	Size state_size; /* of the rule_state of each of its timelines, which starts as zeros */

	/* Reads what a key has at all times, before its bounds and loads. */
	void (*read_timeless)(struct KeyTimeline *kt);

	/* The same for many keys at once, after their loads. */
	void (*read_timeless_of_all)(struct KeyTimelines *timelines);

	/* In place of timeline_expect(), before many keys are read at once with about so many loads and bounds each. */
	void (*expect_of_all)(const struct KeyTimelines *timelines, int entries);

	/* In place of reading the key's own rows of the bounds and the loads. */
	void (*read_span)(struct KeyTimeline *kt, Span span);

	/* For a rule with read_span: the keys that could be exceeded in the span.  It may add to the view. */
	List *(*list_keys)(const struct Rule *rule, struct ReadView *view, Span span);

	/* The span that must be read to answer for this one, given the loads found so far. */
	Span (*span_needed)(const struct KeyTimeline *kt, Span span);

	/* Completes the loads once all have been read. */
	void (*finish_loads)(struct KeyTimeline *kt);

	/* Can the growth of a load be told from its two versions?  If not, the new one is checked as an insert. */
	bool (*can_compare)(const TableDesc *desc, const RowVersion *new, const RowVersion *old);

	/* In place of growth_of(), for a row of one of its tables.  Also says which pins its check must read. */
	Growth (*find_growth)(const struct Rule *rule, const TableDesc *desc, Timeline *versions, Instant from,
						  PinScope *pins);

	/* Adds to that growth what only the key's other rows reveal. */
	Growth (*widen_growth)(const struct KeyTimeline *kt, const TableDesc *desc, const Timeline *versions,
						   Growth growth);

	/* In place of that for a load, whose versions can be measured only on the key's timeline.  "old" may be NULL. */
	Growth (*measure_growth)(const struct KeyTimeline *kt, const RowVersion *new, const RowVersion *old, Growth growth);
} RuleRoutine;

typedef struct Rule
{
	RuleKind kind;
	Oid id; /* of some object that is this rule's alone */
	const char *name;
	Bounding bounding;
	RuleRoutine routine;
	TableDesc *loads;
	TableDesc *bounds; /* supplies or limits; NULL if the limit is the constant */
	Resources constant;
	TableDesc *devices;		   /* supplies for pins, or NULL */
	TableDesc *failed_devices; /* the same table, read only to see whether there are any */

	/* The table, if any, in which a key is a row, to be seen by those who ask about it. */
	TableDesc *parent;

	/* Of a RULE_QUOTA. */
	const struct Rule *instances; /* whose timelines tell what a booking takes */
	TableDesc *owners;			  /* NULL until setup() has made that table, and the columns that come with it */
	bool judges_own_account;	  /* and not those above the key? */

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
