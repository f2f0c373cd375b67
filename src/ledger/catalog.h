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

#endif
