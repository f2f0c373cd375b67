/*
 * validate.h
 *	  Checking rows that no trigger has checked.
 */
#ifndef RESCHED_GUARD_CHECK_VALIDATE_H
#define RESCHED_GUARD_CHECK_VALIDATE_H

#include "tables/read/rule.h"

/*
 * Refuses a rule that is exceeded now or later, naming the first violations,
 * and gives a NOTICE of any that are over.  If "new_tables" lists partitions,
 * only violations that their rows take part in count.  It first waits for
 * the transactions that were checked without these rows, and holds back others
 * until the end of its own.
 */
extern void validate_rule(const Rule *rule, List *new_tables, const char *hint);

#endif
