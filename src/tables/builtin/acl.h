/*
 * acl.h
 *	  What the current user may learn from timelines, which count every row.
 */
#ifndef RESCHED_ACL_H
#define RESCHED_ACL_H

#include "tables/builtin/builtin_rules.h"

/* Refuses a user who lacks SELECT on any of the rule's tables, or from whom the answers could give hidden rows away. */
extern void require_right_to_ask(const Rule *rule);

/* Is the key a row of the rule's parent, if it has one, and does row security let the user see it? */
extern bool key_is_visible(const Rule *rule, const ReadView *view, const Datum *key);

/* May a message give the key's figures?  Only if the user could ask about the rule, and can see the key. */
extern bool may_see_figures(const Rule *rule, const ReadView *view, const Datum *key);

/* The same for a key that the user has not named.  With no parent, they must be able to see a row that has it. */
extern bool may_list_key(const Rule *rule, const ReadView *view, const Datum *key);

/* Can the user see all of the tree, or a booking of this owner's?  They must have SELECT on bookings. */
extern bool may_list_owner(const Rule *rule, const Datum *name);

/* Refuses an instance that row security hides, in the same words as one that does not exist. */
extern void require_bookable(const Rule *rule, Datum instance);

/* For a booking, with the code that its foreign key would give. */
extern void refuse_unknown_instance(Datum instance);

/* Keeps the ids of the bookings that the user can see.  Returns their number. */
extern int keep_visible_bookings(const Builtin *builtin, int64 *ids, int count);

extern Datum ids_to_array(const int64 *ids, int count);

/* Refuses a user without UPDATE on capacities, saying what they tried to do. */
extern void require_admin(const char *action);
extern bool is_admin(void);
extern bool role_is_admin(Oid role);

extern bool sees_all_rows(const TableDesc *desc);

/* Could the user run an UPDATE with a WHERE clause on its table? */
extern bool may_update(const TableDesc *desc);

#endif
