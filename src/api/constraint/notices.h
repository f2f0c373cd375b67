/*
 * notices.h
 *	  Telling whoever adds a constraint about rows that it will not count.
 */
#ifndef RESCHED_API_CONSTRAINT_NOTICES_H
#define RESCHED_API_CONSTRAINT_NOTICES_H

#include "tables/constraint/definition.h"

extern void notice_uncounted_rows(const Definition *definition);

#endif
