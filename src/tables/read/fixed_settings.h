/*
 * fixed_settings.h
 *	  The session's settings that an immutable expression can follow.
 *
 * The text of a bytea or a float, quote_ident(), age() and the abbreviation of a time zone count as immutable, but
 * depend on whoever computes them.  The guard does so under fixed settings, while an index has them as each writer did.
 */
#ifndef RESCHED_FIXED_SETTINGS_H
#define RESCHED_FIXED_SETTINGS_H

#include "nodes/nodes.h"

/* It does not look into a user's functions. */
extern bool expression_follows_settings(Node *expression);

/* Fixes those that the expression can follow, until the caller's GUC nesting level ends. */
extern void settings_fix(Node *expression, bool calls_user_code);

#endif
