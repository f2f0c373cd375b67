/*
 * triggers.h
 *	  What the guard's triggers and event triggers share.
 */
#ifndef RESCHED_TRIGGERS_H
#define RESCHED_TRIGGERS_H

#include "catalog/objectaddress.h"

#include "guard/change/change.h"
#include "tables/builtin/builtin_rules.h"
#include "util/trigger.h"

/* devices.c: checks the change of a row of resched.devices. */
extern void guard_device(Change *change, const Rule *rule);

/* ddl_drop.c */

/*
 * Reports each constraint of the table that has no foreign key to its limit.
 * Unless "parent" is InvalidOid, only those whose limit is in that table.
 */
extern void check_foreign_keys(Oid relid, Oid parent, int level);

/* ddl_alter.c */

#define REWRITE_HINT "The command would change rows that the constraint counts.  Move or cancel those in the way first."

/* The triggers of the derived constraints whose rows come from the table, in part. */
extern List *derived_over(Oid relid);

/* "validated" lists the triggers done so far, since a command on a partitioned table comes once for each partition. */
extern void validate_once(const List *triggers, List **validated);

/* Validates the constraints that read the column. */
extern void check_rewrite(ObjectAddress column, List **validated);

/* ddl_meaning.c */

/* Validates the constraints of these triggers, once a command has changed which of their rows count. */
extern void validate_predicates(const List *triggers);

/* Validates the constraints that call a body in quotes which has the name, once that may mean something else. */
extern void check_name(const char *name, Oid schema);

/* The same for a cast that has been made or dropped. */
extern void check_cast(Oid cast);

/* Validates the constraints that call any of the functions, once it has been changed or has got a namesake. */
extern void check_functions(const List *functions);

/* The same for a text search configuration or dictionary that has been made or changed. */
extern void check_text_search(void);

/* The same for whatever else the statement has made, moved or renamed. */
extern void check_new_meaning(const Node *statement, ObjectAddress object, List **validated);

/* Validates the constraints that read values of the relation's row type, once that has gained or lost a field. */
extern void check_row_type(Oid relid, List **validated);

/* The same for bodies in quotes that name the table, once one of its columns has another type. */
extern void check_column_type(Oid relid, List **validated);

/* ddl_namesakes.c: these are for types, collations and the objects of text search, and pass over any other. */

extern void check_dropped_name(Oid catalog, Oid object);
extern void check_former_name(const RenameStmt *statement, ObjectAddress object);

/* restore.c */

/* Could the session be running a dump?  Anyone can make it seem so, so this alone must never let a row in. */
extern bool may_be_restoring(void);

/* Is a restore still loading the partitions of this table, whose rows are then to be taken as they are? */
extern bool is_being_restored(Oid relid);

/* quotas.c: the first for a row of quotas, and the second for one of owners. */

extern void change_add_quota(Change *change, const Builtin *builtin);
extern void change_add_owner(Change *change, const Builtin *builtin);

#endif
