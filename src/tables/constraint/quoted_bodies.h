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

/* Those that may have the schema in a search path of their own. */
extern List *functions_with_path(const char *schema);

/* Those that may come by a value of the type, whatever the form of their body. */
extern List *functions_reaching(Oid type);

#endif
