/*
 * fixed_settings.h
 *	  The session's settings that an immutable expression can follow.
 *
 * The text of a bytea or a float, quote_ident(), age() and the abbreviation of a time zone count as immutable, but
 * depend on whoever computes them, and so may any function of a user's.  The guard computes them under fixed settings,
 * so that all writers count the same rows.  Its answer could then differ from the one that the writer's own queries
 * get, so a new row is also computed under the session's settings, and is refused unless the two agree.
 */
#ifndef RESCHED_FIXED_SETTINGS_H
#define RESCHED_FIXED_SETTINGS_H

#include "nodes/nodes.h"

/* Functions in C, as most of an extension's are, are taken not to. */
extern bool expression_follows_settings(Node *expression);

/* Until the caller's GUC nesting level ends.  Those that are cheap to test are fixed for any expression. */
extern void settings_fix(bool are_followed);

/* For a row of the relation that comes out differently under the session's settings. */
extern void settings_refuse_row(Oid relid);

#endif
