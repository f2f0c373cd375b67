/*
 * catalog.h
 *	  Finding resched's own objects, whatever the search path.
 */
#ifndef RESCHED_LEDGER_CATALOG_H
#define RESCHED_LEDGER_CATALOG_H

/* One of the tables that setup() makes.  It is an error if there is none. */
extern Oid builtin_table(const char *name);

extern Oid resources_type(void);
extern Oid hashed_text_family(void);

extern Oid internal_function(const char *name);

/* For use in SQL. */
extern char *qualified_name(Oid relid);
extern char *qualified_operator(Oid operator_oid);

/* Between these, values print so that they read back the same.  Other date styles write ambiguous zones such as CST. */
extern int exact_output_begin(void);
extern void exact_output_end(int level);

/* By way of its text, unless it is of the wanted type already. */
extern Datum convert_by_text(Datum value, Oid given, Oid wanted);

#endif
