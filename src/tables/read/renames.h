/*
 * renames.h
 *	  The other names that this transaction has given to a key.
 *
 * A key is renamed when its row in the rule's parent table is updated to
 * another key.  That is read from the row's chain of versions, so it does not
 * matter how the update came about, or which triggers have fired so far.
 */
#ifndef RESCHED_RENAMES_H
#define RESCHED_RENAMES_H

#include "tables/read/rule.h"

/* A list of keys. */
extern List *key_later_names(const Rule *rule, const Datum *key);

extern bool key_was_renamed(const Rule *rule, const Datum *from, const Datum *to);

#endif
