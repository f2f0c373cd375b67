/*
 * builtin_rules.h
 *	  The two rules over the tables that setup() makes.
 */
#ifndef RESCHED_BUILTIN_RULES_H
#define RESCHED_BUILTIN_RULES_H

#include "tables/builtin/instance_rule.h"

typedef struct Builtin
{
	Rule instances;
	Rule quotas;		 /* for a booking of the key's */
	Rule accounts;		 /* the same, for the key's own account alone */
	TableDesc *requests; /* bookings by owner and request key */

	/* These are NULL if quotas.owners is. */
	TableDesc *keepers; /* instances, with the owners that they are kept for */

	/* Columns of bookings that no rule reads. */
	AttrNumber models_attnum;
	AttrNumber request_attnum;
	AttrNumber member_attnum;
} Builtin;

/* Locks the tables.  It is an error if they are missing, or a column is. */
extern const Builtin *builtin_rules(void);

/* Does builtin_rules() need the table's column or, if that is NULL, the table? */
extern bool builtin_needs(const Builtin *builtin, Oid relid, const char *column);

#endif
