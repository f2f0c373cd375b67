/*
 * call_text.h
 *	  The call of add_constraint() that would make a constraint.
 *
 * psql's \d shows a trigger's arguments but not its comment, so the call is kept as the second argument of the
 * constraint's trigger.  It is there only to be read by people.
 */
#ifndef RESCHED_TABLES_CONSTRAINT_CALL_TEXT_H
#define RESCHED_TABLES_CONSTRAINT_CALL_TEXT_H

#include "catalog/objectaddress.h"

#include "tables/constraint/definition.h"

/* As they would be written in an argument, up to the first that is 0.  NULL if there are none. */
extern char *columns_text(Oid relid, const AttrNumber *columns, int count);

extern const char *timing_text(const Definition *definition);

/* A statement that reads the same under any search_path.  NULL if the constraint has lost its limit. */
extern char *call_text(const Definition *definition);

/* Rewrites the call in the trigger of each constraint that the object is part of, or is named in. */
extern void call_texts_refresh(ObjectAddress object);

#endif
