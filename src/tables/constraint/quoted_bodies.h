/*
 * quoted_bodies.h
 *	  The immutable functions with a body in quotes that may use an object.
 *
 * Each of these returns OIDs, and errs towards too many.
 */
#ifndef RESCHED_QUOTED_BODIES_H
#define RESCHED_QUOTED_BODIES_H

#include "nodes/pg_list.h"

/* Those that have the name as a word, in any case, and can reach the schema.  InvalidOid is for any schema. */
extern List *quoted_bodies_naming(const char *name, Oid schema);

/* Those that have the label as a word, and may have a value of the enum. */
extern List *quoted_bodies_with_label(const char *label, Oid type);

/* Those that may apply the cast, which may just have been dropped. */
extern List *quoted_bodies_casting(Oid cast);

/* Those with the word in a SET clause, as a schema is in their search path. */
extern List *functions_with_setting(const char *word);

#endif
