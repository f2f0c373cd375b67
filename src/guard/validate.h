/*
 * validate.h
 *	  Checking the rows that a table had before its constraint.
 */
#ifndef RESCHED_GUARD_VALIDATE_H
#define RESCHED_GUARD_VALIDATE_H

#include "ledger/rule.h"

/* Refuses a rule that is broken, naming the first violations.  Writers must be locked out. */
extern void validate_rule(const Rule *rule);

#endif
