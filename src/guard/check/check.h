/*
 * check.h
 *	  Checking changes and whole rules, and saying why one is refused.
 */
#ifndef RESCHED_CHECK_H
#define RESCHED_CHECK_H

#include "guard/change/change.h"
#include "tables/builtin/builtin_rules.h"

/* Returns once the change is accepted, which may take waiting; otherwise refuses it. */
extern void check_change(Change *change);

/* refusal.c */

/* Does not return.  The timeline is the one in which the finding was made. */
extern void refuse_change(const Change *change, const KeyCheck *check, const KeyTimeline *kt, const Finding *finding);

/* hint.c */

/* "on_pin" says that the refusal was over a device. */
extern const char *hint_of_opening(const Change *change, const KeyCheck *check, ReadView *view, bool on_pin);

/* For when no opening has been looked for, or none was found in time. */
extern const char *hint_to_search(const Rule *rule);

/* validate.c */

/*
 * Refuses a rule that is exceeded now or later, naming the first violations,
 * and gives a NOTICE of any that are over.  If "new_tables" lists partitions,
 * only violations that their rows take part in count.  It first waits for
 * the transactions that were checked without these rows, and holds back others
 * until the end of its own.
 */
extern void validate_rule(const Rule *rule, List *new_tables, const char *hint);

/* quota_notice.c */

extern void notice_unknown_dimensions(const Change *change, const Builtin *builtin);

#endif
