/*
 * user_rules.h
 *	  The rules on a user's own tables.
 */
#ifndef RESCHED_USER_RULES_H
#define RESCHED_USER_RULES_H

#include "tables/constraint/definition.h"
#include "tables/read/rule.h"

/* The Rules whose loads are the table's rows, in order of name.  Locks their tables. */
extern List *table_rules(Oid relid);

/* The rule that one of our triggers guards; NULL for a limit trigger whose constraint is gone. */
extern const Rule *rule_of_trigger(Oid trigger);

/* The same for a trigger on a table beneath a derived constraint, and that table. */
extern const Rule *rule_of_base_trigger(Oid trigger, Oid *table);

/* Gives each table beneath a derived rule the triggers that it lacks. */
extern void rule_complete_triggers(const Rule *rule);

/* Refuses one that is negative or too large. */
extern void require_readable_amount(const TableDesc *desc, const RowVersion *version);

/* The table that one of our triggers, or the one that it was cloned from, was made on. */
extern Oid table_of_trigger(Oid trigger);

/* The same rule, with the partitions that have been attached since it was fetched. */
extern const Rule *rule_current(const Rule *rule);

/* Refuses columns of types that will not do.  "cache" may be NULL. */
extern TableDesc *describe_definition(CacheEntry *cache, const Definition *definition);

/* Does the table's amount or limit have dimensions, rather than being a number? */
extern bool desc_has_resources(const TableDesc *desc);

/* Finds the foreign key from the key's columns to the parent, and the columns that it refers to. */
extern bool find_foreign_key(const Definition *definition, Oid parent, AttrNumber *referenced);

/* Is there one to the very columns that the limit trigger has for its key? */
extern bool has_foreign_key(const Definition *definition, const Definition *limit_trigger);

/* The tables that foreign keys lead to from the table. */
extern List *referenced_tables(Oid relid);

#endif
